#pragma once

#include <string>

#include "unspool/coverage.h"

namespace unspool::cli {

// Whether QEMU chained the blocks of any of its runs, and so left some out.
[[nodiscard]] bool is_chained(const Capture& capture);
// Throws Error if it did.
void refuse_chained(const Capture& capture, const std::string& input);
// Gives its warnings, and throws Error if it would be an empty or a meaningless result.
void check_coverage(const Coverage& coverage, const std::string& input, bool needs_lines);

}  // namespace unspool::cli
