#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "unspool/coverage.h"

namespace unspool {

// The directory that holds all of `files`, with its slash. Empty if their paths are not absolute.
inline std::string common_directory(const std::vector<FileCoverage>& files) {
  if (files.empty() || !files.front().path.starts_with('/')) return {};
  // They are in order, so the first and the last differ the soonest.
  const std::string& first = files.front().path;
  const std::string shared(first.begin(), std::ranges::mismatch(first, files.back().path).in1);
  return shared.substr(0, shared.rfind('/') + 1);
}

}  // namespace unspool
