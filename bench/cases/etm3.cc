// Synthetic PTM and ETMv3 traces: a random program that tosses a coin at each branch, which suits a
// decoder that remembers runs less than real code does.
#include <fmt/core.h>

#include "case.h"
#include "encoders/etm3_encoder.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr double kTarget = 10;
constexpr size_t kSteps = 1'000'000;
constexpr size_t kRepeats = 50;

// OpenCSD is quicker with one image than with many, and reads four bytes for any instruction.
test::CodeAt one_image(const std::vector<test::CodeAt>& pieces) {
  test::CodeAt image{pieces.front().address, {}};
  for (const test::CodeAt& piece : pieces) {
    image.bytes.resize(piece.address - image.address);
    image.bytes.insert(image.bytes.end(), piece.bytes.begin(), piece.bytes.end());
  }
  image.bytes.resize(image.bytes.size() + 4);
  return image;
}

void write_trace(const test::TempDir& directory, const test::Etm3Options& options) {
  const test::ArmProgram code(options.m_profile ? test::ArmCode::kMProfile : test::ArmCode::kT32,
                              1);
  const test::ArmPath path = code.run(1, {.steps = kSteps, .steps_per_exception = 10'000});
  const std::vector<uint8_t> once = test::encode_etm3(path, options);
  std::vector<uint8_t> trace;
  for (size_t i = 0; i < kRepeats; ++i) trace.insert(trace.end(), once.begin(), once.end());
  test::write_etm3_snapshot(directory, options, trace, {one_image(code.code())});
  directory.write("instructions", std::to_string(test::addresses(path).size() * kRepeats));
}

void add_cases(Cases& cases, const std::string& input, test::Etm3Options options) {
  options.timestamps = true;
  options.sync_period = 1024;
  const auto add = [&](const char* job, const Side& side) {
    const auto prepare = [=](Inputs& inputs) {
      const std::string directory =
          inputs.kept(fmt::format("{}-{}", options.protocol(), input),
                      [&](const test::TempDir& empty) { write_trace(empty, options); });
      const std::string truth = test::read_file(directory + "/instructions");
      return Contest{directory,
                     {side.command, side.answer, truth},
                     Side{{program("opencsd_count"), ".", options.protocol(), "0",
                           options.m_profile ? "M" : "A"},
                          whole_output,
                          truth}};
    };
    cases.push_back(
        {fmt::format("{}/{}/{}", options.protocol(), job, input), "libopencsd", kTarget, prepare});
  };
  add("profile",
      {{test::unspool_path(), "profile", ".", "--format", "json", "-j", "1"}, profile_total});
  add("ranges", {{program("sum_ranges"), ".", "--time", "yes", "-j", "1"}, whole_output});
}

}  // namespace

void add_etm3_cases(Cases& cases) {
  add_cases(cases, "return-stack", {.ptm = true, .return_stack = true});
  add_cases(cases, "cycle-accurate", {.ptm = true, .cycle_accurate = true});
  add_cases(cases, "cortex-m", {.m_profile = true, .alternative_branches = true});
  add_cases(cases, "cycle-accurate", {.cycle_accurate = true});
}

}  // namespace unspool::bench
