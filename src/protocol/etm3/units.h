// The ID registers of common trace units, which stand in for those that are not given.
#pragma once

#include <cstdint>

namespace unspool::etm3 {

struct Unit {
  uint64_t idr;
  uint64_t ccer;
};

inline constexpr Unit kCortexA7 = {0x410cf250, 0x344008f2};
inline constexpr Unit kCortexM4 = {0x4114f250, 0x18541800};
// PTMs.
inline constexpr Unit kCortexA9 = {0x411cf301, 0x8ea};
inline constexpr Unit kCortexA15 = {0x411cf312, 0x34c01ac2};

}  // namespace unspool::etm3
