#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "case.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr double kCompilerTarget = 0.667;  // a cost of at most 1.5 times a profile

// Of the branches in the program. llvm leaves out one whose target an interrupt hid, and has an
// entry from outside in its place, as it has for the program's start.
uint64_t taken_branches(const std::string& format, const std::string& output_file) {
  uint64_t total = 0;
  for (const std::string& line : test::lines(test::read_file(output_file))) {
    if (line.find("->") != std::string::npos) {
      total += std::stoull(line.substr(line.find(':') + 1));
    } else if (line.starts_with("B ") && !line.starts_with("B 0 ")) {
      std::string ignored;
      uint64_t count = 0;
      std::istringstream(line) >> ignored >> ignored >> ignored >> count;
      total += count;
    }
  }
  return format == "llvm" ? total - 1 : total;
}

Contest for_compiler(const std::string& format, const Workload& workload, Inputs& inputs) {
  const std::string directory = workload.directory(inputs);
  const auto truth = nlohmann::json::parse(test::read_file(directory + "/truth.json"));
  Side ours{{test::unspool_path(), "profile", "--format", format, "-j", "1"},
            [format](const std::string& output_file) {
              return std::to_string(taken_branches(format, output_file));
            },
            truth.at("taken_branches").dump()};
  ours.command.insert(ours.command.end(), workload.arguments.begin(), workload.arguments.end());
  return {directory, ours, workload.profile(1)};
}

}  // namespace

void add_pgo_cases(Cases& cases) {
  for (const std::string format : {"llvm", "autofdo", "bolt"}) {
    const auto add = [&](const std::string& name, const Workload& workload) {
      cases.push_back({name, "our profile", kCompilerTarget, [format, workload](Inputs& inputs) {
                         return for_compiler(format, workload, inputs);
                       }});
    };
    for (const std::string name : kWorkloadPrograms) {
      const std::string what = "/" + format + "/" + name;
      add("etm4" + what, {name + "-aarch64", "trace.bin", {"."}});
      add("pt" + what, {name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}});
    }
  }
}

}  // namespace unspool::bench
