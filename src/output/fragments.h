#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "unspool/element.h"

namespace unspool {

// What a writer says about each distinct range, formatted once: a trace repeats a few thousand
// ranges millions of times, and symbols, lines and disassembly are slow to look up.
//
// Each text lies straight after its key, and the hash table holds only places, so that the whole
// stays in the second-level cache and a hit reads little but the text itself.
class Fragments {
 public:
  // This many bytes can be read from the start of any result, however short it is.
  static constexpr size_t kReadable = 128;

  // A loop keeps a copy of this in registers, whereas members are read again after each character
  // that it writes. It and its results are valid until the next call of get().
  struct Known {
    const uint32_t* slots;
    const uint8_t* entries;
    unsigned shift;

    // Empty if it is not known.
    [[nodiscard]] std::string_view find(SpaceId space, const Range& range) const {
      const Words words = words_of(range);
      for (size_t slot = hash(space, words) >> shift;; slot = (slot + 1) & UINT64_MAX >> shift) {
        if (slots[slot] == 0) [[unlikely]]
          return {};
        const uint8_t* entry = entries + slots[slot];
        const auto word = [&](size_t i) { return load<uint64_t>(entry + 8 * i); };
        if (word(0) == words[0] && word(1) == words[1] && word(2) == words[2] &&
            load<SpaceId>(entry + offsetof(Header, space)) == space) [[likely]] {
          return {reinterpret_cast<const char*>(entry + sizeof(Header)),
                  load<uint32_t>(entry + offsetof(Header, size))};
        }
      }
    }
  };
  [[nodiscard]] Known known() const { return {slots_.data(), entries_.data(), shift_}; }

  // `format` returns the text, if it is not known yet. The result is valid until the next call.
  template <typename Format>
  std::string_view get(SpaceId space, const Range& range, const Format& format) {
    const std::string_view found = known().find(space, range);
    if (found.data() != nullptr) [[likely]]
      return found;
    return keep(space, words_of(range), format());
  }

  // Copies a result to where there is room for it and for kReadable bytes, and returns its end. A
  // copy of a fixed size needs no call, and no branch that the text's length decides.
  static char* put(char* at, std::string_view text) {
    std::memcpy(at, text.data(), kReadable);
    if (text.size() > kReadable) [[unlikely]]
      std::memcpy(at, text.data(), text.size());
    return at + text.size();
  }

 private:
  // A Range's bytes. If its unused bits differ, that costs only a second entry.
  using Words = std::array<uint64_t, 3>;
  static_assert(sizeof(Range) == sizeof(Words));

  struct Header {
    Words words;
    SpaceId space;
    uint32_t size;
  };

  static Words words_of(const Range& range) {
    Words words;
    std::memcpy(words.data(), &range, sizeof words);
    return words;
  }
  static uint64_t hash(SpaceId space, const Words& words) {
    return words[0] * 0x9e3779b97f4a7c15 + words[1] * 0xd6e8feb86659fd93 +
           (words[2] ^ uint64_t{space} << 16) * 0xa0761d6478bd642f;
  }

  std::string_view keep(SpaceId space, const Words& words, std::string_view text);
  Header enter(uint32_t place);

  static constexpr unsigned kFirstBits = 8;
  static constexpr size_t kFirstPlace = 8;  // since 0 marks a free slot

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(size_t{1} << kFirstBits);
  unsigned shift_ = 64 - kFirstBits;
  std::vector<uint8_t> entries_;
  size_t end_ = kFirstPlace;
  size_t count_ = 0;
};

}  // namespace unspool
