#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace [[gnu::visibility("default")]] unspool {

// Text from a trace or a binary, safe for a terminal: control characters and bytes that are not
// UTF-8 become \xNN.
std::string printable(std::string_view text);

// Decimal, or hex after "0x", with white space around it.
std::optional<uint64_t> parse_number(std::string_view text);

}  // namespace unspool
