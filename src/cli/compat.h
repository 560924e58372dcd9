// Other programs' command lines, which follow their rules and not ours.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/command.h"

namespace unspool::cli {

using ToolArguments = std::span<const std::string>;

// Runs the tool that the program's own name, or `compat TOOL`, chooses, if one is chosen.
std::optional<Status> run_chosen_tool(int argc, char** argv);

// The lines of a tool's help. An option with no help of its own is left out.
std::string list_options(std::span<const Option> options);

// A new tool is a file, a line here, and a line in compat.cc. They throw UsageError or Error.
Status run_trc_pkt_lister(ToolArguments arguments);
Status run_qemu_etrace(ToolArguments arguments);

}  // namespace unspool::cli
