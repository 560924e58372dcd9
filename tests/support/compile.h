#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace unspool::test {

// Runs `compiler`, which holds any flags, on a source file of that name, with no C library.
// Returns the path of the result.
std::string compile(const TempDir& dir, std::vector<std::string> compiler, const std::string& file,
                    const std::string& source);

}  // namespace unspool::test
