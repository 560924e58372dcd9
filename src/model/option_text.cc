#include "unspool/option_text.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "unspool/text.h"

namespace unspool {
namespace {

TimePoint parse_time_point(const std::string& text) {
  constexpr size_t kDigits = 9;
  const size_t point = std::min(text.find('.'), text.size());
  std::string fraction = point < text.size() ? text.substr(point + 1) : "";
  fraction.erase(fraction.find_last_not_of(" \t") + 1);
  const std::optional<uint64_t> whole = point == 0 ? 0 : parse_number(text.substr(0, point));
  if (!whole || fraction.size() > kDigits ||
      fraction.find_first_not_of("0123456789") != std::string::npos)
    throw Error({text, "is not a time",
                 "write times in seconds, with up to nine decimals, as in 641.2568,641.257"});
  fraction.resize(kDigits, '0');
  return {*whole, static_cast<uint32_t>(std::stoul(fraction))};
}

}  // namespace

ImageOption parse_image(const std::string& text) {
  const size_t at = text.rfind('@');
  if (at == std::string::npos || access(text.c_str(), F_OK) == 0) return {text};
  const std::string path = text.substr(0, at);
  const auto address = parse_number(text.substr(at + 1));
  if (!address && access(path.c_str(), F_OK) != 0) return {text};
  if (!address)
    throw Error(
        {text, "is not FILE@ADDRESS", "the address after @ is not a number; write hex after 0x"});
  return {path, address};
}

TimeSpan parse_time_span(const std::string& text) {
  const auto wrong = [&](const char* remedy) {
    return Error({text, "is not a span of time", remedy});
  };
  const size_t comma = text.find(',');
  if (comma == std::string::npos)
    throw wrong("write START,END; either may be left out, but not the comma");
  TimeSpan span;
  if (comma != 0) span.start = parse_time_point(text.substr(0, comma));
  if (comma + 1 != text.size()) span.end = parse_time_point(text.substr(comma + 1));
  if (std::pair(span.end.whole, span.end.billionths) <
      std::pair(span.start.whole, span.start.billionths))
    throw wrong("the end is before the start");
  return span;
}

}  // namespace unspool
