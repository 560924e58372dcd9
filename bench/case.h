// A case runs whole processes, checks what each answers, and compares a figure with its target.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace unspool::bench {

// Reduces the file that holds a process's standard output to something short to compare.
using Answer = std::function<std::string(const std::string& output_file)>;

struct Side {
  std::vector<std::string> command;
  Answer answer;
  std::string expected;   // empty: whatever the other side answers
  double work = 1;        // bytes, say, where the two sides are given different inputs
  std::string directory;  // if not the contest's
};

struct Contest {
  std::string directory;  // that the commands run in
  Side ours;
  std::optional<Side> peer;  // none for Figure::kPeakMemory
  // For gigabytes of output: it is checked once, and the timed runs write to /dev/null, so that
  // the figure is not the file system's.
  bool discards_output = false;
};

enum class Figure {
  kSpeedRatio,  // how many times as fast as the peer ours is; the target is the least
  // For the others, the target is the most.
  kPeakMemory,    // anonymous, in MiB
  kMemoryGrowth,  // our peak as a multiple of the peer's
  // Ours has two threads and the peer is the same on one: the time for which only one of the two
  // could work, as a percentage of the peer's time.
  kSerialShare,
};

// Scratch directories that the cases share, each filled on first use.
class Inputs {
 public:
  const test::TempDir& get(const std::string& name,
                           const std::function<void(const test::TempDir&)>& fill);
  // For what is slow to make: it stays in the build directory for later runs. Returns its path.
  std::string kept(const std::string& name, const std::function<void(const test::TempDir&)>& fill);

 private:
  std::map<std::string, test::TempDir> directories_;
};

struct Case {
  std::string name;  // PROTOCOL/WHAT/INPUT
  std::string peer;  // in a word or two
  double target;
  std::function<Contest(Inputs&)> prepare;  // called only if the case is chosen
  Figure figure = Figure::kSpeedRatio;
  // Cases with the same row meet their target together, by the geometric mean of their figures.
  std::string row;
};

using Cases = std::vector<Case>;

// A new group of cases is a file in cases/, a line here, and a line in main.cc.
void add_c_cases(Cases& cases);
void add_coverage_cases(Cases& cases);
void add_diff_cases(Cases& cases);
void add_etm3_cases(Cases& cases);
void add_etm4_cases(Cases& cases);
void add_hard_cases(Cases& cases);
void add_perf_cases(Cases& cases);
void add_pgo_cases(Cases& cases);
void add_pt_cases(Cases& cases);
void add_python_cases(Cases& cases);
void add_qemu_cases(Cases& cases);
void add_replay_cases(Cases& cases);
void add_seek_cases(Cases& cases);
void add_stack_cases(Cases& cases);
void add_stimulus_cases(Cases& cases);
void add_lister_cases(Cases& cases);
void add_timeline_cases(Cases& cases);

}  // namespace unspool::bench
