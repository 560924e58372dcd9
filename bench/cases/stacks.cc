// The profiles that have call stacks, against the plain one and for memory.
#include <string>

#include "case.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr double kStacksTarget = 0.2;  // a cost of at most 5 times a profile
constexpr double kManyInputsTarget = 1.25;

// As the format's own reader sums them, where it has one.
std::string instructions_in(const std::string& format, const std::string& output_file) {
  if (format == "folded") {
    uint64_t total = 0;
    for (const std::string& line : test::lines(test::read_file(output_file)))
      total += std::stoull(line.substr(line.rfind(' ')));
    return std::to_string(total);
  }
  std::string text =
      format == "pprof"
          ? test::output_of({"go", "tool", "pprof", "-top", "-nodefraction=0", output_file})
          : test::output_of({"callgrind_annotate", "--auto=no", output_file});
  std::erase(text, ',');
  const size_t start = format == "pprof" ? text.find("accounting for") + 14
                                         : text.rfind('\n', text.find("PROGRAM TOTALS"));
  return std::to_string(std::stoull(text.substr(start)));
}

Side with_stacks(const std::string& format, const Workload& workload, unsigned threads,
                 unsigned inputs = 1) {
  Side side = workload.counter(
      {test::unspool_path(), "profile", "--format", format, "-j", std::to_string(threads)}, inputs);
  side.answer = [format](const std::string& file) { return instructions_in(format, file); };
  side.command.insert(side.command.end(), inputs - 1, workload.arguments[0]);
  side.command.insert(side.command.end(), workload.arguments.begin(), workload.arguments.end());
  return side;
}

}  // namespace

void add_stack_cases(Cases& cases) {
  for (const std::string format : {"folded", "pprof", "callgrind"}) {
    const auto add = [&](const std::string& name, const Workload& workload) {
      cases.push_back({name, "our profile", kStacksTarget, [=](Inputs& inputs) -> Contest {
                         return {workload.directory(inputs), with_stacks(format, workload, 1),
                                 workload.profile(1)};
                       }});
    };
    for (const std::string name : kWorkloadPrograms) {
      const std::string what = "/" + format + "/" + name;
      add("etm4" + what, {name + "-aarch64", "trace.bin", {"."}});
      add("pt" + what, {name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}});
    }
  }
  cases.push_back({"etm4/pprof-memory-20-inputs/lua", "4 inputs", kManyInputsTarget,
                   [](Inputs& inputs) -> Contest {
                     const Workload lua{"lua-aarch64", "trace.bin", {"."}};
                     return {lua.directory(inputs), with_stacks("pprof", lua, 2, 20),
                             with_stacks("pprof", lua, 2, 4)};
                   },
                   Figure::kMemoryGrowth});
}

}  // namespace unspool::bench
