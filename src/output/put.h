// Text and numbers straight into a Sink, for the lines that are written once per element.
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "unspool/element.h"
#include "unspool/sink.h"

namespace unspool {

[[nodiscard]] constexpr unsigned hex_digits(uint64_t value) {
  return (static_cast<unsigned>(std::bit_width(value | 1)) + 3) / 4;
}

// All eight digits of `value` at once: a nibble to a byte, then '0' or 'a' - 10 added to each.
inline void put_eight_digits(char* at, uint32_t value) {
  uint64_t x = value;
  x = (x | x << 16) & 0x0000ffff0000ffff;
  x = (x | x << 8) & 0x00ff00ff00ff00ff;
  x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
  const uint64_t letters = (x + 0x0606060606060606) >> 4 & 0x0101010101010101;
  x = __builtin_bswap64(x + 0x3030303030303030 + letters * ('a' - '0' - 10));
  std::memcpy(at, &x, sizeof x);
}

// These two return the end of the number, and may write to all the room they need.
constexpr size_t kNumberRoom = 20;

inline char* put_hex(char* at, uint64_t value) {
  const unsigned digits = hex_digits(value);
  value <<= 64 - 4 * digits;
  put_eight_digits(at, static_cast<uint32_t>(value >> 32));
  if (digits > 8) put_eight_digits(at + 8, static_cast<uint32_t>(value));
  return at + digits;
}

inline char* put_decimal(char* at, uint64_t value) {
  return std::to_chars(at, at + kNumberRoom, value).ptr;
}

struct Hex {  // with "0x"
  uint64_t value;
};
struct BareHex {
  uint64_t value;
};
struct Decimal {
  uint64_t value;
};
struct HexBytes {
  std::span<const uint8_t> bytes;
};
struct OutcomeLetters {  // a FieldFormat::kOutcomes value: T for taken and N for not, oldest first
  uint64_t marked_bits;
  char taken = 'T';
};
struct Fields {  // each after a space; flags only if they are set
  std::span<const Field> fields;
  char taken = 'T';
};
struct Padding {  // the spaces that fill a column of `width` after `used` characters
  size_t used;
  size_t width;
};

inline Sink& operator<<(Sink& sink, std::string_view text) {
  sink.write(text);
  return sink;
}

inline Sink& operator<<(Sink& sink, Hex number) {
  char* at = sink.reserve(2 + kNumberRoom);
  sink.commit(put_hex(std::copy_n("0x", 2, at), number.value));
  return sink;
}

inline Sink& operator<<(Sink& sink, BareHex number) {
  sink.commit(put_hex(sink.reserve(kNumberRoom), number.value));
  return sink;
}

inline Sink& operator<<(Sink& sink, Decimal number) {
  sink.commit(put_decimal(sink.reserve(kNumberRoom), number.value));
  return sink;
}

inline Sink& operator<<(Sink& sink, HexBytes data) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  char* at = sink.reserve(2 * data.bytes.size());
  for (const uint8_t byte : data.bytes) {
    *at++ = kDigits[byte >> 4];
    *at++ = kDigits[byte & 15];
  }
  sink.commit(at);
  return sink;
}

inline Sink& operator<<(Sink& sink, OutcomeLetters outcomes) {
  char* at = sink.reserve(64);
  for (uint64_t rest = outcomes.marked_bits; rest > 1; rest >>= 1)
    *at++ = rest & 1 ? outcomes.taken : 'N';
  sink.commit(at);
  return sink;
}

inline Sink& operator<<(Sink& sink, Fields list) {
  for (const Field& field : list.fields) {
    if (field.format == FieldFormat::kFlag && field.value == 0) continue;
    sink << " " << field.name;
    if (field.format == FieldFormat::kHex)
      sink << "=" << Hex{field.value};
    else if (field.format == FieldFormat::kOutcomes)
      sink << "=" << OutcomeLetters{field.value, list.taken};
    else if (field.format == FieldFormat::kLabel && field.label != nullptr)
      sink << "=" << field.label;
    else if (field.format != FieldFormat::kFlag)
      sink << "=" << Decimal{field.value};
  }
  return sink;
}

inline Sink& operator<<(Sink& sink, Padding padding) {
  const size_t size = padding.width - std::min(padding.used, padding.width);
  sink.commit(std::fill_n(sink.reserve(size), size, ' '));
  return sink;
}

}  // namespace unspool
