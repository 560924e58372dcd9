#include <fmt/core.h>
#include <sched.h>

#include <fstream>

#include "case.h"
#include "support/paths.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

// The listing of a whole workload is gigabytes, so both sides are given the start of its trace.
constexpr uint64_t kTraceBytes = 2 << 20;
constexpr uint64_t kTinyBytes = 128;

// Of the element lines, without their indices.
std::string element_digest(const std::string& output_file) {
  std::ifstream file(output_file);
  uint64_t count = 0;
  uint64_t digest = 0;
  for (std::string line; std::getline(file, line);) {
    const size_t at = line.find("OCSD_GEN_TRC_ELEM_");
    if (at == line.npos) continue;
    ++count;
    digest = digest * 31 + std::hash<std::string_view>()(std::string_view(line).substr(at));
  }
  return count == 0 ? "" : fmt::format("{} lines, {:x}", count, digest);
}

Contest listing(const std::string& folder, uint64_t bytes, Inputs& inputs) {
  const test::TempDir& snapshot =
      inputs.get(fmt::format("{}/first-{}", folder, bytes), [&](const test::TempDir& copy) {
        copy.unpack(test::corpus() / "workloads" / folder);
        std::filesystem::resize_file(copy / "trace.bin", bytes);
      });
  const std::vector<std::string> theirs = {
      "trc_pkt_lister", "-ss_dir", ".", "-decode_only", "-logstdout", "-logfilename", "/dev/null"};
  std::vector<std::string> ours = {test::unspool_path(), "compat"};
  ours.insert(ours.end(), theirs.begin(), theirs.end());
  // It has no -j, and takes a thread for each core that it may use.
  if (bytes != kTinyBytes)
    ours.insert(ours.begin(), {"taskset", "-c", std::to_string(sched_getcpu())});
  return {snapshot.path(), {ours, element_digest}, Side{theirs, element_digest}, true};
}

}  // namespace

void add_lister_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms) {
    cases.push_back(
        {"etm4/lister/" + name, "trc_pkt_lister", 40,
         [name](Inputs& inputs) { return listing(name + "-aarch64", kTraceBytes, inputs); },
         Figure::kSpeedRatio, "etm4/lister"});
  }
  cases.push_back({"etm4/start-up/128-bytes", "trc_pkt_lister", 1,
                   [](Inputs& inputs) { return listing("lua-aarch64", kTinyBytes, inputs); }});
}

}  // namespace unspool::bench
