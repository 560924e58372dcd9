#pragma once

#include <string>
#include <vector>

#include "unspool/error.h"

namespace [[gnu::visibility("default")]] unspool {

// Whose text a result holds, of the source files that it speaks of.
struct EmbeddedSource {
  std::vector<std::string> files;  // as they were found
  // Those that are refused, as docs/safety.md says. A report lists those that are missing too.
  std::vector<Problem> withheld;
};

}  // namespace unspool
