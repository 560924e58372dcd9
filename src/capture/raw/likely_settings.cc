#include "capture/raw/likely_settings.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace unspool::raw {

std::vector<SettingValues> likely_settings(std::string_view protocol, const SettingValues& given) {
  const std::optional<Guesswork> guesswork = guesswork_for(protocol);
  if (!guesswork) return {};
  const std::vector<Question>& questions = guesswork->questions;
  const auto is_given = [&](const auto& setting) {
    return std::ranges::any_of(given, [&](const auto& other) {
      return absl::EqualsIgnoreCase(other.first, setting.first) ||
             (setting.first == "PROFILE" && absl::EqualsIgnoreCase(other.first, "CORE"));
    });
  };

  std::vector<SettingValues> all;
  for (std::vector<unsigned> answers(questions.size());;) {
    size_t i = 0;
    for (; i < answers.size() && ++answers[i] == questions[i].common; ++i) answers[i] = 0;
    if (i == answers.size()) return all;
    SettingValues settings = guesswork->settings(answers);
    std::erase_if(settings, is_given);
    if (!settings.empty() && std::ranges::count(all, settings) == 0)
      all.push_back(std::move(settings));
  }
}

std::string advice(const std::vector<SettingValues>& fitting) {
  SettingValues named;
  for (const SettingValues& each : fitting) named.insert(each.begin(), each.end());
  std::vector<std::string> agreed;
  std::vector<std::string> open;
  for (const auto& setting : named) {
    const bool in_all = std::ranges::all_of(
        fitting, [&](const SettingValues& each) { return std::ranges::count(each, setting) != 0; });
    if (in_all) {
      agreed.push_back("--set " + setting.first + "=" + setting.second);
    } else {
      open.push_back(setting.first);
    }
  }
  std::string words = absl::StrJoin(agreed, " ");
  if (open.empty()) return words;
  return (words.empty() ? "" : words + ", and ") + "--set for " + absl::StrJoin(open, " and ") +
         " as recorded, which the bytes do not tell";
}

}  // namespace unspool::raw
