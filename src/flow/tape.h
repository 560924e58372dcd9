#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace unspool {

// The Outcomes word of each of a protocol's outcome symbols, which run from 2 to 127.
using Alphabet = std::array<uint32_t, 128>;

// Where a Tape's packets lie in their buffer: within 64 KiB of each other.
struct TapeOffsets {
  uint64_t base;
  const uint32_t* distances;  // from `base`, by place; null if they are the places themselves

  [[nodiscard]] uint64_t of(size_t place) const {
    return base + (distances != nullptr ? distances[place] : place);
  }
};

// The packets of a few kilobytes of trace that steer execution, a byte for each, with timing and
// padding left out. Several can then be loaded and compared as one word.
struct Tape {
  static constexpr size_t kMaxBytes = 2048;
  // The symbol of a packet that gives an address. Any other is one of outcomes.
  static constexpr uint8_t kTarget = 0x80;
  static constexpr size_t kSlack = 64;

  size_t size = 0;
  size_t end = 0;                                   // how many bytes it stands for
  bool blocked = false;                             // the packet at `end` is of some other kind
  std::array<uint8_t, kMaxBytes + kSlack> symbols;  // four zeros follow the last
  std::array<uint16_t, kMaxBytes + kSlack> places;  // of each packet's first byte
};

}  // namespace unspool
