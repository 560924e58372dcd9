#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace unspool {

// Buckets that are spaced as floating-point numbers are: one for each value below 2 << kBits, and
// then 1 << kBits for each doubling.
template <unsigned kBits>
struct LogScale {
  static size_t bucket_of(uint64_t value) {
    const auto shift = static_cast<size_t>(std::bit_width(value >> (kBits + 1)));
    return (shift << kBits) + (value >> shift);
  }
  static uint64_t least_in(size_t bucket) {
    return uint64_t{bucket - (shift_of(bucket) << kBits)} << shift_of(bucket);
  }
  static uint64_t width_of(size_t bucket) { return uint64_t{1} << shift_of(bucket); }

 private:
  static size_t shift_of(size_t bucket) { return std::max<size_t>(bucket >> kBits, 1) - 1; }
};

}  // namespace unspool
