#include "capture/simple_pt/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

#include "capture/system/side_text.h"
#include "protocol/pt/pt.h"
#include "unspool/text.h"

namespace unspool::simple_pt {
namespace {

// sptsideband.py writes it in decimal for a mapping that it saw being made, and copies the padded
// hex of /proc/PID/maps for one that was there before.
std::optional<uint64_t> file_offset(std::string_view word) {
  constexpr uint64_t kPage = 4096;
  const std::optional<uint64_t> decimal = parse_number(word);
  return decimal && word[0] != '0' && *decimal % kPage == 0 ? decimal : parse_hex_word(word);
}

}  // namespace

bool Description::add_fact(const std::string& name, std::string_view values) {
  std::vector<uint64_t> numbers;
  while (!values.empty()) {
    const std::optional<uint64_t> number = parse_number(take_word(values));
    if (!number) return false;
    numbers.push_back(*number);
  }
  if (numbers.size() != (name == "tsc_ratio" ? 2 : 1)) return false;
  facts_[name] = std::move(numbers);
  return true;
}

void Description::add_cpuid(const ImageFinder::File& file, std::vector<Problem>& problems) {
  static constexpr std::pair<const char*, const char*> kNames[] = {
      {"Family", "family"},
      {"Model", "model"},
      {"Stepping", "stepping"},
      {"TSC ratio", "tsc_ratio"},
      {"Max non Turbo Ratio", "nom_freq"}};
  const auto take = [this](std::string_view line) {
    const std::string label(line.substr(0, line.find(':')));
    line.remove_prefix(std::min(line.find_first_not_of(": \t", label.size()), line.size()));
    for (const auto& [known, name] : kNames)
      if (absl::EqualsIgnoreCase(label, known)) return add_fact(name, line);
    return true;  // the other lines list what the processor can do
  };
  read_side_text(file, "\"LABEL: NUMBER\" as ptfeature prints it", take, problems);
}

bool Description::add_file(std::string_view line) {
  // A path may have spaces in it, and one from the recorder starts with a slash.
  const size_t before_path = line.find_last_of(" \t", line.find('/'));
  if (before_path == std::string_view::npos) return false;
  std::string_view words = line.substr(0, before_path);
  take_word(words);  // the time
  const std::optional<uint64_t> pid = parse_number(take_word(words));
  const std::optional<uint64_t> cr3 = parse_hex_word(take_word(words));
  const std::optional<uint64_t> address = parse_hex_word(take_word(words));
  const std::optional<uint64_t> offset = file_offset(take_word(words));
  const std::optional<uint64_t> size = parse_hex_word(words);
  if (!pid || *pid > INT32_MAX || !cr3 || !address || !offset || (!size && !words.empty()))
    return false;
  files_.push_back({static_cast<int32_t>(*pid), *cr3, *address, *offset, size,
                    std::string(line.substr(before_path + 1))});
  return true;
}

void Description::add_sideband(const ImageFinder::File& file, std::vector<Problem>& problems) {
  const auto take = [this](std::string_view line) {
    std::string_view rest = line;
    if (!absl::EqualsIgnoreCase(std::string(take_word(rest)), "meta")) return add_file(line);
    const std::string name = absl::AsciiStrToLower(std::string(take_word(rest)));
    return add_fact(name, rest);
  };
  read_side_text(file, "\"meta NAME NUMBER\" or \"TIME PID CR3 ADDRESS OFFSET [SIZE] PATH\"", take,
                 problems);
}

Settings Description::settings(const std::string& place) const {
  const auto fact = [this](const char* name, size_t index = 0) {
    const auto known = facts_.find(name);
    return known != facts_.end() ? known->second[index] : 0;
  };
  Settings settings(place);
  if (fact("family") != 0)
    settings.set("CPU", pt::cpu_setting(fact("family"), fact("model"), fact("stepping")));
  // It counts from 1, and 0 turns MTC packets off.
  if (fact("mtc_freq") != 0) settings.set("MTC_FREQ", fact("mtc_freq") - 1);
  settings.set("NOMINAL_RATIO", fact("nom_freq"));
  settings.set("CPUID_15_EAX", fact("tsc_ratio", 0));
  settings.set("CPUID_15_EBX", fact("tsc_ratio", 1));
  return settings;
}

}  // namespace unspool::simple_pt
