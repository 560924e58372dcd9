#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "cli/manual.h"

namespace unspool::cli {
namespace {

// With no reply, `-o default` has the shell complete a file's name.
constexpr const char* kBash = R"bash(_unspool() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} options
  COMPREPLY=()
  # The shell splits --name=value in three.
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then _unspool_words '{} --help --version'; return; fi
  if [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *' -- '* ]]; then return; fi
  case ${{COMP_WORDS[1]}} in
{}  esac
  if [[ $word == -* ]]; then _unspool_words "$options"; fi
}}
_unspool_words() {{
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$word")
  compopt +o default 2>/dev/null
  return 0
}}
complete -o default -F _unspool unspool
)bash";

constexpr const char* kZsh = R"zsh(#compdef unspool
local -a subcommands=(
{})
if ((CURRENT == 2)); then
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)zsh";

bool takes_file(const Option& option) {
  return option.value.starts_with("FILE") || option.value == "PATH";
}

std::string bash_action(const Option& option) {
  if (takes_file(option)) return "";
  if (option.value == "DIR") return "compopt +o default -o dirnames 2>/dev/null; ";
  return fmt::format("_unspool_words '{}'; ", absl::StrJoin(option.choices, " "));
}

// For single quotes, and for the places in a specification where these end something.
std::string zsh_text(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"'", "'\\''"}, {"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

std::string zsh_value(const Option& option) {
  if (option.value.empty()) return "";
  const std::string action = takes_file(option)      ? "_files"
                             : option.value == "DIR" ? "_files -/"
                             : option.choices.empty()
                                 ? " "
                                 : "(" + absl::StrJoin(option.choices, " ") + ")";
  return ":" + zsh_text(option.value) + ":" + action;
}

}  // namespace

std::string bash_completion(std::span<const Usage> usages) {
  std::vector<std::string> commands;
  std::string cases;
  for (const Usage& usage : usages) {
    commands.push_back(usage.name);
    std::string names = "--help";
    std::string values;
    for (const Option& option : usage.options) {
      if (is_positional(option)) {
        // One that is a choice of words comes straight after the command's name.
        if (!option.choices.empty())
          values += fmt::format("        {}) [[ $word == -* ]] || {{ {}return 0; }} ;;\n",
                                usage.name, bash_action(option));
        continue;
      }
      names += " " + absl::StrReplaceAll(option.names, {{",", " "}});
      if (option.value.empty()) continue;
      values += fmt::format("        {}) {}return 0 ;;\n",
                            absl::StrReplaceAll(option.names, {{",", " | "}}), bash_action(option));
    }
    cases += fmt::format("    {})\n      options='{}'\n      case $before in\n{}      esac ;;\n",
                         usage.name, names, values);
  }
  return fmt::format(kBash, absl::StrJoin(commands, " "), cases);
}

std::string zsh_completion(std::span<const Usage> usages) {
  std::string commands;
  std::string cases;
  for (const Usage& usage : usages) {
    commands += fmt::format("  '{}:{}'\n", usage.name, zsh_text(usage.summary));
    cases += fmt::format("  {}) _arguments -S '--help[The options, and examples]'", usage.name);
    for (const Option& option : usage.options) {
      const char* many = option.repeatable ? "*" : "";
      if (is_positional(option)) {
        cases += fmt::format(" \\\n    '{}{}'", many, zsh_value(option));
        continue;
      }
      for (const std::string& name : std::vector<std::string>(absl::StrSplit(option.names, ','))) {
        const bool joins = name.starts_with("--") && !option.value.empty();
        cases += fmt::format(" \\\n    '{}{}{}[{}]{}'", many, name, joins ? "=" : "",
                             zsh_text(option.help), zsh_value(option));
      }
    }
    cases += " ;;\n";
  }
  return fmt::format(kZsh, commands, cases);
}

}  // namespace unspool::cli
