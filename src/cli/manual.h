// Man pages and shell completion, from the same tables as --help. The build asks for them with
// `unspool --write-manual DIRECTORY`.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "cli/command.h"

namespace unspool::cli {

// Writes man1/*.1, unspool.bash and _unspool. Throws Error.
Status write_manual(std::span<const std::unique_ptr<Command>> commands,
                    const std::string& directory);

std::string bash_completion(std::span<const Usage> usages);
std::string zsh_completion(std::span<const Usage> usages);

inline bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

}  // namespace unspool::cli
