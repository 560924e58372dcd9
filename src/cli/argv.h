#pragma once

#include <string>
#include <vector>

namespace unspool::cli {

// As exec and getopt take them: pointers into `words`, and then a null one.
inline std::vector<char*> argv_of(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace unspool::cli
