#include "output/json.h"

#include <fmt/core.h>

#include "output/json_document.h"

namespace unspool {
namespace {

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string json_string(std::string_view text) { return dump(text, -1); }

std::string json_hex(uint64_t value) { return fmt::format("{:#x}", value); }

void write_document(const Json& document, Sink& sink) { sink << dump(document, 2) << "\n"; }

}  // namespace unspool
