// Text as people save it: from Windows, a terminal or a web page.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace unspool {

// A copy in UTF-8 of what starts with UTF-16's byte order mark, as PowerShell saves what it
// redirects. Anything else is returned as it is. Throws Error if the C library cannot convert.
[[nodiscard]] Buffer as_utf8(const Buffer& text);

// Of a C string in a field that may have no terminator.
[[nodiscard]] inline std::string_view before_nul(std::string_view text) {
  return text.substr(0, text.find('\0'));
}

// The lines of UTF-8 text, which end in LF, CRLF or CR. They come without a byte order mark, a
// terminal's escape sequences or white space at either end, and with spaces for no-break spaces.
class TextLines {
 public:
  // What a line has past its first `most` bytes is ignored.
  explicit TextLines(std::string_view text, size_t most = SIZE_MAX) : text_(text), most_(most) {}

  // Nothing at the end. A line is valid until the next call.
  [[nodiscard]] std::optional<std::string_view> next();

  // These are of the latest line.
  [[nodiscard]] size_t offset() const { return offset_; }
  [[nodiscard]] size_t number() const { return number_; }  // from 1
  [[nodiscard]] bool has_end() const { return has_end_; }

 private:
  std::string_view text_;
  size_t most_;
  size_t offset_ = 0;
  size_t done_ = 0;
  size_t number_ = 0;
  bool has_end_ = false;
  std::string cleaned_;
};

}  // namespace unspool
