// A real run of tests/perf/programs/scenario.c under QEMU, recorded as perf would have. The
// instructions are those that ran; the two CPUs, the switches and the clock are invented.
#pragma once

#include <string>
#include <vector>

#include "encoders/perf_writer.h"
#include "support/files.h"
#include "unspool/element.h"

namespace unspool::test {

struct RunStep {
  uint64_t address = 0;
  uint8_t size = 0;
  InstructionKind kind = InstructionKind::kOther;
  bool conditional = false;
  bool system_call = false;
};

// What a system call did, just before step number `step`.
struct RunEvent {
  enum class Kind : uint8_t { kExec, kFork, kMap };

  size_t step = 0;
  Kind kind{};
  std::string path;
  size_t task = 0;  // that a fork starts
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
};

struct RunTask {
  int32_t pid = 0;
  int32_t tid = 0;
  std::vector<RunStep> steps;
  std::vector<RunEvent> events;  // in order
};

struct Run {
  Isa isa{};
  std::vector<RunTask> tasks;  // the main thread, the child process, the second thread
};

// Builds the program in `directory`, which has to outlive the recordings. Throws if it fails.
Run run_scenario(Isa isa, const TempDir& directory);

enum class RunTrace : uint8_t { kPt, kEtm4Framed, kEteRaw };

PerfWriter record_run(const Run& run, RunTrace trace, unsigned schedule = 0);

}  // namespace unspool::test
