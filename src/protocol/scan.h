// What the protocols that are scanned onto a Tape share, apart from the vector code in scan-inl.h.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "base/bytes.h"
#include "flow/tape.h"

namespace unspool::scan {

// The longest packet that a scan passes.
inline constexpr size_t kLongestPacket = 9;
inline constexpr size_t kBlock = 64;

// What a packet's first two bytes say.
struct PacketForm {
  uint8_t length = 0;  // 0: the scan stops here
  uint8_t symbol = 0;  // 0: it is left off the tape
};

// Scans the packets that start before `limit`, which is from 1 to Tape::kMaxBytes, and at least
// kLongestPacket before the end of the bytes.
using Scan = void(Bytes bytes, size_t limit, Tape& tape);

inline void close(Tape& tape, size_t size, size_t end, size_t limit) {
  tape.size = size;
  tape.end = end;
  tape.blocked = end < limit;
  std::fill_n(&tape.symbols[size], 4, 0);
}

template <PacketForm kForm(uint8_t, uint8_t)>
void scan_portably(Bytes bytes, size_t limit, Tape& tape) {
  size_t size = 0;
  size_t at = 0;
  while (at < limit) {
    const PacketForm form = kForm(bytes[at], bytes[at + 1]);
    if (form.length == 0) break;
    tape.symbols[size] = form.symbol;
    tape.places[size] = static_cast<uint16_t>(at);
    size += form.symbol != 0 ? 1 : 0;
    at += form.length;
  }
  close(tape, size, at, limit);
}

// For the last block. `padded` is longer than `bytes`.
template <size_t kSize>
[[gnu::noinline]] const uint8_t* pad(Bytes bytes, uint8_t (&padded)[kSize]) {
  std::fill(std::ranges::copy(bytes, padded).out, std::end(padded), 0);
  return padded;
}

alignas(kBlock) inline constexpr auto kIndices = [] {
  std::array<uint8_t, kBlock> indices{};
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}();

// The indices of each byte's set bits.
alignas(8) inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (unsigned mask = 0; mask < table.size(); ++mask) {
    size_t count = 0;
    for (uint8_t index = 0; index < 8; ++index) {
      if (bit(mask, index)) table[mask][count++] = index;
    }
  }
  return table;
}();

}  // namespace unspool::scan
