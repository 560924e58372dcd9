#include "code/isa/transfer.h"

#include <array>

#include "code/isa/classifiers.h"

namespace unspool {
namespace {

constexpr Transfer access(bool loads, unsigned size) {
  return {loads ? Direction::kRead : Direction::kWrite, static_cast<uint8_t>(size)};
}

// The coprocessor space, which holds floating point, is laid out alike in both instruction sets.
std::optional<Transfer> coprocessor(uint32_t word) {
  Transfer transfer = access(bit(word, 20), 4);
  const bool one_register = bits(word, 27, 24) == 0b1110 && bit(word, 4);
  const bool two_registers = bits(word, 27, 21) == 0b1100010;
  transfer.memory = !one_register && !two_registers;
  if (bits(word, 27, 25) == 0b110 || one_register) return transfer;
  return std::nullopt;
}

// Swaps, exclusives, halfwords, signed bytes and doublewords share a corner with the multiplies.
std::optional<Transfer> a32_extra(uint32_t word) {
  const bool loads = bit(word, 20);
  switch (bits(word, 6, 5)) {
    case 0b01:
      return access(loads, 2);
    case 0b10:
      return access(true, loads ? 1 : 4);
    case 0b11:
      return access(loads, loads ? 2 : 4);
    default:
      if (!bit(word, 24)) return std::nullopt;
      constexpr std::array<uint8_t, 4> kExclusiveSize = {4, 4, 1, 2};
      if (bit(word, 23)) return access(loads, kExclusiveSize[bits(word, 22, 21)]);
      return Transfer{Direction::kRead, static_cast<uint8_t>(bit(word, 22) ? 1 : 4), true};
  }
}

std::optional<Transfer> a32(uint32_t word) {
  const uint64_t group = bits(word, 27, 25);
  if (group >= 0b110) return coprocessor(word);
  if (group == 0b100) return access(bit(word, 20), 4);  // multiples, RFE and SRS
  if (bits(word, 31, 28) == 0b1111) {
    if ((word & 0x0f100000) == 0x04000000) return access(bit(word, 21), 0);  // VLDn and VSTn
    return std::nullopt;
  }
  if (group == 0b010 || (group == 0b011 && !bit(word, 4)))
    return access(bit(word, 20), bit(word, 22) ? 1 : 4);
  if (group == 0b000 && bit(word, 7) && bit(word, 4)) return a32_extra(word);
  return std::nullopt;
}

std::optional<Transfer> t32_narrow(uint16_t half) {
  const bool loads = bit(half, 11);
  switch (bits(half, 15, 12)) {
    case 0b0100:
      return loads ? std::optional(access(true, 4)) : std::nullopt;
    case 0b0101: {
      constexpr std::array<uint8_t, 8> kSize = {4, 2, 1, 1, 4, 2, 1, 2};
      return access(bits(half, 11, 9) >= 3, kSize[bits(half, 11, 9)]);
    }
    case 0b0111:
      return access(loads, 1);
    case 0b1000:
      return access(loads, 2);
    case 0b1011:  // PUSH and POP
      return bits(half, 10, 9) == 0b10 ? std::optional(access(loads, 4)) : std::nullopt;
    case 0b0110:
    case 0b1001:
    case 0b1100:
      return access(loads, 4);
    default:
      return std::nullopt;
  }
}

// The first halfword is the high one.
std::optional<Transfer> t32_wide(uint32_t word) {
  const bool loads = bit(word, 20);
  if (bits(word, 27, 26) == 0b11) return coprocessor(word);
  if (bits(word, 28, 25) == 0b0100) {
    // Table branches and the exclusives that are not of one word.
    if (bits(word, 24, 21) == 0b0110) return access(loads, bit(word, 5) ? 4 : bit(word, 4) ? 2 : 1);
    return access(loads, 4);
  }
  if (bits(word, 28, 25) != 0b1100) return std::nullopt;
  if (bit(word, 24) && !loads) return access(bit(word, 21), 0);  // VLDn and VSTn
  const unsigned size = 1U << bits(word, 22, 21);
  const bool preload = loads && size < 4 && bits(word, 15, 12) == 15;
  if (preload || size > 4) return std::nullopt;
  return access(loads, size);
}

}  // namespace

std::optional<Transfer> transfer_of(Isa isa, Bytes bytes) {
  if (isa == Isa::kA32 && bytes.size() >= 4) return a32(load<uint32_t>(bytes.data()));
  if (isa != Isa::kT32 || bytes.size() < 2) return std::nullopt;
  const auto first = load<uint16_t>(bytes.data());
  if (!is_thumb_wide(first)) return t32_narrow(first);
  if (bytes.size() < 4) return std::nullopt;
  return t32_wide(uint32_t{first} << 16 | load<uint16_t>(bytes.data() + 2));
}

}  // namespace unspool
