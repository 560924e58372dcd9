#include <filesystem>

#include "case.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr uint64_t kSoughtBytes = uint64_t{2} << 30;
constexpr double kLastTarget = 50;
constexpr double kLastMemoryTarget = 256;
constexpr double kBackwardTarget = 0.25;

std::vector<std::string> with_input(std::vector<std::string> command, const Workload& workload,
                                    const std::vector<std::string>& more) {
  command.insert(command.end(), workload.arguments.begin(), workload.arguments.end());
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

std::string output_digest(const std::string& output_file) {
  return test::output_of({"sha256sum"}, {.input_file = output_file}).substr(0, 64);
}

// The answer is the end of a full decoding of one round.
Contest last_thousand(const Workload& workload, Inputs& inputs) {
  constexpr size_t kBytes = 1000 * sizeof(uint64_t);
  const std::filesystem::path usual = workload.directory(inputs);
  const uint64_t times = kSoughtBytes / file_size(usual / workload.trace) + 1;
  const std::vector<std::string> decode = {test::unspool_path(), "decode", "--format", "addresses"};
  std::vector<std::string> tail = {"sh", "-c", R"("$@" | tail -c "$0" | sha256sum)",
                                   std::to_string(kBytes)};
  tail.insert(tail.end(), decode.begin(), decode.end());
  const std::string expected =
      test::output_of(with_input(tail, workload, {}), {.directory = usual}).substr(0, 64);
  return {workload.long_directory(inputs, times),
          {with_input(decode, workload, {"--last", "1000"}), output_digest, expected},
          workload.profile(2, times)};
}

}  // namespace

void add_seek_cases(Cases& cases) {
  const std::pair<std::string, Workload> workloads[] = {
      {"pt", {"lua-x86_64", "timed.pt", {"timed.pt", "--elf", "lua"}}},
      {"etm4", {"lua-aarch64", "trace.bin", {"."}}}};
  for (const auto& each : workloads) {
    const Workload& workload = each.second;
    cases.push_back({each.first + "/last/lua", "full profile", kLastTarget,
                     [=](Inputs& inputs) { return last_thousand(workload, inputs); }});
    cases.push_back({each.first + "/last-memory/lua", "", kLastMemoryTarget,
                     [=](Inputs& inputs) {
                       Contest contest = last_thousand(workload, inputs);
                       contest.peer.reset();
                       return contest;
                     },
                     Figure::kPeakMemory});
    cases.push_back(
        {each.first + "/backward/lua", "forward", kBackwardTarget, [=](Inputs& inputs) -> Contest {
           return {workload.directory(inputs),
                   workload.counter(
                       with_input({program("sum_ranges")}, workload, {"--backward", "yes"})),
                   workload.ordered_ranges(2)};
         }});
  }
}

}  // namespace unspool::bench
