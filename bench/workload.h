// The corpus's large traces, whose true instruction sequence is known, and the cases they all have.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "case.h"

namespace unspool::bench {

inline constexpr const char* kWorkloadPrograms[] = {"sqlite", "lua", "zstd"};
inline constexpr uint64_t kLongTimes = 10;

// The path of a program built from programs/.
std::string program(const std::string& name);

// Answers: a short output without its last line end.
std::string whole_output(const std::string& output_file);
// How many instructions a profile in JSON has.
std::string profile_total(const std::string& output_file);

// Of the file perf.data, whose programs are beside it.
std::vector<std::string> perf_script(const std::string& itrace);
// With --itrace=e perf decodes everything, and prints only errors.
Side perf_decoding();

// One trace of a workload. The commands run in a copy of its folder.
struct Workload {
  std::string folder;                  // "lua-aarch64"
  std::string trace;                   // the file that a longer trace repeats
  std::vector<std::string> arguments;  // that open it, for unspool and for sum_ranges

  [[nodiscard]] std::string directory(Inputs& inputs) const;
  // With the trace repeated. It is removed when the benchmark ends.
  [[nodiscard]] std::string long_directory(Inputs& inputs, uint64_t times = kLongTimes) const;
  // These check their answers against truth.json, for a trace that is repeated `times`.
  [[nodiscard]] Side profile(unsigned threads, uint64_t times = 1) const;
  [[nodiscard]] Side ordered_ranges(unsigned threads, uint64_t times = 1) const;
  // `command` prints how many instructions ran.
  [[nodiscard]] Side counter(std::vector<std::string> command, uint64_t times = 1) const;
};

struct Rival {
  std::string name;
  std::vector<std::string> command;  // prints how many instructions ran
  double profile_target;
  double ranges_target;
};

// The profile and the ordered ranges, each against `rival`, on two threads against one, and for
// time and memory on longer traces.
void add_workload_cases(Cases& cases, const std::string& protocol, const Workload& workload,
                        const Rival& rival);

}  // namespace unspool::bench
