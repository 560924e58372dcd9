// Random programs and paths, traced by our own encoders.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "encoders/bts_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/linux_run.h"
#include "encoders/pt_encoder.h"
#include "output/fixture.h"
#include "protocol/registry.h"
#include "support/decoding.h"
#include "timeline/scripted.h"
#include "unspool/diff.h"

namespace unspool::test {
namespace {

using Steps = std::vector<X86Step>;
using Reason = Uncompared::Reason;
using Numbers = Both<uint64_t>;

Capture capture_of(std::string_view protocol, std::vector<uint8_t> trace,
                   const std::vector<CodeAt>& code, const Settings& settings = Settings()) {
  return make_capture(protocol_type(protocol).make(settings, std::make_shared<Sideband>()),
                      std::move(trace), code);
}

Capture pt(const X86Program& program, const Steps& steps, PtOptions options = {}) {
  options.return_compression = false;  // spliced paths do not return to where they called from
  return capture_of("pt", encode_pt(steps, options), {{program.base(), program.code()}});
}

// Each of `losses` is the first step that is dropped, and how many are.
Capture pt_with_losses(const X86Program& program, const Steps& steps,
                       const std::vector<std::pair<size_t, size_t>>& losses) {
  PtEncoder encoder({.return_compression = false});
  auto loss = losses.begin();
  for (size_t i = 0; i < steps.size(); ++i) {
    if (loss != losses.end() && i == loss->first) {
      encoder.overflow();
      i += loss++->second;
    }
    encoder.add(steps[i]);
  }
  encoder.stop();
  return capture_of("pt", encoder.bytes(), {{program.base(), program.code()}});
}

Diff compare(const Capture& a, const Capture& b, const DiffOptions& options = {},
             const ReadOptions& reading = {.threads = 1}) {
  return make_diff({a, b}, {a.count(reading), b.count(reading)}, options, reading);
}

// Without every `period`th interrupt and its handler.
Steps calmer(const Steps& steps, size_t period) {
  Steps result;
  size_t interrupts = 0;
  bool dropping = false;
  for (const X86Step& step : steps) {
    if (step.is_interrupt()) dropping = ++interrupts % period == 0;
    if (!dropping) result.push_back(step);
    if (step.kind == InstructionKind::kExceptionReturn) dropping = false;
  }
  return result;
}

uint64_t own_instructions(const X86Program& program, std::span<const X86Step> steps) {
  return std::ranges::count_if(steps, [&](const X86Step& step) {
    return !step.is_interrupt() && step.address < program.kernel();
  });
}

uint64_t number_of(const Steps& steps, size_t index) {
  return index - std::ranges::count_if(std::span(steps).first(index), &X86Step::is_interrupt);
}

// Follows `steps` to a conditional branch at `at` or soon after, and goes the other way there.
Steps turning(const X86Program& program, const Steps& steps, size_t& at) {
  const Steps donor = program.run(1000, 20'000, 0);
  for (;; ++at) {
    const X86Step& branch = steps.at(at);
    if (!branch.conditional || branch.address >= program.kernel()) continue;
    const auto other = std::ranges::find_if(donor, [&](const X86Step& step) {
      return step.conditional && step.address == branch.address && step.next != branch.next;
    });
    if (donor.end() - other < 2000) continue;
    Steps result(steps.begin(), steps.begin() + static_cast<ptrdiff_t>(at));
    result.insert(result.end(), other, other + 2000);
    return result;
  }
}

TEST(Diff, FindsNoneBetweenPtAndBtsOfOneRun) {
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    const LinuxRun run(seed, 8000);
    const std::vector<uint64_t> ran = addresses_of(run.steps);
    const Capture whole = capture_of("pt", encode_pt(run.steps, {.psb_period = 200}), run.code);
    const Diff all =
        compare(whole, capture_of("bts", encode_bts(run.steps), run.code), {.handlers = true});
    EXPECT_TRUE(all.verdict == DiffVerdict::kSame && all.complete) << seed;
    EXPECT_EQ(all.threads.at(0).compared, ran.size()) << seed;
    EXPECT_TRUE(all.functions.empty()) << seed;

    // One has the kernel and not its code; the other has no trace of it.
    const Diff user =
        compare(capture_of("pt", encode_pt(run.steps), {run.code[0]}),
                capture_of("bts", encode_bts(run.steps, 64, LinuxRun::kKernel), {run.code[0]}));
    EXPECT_NE(user.verdict, DiffVerdict::kDifferent) << seed;
    const Diff mixed =
        compare(whole, capture_of("bts", encode_bts(run.steps, 64, LinuxRun::kKernel), run.code));
    EXPECT_TRUE(mixed.verdict == DiffVerdict::kSame && mixed.complete) << seed;
    EXPECT_EQ(mixed.threads.at(0).compared,
              std::ranges::count_if(ran, [](uint64_t at) { return at < LinuxRun::kKernel; }));
  }
}

TEST(Diff, LoadAddressesInterruptsAndTheKernelMakeNoDifference) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const X86Program low(seed);
    const Steps steps = low.run(seed, 8000, 40);
    const Capture a = pt(low, calmer(steps, 2));
    if (steps[0].is_interrupt()) {  // the trace begins inside a handler
      EXPECT_EQ(compare(a, pt(low, calmer(steps, 1))).verdict, DiffVerdict::kSame);
      continue;
    }
    for (const Capture& b :
         {pt(low, calmer(steps, 3)), pt(low, steps, {.untraced_from = low.kernel()})}) {
      const Diff diff = compare(a, b);
      EXPECT_EQ(diff.verdict, DiffVerdict::kSame) << seed;
      EXPECT_TRUE(diff.complete) << seed;
      EXPECT_EQ(diff.threads.at(0).compared, own_instructions(low, steps)) << seed;
      EXPECT_EQ(diff.threads[0].compared + diff.threads[0].left_out[0], diff.instructions[0]);
    }
    const X86Program high(seed, 24, 0x7f1234560000);
    const Diff moved = compare(pt(low, steps), pt(high, high.run(seed, 8000, 40)));
    EXPECT_TRUE(moved.verdict == DiffVerdict::kSame && moved.complete) << seed;

    const Diff strict = compare(a, pt(low, steps), {.handlers = true});
    ASSERT_EQ(strict.verdict, DiffVerdict::kDifferent) << seed;
    EXPECT_EQ(strict.threads[0].parting->runs[1].exception, "interrupt");
  }
}

TEST(Diff, ArmHandlersAreLeftOutOnBothProfiles) {
  for (const ArmCode code : {ArmCode::kA64, ArmCode::kMProfile}) {
    const ArmProgram program(code, 3);
    ArmPath path;
    // No processor lets an exception interrupt the first instruction of its own handler.
    const auto impossible = [](const ArmStep& step) {
      return step.is_exception() && step.address == step.next;
    };
    for (uint32_t seed = 0; path.empty() || std::ranges::any_of(path, impossible); ++seed)
      path = program.run(seed, {.steps = 20'000, .steps_per_exception = 300});
    ArmPath calm;
    int depth = 0;
    for (const ArmStep& step : path) {
      depth += step.is_exception() ? 1 : 0;
      if (depth == 0) calm.push_back(step);
      depth -= step.exception_return ? 1 : 0;
    }
    ASSERT_LT(calm.size(), path.size());
    const Etm4Options options{.m_profile = code == ArmCode::kMProfile};
    const auto traced = [&](const ArmPath& steps) {
      return capture_of("etm4", encode_etm4(steps, options), program.code(), options.settings());
    };
    const Diff diff = compare(traced(path), traced(calm));
    EXPECT_EQ(diff.verdict, DiffVerdict::kSame);
    EXPECT_EQ(diff.threads.at(0).compared, calm.size());
  }
}

TEST(Diff, NumbersTheBranchThatWentTheOtherWayOnAnyNumberOfThreads) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const X86Program program(seed);
    const Steps steps = program.run(seed, 12'000, 60);
    size_t at = 700 * seed;
    const Steps turned = turning(program, steps, at);
    const Steps prefix = calmer({steps.begin(), steps.begin() + static_cast<ptrdiff_t>(at)}, 2);
    const ReadOptions reading{.threads = seed % 2 == 0 ? 1U : 3U, .tuning = {.segment_bytes = 300}};
    const Diff diff = compare(pt(program, steps, {.psb_period = 100}),
                              pt(program, calmer(turned, 2)), {}, reading);
    ASSERT_EQ(diff.verdict, DiffVerdict::kDifferent) << seed;
    const auto& [runs, after_gap] = *diff.threads[0].parting;
    EXPECT_FALSE(after_gap);
    EXPECT_EQ(diff.threads[0].compared, own_instructions(program, prefix) + 1);
    EXPECT_EQ(runs[0].last, number_of(steps, at));
    EXPECT_EQ(runs[1].last, number_of(prefix, prefix.size()));
    EXPECT_EQ(runs[0].stack.at(0).address, steps[at].address);
    EXPECT_EQ(runs[0].onward.at(0).address, steps[at].next);
    EXPECT_EQ(runs[1].onward.at(0).address, turned[at].next);
  }
}

TEST(Diff, ALossIsNoDifferenceAndHidesNoLaterOne) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const auto losses = [&] {
      std::vector<std::pair<size_t, size_t>> result;
      for (size_t at = 500 + random() % 3000; at < 12'000; at += 900 + random() % 3000)
        result.emplace_back(at, 1 + random() % 800);
      return result;
    };
    const X86Program program(seed);
    const Steps steps = program.run(seed, 20'000);
    const Capture a = pt_with_losses(program, steps, losses());
    const auto other = [&](const Steps& path) {
      return seed % 2 == 0 ? pt(program, path) : pt_with_losses(program, path, losses());
    };
    const Diff same = compare(a, other(steps));
    EXPECT_EQ(same.verdict, DiffVerdict::kSame) << seed;
    EXPECT_FALSE(same.complete);
    const ThreadDiff& thread = same.threads.at(0);
    EXPECT_GT(thread.compared, own_instructions(program, steps) / 2) << seed;
    EXPECT_TRUE(std::ranges::any_of(thread.uncompared, [](const Uncompared& stretch) {
      return stretch.fault[0] == FaultCause::kOverflow;
    }));
    for (size_t run = 0; run < 2; ++run) {
      EXPECT_LE(thread.compared + thread.uncompared_instructions[run] + thread.left_out[run],
                same.instructions[run]);
    }

    size_t at = 16'000;
    const Diff later = compare(a, other(turning(program, steps, at)));
    ASSERT_EQ(later.verdict, DiffVerdict::kDifferent) << seed;
    EXPECT_TRUE(later.threads[0].parting->after_gap);
    EXPECT_EQ(later.threads[0].parting->runs[0].stack.at(0).address, steps[at].address) << seed;
  }
}

TEST(Diff, SaysWhichStartsLaterAndWhichEndsSooner) {
  const X86Program program(5);
  const Steps steps = program.run(5, 20'000, 0);
  const Capture whole = pt(program, steps);
  const Diff diff = compare(whole, pt(program, {steps.begin() + 5000, steps.begin() + 15'000}));
  EXPECT_EQ(diff.verdict, DiffVerdict::kSame);
  const std::vector<Uncompared>& stretches = diff.threads.at(0).uncompared;
  ASSERT_EQ(stretches.size(), 2U);
  EXPECT_EQ(stretches[0].reason, Reason::kStart);
  EXPECT_GE(stretches[0].instructions[0] - stretches[0].instructions[1],
            own_instructions(program, std::span(steps).first(5000)));
  EXPECT_EQ(stretches[1].reason, Reason::kEnd);
  EXPECT_EQ(stretches[1].from, (Numbers{15'000, 10'000}));

  // The trace that starts later is the longer one, and differs.
  size_t at = 7000;
  const Steps turned = turning(program, steps, at);
  const Diff late = compare(pt(program, {turned.begin(), turned.begin() + 8000}),
                            pt(program, {steps.begin() + 5000, steps.end()}));
  ASSERT_EQ(late.verdict, DiffVerdict::kDifferent);
  EXPECT_EQ(late.threads[0].parting->runs[0].last, at);
  EXPECT_EQ(late.threads[0].parting->runs[1].last, at - 5000);

  const X86Program stranger(6, 24, 0x800000);
  EXPECT_EQ(compare(whole, pt(stranger, stranger.run(1, 3000))).verdict,
            DiffVerdict::kIncomparable);
}

TEST(Diff, RoundsOfALoopThatWereLostAreNoDifference) {
  // 1000 jne 1000; 1002 jne 1002; 1004 jmp 1000
  const std::vector<CodeAt> code = {{0x1000, {0x75, 0xfe, 0x75, 0xfe, 0xeb, 0xfa}}};
  const auto traced = [&](size_t rounds, bool loses) {
    PtEncoder encoder;
    const auto branch = [&](uint64_t from, bool taken) {
      encoder.add({from, taken ? from : from + 2, 2, InstructionKind::kJump, true, taken});
    };
    for (size_t i = 0; i < rounds; ++i) {
      if (loses && i == 100) encoder.overflow();
      if (!loses || i < 100 || i > 5000) branch(0x1000, true);
    }
    branch(0x1000, false);
    for (size_t i = 0; i < 500; ++i) branch(0x1002, true);
    encoder.stop();
    return capture_of("pt", encoder.bytes(), code);
  };
  EXPECT_EQ(compare(traced(90'000, true), traced(90'000, false)).verdict, DiffVerdict::kSame);
  EXPECT_EQ(compare(traced(90'001, false), traced(90'000, false)).verdict, DiffVerdict::kDifferent);
}

Capture scripted(const Scripted::Script& script) {
  return make_capture(std::make_shared<Scripted>(script), {0});
}

TEST(Diff, ARunThatEndsInACrashDiffersFromOneThatGoesOn) {
  const auto verdict = [](const char* name) {
    const Capture ends = scripted([name](Output& output) {
      output.add(0, words(0x1000, 2, InstructionKind::kOther));
      output.add(0, Exception{.return_address = 0x1008, .name = name, .has_return_address = true});
    });
    return compare(ends, scripted([](Output& output) { output.add(0, words(0x1000, 9)); })).verdict;
  };
  for (const char* name : {"HardFault", "MemManage", "Lockup", "Undefined instruction",
                           "general protection", "SIGTERM"})
    EXPECT_EQ(verdict(name), DiffVerdict::kDifferent) << name;
  for (const char* name : {"IRQ", "transaction abort"})
    EXPECT_EQ(verdict(name), DiffVerdict::kSame) << name;
}

TEST(Diff, ShowsNoPlaceInInstructionsWithNoPath) {
  const auto going_to = [](uint64_t target) {
    return scripted([target](Output& output) {
      output.add(0, words(0x1000, 2));
      output.add(0, words(target, 1));
      output.add(0, Range{.start = 0x5000, .end = 0x6000, .count = UINT32_MAX, .no_path = true});
    });
  };
  const Diff diff = compare(going_to(0x2000), going_to(0x3000));
  const std::vector<DiffPlace>& onward = diff.threads.at(0).parting.value().runs[1].onward;
  ASSERT_EQ(onward.size(), 1U);
  EXPECT_EQ(onward[0].address, 0x3000U);
}

}  // namespace
}  // namespace unspool::test
