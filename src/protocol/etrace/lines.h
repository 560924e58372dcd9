// What the traces that are text share.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "base/plain_text.h"
#include "protocol/protocol.h"

namespace unspool::etrace {

// What a line has past this is ignored.
inline constexpr size_t kMaxLine = 4096;

// These remove what they match from the start of `text`.
inline bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}
inline bool take_number(std::string_view& text, uint64_t& value, int base = 16) {
  if (base == 16 && !take(text, "0x")) take(text, "0X");
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return error == std::errc();
}

[[nodiscard]] inline std::optional<size_t> find_line(const Chunk& chunk) {
  TextLines lines(as_text(chunk.bytes), 0);
  return lines.next() && lines.next() ? std::optional(lines.offset()) : std::nullopt;
}

// A decoder that hands each of TextLines to a `Sink`.
template <typename Sink>
class LineReader {
 public:
  explicit LineReader(Sink sink) : sink_(std::move(sink)) {}

  size_t decode(const Chunk& chunk, Walker& walker) {
    const size_t size = chunk.bytes.size();
    TextLines lines(as_text(chunk.bytes), kMaxLine);
    while (const std::optional<std::string_view> line = lines.next()) {
      if (!overlong_) {
        if (!lines.has_end() && size - lines.offset() < kMaxLine) return lines.offset();
        sink_.line(*line, chunk.offset(lines.offset()), walker);
      }
      overlong_ = !lines.has_end();
    }
    return size;
  }
  void finish(const Chunk& rest, uint64_t offset, Walker& walker) {
    TextLines lines(as_text(rest.bytes));
    if (const auto line = lines.next()) sink_.line(*line, rest.offset(0), walker);
    sink_.finish(offset, walker);
  }

  bool operator==(const LineReader&) const = default;

 private:
  Sink sink_;
  bool overlong_ = false;  // the start of this line has been handed on
};

}  // namespace unspool::etrace
