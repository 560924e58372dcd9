#include "cli/options.h"

#include <fmt/core.h>
#include <strings.h>

#include "unspool/text.h"

namespace unspool::cli {

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value, std::string help, std::string& target) {
  return {std::move(names), std::move(value), std::move(help), [&target](const std::string& text) {
            if (text.empty()) throw UsageError("the value is empty");
            target = text;
          }};
}

Option number_option(std::string names, std::string help, uint64_t least, uint64_t most,
                     std::function<void(uint64_t)> take) {
  return {std::move(names), "N", std::move(help),
          [least, most, take = std::move(take)](const std::string& text) {
            const auto number = parse_number(text);
            if (!number || *number < least || *number > most)
              throw UsageError(
                  fmt::format("give a number from {} to {}, in decimal or after 0x", least, most));
            take(*number);
          }};
}

Option choice_option(std::string names, const std::string& help,
                     const std::vector<std::string_view>& choices,
                     std::function<void(size_t)> take) {
  std::string list = fmt::format("{} (the default)", choices[0]);
  for (size_t i = 1; i < choices.size(); ++i) list += fmt::format(", {}", choices[i]);
  Option option{std::move(names), "NAME", help + ": " + list,
                [choices, list, take = std::move(take)](const std::string& text) {
                  for (size_t i = 0; i < choices.size(); ++i)
                    if (strcasecmp(text.c_str(), std::string(choices[i]).c_str()) == 0)
                      return take(i);
                  throw UsageError("give one of " + list);
                }};
  option.choices.assign(choices.begin(), choices.end());
  return option;
}

}  // namespace unspool::cli
