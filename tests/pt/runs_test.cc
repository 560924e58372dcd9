// Random programs, traced by our encoder with each of a processor's options.
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "encoders/pt_encoder.h"
#include "peers/libipt.h"
#include "pt/harness.h"
#include "unspool/error.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;

constexpr PtOptions kTimed = {.psb_period = 512, .tsc = true, .mtc = true, .cyc = true};

PtSettings clock_settings() {
  return {{"MTC_FREQ", std::to_string(PtOptions::kMtcFreq)},
          {"NOMINAL_RATIO", std::to_string(PtOptions::kNominalRatio)},
          {"CPUID_15_EAX", std::to_string(PtOptions::kCpuid15Eax)},
          {"CPUID_15_EBX", std::to_string(PtOptions::kCpuid15Ebx)}};
}

std::vector<CodeAt> code_of(const X86Program& program) {
  return {{program.base(), program.code()}};
}

PtOptions options_from(unsigned seed, const X86Program& program) {
  return varied_pt_options(seed, program, std::popcount(seed) % 2 != 0 ? 64 : 700);
}

bool is_subsequence(const std::vector<uint64_t>& part, const std::vector<uint64_t>& whole) {
  auto next = whole.begin();
  return std::ranges::all_of(part, [&](uint64_t address) {
    next = std::find(next, whole.end(), address);
    return next != whole.end() && (++next, true);
  });
}

class EveryOption : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(Runs, EveryOption, testing::Range(0U, 16U));

TEST_P(EveryOption, GivesWhatRanAsLibiptDoes) {
  const unsigned seed = GetParam();
  // Code that crosses a multiple of 64 KiB or 4 GiB needs each size of address.
  const uint64_t bases[] = {0x40'fe00, 0x7fff'ffff'fe00 - (1UL << 32), 0xffff'ffff'8100'0000};
  const X86Program program(seed, 24, bases[seed % 3]);
  const std::vector<X86Step> steps = program.run(seed, 6000);
  const PtOptions options = options_from(seed, program);
  const std::vector<uint8_t> trace = encode_pt(steps, options);
  std::vector<uint64_t> expected = addresses_of(steps);
  std::erase_if(expected, [&](uint64_t address) { return address >= options.untraced_from; });

  const Capture capture = pt_capture(trace, code_of(program), clock_settings());
  EXPECT_EQ(addresses(capture), expected);
  EXPECT_EQ(described_as(capture, "fault"), Lines{});
  EXPECT_EQ(libipt_flow(trace, program.base(), program.code()).addresses, expected);
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
  EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");
}

TEST_P(EveryOption, ListsOnlyWhatRanWhenCodeIsMissing) {
  const unsigned seed = GetParam();
  const X86Program program(seed);
  const std::vector<X86Step> steps = program.run(seed, 6000);
  std::vector<uint8_t> code = program.code();
  code.resize(code.size() * 3 / 4);
  const PtOptions options = options_from(seed, program);
  const std::vector<uint8_t> trace = encode_pt(steps, options);
  // Skylake defers no TIP, so decoding resumes at each.
  const bool skylake = !options.deferred_tips && seed % 3 != 0;
  const Capture capture = pt_capture(trace, {{program.base(), code}},
                                     skylake ? PtSettings{{"CPU", "6/85/4"}} : PtSettings{});

  const std::vector<uint64_t> ours = addresses(capture);
  EXPECT_TRUE(is_subsequence(ours, addresses_of(steps)));
  EXPECT_TRUE(is_subsequence(libipt_flow(trace, program.base(), code).addresses, ours));
  // Outcomes that were put to the wrong branches would soon contradict the code.
  for (const Element& element : elements(capture)) {
    if (element.kind() != ElementKind::kFault) continue;
    EXPECT_FALSE(is_mismatch(element.fault().cause)) << element.offset();
  }
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
}

TEST_P(EveryOption, DecodesDamageTheSameEveryWay) {
  const unsigned seed = GetParam();
  const X86Program program(seed);
  std::vector<uint8_t> trace = encode_pt(program.run(seed, 6000), options_from(seed, program));
  std::mt19937 random(seed);
  for (int i = 0; i < 25; ++i) {
    const auto at = trace.begin() + static_cast<ptrdiff_t>(random() % (trace.size() - 2));
    if (i % 3 == 0) {
      trace.erase(at);
    } else if (i % 3 == 1) {
      *at = static_cast<uint8_t>(random());
    } else {
      trace.insert(at, {0x02, std::array<uint8_t, 4>{0x82, 0xf3, 0x43, 0x63}[random() % 4]});
    }
  }
  const Capture capture =
      pt_capture(trace, code_of(program), {{"CPU", seed % 2 == 0 ? "6/94/3" : "6/92/0"}});
  EXPECT_NE(described_as(capture, "fault"), Lines{});
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
  EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");
}

TEST(Runs, ACutAnywhereLeavesABeginningOfTheRun) {
  const X86Program program(1);
  const std::vector<X86Step> steps = program.run(1, 400, 40);
  const std::vector<uint64_t> whole = addresses_of(steps);
  const std::vector<uint8_t> trace =
      encode_pt(steps, {.deferred_tips = true, .tsc = true, .cyc = true});
  for (size_t size = 1; size < trace.size(); ++size) {
    const std::vector<uint64_t> part = addresses(
        pt_capture({trace.begin(), trace.begin() + static_cast<ptrdiff_t>(size)}, code_of(program)),
        {.threads = 1});
    ASSERT_EQ(std::ranges::mismatch(part, whole).in1, part.end()) << size;
  }
}

TEST(Runs, AnOverflowLosesOnlyWhatWasDropped) {
  const X86Program program(2);
  const std::vector<X86Step> steps = program.run(2, 3000);
  PtEncoder encoder;
  std::vector<uint64_t> expected;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].is_interrupt()) expected.push_back(steps[i].address);
    encoder.add(steps[i]);
    if (i % 7 == 0 && steps[i].conditional && i + 100 < steps.size()) {
      encoder.overflow();
      i += 50;
    }
  }
  encoder.stop();
  const Capture capture = pt_capture(encoder.bytes(), code_of(program));
  EXPECT_EQ(addresses(capture), expected);
  EXPECT_EQ(libipt_flow(encoder.bytes(), program.base(), program.code()).addresses, expected);
  EXPECT_EQ(difference_between_ways(capture), "");
}

// The most by which a timestamp misses the simulated clock, once `skip` instructions have run. A
// timestamp comes before the ranges that end by then.
uint64_t worst_time_error(const PtOptions& options, const PtSettings& settings, uint64_t skip) {
  const X86Program program(3);
  const Capture capture =
      pt_capture(encode_pt(program.run(3, 20'000, 0), options), code_of(program), settings);
  uint64_t cycles = 0;
  uint64_t worst = 0;
  uint64_t now = 0;
  for (const Element& element : elements(capture)) {
    if (element.kind() != ElementKind::kTime) continue;
    const Time& time = element.time();
    if (time.kind == TimeKind::kCycles) {
      const uint64_t truth = options.start_time + cycles * PtOptions::kTicksPerCycle;
      if (cycles > skip) worst = std::max(worst, std::max(truth, now) - std::min(truth, now));
      cycles += time.cycles;
    } else if (time.kind == TimeKind::kTimestamp) {
      EXPECT_GE(time.value, now);
      now = time.value;
    }
  }
  EXPECT_GE(cycles, 20'000U);
  return worst;
}

TEST(Time, IsExactWithTheClocksSettings) {
  // The run is long enough for the MTC payload to wrap.
  EXPECT_EQ(worst_time_error(kTimed, clock_settings(), 0), 0U);
}

TEST(Time, CyclesAreMeasuredWithoutThem) {
  PtSettings settings = clock_settings();
  settings.erase("NOMINAL_RATIO");
  EXPECT_EQ(worst_time_error(kTimed, settings, 300), 0U);
  EXPECT_EQ(worst_time_error(kTimed, {}, 3000), 0U);
  EXPECT_GT(worst_time_error(kTimed, {}, 0), 0U);
}

TEST(Time, TheCrystalClockIsMeasuredToo) {
  const X86Program program(3);
  const std::vector<uint8_t> trace =
      encode_pt(program.run(3, 20'000, 0), {.psb_period = 512, .tsc = true, .mtc = true});
  const Lines exact = described_as(pt_capture(trace, {}, clock_settings()), "time timestamp");
  const Lines measured = described_as(pt_capture(trace, code_of(program)), "time timestamp");
  EXPECT_TRUE(std::ranges::includes(exact, measured));
  EXPECT_GT(measured.size(), exact.size() * 2 / 3);
}

Lines timestamps(const PtPackets& trace, const PtSettings& settings) {
  return described_as(pt_capture(trace.bytes(), {}, settings), "time timestamp");
}

TEST(Time, KeepsRisingWhenTheMtcWrapsOrSomeAreDropped) {
  const PtPackets trace =
      PtPackets().psb().tsc(0x1001).tma(0x1fe, 1).psbend().mtc(0xff).mtc(0).mtc(0x10);
  EXPECT_EQ(timestamps(trace, {{"MTC_FREQ", "0"}, {"CPUID_15_EAX", "1"}, {"CPUID_15_EBX", "16"}}),
            (Lines{"time timestamp value=1001", "time timestamp value=1010 estimated",
                   "time timestamp value=1020 estimated", "time timestamp value=1120 estimated"}));
}

TEST(Time, AnMtcCanHaveBitsThatTheTmaLacks) {
  const PtPackets trace =
      PtPackets().psb().tsc(0x10000).tma(0xff00, 0).psbend().mtc(0x70).mtc(0x71);
  EXPECT_EQ(timestamps(trace, {{"MTC_FREQ", "12"}, {"CPUID_15_EAX", "1"}, {"CPUID_15_EBX", "1"}}),
            (Lines{"time timestamp value=10000", "time timestamp value=10100 estimated",
                   "time timestamp value=11100 estimated"}));
}

TEST(Time, ACycCanSpanSeveralMtcs) {
  PtPackets trace = PtPackets().psb().tsc(0x100).tma(0, 0).cbr(2).psbend();
  trace.mtc(1).mtc(2).mtc(3).cyc(0x24);
  EXPECT_EQ(
      timestamps(
          trace,
          {{"MTC_FREQ", "4"}, {"NOMINAL_RATIO", "2"}, {"CPUID_15_EAX", "1"}, {"CPUID_15_EBX", "1"}})
          .back(),
      "time timestamp value=134 estimated attached");
}

TEST(Time, FollowsAChangeOfFrequency) {
  const PtPackets trace = PtPackets().psb().tsc(0x100).cbr(10).psbend().cyc(8).cbr(40).cyc(8);
  EXPECT_EQ(described(pt_capture(trace.bytes(), {}, {{"NOMINAL_RATIO", "20"}})),
            (Lines{"time timestamp value=100", "time frequency value=3b9aca00 estimated",
                   "time cycles cycles=8", "time timestamp value=110 estimated attached",
                   "time frequency value=ee6b2800 estimated", "time cycles cycles=8",
                   "time timestamp value=114 estimated attached"}));
  EXPECT_EQ(described(pt_capture(trace.bytes()), {.time = false}), Lines{});
}

// Another thread runs in each period, on a clock that is ten times as slow as the TSC.
class TakingTurns final : public Sideband {
 public:
  static constexpr uint64_t kPeriod = 500;

  [[nodiscard]] Placement place(const Context& /*context*/, const Moment& now) const override {
    const uint64_t turn = now.time.value_or(0) / kPeriod;
    return {.thread = static_cast<uint32_t>(turn), .until = (turn + 1) * kPeriod};
  }
  [[nodiscard]] bool needs_time() const override { return true; }
  [[nodiscard]] uint64_t capture_time(uint64_t tsc) const override { return tsc / 10; }
};

TEST(Sideband, IsAskedOnceItsAnswerHasExpired) {
  const X86Program program(4);
  const Capture capture = pt_capture(encode_pt(program.run(4, 10'000, 0), kTimed), code_of(program),
                                     clock_settings(), std::make_shared<TakingTurns>());
  const Lines contexts = described_as(capture, "context", {.time = false});
  EXPECT_EQ(contexts, (Lines{"context width=64 thread=200", "context width=64 thread=201",
                             "context width=64 thread=202", "context width=64 thread=203",
                             "context width=64 thread=204"}));
  EXPECT_EQ(described_as(capture, "time timestamp")[0], "time timestamp value=186a0");
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
}

TEST(Settings, ThatMakeNoSenseAreRefused) {
  for (const PtSettings& settings : std::vector<PtSettings>{{{"CPU", "skylake"}},
                                                            {{"CPU", "6"}},
                                                            {{"CPU", "6/85/4/1"}},
                                                            {{"MTC_FREQ", "16"}},
                                                            {{"NOMINAL_RATIO", "256"}},
                                                            {{"CPUID_15_EBX", "250"}},
                                                            {{"ADDR0_CFG", "1"}},
                                                            {{"ADDR0_CFG", "16"}},
                                                            {{"ADDR1_A", "0x10"}}}) {
    EXPECT_THROW(pt_capture({0}, {}, settings), Error) << settings.begin()->first;
  }
}

}  // namespace
}  // namespace unspool::test
