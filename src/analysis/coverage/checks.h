#pragma once

#include <optional>

#include "unspool/capture.h"
#include "unspool/error.h"

namespace unspool::coverage {

// Why the capture's coverage may be too high, if it has only the blocks that were entered.
[[nodiscard]] std::optional<Problem> overstatement(const Capture& capture);

}  // namespace unspool::coverage
