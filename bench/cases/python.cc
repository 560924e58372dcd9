#include "case.h"
#include "support/paths.h"
#include "workload.h"

namespace unspool::bench {
namespace {

// At most twice the time of C++. It includes starting the interpreter and importing NumPy.
constexpr double kPythonTarget = 0.5;

Contest from_python(const Workload& workload, Inputs& inputs) {
  std::vector<std::string> command = {
      "env", "PYTHONPATH=" + (test::build_dir() / "python").string(), "/usr/bin/python3",
      test::source_dir() / "bench/programs/sum_ranges.py", "1"};
  command.insert(command.end(), workload.arguments.begin(), workload.arguments.end());
  return {workload.long_directory(inputs), workload.counter(command, kLongTimes),
          workload.ordered_ranges(1, kLongTimes)};
}

}  // namespace

void add_python_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms) {
    const std::pair<std::string, Workload> workloads[] = {
        {"pt", {name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}}},
        {"etm4", {name + "-aarch64", "trace.bin", {"."}}}};
    for (const auto& each : workloads)
      cases.push_back({each.first + "/python/" + name, "C++", kPythonTarget,
                       [each](Inputs& inputs) { return from_python(each.second, inputs); }});
  }
}

}  // namespace unspool::bench
