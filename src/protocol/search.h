// Looks for sync points and other marks, at the speed of memory.
#pragma once

#include <cstddef>

#include "base/bytes.h"

namespace unspool {

// The index at which `pattern`, which is not empty, first lies whole in `bytes`; or their size. It
// is quick if the pattern's first and last bytes are seldom found that far apart.
[[nodiscard]] size_t find_bytes(Bytes bytes, Bytes pattern);
// The same without vector instructions.
[[nodiscard]] size_t find_bytes_portably(Bytes bytes, Bytes pattern);

}  // namespace unspool
