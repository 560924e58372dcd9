#include "base/plain_text.h"

#include <absl/cleanup/cleanup.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <utility>
#include <vector>

#include "unspool/error.h"

namespace unspool {
namespace {

// The first byte from `at` on that is a control character or is not ASCII, or else the end. Logs
// have gigabytes of lines whose only such byte is their end, so this takes a word at a time.
size_t find_unusual(std::string_view text, size_t at) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  for (; at + sizeof(uint64_t) <= text.size(); at += sizeof(uint64_t)) {
    const auto word = load<uint64_t>(&as_bytes(text)[at]);
    if (const uint64_t found = ((word - ' ' * kEachByte) | word) & 0x80 * kEachByte)
      return at + static_cast<size_t>(std::countr_zero(found)) / 8;
  }
  while (at < text.size() && static_cast<int8_t>(text[at]) >= ' ') ++at;
  return at;
}

// Of the escape sequence that `text` starts with, such as a colour or a window's title; 0 if it
// starts with no whole one.
size_t escape_size(std::string_view text) {
  if (text.size() < 2 || text[0] != '\33') return 0;
  if (text[1] == ']') {
    const size_t end = text.find_first_of("\a\33", 2);
    if (end == std::string_view::npos) return 0;
    return text[end] == '\a' ? end + 1 : end;  // ESC \ goes as a sequence of its own
  }
  const bool has_parameters = text[1] == '[';
  size_t at = has_parameters ? 2 : 1;
  while (at < text.size() && text[at] >= ' ' && text[at] <= (has_parameters ? '?' : '/')) ++at;
  return at < text.size() && text[at] >= '0' && text[at] <= '~' ? at + 1 : 0;
}

void clean_line(std::string_view line, std::string& cleaned) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  cleaned.clear();
  while (!line.empty()) {
    size_t size = escape_size(line);
    if (line.starts_with(kByteOrderMark)) {
      size = kByteOrderMark.size();
    } else if (line.starts_with(kNoBreakSpace)) {
      size = kNoBreakSpace.size();
      cleaned += ' ';
    } else if (size == 0) {
      size = find_unusual(line, 1);
      cleaned += line.substr(0, size);
    }
    line.remove_prefix(size);
  }
}

}  // namespace

Buffer as_utf8(const Buffer& text) {
  const std::string_view wide = as_text(text.bytes());
  if (!wide.starts_with("\xff\xfe") && !wide.starts_with("\xfe\xff")) return text;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error({"", "the C library cannot convert UTF-16", "save the text as UTF-8"});
  const absl::Cleanup closer = [converter] { iconv_close(converter); };

  std::vector<uint8_t> narrow;
  narrow.reserve(wide.size() / 2);
  char* from = const_cast<char*>(wide.data());
  for (size_t left = wide.size(); left >= 2;) {
    std::array<char, 16 << 10> piece;  // NOLINT: filled before it is read
    char* to = piece.data();
    size_t room = piece.size();
    const bool failed = iconv(converter, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    narrow.insert(narrow.end(), piece.data(), to);
    if (!failed || left < 2) continue;
    narrow.push_back('?');  // for half a surrogate pair
    from += 2;
    left -= 2;
  }
  return Buffer(std::move(narrow));
}

std::optional<std::string_view> TextLines::next() {
  if (done_ == text_.size()) return std::nullopt;
  offset_ = done_;
  ++number_;
  bool is_clean = true;
  size_t end = find_unusual(text_, offset_);
  for (; end != text_.size() && text_[end] != '\n' && text_[end] != '\r';
       end = find_unusual(text_, end + 1))
    is_clean &= text_[end] == '\t';
  has_end_ = end != text_.size();
  done_ = end + (has_end_ ? 1 : 0);
  if (has_end_ && text_[end] == '\r') {
    // A terminal adds a CR even to a line that has one.
    if (text_.substr(done_).starts_with("\r\n")) ++done_;
    if (text_.substr(done_).starts_with('\n')) ++done_;
  }

  std::string_view line = text_.substr(offset_, std::min(end - offset_, most_));
  if (!is_clean) {
    clean_line(line, cleaned_);
    line = cleaned_;
  }
  while (!line.empty() && (line.front() == ' ' || line.front() == '\t')) line.remove_prefix(1);
  while (!line.empty() && static_cast<uint8_t>(line.back()) <= ' ') line.remove_suffix(1);
  return line;
}

}  // namespace unspool
