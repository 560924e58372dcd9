#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>
#include <string_view>
#include <vector>
#include "cli/destination.h"

namespace unspool::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  const auto take_each = [option](const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      try {
        option.take(value);
      } catch (const UsageError& error) {
        const std::string name = option.names.substr(option.names.find(',') + 1);
        throw UsageError(name + " " + value + ": " + error.what());
      }
    }
    return true;
  };
  if (option.value.empty()) {
    app.add_flag_callback(
           option.names, [option] { option.take({}); }, option.help)
        ->group(option.group);
    return;
  }
  CLI::Option* added = app.add_option(option.names, take_each, option.help);
  if (option.repeatable) added->take_all();
  if (added->get_positional())
    added->required()->expected(1, option.repeatable ? -1 : 1)->allow_extra_args(option.repeatable);
  else
    added->type_name(option.value)->group(option.group);
}

void add_command(CLI::App& app, const Usage& usage, bool is_named) {
  CLI::App* command = app.add_subcommand(usage.name, usage.summary)->group("Commands");
  // The options of all the commands would take longer to set up than a small trace to decode.
  if (!is_named) return;
  for (const Option& option : usage.options) add_option(*command, option);
  std::string footer = "Examples:";
  for (const std::string& example : usage.examples) footer += "\n  " + example;
  command->footer(footer);
}

}  // namespace

Command* parse_arguments(std::span<const std::unique_ptr<Command>> commands, int argc,
                         char** argv) {
  CLI::App app(kPurpose, "unspool");
  app.set_version_flag("--version", "unspool " UNSPOOL_VERSION);
  app.require_subcommand(0, 1);
  app.footer("`unspool COMMAND --help` has a command's options, and examples.");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("REQUIRED", "");
  std::vector<const char*> words(argv, argv + argc);
  if (argc > 1 && std::string_view(argv[1]) == "help") {
    words.erase(words.begin() + 1);
    words.push_back("--help");
  }
  std::vector<std::string> names;
  for (const auto& command : commands) {
    const Usage usage = command->usage();
    add_command(app, usage, std::find(argv, argv + argc, usage.name) != argv + argc);
    names.push_back(usage.name);
  }
  const std::string choices = "the commands are " + CLI::detail::join(names, ", ");
  try {
    app.parse(argc, words.data());
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    Destination("").write(text.str());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) throw UsageError(error.what());
    throw UsageError(std::string(argv[1]) + " is not a command; " + choices);
  }
  for (size_t i = 0; i < names.size(); ++i)
    if (app.got_subcommand(names[i])) return commands[i].get();
  throw UsageError("a command is needed; " + choices);
}

}  // namespace unspool::cli
