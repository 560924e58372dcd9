#pragma once

#include <cstdint>

namespace unspool::etm4 {

// For registers that are not given. They admit every packet of the newest revision, and have the
// field sizes of a Cortex-A53, a Cortex-M7 and an Armv9 core.
inline constexpr uint64_t kDefaultIdr0 = 0x2801cea1;
inline constexpr uint64_t kDefaultIdr1 = 0x4100f460;
inline constexpr uint64_t kDefaultIdr2 = 0x488;
inline constexpr uint64_t kDefaultIdr2M = 0x4;
inline constexpr uint64_t kDefaultIdr2Ete = 0xd0001088;
inline constexpr uint64_t kDefaultDevarchEte = 0x47735a13;

}  // namespace unspool::etm4
