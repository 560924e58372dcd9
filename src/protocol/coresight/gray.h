#pragma once

#include <cstdint>

namespace unspool::coresight {

// Some trace units send timestamps in Gray code.
[[nodiscard]] constexpr uint64_t from_gray(uint64_t code) {
  for (unsigned shift = 1; shift < 64; shift *= 2) code ^= code >> shift;
  return code;
}

}  // namespace unspool::coresight
