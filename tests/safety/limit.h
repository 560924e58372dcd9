// A row is an input past a limit of docs/limits.md, which is run under a cap on memory and time.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "safety/capped.h"
#include "support/compile.h"

namespace unspool::test {

using Dir = const TempDir&;

struct LimitRow {
  const char* name;
  std::function<void(Dir)> make;  // in a copy of the sample
  // Commands, each with words that it must print. With none, it must merely succeed.
  std::vector<std::pair<std::string, std::string>> runs;

  friend std::ostream& operator<<(std::ostream& out, const LimitRow& row) {
    return out << row.name;
  }
};

class Limit : public testing::TestWithParam<LimitRow> {};

inline std::function<void(Dir)> writing(const char* file, const std::string& start,
                                        const std::string& text = "", size_t count = 0) {
  return [=](Dir dir) { dir.write(file, start + repeated(count, text)); };
}

// The path of an x86-64 program at 0x1000, from `name`.s. All such programs have one build ID.
inline std::string assemble(Dir dir, const std::string& name, const std::string& text,
                            const char* flag) {
  return compile(dir,
                 {"clang-19", "--target=x86_64-linux-gnu", flag, "-static",
                  "-Wl,-Ttext=0x1000,--image-base=0,--build-id=0x0123456789abcdef"},
                 name + ".s", ".globl _start\n_start:\n" + text);
}

// Intel PT from 0x1000 on, through the file "code".
inline const std::string kOfCode = " trace --raw code@0x1000 --set CHECK_IMAGES=0";

inline PtPackets pt_at_start() { return PtPackets().psb().mode_exec(64).psbend().pge(0x1000); }

inline std::function<void(Dir)> running(const std::string& code,
                                        const std::function<void(PtPackets&)>& add) {
  return [=](Dir dir) {
    dir.write("code", code);
    PtPackets trace = pt_at_start();
    add(trace);
    dir.write("trace", trace.bytes());
  };
}

}  // namespace unspool::test
