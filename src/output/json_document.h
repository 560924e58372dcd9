// For the JSON that is made whole, and then written.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "output/json.h"
#include "unspool/sink.h"

namespace unspool {

using Json = nlohmann::ordered_json;

// As addresses are given: a string, with "0x".
[[nodiscard]] std::string json_hex(uint64_t value);
// Indented, and with its strings as json_string() has them.
void write_document(const Json& document, Sink& sink);

}  // namespace unspool
