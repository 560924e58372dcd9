#include "cli/compat.h"

#include <fmt/core.h>
#include <filesystem>
#include <string_view>
#include <vector>

namespace unspool::cli {
namespace {

struct Tool {
  std::string_view name;
  Status (*run)(ToolArguments arguments);
};

constexpr Tool kTools[] = {
    {"trc_pkt_lister", run_trc_pkt_lister},
    {"qemu-etrace", run_qemu_etrace},
};

std::string tool_names() {
  std::string names;
  for (const Tool& tool : kTools) names += (names.empty() ? "" : ", ") + std::string(tool.name);
  return names;
}

// It gives the help its entry, and runs only if no tool was chosen.
class Compat final : public Command {
 public:
  Usage usage() override {
    Option chosen{"TOOL", "TOOL", "The program, and after it its own arguments",
                  [](const std::string&) { throw UsageError("the tools are " + tool_names()); }};
    for (const Tool& tool : kTools) chosen.choices.emplace_back(tool.name);
    return {
        "compat",
        "The flags and output of another program: " + tool_names(),
        {"unspool compat trc_pkt_lister -ss_dir snapshot/ -decode -logstdout",
         "unspool compat qemu-etrace -t run.etrace -e app.elf --coverage-format lcov -c app.info",
         "ln -s unspool trc_pkt_lister && ./trc_pkt_lister -help"},
        {chosen}};
  }

  Status run() override { return Status::kUsage; }
};

}  // namespace

std::string list_options(std::span<const Option> options) {
  std::string text;
  for (const Option& option : options) {
    if (!option.help.empty())
      text += fmt::format("  {:<30}{}\n", option.names + " " + option.value, option.help);
  }
  return text;
}

std::optional<Status> run_chosen_tool(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  for (const Tool& tool : kTools) {
    if (!words.empty() && std::filesystem::path(words[0]).filename() == tool.name)
      return tool.run(ToolArguments(words).subspan(1));
    if (words.size() >= 3 && words[1] == "compat" && words[2] == tool.name)
      return tool.run(ToolArguments(words).subspan(3));
  }
  return std::nullopt;
}

std::unique_ptr<Command> compat_command() { return std::make_unique<Compat>(); }

}  // namespace unspool::cli
