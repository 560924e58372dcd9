// The encodings of atoms and addresses, which the parser and the hot loop share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "protocol/etm4/packet.h"

namespace unspool::etm4 {

inline constexpr uint8_t kFirstAtomHeader = 0xc0;

// What the hot loops may read of a packet: its header, and eight bytes after it.
inline constexpr size_t kHotReach = 9;

// The word of an atom packet's Outcomes, from kFirstAtomHeader on.
inline constexpr auto kAtomWords = [] {
  constexpr Outcomes kFormat4[] = {{0b1110, 4}, {0b0000, 4}, {0b1010, 4}, {0b0101, 4}};
  constexpr Outcomes kFormat5[] = {{0b00000, 5}, {0b01010, 5}, {0b10101, 5}};
  const auto atoms = [&](unsigned header) -> Outcomes {
    if (header >= 0xf8) return {header, 3};
    if (header >= 0xf6) return {header, 1};
    if (header == 0xf5) return {0b11110, 5};
    if (header >= 0xdc && header <= 0xdf) return kFormat4[header & 3];
    if (header >= 0xd8 && header <= 0xdb) return {header, 2};
    if (header >= 0xd5 && header <= 0xd7) return kFormat5[header - 0xd5];
    const unsigned size = (header & 0x1f) + 4;  // format 6: all E, but perhaps for the last
    return {low_mask(size - bit(header, 5)), size};
  };
  std::array<uint32_t, 256 - kFirstAtomHeader> words{};
  for (unsigned i = 0; i < words.size(); ++i) {
    words[i] = static_cast<uint32_t>(atoms(kFirstAtomHeader + i).word());
  }
  return words;
}();

constexpr Outcomes atoms_of(uint8_t header) {
  return Outcomes::from_word(kAtomWords[header - kFirstAtomHeader]);
}

// How the bytes after a header change one of the last three addresses into the next. Every form is
// the same few masks, so that decoding one takes no branch.
struct alignas(32) AddressForm {
  uint64_t kept = 0;     // bits of the earlier address
  uint64_t plain = 0;    // payload bits that are in their place
  uint16_t shifted = 0;  // payload bits that belong one place higher
  uint8_t low = 0;       // the payload's first byte, which belongs `low_shift` places higher
  uint8_t low_shift = 0;
  uint8_t thumb = 0;
  uint8_t earlier = 0;  // which of the three
  uint8_t size = 0;     // of the payload
  bool valid = false;

  // `payload` is the eight bytes after the header, however many of them are its own.
  [[nodiscard]] constexpr Address apply(Address from, uint64_t payload) const {
    return (from & kept) | (payload & plain) | (payload & shifted) << 1 |
           (payload & low) << low_shift | thumb;
  }
};

// By the low four bits of an Address packet's header, and then by the top bit of the next byte,
// which makes a short address one byte longer.
using AddressForms = std::array<std::array<AddressForm, 2>, 16>;

// In AArch32 a 32-bit address is the whole address; in AArch64 it keeps the upper half.
constexpr AddressForms address_forms(bool aarch32) {
  const auto form = [aarch32](uint8_t size, bool thumb) {
    const unsigned width = size == 1 ? 9 - thumb : size == 2 ? 17 - thumb : 8 * size;
    const uint16_t second = size == 1 ? 0 : size == 2 || thumb ? 0xff00 : 0x7f00;
    return AddressForm{.kept = size == 4 && aarch32 ? 0 : ~low_mask(width),
                       .plain = (low_mask(8 * size) & ~low_mask(16)) | (thumb ? second : 0),
                       .shifted = thumb ? uint16_t{0} : second,
                       .low = 0x7f,
                       .low_shift = static_cast<uint8_t>(2 - thumb),
                       .thumb = thumb,
                       .size = size,
                       .valid = true};
  };
  AddressForms forms{};
  for (uint8_t i = 0; i < 3; ++i)
    forms[i].fill({.kept = ~uint64_t{0}, .earlier = i, .valid = true});
  for (const bool thumb : {false, true}) {
    forms[0x5 + thumb] = {form(1, thumb), form(2, thumb)};
    forms[0xa + thumb].fill(form(4, thumb));
    forms[0xd + thumb].fill(form(8, thumb));
  }
  return forms;
}

inline constexpr std::array<AddressForms, 2> kAddressForms = {address_forms(false),
                                                              address_forms(true)};

// What address compression remembers.
struct AddressHistory {
  std::array<Address, 3> latest{};  // the newest first
  bool aarch32 = false;             // by the latest context

  void push(Address address) { latest = {address, latest[0], latest[1]}; }
  bool operator==(const AddressHistory&) const = default;
};

}  // namespace unspool::etm4
