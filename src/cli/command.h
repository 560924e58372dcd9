// A command describes its arguments as plain data, so that only arguments.cc knows the parser.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace unspool::cli {

enum class Status {
  kDone = 0,    // perhaps with gaps
  kFailed = 1,  // unusable input, or nothing to answer with
  kUsage = 2,
  kGaps = 3,       // under --strict
  kUnder = 4,      // coverage, under --fail-under
  kDifferent = 5,  // diff, under --exit-code
};

// The arguments are wrong, whatever the input holds.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string names;  // "-o,--output"; without dashes, a required positional argument
  std::string value;  // what the help calls it; empty for a flag
  std::string help;
  std::function<void(const std::string&)> take;  // may throw UsageError
  bool repeatable = false;
  std::string group = "Options";
  std::vector<std::string> choices;  // if the value is one of a few words
};

struct Usage {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Option> options;
};

class Command {
 public:
  virtual ~Command() = default;

  // Its options store their values in this object.
  virtual Usage usage() = 0;
  // Throws UsageError or Error.
  virtual Status run() = 0;
};

// A new command is a file, a line here, and a line in main.cc.
std::unique_ptr<Command> info_command();
std::unique_ptr<Command> packets_command();
std::unique_ptr<Command> decode_command();
std::unique_ptr<Command> profile_command();
std::unique_ptr<Command> coverage_command();
std::unique_ptr<Command> calls_command();
std::unique_ptr<Command> timeline_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> diff_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> replay_command();
std::unique_ptr<Command> compat_command();

}  // namespace unspool::cli
