#pragma once

#include <string_view>
#include <vector>

namespace [[gnu::visibility("default")]] unspool {

// The built-in values of OpenOptions::protocol, without the variants of "ascii-hex".
std::vector<std::string_view> protocol_names();

}  // namespace unspool
