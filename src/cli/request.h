#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/terminal.h"
#include "unspool/error.h"
#include "unspool/options.h"

namespace unspool::cli {

// The arguments that every command which reads a trace has.
struct Request {
  enum class Inputs { kOne, kSeveral };

  // The command's `own` options, and then those that fill this object.
  std::vector<Option> options(std::vector<Option> own, Inputs inputs = Inputs::kOne);

  std::string input;
  std::vector<std::string> more_inputs;  // for Job::next_input
  OpenOptions open;
  std::string output;
  unsigned threads = 0;
  bool strict = false;
  bool has_verdict = false;  // the command's own option makes the status depend on the result
  ColourChoice colour = ColourChoice::kAuto;
};

// Returns what `open` does. What is in no file is in the options: a protocol, framing or setting
// that does not exist. So an Error with no place becomes a UsageError.
template <typename Open>
auto blaming_options(const Open& open) {
  try {
    return open();
  } catch (const Error& error) {
    if (error.problem().place.empty()) throw UsageError(error.what());
    throw;
  }
}

}  // namespace unspool::cli
