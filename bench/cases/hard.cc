// The workloads are small static programs, which flatters caches. These inputs do not.
#include "inputs/hard.h"

#include <cmath>

#include "case.h"
#include "support/paths.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr double kHardTarget = 5;

using Words = std::vector<std::string>;

struct HardInput {
  std::string directory;
  Words arguments;  // that open it
  Side peer;
  std::string instructions;  // empty: as many as the peer counts
};

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string known_total(const std::string& directory) {
  return test::read_file(directory + "/instructions");
}

HardInput pt_input(const std::string& directory) {
  const Words elfs = test::lines(test::read_file(directory + "/elfs"));
  Words arguments = {"trace.pt"};
  for (const std::string& elf : elfs) arguments.insert(arguments.end(), {"--elf", elf});
  return {directory,
          arguments,
          {joined({program("libipt_count"), "trace.pt"}, elfs), whole_output},
          known_total(directory)};
}

HardInput etm4_input(const std::string& directory, const std::string& instructions,
                     const Words& more_ids = {}) {
  return {directory,
          {"."},
          {joined({program("opencsd_count"), ".", "etm4", "0x10", "A"}, more_ids), whole_output},
          instructions};
}

void add_hard(Cases& cases, const std::string& protocol, const std::string& name,
              const std::string& peer, const std::function<HardInput(Inputs&)>& make) {
  const auto add = [&](const std::string& job, const Words& command, const Answer& answer) {
    cases.push_back({protocol + job + name, peer, kHardTarget, [=](Inputs& inputs) -> Contest {
                       const HardInput input = make(inputs);
                       return {input.directory,
                               {joined(joined(command, input.arguments), {"-j", "1"}), answer,
                                input.instructions},
                               input.peer};
                     }});
  };
  add("/hard-profile/", {test::unspool_path(), "profile", "--format", "json"}, profile_total);
  add("/hard-ranges/", {program("sum_ranges")}, whole_output);
}

void add_recorded(Cases& cases, const std::string& name, void (*write)(const test::TempDir&)) {
  add_hard(cases, "pt", name, "libipt",
           [=](Inputs& inputs) { return pt_input(inputs.kept(name, write) + "/pt"); });
  add_hard(cases, "etm4", name, "libopencsd", [=](Inputs& inputs) {
    const std::string directory = inputs.kept(name, write) + "/etm4";
    return etm4_input(directory, known_total(directory));
  });
}

}  // namespace

void add_hard_cases(Cases& cases) {
  add_recorded(cases, "compiler", write_compiler_traces);
  add_recorded(cases, "random", write_random_traces);
  add_hard(cases, "etm4", "interleaved", "libopencsd", [](Inputs& inputs) {
    const std::string directory = inputs.kept("interleaved", [&](const test::TempDir& made) {
      write_interleaved_trace(made, Workload{.folder = "sqlite-aarch64"}.directory(inputs));
    }) + "/etm4";
    HardInput input = etm4_input(directory, known_total(directory), {"0x11", "0x12", "0x13"});
    // OpenCSD 1.3.3 mistakes some cancels, so it is held to the total only within 0.01%.
    input.peer.answer = [truth = input.instructions](const std::string& file) {
      const std::string total = whole_output(file);
      return std::abs(std::stod(total) / std::stod(truth) - 1) < 1e-4 ? truth : total;
    };
    return input;
  });
  add_hard(cases, "perf", "mappings", "perf", [](Inputs& inputs) -> HardInput {
    const std::string directory = inputs.kept("compiler", write_compiler_traces) + "/perf";
    return {directory, {"perf.data", "--symfs", "."}, perf_decoding(), known_total(directory)};
  });
  add_hard(cases, "etm4", "silicon", "libopencsd", [](Inputs& /*inputs*/) {
    return etm4_input(test::corpus() / "coresight/bugfix-exact-match", "",
                      {"0x12", "0x14", "0x16", "0x18", "0x1a"});
  });
}

}  // namespace unspool::bench
