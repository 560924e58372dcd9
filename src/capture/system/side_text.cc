#include "capture/system/side_text.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/plain_text.h"

namespace unspool {

void read_side_text(const ImageFinder::File& file, std::string_view form,
                    const std::function<bool(std::string_view line)>& take,
                    std::vector<Problem>& problems) {
  constexpr size_t kLongestLine = 64 << 10;
  const Buffer text = as_utf8(file.contents);
  size_t first_bad = 0;
  size_t bad = 0;
  TextLines lines(as_text(text.bytes()), kLongestLine);
  while (const std::optional<std::string_view> line = lines.next()) {
    if (line->empty() || line->starts_with('#')) continue;
    const bool understood = line->find('\0') == std::string_view::npos && take(*line);
    if (!understood && bad++ == 0) first_bad = lines.number();
  }
  if (bad == 0) return;
  problems.push_back(
      {fmt::format("{}:{}", file.path, first_bad),
       bad == 1 ? "this line cannot be read, and is left out"
                : fmt::format("this line and {} more cannot be read, and are left out", bad - 1),
       fmt::format("a line is {}, in UTF-8", form)});
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(std::min(line.find_first_not_of(" \t", word.size()), line.size()));
  return word;
}

std::optional<uint64_t> parse_hex_word(std::string_view word) {
  uint64_t value = 0;
  if (!absl::SimpleHexAtoi({word.data(), word.size()}, &value)) return std::nullopt;
  return value;
}

}  // namespace unspool
