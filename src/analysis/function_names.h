// The short names that people give functions. Every option that takes one reads it here.
#pragma once

#include <string>
#include <string_view>

namespace unspool {

struct Function;

// "int ns::f<int>" of "int ns::f<int>(char) const".
[[nodiscard]] std::string_view without_parameters(std::string_view name);

// Whether `wanted` is the demangled `name`, perhaps without its return type and outer scopes, and
// perhaps without its parameters, its template arguments and its ABI tags.
[[nodiscard]] bool is_short_for(std::string_view wanted, std::string_view name);

// The same for a name or a shell pattern, as CallOptions::functions has them. A compiler's suffix
// may be left out too.
[[nodiscard]] bool is_named(const Function& function, const std::string& pattern);

}  // namespace unspool
