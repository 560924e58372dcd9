// Traces that suit a decoder with caches badly. All are synthetic: a program ran under QEMU, and
// the test encoders wrote what it did. Each directory's file `instructions` says how many ran.
#pragma once

#include "support/files.h"

namespace unspool::bench {

// These write pt/ (trace.pt, the programs, and `elfs`, which has a FILE[@ADDRESS] on each line) and
// etm4/ (a snapshot with the ID 0x10).

// GCC's C++ compiler on a few lines. It also writes perf/, in which 256 processes, with 20 mappings
// each and their libraries at different addresses, share the run on four CPUs.
void write_compiler_traces(const test::TempDir& directory);
// A thousand branches that toss a coin each.
void write_random_traces(const test::TempDir& directory);

// Writes etm4/: four cores with the IDs 0x10 to 0x13, which trace wrong paths and count cycles,
// each run a part of the AArch64 workload in `workload`.
void write_interleaved_trace(const test::TempDir& directory, const std::string& workload);

}  // namespace unspool::bench
