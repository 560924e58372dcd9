#pragma once

#include "unspool/capture.h"

namespace unspool {

// Counts by reading every element, for when only some of them are wanted.
[[nodiscard]] Counts count_listed(const Capture& capture, ReadOptions options);

}  // namespace unspool
