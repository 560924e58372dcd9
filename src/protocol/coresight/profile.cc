#include "protocol/coresight/profile.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "unspool/error.h"

namespace unspool::coresight {
namespace {

// Of "A", "R" or "M", alone or with a core's number after it.
std::optional<Profile> profile_of_letter(std::string_view word) {
  const size_t index = std::string_view("ARM").find(word.empty() ? ' ' : word[0]);
  if (index == std::string_view::npos || (word.size() > 1 && !absl::ascii_isdigit(word[1])))
    return std::nullopt;
  return static_cast<Profile>(index);
}

}  // namespace

std::optional<Profile> profile_of_core(std::string_view name) {
  // How the names begin that do not have their profile's letter.
  constexpr std::pair<std::string_view, Profile> kFamilies[] = {
      {"NEOVERSE", Profile::kA}, {"AA64", Profile::kA},  {"ARM9", Profile::kA},
      {"ARM11", Profile::kA},    {"SC300", Profile::kM}, {"STAR", Profile::kM}};
  const std::string spelt = absl::StrReplaceAll(absl::AsciiStrToUpper(std::string(name)),
                                                {{"CORTEX-X", " A"}, {"CORTEX", " "}});
  const std::vector<std::string> words = absl::StrSplit(spelt, absl::ByAnyChar("-_. "));
  for (const std::string& word : words) {
    if (const std::optional<Profile> profile = profile_of_letter(word)) return profile;
    for (const auto& [start, profile] : kFamilies) {
      if (word.starts_with(start)) return profile;
    }
  }
  return std::nullopt;
}

std::optional<Profile> given_profile(const Settings& settings) {
  const std::optional<std::string> core = settings.text("CORE");
  if (const std::optional<std::string> given = settings.text("PROFILE")) {
    const std::string letter = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(*given));
    if (const auto profile = profile_of_letter(letter); profile && letter.size() == 1)
      return profile;
    throw Error(
        {settings.place(), fmt::format("PROFILE is \"{}\"", *given), "set it to A, R or M"});
  }
  if (!core) return std::nullopt;
  if (const std::optional<Profile> profile = profile_of_core(*core)) return profile;
  throw Error({settings.place(), fmt::format("CORE is \"{}\", whose profile is not known", *core),
               "name the core and not the chip, as in Cortex-M4, or set PROFILE to A, R or M"});
}

}  // namespace unspool::coresight
