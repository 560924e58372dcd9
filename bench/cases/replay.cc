// The GDB stub, given its requests in a file.
#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>

#include "case.h"
#include "replay/packets.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr uint64_t kReplayedBytes = uint64_t{2} << 30;
constexpr double kFirstReplyTarget = 50;
constexpr double kReplayMemoryTarget = 256;
constexpr double kReverseTarget = 0.25;

// A repeated trace begins and ends as one round does, so the replies must be the same for both.
Side stub(const Workload& workload, Inputs& inputs, const std::vector<std::string>& requests,
          const std::string& sign) {
  std::string bytes;
  for (const std::string& request : requests) bytes += replay::framed(request);
  const std::string file =
      inputs.get("replay", [](const test::TempDir&) {}).write(requests.back(), bytes);
  std::vector<std::string> command = {
      "sh", "-c", R"(exec "$@" < "$0")", file, test::unspool_path(), "replay", "-j", "2"};
  command.insert(command.end(), workload.arguments.begin(), workload.arguments.end());
  const std::string expected = test::output_of(command, {.directory = workload.directory(inputs)});
  if (expected.find(sign) == std::string::npos)
    throw std::runtime_error(fmt::format("the stub's replies lack {}: {}", sign, expected));
  return {command, [](const std::string& output) { return test::read_file(output); }, expected};
}

// Up to the reply that has the place where the replay starts.
Contest first_reply(const Workload& workload, Inputs& inputs) {
  const std::filesystem::path usual = workload.directory(inputs);
  const uint64_t times = kReplayedBytes / file_size(usual / workload.trace) + 1;
  return {workload.long_directory(inputs, times),
          stub(workload, inputs, {"qSupported", "?"}, "$T05"), workload.profile(2, times)};
}

// Through all of the trace, with a breakpoint that is never hit.
Contest reverse_continue(const Workload& workload, Inputs& inputs) {
  const std::vector<std::string> requests = {"qRcmd," + replay::in_hex("gaps pass"), "Z0,1,1",
                                             "bc"};
  return {workload.long_directory(inputs), stub(workload, inputs, requests, "replaylog:begin"),
          workload.ordered_ranges(2, kLongTimes)};
}

}  // namespace

void add_replay_cases(Cases& cases) {
  const auto add = [&cases](const std::string& protocol, const Workload& workload) {
    cases.push_back({protocol + "/replay-first-reply/lua", "full profile", kFirstReplyTarget,
                     [=](Inputs& inputs) { return first_reply(workload, inputs); }});
    cases.push_back({protocol + "/replay-memory/lua", "", kReplayMemoryTarget,
                     [=](Inputs& inputs) {
                       const Contest timed = first_reply(workload, inputs);
                       return Contest{timed.directory, timed.ours};
                     },
                     Figure::kPeakMemory});
    cases.push_back({protocol + "/reverse-continue/lua", "ordered decode", kReverseTarget,
                     [=](Inputs& inputs) { return reverse_continue(workload, inputs); }});
    cases.push_back({protocol + "/reverse-memory/lua", "", kReplayMemoryTarget,
                     [=](Inputs& inputs) {
                       const Contest timed = reverse_continue(workload, inputs);
                       return Contest{timed.directory, timed.ours};
                     },
                     Figure::kPeakMemory});
  };
  add("pt", {"lua-x86_64", "timed.pt", {"timed.pt", "--elf", "lua"}});
  add("etm4", {"lua-aarch64", "trace.bin", {"."}});
}

}  // namespace unspool::bench
