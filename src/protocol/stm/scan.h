// Where a packet starts depends on the length of the one before, and working that out takes a chain
// of loads. So it is worked out for every nibble at once, as if a packet started at each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace unspool::stm {

struct Scan {
  static constexpr size_t kBytes = 1024;  // in which packets may start
  // Past those: the longest packet is 18 bytes, and the widest vector 64.
  static constexpr size_t kMargin = 18;
  static constexpr size_t kRoom = kBytes + 3 * 64;
  static constexpr size_t kLead = 8;
  static constexpr unsigned kPerElement = 32;

  // Scans `bytes`, at most kBytes + kMargin of them; `portably`, without vector instructions.
  void fill(Bytes bytes, bool portably = false);

  // Where in `in_order` the 16 nibbles before nibble `end` are.
  static constexpr size_t place(size_t end) { return end % 2 * (kRoom + kLead) + end / 2; }
  // Those nibbles, the last one lowest.
  [[nodiscard]] uint64_t nibbles_at(size_t where) const {
    return __builtin_bswap64(load<uint64_t>(&in_order[where]));
  }

  // By nibble: the opcode, plus 16 if it comes after an F, and kPerElement for each element that
  // it gives; and the packet's length, or 0 unless it is a sound data, master, channel or null
  // packet.
  std::array<uint8_t, 2 * kRoom> opcodes;
  std::array<uint8_t, 2 * kRoom> lengths;
  // The nibbles from the first on, and then from the second on, each after kLead bytes and with the
  // earlier nibble on top.
  std::array<uint8_t, 2 * (kRoom + kLead)> in_order;
};

}  // namespace unspool::stm
