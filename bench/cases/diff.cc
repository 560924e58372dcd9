#include <nlohmann/json.hpp>
#include <string>

#include "case.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

// Per trace, as two are read: at most 2.5 times the cost of taking the ranges in order.
constexpr double kOrderedTarget = 0.4;

Contest against_ordered_ranges(const std::string& name, Inputs& inputs) {
  const Workload workload{name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}};
  const Side ordered = workload.ordered_ranges(1);
  const Side ours{{test::unspool_path(), "diff", "timed.pt", "plain.pt", "--elf", name, "-f",
                   "json", "-j", "1"},
                  [](const std::string& output_file) {
                    const nlohmann::json diff = nlohmann::json::parse(test::read_file(output_file));
                    return diff.at("threads").at(0).at("compared").dump();
                  },
                  ordered.expected,
                  2};
  return {workload.directory(inputs), ours, ordered};
}

}  // namespace

void add_diff_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms) {
    cases.push_back({"pt/diff/" + name, "our ranges", kOrderedTarget,
                     [name](Inputs& inputs) { return against_ordered_ranges(name, inputs); }});
  }
}

}  // namespace unspool::bench
