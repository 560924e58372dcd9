// Values that the options of several commands take.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.h"

namespace unspool::cli {

// A number, perhaps with k, M or G after it, and then perhaps one of `units`. 0 if it is not.
double parse_scaled(const std::string& text, double kilo, std::vector<std::string_view> units);
// In hertz. Throws UsageError.
uint64_t parse_rate(const std::string& text);

// --remap OLD=NEW
Option remap_option(std::vector<std::pair<std::string, std::string>>& remaps);

}  // namespace unspool::cli
