#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "output/fragments.h"
#include "output/put.h"

namespace unspool::lister {

struct PaddedHex {  // with "0x", and zeros up to `digits`
  uint64_t value;
  unsigned digits;
};

inline Sink& operator<<(Sink& sink, PaddedHex number) {
  char* at = std::copy_n("0x", 2, sink.reserve(2 + 16 + kNumberRoom));
  at = std::fill_n(at, number.digits - std::min(number.digits, hex_digits(number.value)), '0');
  sink.commit(put_hex(at, number.value));
  return sink;
}

// Starts and ends the listing's lines. An element's line stays open until the next one starts, as
// OpenCSD adds to it the time that our next element may give.
class Lines {
 public:
  explicit Lines(Sink& sink) : sink_(sink) {}

  // For a line that the caller ends.
  Sink& plain() {
    close();
    return sink_;
  }
  // The same, after "Idx:N; ID:N;".
  Sink& indexed(uint64_t offset, uint32_t id) {
    close();
    if (offset != offset_ || id != id_) format_index(offset, id);
    char* at = sink_.reserve(index_.size());
    std::memcpy(at, index_.data(), index_.size());
    sink_.commit(at + index_size_);
    return sink_;
  }
  // The caller writes the element's name, "(" and what follows. `ending` is written before the ")".
  Sink& element(uint64_t offset, uint32_t id, std::string_view ending = {}) {
    indexed(offset, id) << " OCSD_GEN_TRC_ELEM_";
    open_ = true;
    ending_ = ending;
    return sink_;
  }
  // The line of a range, whose `text` runs from " ID:" to where a cycle count would follow.
  void range(uint64_t offset, uint32_t id, std::string_view text);
  // Straight after that, the same for as many of `elements` as are ranges that `known` has the text
  // of. Returns how many those are.
  size_t ranges(std::span<const Element> elements, Fragments::Known known, SpaceId space);
  // Null unless the latest line is an element of `id`.
  [[nodiscard]] Sink* continuation(uint32_t id) { return open_ && id == id_ ? &sink_ : nullptr; }

  void close() {
    if (open_) sink_ << ending_ << ")\n";
    open_ = false;
  }

 private:
  void format_index(uint64_t offset, uint32_t id) {
    offset_ = offset;
    id_ = id;
    char* at = put_decimal(std::copy_n("Idx:", 4, index_.data()), offset);
    at = put_hex(std::copy_n("; ID:", 5, at), id);
    *at++ = ';';
    index_size_ = static_cast<size_t>(at - index_.data());
  }

  Sink& sink_;
  bool open_ = false;
  std::string_view ending_;
  // One packet gives many ranges, so the latest index is kept.
  uint64_t offset_ = UINT64_MAX;
  uint32_t id_ = 0;
  std::array<char, 48> index_{};
  size_t index_size_ = 0;
  // For ranges(): the end of one line and the start of the next, up to the last three digits.
  uint64_t thousand_ = 0;
  std::array<char, 32> lead_{};
  size_t lead_size_ = 0;
};

}  // namespace unspool::lister
