#pragma once

#include <string_view>

namespace unspool::test {

inline bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

}  // namespace unspool::test
