#pragma once

#include "flow/output.h"

namespace unspool {

// The elements from `first` to `middle` are in the order of their offsets, and so are the few from
// `middle` on. This puts them all in that order.
void interleave(Output& output, size_t first, size_t middle);

}  // namespace unspool
