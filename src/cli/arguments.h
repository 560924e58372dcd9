#pragma once

#include <memory>
#include <span>

#include "cli/command.h"

namespace unspool::cli {

// Thrown by an option that, like --help, is all that was asked for.
struct Answered {};

inline constexpr const char* kPurpose = "Turns a processor's execution trace back into what ran.";

// Gives the chosen command its arguments and returns it, or prints the help or the version that
// was asked for and returns null. Throws UsageError.
Command* parse_arguments(std::span<const std::unique_ptr<Command>> commands, int argc, char** argv);

}  // namespace unspool::cli
