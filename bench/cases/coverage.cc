#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "case.h"
#include "support/paths.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

// The targets are costs: at most 1.5 times a profile, and 3 times a checksum.
constexpr double kAgainstProfileTarget = 0.667;
constexpr double kChecksumTarget = 0.334;
constexpr uint64_t kEtraceBytes = 100'000'000;

nlohmann::json read_json(const std::string& path) {
  return nlohmann::json::parse(test::read_file(path));
}

Contest against_profile(const Workload& workload, Inputs& inputs) {
  const std::string directory = workload.directory(inputs);
  Side ours{{test::unspool_path(), "coverage", "--format", "json", "-j", "1"},
            [](const std::string& output_file) {
              return read_json(output_file)
                  .at("images")
                  .at(0)
                  .at("totals")
                  .at("instructions")
                  .at("run")
                  .dump();
            },
            read_json(directory + "/truth.json").at("distinct_addresses").dump()};
  ours.command.insert(ours.command.end(), workload.arguments.begin(), workload.arguments.end());
  return {directory, ours, workload.profile(1)};
}

// The corpus's small etrace, with its run repeated.
Contest against_checksum(Inputs& inputs) {
  constexpr size_t kInfoAndArch = 40;
  const std::filesystem::path home = test::corpus() / "etrace/ledger-aarch64";
  const std::string once = test::read_file(home / "ledger.etrace");
  const std::string_view run = std::string_view(once).substr(kInfoAndArch);
  const uint64_t times = kEtraceBytes / run.size() + 1;
  const test::TempDir& directory = inputs.get("etrace/long", [&](const test::TempDir& into) {
    std::ofstream file(into.write("long.etrace", once), std::ios::binary | std::ios::app);
    for (uint64_t i = 1; i < times; ++i) file << run;
  });
  const auto calls = [](const std::string& output_file) {
    for (const std::string& line : test::lines(test::read_file(output_file)))
      if (line.starts_with("FNDA:") && line.ends_with(",apply")) return line;
    return std::string();
  };
  const auto size = [](const std::string& output_file) {
    const std::string text = whole_output(output_file);
    return text.substr(text.find(' ') + 1);
  };
  return {directory.path(),
          {{test::unspool_path(), "coverage", "long.etrace", "--elf", home / "ledger.elf",
            "--format", "lcov", "-j", "1"},
           calls,
           fmt::format("FNDA:{},apply", 200 * times)},
          Side{{"cksum", "long.etrace"},
               size,
               fmt::format("{} long.etrace", kInfoAndArch + times * run.size())}};
}

}  // namespace

void add_coverage_cases(Cases& cases) {
  const auto add = [&](const std::string& name, const Workload& workload) {
    cases.push_back({name, "our profile", kAgainstProfileTarget,
                     [workload](Inputs& inputs) { return against_profile(workload, inputs); }});
  };
  for (const std::string name : kWorkloadPrograms) {
    add("etm4/coverage/" + name, {name + "-aarch64", "trace.bin", {"."}});
    add("pt/coverage/" + name, {name + "-x86_64", "timed.pt", {"timed.pt", "--elf", name}});
  }
  cases.push_back({"etrace/coverage/ledger", "cksum", kChecksumTarget, against_checksum});
}

}  // namespace unspool::bench
