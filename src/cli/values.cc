#include "cli/values.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace unspool::cli {

double parse_scaled(const std::string& text, double kilo, std::vector<std::string_view> units) {
  char* end = nullptr;
  double value = std::strtod(text.c_str(), &end);
  std::string rest = absl::AsciiStrToLower(absl::StripAsciiWhitespace(end));
  if (const size_t power = rest.empty() ? rest.npos : std::string_view("kmg").find(rest[0]);
      power != rest.npos) {
    value *= std::pow(kilo, static_cast<double>(power + 1));
    rest.erase(0, 1);
  }
  return rest.empty() || std::ranges::count(units, rest) != 0 ? value : 0;
}

uint64_t parse_rate(const std::string& text) {
  const double hertz = parse_scaled(text, 1000, {"hz"});
  if (!(hertz >= 1 && hertz <= 1e12)) throw UsageError("give a rate in hertz, as in 168MHz");
  return static_cast<uint64_t>(std::llround(hertz));
}

Option remap_option(std::vector<std::pair<std::string, std::string>>& remaps) {
  const auto take = [&remaps](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError("write OLD=NEW, as in /build/firmware=.");
    remaps.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  };
  return {"--remap", "OLD=NEW", "Source files in directory OLD are in NEW; repeatable", take, true};
}

}  // namespace unspool::cli
