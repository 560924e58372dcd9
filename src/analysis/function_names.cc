#include "analysis/function_names.h"

#include <fnmatch.h>

#include "analysis/calls/functions.h"

namespace unspool {
namespace {

// `text` without the bracketed part that it ends with.
std::string_view without_brackets(std::string_view text, char open, char close) {
  if (!text.ends_with(close)) return text;
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    depth += text[i] == close ? 1 : text[i] == open ? -1 : 0;
    if (depth == 0) return text.substr(0, i);
  }
  return text;
}

// Whether `fits` holds for any way to shorten `name`, which it is given as a C string.
template <typename Fits>
bool any_short_form(std::string_view name, const Fits& fits) {
  const std::string_view bare = without_parameters(name);
  std::string_view plain = without_brackets(bare, '<', '>');
  if (plain.ends_with("::")) plain.remove_suffix(2);  // Rust's f::<T>
  std::string_view untagged = plain;
  while (untagged.ends_with(']') && untagged.rfind('[') != std::string_view::npos &&
         untagged.substr(untagged.rfind('[')).starts_with("[abi:"))
    untagged = untagged.substr(0, untagged.rfind('['));

  for (const std::string_view form : {name, bare, plain, untagged}) {
    const std::string text(form);
    if (fits(text.c_str())) return true;
    for (size_t at = 1; at < untagged.size(); ++at)
      if ((text[at - 1] == ' ' || text[at - 1] == ':') && fits(&text[at])) return true;
  }
  return false;
}

}  // namespace

std::string_view without_parameters(std::string_view name) {
  const size_t close = name.rfind(')');
  // Rust's names have none, though a type in them may.
  if (close == std::string_view::npos || name.find_first_of(":>", close) != std::string_view::npos)
    return name;
  return without_brackets(name.substr(0, close + 1), '(', ')');
}

bool is_short_for(std::string_view wanted, std::string_view name) {
  return any_short_form(name, [wanted](const char* form) { return wanted == form; });
}

bool is_named(const Function& function, const std::string& pattern) {
  const auto fits = [&](const char* form) {
    return pattern == form || fnmatch(pattern.c_str(), form, FNM_NOESCAPE) == 0;
  };
  if (fits(function.name.c_str()) || pattern == function.symbol) return true;
  // An exception's name is in brackets, and a C function's may end in ".part.0" or "@plt".
  std::string_view name =
      function.kind == FunctionKind::kException ? function.symbol : function.name;
  if (function.name == function.symbol) name = name.substr(0, name.find_first_of(".@", 1));
  return any_short_form(name, fits);
}

}  // namespace unspool
