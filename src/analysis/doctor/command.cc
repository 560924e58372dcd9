#include "analysis/doctor/command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "unspool/doctor.h"
#include "unspool/text.h"

namespace unspool {
namespace {

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(static_cast<unsigned char>(letter)) ||
           std::string_view("_-+./:@,=").find(letter) != std::string_view::npos;
  };
  // To zsh, a word that starts with = is the path of a command.
  if (!word.empty() && word.front() != '=' && std::ranges::all_of(word, is_plain)) return word;
  if (printable(word) == word) return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  // Three octal digits end an escape in every shell, which two hex digits do not.
  std::string escaped;
  for (const char letter : word) {
    escaped += is_plain(letter) ? std::string(1, letter)
                                : fmt::format("\\{:03o}", static_cast<uint8_t>(letter));
  }
  return "$'" + escaped + "'";
}

// So that it is not taken for an option.
std::string path_argument(const std::string& path) {
  return path.size() > 1 && path.front() == '-' ? "./" + path : path;
}

}  // namespace

std::string shell_line(std::span<const std::string> arguments) {
  std::string line;
  for (const std::string& argument : arguments)
    line += (line.empty() ? "" : " ") + shell_word(argument);
  return line;
}

std::vector<std::string> doctor::arguments_for(std::string_view command, const std::string& input,
                                               const OpenOptions& options) {
  std::vector<std::string> words = {"unspool", std::string(command), path_argument(input)};
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  };
  const auto add_images = [&](const char* option, const std::vector<ImageOption>& images) {
    for (const auto& [path, address] : images)
      add(option, path_argument(path) + (address ? fmt::format("@{:#x}", *address) : ""));
  };
  const auto add_number = [&](const char* option, const auto& number) {
    if (number) add(option, std::to_string(*number));
  };
  const Selection& selection = options.selection;
  add("--protocol", options.protocol);
  add("--framing", options.framing);
  for (const auto& [name, value] : options.settings)
    add("--set", fmt::format("{}={}", name, value));
  add("--buffer", selection.buffer.value_or(""));
  if (selection.trace_id) add("--trace-id", fmt::format("{:#x}", *selection.trace_id));
  add_number("--cpu", selection.cpu);
  add_number("--pid", selection.pid);
  add_number("--tid", selection.tid);
  add_images("--elf", options.elfs);
  add_images("--raw", options.raws);
  add("--symfs", path_argument(options.symfs));
  return words;
}

}  // namespace unspool
