#pragma once

#include <string>
#include <vector>

#include "support/files.h"
#include "support/paths.h"
#include "support/process.h"

namespace unspool::test {

inline std::string pgo_source(const std::string& file) {
  return read_file(source_dir() / "tests/pgo/programs" / file);
}

// A directory to build, record and profile in.
struct Workshop : TempDir {
  Workshop() {
    for (const char* file : {"main.c", "work.c"}) write(file, pgo_source(file));
  }

  // Its standard output. Throws if it fails.
  std::string output(const std::vector<std::string>& command) const {
    return output_of(command, {.directory = path()});
  }
  Finished profile(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), "profile");
    return run_unspool(arguments, {.directory = path()});
  }
};

}  // namespace unspool::test

#define EXPECT_HOLDS(text, part) \
  EXPECT_NE(std::string(text).find(part), std::string::npos) << (text)
