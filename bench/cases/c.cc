#include <string>

#include "case.h"
#include "workload.h"

namespace unspool::bench {
namespace {

// At most 1.2 times the cost of reading the file from C++.
constexpr double kFromCTarget = 1 / 1.2;

void add_against_cpp(Cases& cases, const std::string& name, const Workload& workload,
                     std::vector<std::string> command) {
  command.insert(command.begin(), program("sum_ranges_c"));
  cases.push_back({name, "our C++", kFromCTarget, [workload, command](Inputs& inputs) {
                     return Contest{workload.directory(inputs), workload.counter(command),
                                    workload.ordered_ranges(1)};
                   }});
}

}  // namespace

void add_c_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms) {
    const Workload arm{name + "-aarch64", "trace.bin", {"."}};
    const Workload x86{name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}};
    add_against_cpp(cases, "etm4/from-c/" + name, arm, {".", "0"});
    add_against_cpp(cases, "pt/from-c/" + name, x86, {"timed.pt", "0", "elf=" + name});
    add_against_cpp(cases, "pt/from-c-in-pieces/" + name, x86,
                    {"timed.pt", "65536", "protocol=pt", "timestamps=0", "elf=" + name});
  }
}

}  // namespace unspool::bench
