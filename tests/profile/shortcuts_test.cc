// Profiles that are made by shortcuts, against those made from a careful decoding's elements.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "capture/capture_data.h"
#include "encoders/pt_encoder.h"
#include "output/fixture.h"
#include "protocol/pt/pt.h"
#include "support/decoding.h"
#include "support/paths.h"
#include "unspool/call_profile.h"
#include "unspool/profile.h"

namespace unspool::test {
namespace {

// A random run with interrupts and overflows. With `odd`, it has functions of each kind that stacks
// treat apart: one with no symbol, a stub, a cold part, setjmp, a switch, and one inside another.
Capture random_capture(uint64_t seed, bool odd) {
  const X86Program program(seed, 5 + seed % 8);
  PtEncoder encoder({.psb_period = 1024, .return_compression = seed % 3 != 0});
  std::set<uint64_t> entries = {program.base(), program.kernel()};
  std::map<uint64_t, size_t> visits;
  // Two runs come again and again, from different places, so that stacks and phrases do too.
  const std::vector<X86Step> runs[] = {program.run(seed, 2000, 1000), program.run(~seed, 2000, 0)};
  std::mt19937_64 random(seed);
  for (unsigned turn = 0; turn < 24; ++turn) {
    const std::vector<X86Step>& steps = runs[random() % 2];
    const size_t first = random() % 3 * 400;
    for (size_t i = first; i < steps.size(); ++i) {
      const X86Step& step = steps[i];
      if (is_call(step.kind) || (odd && step.kind == InstructionKind::kJump && i < 20))
        entries.insert(step.next);
      if (step.kind == InstructionKind::kIndirectCall) ++visits[step.next];
      encoder.add(step);
    }
    encoder.overflow();
  }
  encoder.stop();

  const std::vector<std::string> odd_names = {
      "", "f@plt", "f0.cold", "g", "_setjmp", "swapcontext", "h", "_start", "k"};
  std::vector<ListedSymbol> symbols;
  uint64_t end = program.base() + program.code().size();
  for (size_t i = entries.size(); i-- > 0;) {
    const uint64_t start = *std::next(entries.begin(), static_cast<ptrdiff_t>(i));
    const std::string name =
        odd && i % 2 != 0 ? odd_names[(seed + i) % odd_names.size()] : "f" + std::to_string(i);
    if (!name.empty()) symbols.push_back({name, start - program.base(), end - start});
    if (odd && i % 4 == 2) symbols.push_back({"inner", (start + end) / 2 - program.base(), 12});
    end = start;
  }
  const Capture capture =
      make_capture(pt::make_protocol(Settings("test"), std::make_shared<Sideband>()),
                   encoder.bytes(), {{program.base(), program.code()}});
  CodeMap& code = std::const_pointer_cast<CaptureData>(capture.data())->code;
  code.set_symbols(0, std::move(symbols));
  // Missing code cuts the calls that are open, and leaves them on the stack.
  if (seed % 3 == 0 && !visits.empty()) {
    const auto is_rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
    const uint64_t hole = std::ranges::min_element(visits, is_rarer)->first;
    const uint32_t gone = code.add_image({.name = "gone", .status = ImageStatus::kMissing});
    code.map(0, {hole, hole + 1, 0, gone});
  }
  return capture;
}

std::string all_figures(const Capture& capture, const CallProfileOptions& options,
                        const ReadOptions& read) {
  const CallProfile profile = profile_calls(capture, read, options);
  return written([&](Sink& sink) {
    write_profile_folded(profile, sink);
    write_profile_callgrind(profile, sink);
    write_profile_json(capture, profile, sink);
  });
}

void expect_the_same_every_way(const Capture& capture, const CallProfileOptions& options) {
  const std::string careful =
      all_figures(capture, options, {.threads = 1, .time = false, .tuning = {.careful = true}});
  for (const Tuning& tuning : {Tuning{}, Tuning{.segment_bytes = 1024, .cache_bytes = 32 << 10}})
    EXPECT_TRUE(careful ==
                all_figures(capture, options, {.threads = 3, .time = false, .tuning = tuning}));
}

TEST(Shortcuts, LargeChangeNothingInRandomRuns) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const Capture capture = random_capture(seed, seed >= 4);
    ASSERT_TRUE(capture.code().symbol(0, 0x400000));
    expect_the_same_every_way(capture, {.lines = seed % 2 == 0,
                                        .threads = seed % 3 == 0,
                                        .max_nodes = seed % 5 == 0 ? 40U : 1U << 19,
                                        .max_depth = seed % 7 == 0 ? 5U : 1000U});
  }
}

TEST(Shortcuts, CountTheLinesOfTheSample) {
  const Capture capture = Capture::open(source_dir() / "samples/queens");
  expect_the_same_every_way(capture, {.lines = true});
  // With time, the lines come from a count of their own.
  const CallProfile timed = profile_calls(capture, {}, {.lines = true});
  const CallProfile quick = profile_calls(capture, {.time = false}, {.lines = true});
  const auto lines_of = [](const CallProfile& profile) {
    std::vector<std::pair<uint64_t, uint64_t>> counts;
    for (const FunctionProfile& function : profile.functions)
      for (const LineCost& line : function.lines)
        counts.emplace_back(line.offset, line.instructions);
    return counts;
  };
  EXPECT_GT(lines_of(quick).size(), 10U);
  EXPECT_EQ(lines_of(quick), lines_of(timed));
}

}  // namespace
}  // namespace unspool::test
