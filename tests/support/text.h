#pragma once

#include <string>
#include <string_view>

namespace unspool::test {

inline bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != text.npos;
}

}  // namespace unspool::test
