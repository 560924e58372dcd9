#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "unspool/options.h"

namespace unspool::doctor {

// The command line that opens `input` with `options`.
[[nodiscard]] std::vector<std::string> arguments_for(std::string_view command,
                                                     const std::string& input,
                                                     const OpenOptions& options);

}  // namespace unspool::doctor
