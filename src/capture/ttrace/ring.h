// A buffer's image in memory: the write offset, the read offset, the live bytes, and the ring.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "capture/ttrace/dump.h"
#include "unspool/error.h"

namespace unspool::ttrace {

// Whether `bytes` start with an image that holds items, though a few may be torn.
[[nodiscard]] bool starts_with_ring(Bytes bytes);

// The images at any multiple of four in `bytes`, which may be a larger dump of memory.
[[nodiscard]] std::vector<Dump> find_rings(Bytes bytes, const std::string& file,
                                           std::vector<Problem>& problems);

}  // namespace unspool::ttrace
