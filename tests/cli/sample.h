#pragma once

#include <filesystem>
#include <string>

#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace unspool::test {

inline std::string sample() { return source_dir() / "samples/queens"; }

// A copy of the sample that a test may damage.
struct SampleCopy : TempDir {
  SampleCopy() { unpack(sample()); }

  // Takes the first synchronisation point away, which costs the trace up to the second.
  void cut_start() const { write("trace.bin", read_file(*this / "trace.bin").substr(16)); }
};

inline size_t files_in(const TempDir& directory) {
  return std::distance(std::filesystem::directory_iterator(directory.path()), {});
}

}  // namespace unspool::test
