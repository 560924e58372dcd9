// Refuses coverage that would be empty or misleading. `input` is the place for an Error to name.
#pragma once

#include <string>
#include <vector>

#include "unspool/coverage.h"

namespace [[gnu::visibility("default")]] unspool {

// Whether QEMU chained the blocks of any of its runs, and so left some out.
[[nodiscard]] bool is_chained(const Capture& capture);
// Throws Error if it did.
void refuse_chained(const Capture& capture, const std::string& input);

// Throws Error if there is nothing to report, or `needs_lines` and there are none; show
// Coverage::problems first, as they may say why. Returns any further warnings.
[[nodiscard]] std::vector<Problem> check_coverage(const Coverage& coverage,
                                                  const std::string& input, bool needs_lines);

}  // namespace unspool
