// Any window equals that slice of the full decoding. The traces are synthetic, but for the
// corpus's.
#include <gtest/gtest.h>

#include <random>

#include "capture/capture_data.h"
#include "encoders/bts_encoder.h"
#include "encoders/etm3_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/perf_run.h"
#include "encoders/pt_encoder.h"
#include "engine/toy_protocol.h"
#include "protocol/coresight/framed_buffer.h"
#include "protocol/registry.h"
#include "seek/slices.h"
#include "support/decoding.h"
#include "support/paths.h"
#include "unspool/cursor.h"

namespace unspool::test {
namespace {

using Trace = std::vector<uint8_t>;

// Small enough that a few kilobytes are sought in, and not read from their start.
constexpr size_t kCell = 16;

Opener opener_of(const std::shared_ptr<const Protocol>& protocol, const Trace& trace,
                 const std::vector<CodeAt>& code) {
  return [=](const Selection& selection) {
    Capture capture = make_capture(protocol, trace, code);
    std::const_pointer_cast<CaptureData>(capture.data())->selection = selection;
    return capture;
  };
}

Opener opener_of(const std::string& input, const OpenOptions& options = {}) {
  return [=](const Selection& selection) {
    OpenOptions selected = options;
    selected.selection = selection;
    return Capture::open(input, selected);
  };
}

std::shared_ptr<const Protocol> protocol_of(std::string_view name, const Settings& settings) {
  return protocol_type(name).make(settings, nullptr);
}

Trace damaged(Trace trace, uint32_t seed) {
  std::mt19937 random(seed);
  for (int i = 0; i < 8; ++i) {
    const size_t at = random() % (trace.size() - 40);
    trace[at] = static_cast<uint8_t>(random());
    if (i % 3 == 0) trace.erase(trace.begin() + at, trace.begin() + at + random() % 40);
  }
  return trace;
}

void expect_slices(const std::shared_ptr<const Protocol>& protocol, const Trace& trace,
                   const std::vector<CodeAt>& code, uint32_t seed) {
  ASSERT_GT(trace.size(), 300 * kCell);
  for (const Trace& each : {trace, damaged(trace, seed)}) {
    const Opener open = opener_of(protocol, each, code);
    ASSERT_GT(addresses(open({})).size(), 1000U);
    EXPECT_EQ(difference_in_windows(open, seed, kCell), "") << "seed " << seed;
    EXPECT_EQ(difference_in_moves(open, seed, kCell), "") << "seed " << seed;
  }
}

TEST(WindowLarge, OfIntelPt) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    const X86Program program(seed);
    const PtOptions options{.psb_period = 200,
                            .deferred_tips = seed == 1,
                            .untraced_from = seed == 2 ? program.kernel() : UINT64_MAX,
                            .tsc = seed % 2 != 0};
    expect_slices(protocol_of("pt", Settings()), encode_pt(program.run(seed, 30'000), options),
                  {{program.base(), program.code()}}, seed);
  }
}

TEST(WindowLarge, OfBts) {
  const X86Program program(7);
  expect_slices(protocol_of("bts", Settings()), encode_bts(program.run(7, 8000)),
                {{program.base(), program.code()}}, 7);
}

TEST(WindowLarge, OfEtm4AndEte) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    const ArmProgram program(seed == 3 ? ArmCode::kMProfile : ArmCode::kA64, seed);
    const Etm4Options options{.ete = seed == 1,
                              .m_profile = seed == 3,
                              .return_stack = seed != 1,
                              .cycle_counts = seed == 2,
                              .timestamps = seed != 0,
                              .context_ids = seed < 2,
                              .speculation = seed == 1 ? 12U : 0U,
                              .sync_period = 200};
    expect_slices(protocol_of(options.protocol(), options.settings()),
                  encode_etm4(program.run(seed, {.steps = 25'000}), options), program.code(), seed);
  }
}

TEST(WindowLarge, OfEtm3WithDataAndPtm) {
  for (const bool ptm : {false, true}) {
    const ArmProgram program(ArmCode::kInterworking, 5);
    const ArmPath path = program.run(5, {.steps = ptm ? 30'000U : 10'000U});
    const Etm3Options options{.ptm = ptm, .timestamps = true, .return_stack = ptm, .data = !ptm};
    std::vector<std::vector<Data>> accesses(ptm ? 0 : path.size());
    for (size_t i = 0; i < accesses.size(); i += 3) {
      if (!path[i].is_exception() && path[i].taken && path[i].kind == InstructionKind::kOther)
        accesses[i] = {
            {.address = 0x8000 + 4 * i, .value = i, .has_address = true, .has_value = true}};
    }
    Settings settings;
    for (const auto& [name, value] : options.registers()) settings.set(name, value);
    expect_slices(protocol_of(options.protocol(), settings), encode_etm3(path, options, accesses),
                  program.code(), 5);
  }
}

// Three cores in one buffer, of which one stops early, merged in each way.
TEST(WindowLarge, OfSeveralSources) {
  const ArmProgram program(ArmCode::kA64, 3);
  const Etm4Options options{.return_stack = true, .timestamps = true, .sync_period = 150};
  std::vector<Trace> traces;
  for (const size_t steps : {12'000, 11'000, 3000})
    traces.push_back(
        encode_etm4(program.run(static_cast<uint32_t>(steps), {.steps = steps}), options));
  FrameEncoder frames;
  for (size_t at = 0; at < traces[0].size() + traces[1].size(); at += 37) {
    for (size_t core = 0; core < traces.size(); ++core) {
      const Bytes rest = Bytes(traces[core]).subspan(std::min(at, traces[core].size()));
      frames.add(0x10 + core, rest.first(std::min<size_t>(rest.size(), 37)));
    }
  }
  const auto buffer = coresight::FramedBuffer::make(
      std::make_shared<PlainStream>(Buffer(frames.finish())), coresight::Framing::kMemory);

  for (const Order order : {Order::kBySource, Order::kByOffset, Order::kByTime}) {
    const Opener open = [&](const Selection& selection) {
      const auto data = std::const_pointer_cast<CaptureData>(
          make_capture(protocol_of("etm4", options.settings()), {}, program.code()).data());
      data->sources.resize(traces.size(), data->sources[0]);
      for (size_t core = 0; core < traces.size(); ++core)
        data->sources[core].recordings[0].bytes = buffer->stream(0x10 + core);
      data->shared_clock = order == Order::kByTime;
      data->offsets_follow_time = order == Order::kByOffset;
      data->selection = selection;
      return Capture(data);
    };
    EXPECT_EQ(difference_in_windows(open, 1, kCell, 6), "") << static_cast<int>(order);
    EXPECT_EQ(difference_in_moves(open, 2, kCell, {.last = 5000}), "");
    EXPECT_EQ(difference_in_moves(open, 3, kCell, {.instructions = {{9001, 15'002}}}), "");
  }
}

TEST(WindowLarge, OfThreadsThatMoveBetweenCpus) {
  for (const RunTrace trace : {RunTrace::kPt, RunTrace::kEtm4Framed}) {
    const TempDir directory;
    const test::Run run =
        run_scenario(trace == RunTrace::kPt ? Isa::kX86_64 : Isa::kA64, directory);
    const Opener open = opener_of(directory.write("perf.data", record_run(run, trace).file()));
    const Selection base = trace == RunTrace::kPt ? Selection{} : Selection{.tid = 102};
    EXPECT_EQ(difference_in_windows(open, 1, 64, 1, base), "");
  }
}

TEST(WindowLarge, OfCapturesFromHardware) {
  NEEDS_CORPUS();
  for (const char* name :
       {"juno_r1_1", "juno-ret-stck", "TC2", "Snowball", "q_elem", "ete_spec_1"}) {
    const Opener open = opener_of(corpus() / "coresight" / name);
    EXPECT_EQ(difference_in_windows(open, 1, 64, 2), "") << name;
  }
}

const std::vector<CodeAt> kLoop = {
    {0x1000, bytes_of(std::vector{a64::kNop, a64::b_eq(-1), a64::b(-2)})}};

// `once`, and then periods that begin with a sync and run twelve instructions.
Opener toy_opener(Trace once, const std::function<Trace(size_t)>& extra = {}) {
  for (size_t i = 0; i < 2000; ++i) {
    once.insert(once.end(), {0xff, 0x80, 0x00, 0x10, 0x7f});
    if (extra) std::ranges::copy(extra(i), std::back_inserter(once));
  }
  return opener_of(std::make_shared<ToyProtocol>(Rules{}, Isa::kA64), once, kLoop);
}

uint64_t scanned_bytes(const Capture& capture) {
  Reader reader = capture.read({.tuning = {.segment_bytes = kCell}});
  while (reader.next()) {
  }
  return reader.account().scanned_bytes;
}

TEST(Window, CutsARangeAndRestatesWhatHolds) {
  const Opener open = toy_opener({0x83, 7});
  EXPECT_EQ(described(open({.instructions = {{1, 3}}})).size(), 5U);
  const std::vector<Element> found = elements(open({.instructions = {{1, 3}}}));
  EXPECT_EQ(found.at(0).time().value, 7U);
  EXPECT_EQ(found.at(1).boundary().kind, BoundaryKind::kOn);
  EXPECT_EQ(found.at(2).range().start, 0x1004U);
  EXPECT_TRUE(found.at(2).range().branched());
  EXPECT_EQ(found.at(3).range().end, 0x1004U);
  EXPECT_FALSE(found.at(3).range().branched());
  EXPECT_EQ(found.at(4).boundary().address, 0x1004U);
}

TEST(Window, DecodesLittleMoreThanItShows) {
  const Opener open =
      toy_opener({}, [](size_t i) { return Trace{0x83, static_cast<uint8_t>(i / 10)}; });
  EXPECT_LT(scanned_bytes(open({.last = 100})), 200U);
  EXPECT_LT(scanned_bytes(open({.time = {{{100}, {101}}}})), 400U);
  EXPECT_LT(scanned_bytes(open({.instructions = {{12'000, 12'100}}})), 400U);
  EXPECT_EQ(difference_in_windows(open, 1, kCell), "");
}

TEST(Window, GoesBackForWhatNoSyncPointRestates) {
  // A running total, and a time that is stated once.
  const Opener counting =
      toy_opener({0x84}, [](size_t i) { return Trace(i == 1999 ? 1 : 0, 0x84); });
  EXPECT_EQ(elements(counting({.last = 5}), {.tuning = {.segment_bytes = kCell}})
                .back()
                .message()
                .payload,
            1U);
  EXPECT_EQ(difference_in_windows(toy_opener({0x83, 7}), 1, kCell), "");
  EXPECT_EQ(difference_in_moves(toy_opener({}, [](size_t) { return Trace{0x84}; }), 1, kCell), "");
}

TEST(Window, FindsEveryPartWhereTimeStartsAgain) {
  const Opener open =
      toy_opener({}, [](size_t i) { return Trace{0x83, static_cast<uint8_t>(i % 700 / 4)}; });
  EXPECT_EQ(
      addresses(open({.time = {{{100}, {100}}}}), {.tuning = {.segment_bytes = kCell}}).size(),
      3U * 4 * 12);
}

TEST(Window, SaysWhereTheTraceEnds) {
  const Opener open =
      toy_opener({}, [](size_t i) { return Trace{0x83, static_cast<uint8_t>(5 + i / 10)}; });
  const auto failure = [&](const Selection& selection) -> std::string {
    try {
      elements(open(selection), {.tuning = {.segment_bytes = kCell}});
    } catch (const Error& error) {
      return error.problem().remedy;
    }
    return "";
  };
  EXPECT_EQ(failure({.instructions = {{23'999}}}), "");
  EXPECT_EQ(failure({.instructions = {{24'000}}}), "the last is number 23999");
  EXPECT_EQ(failure({.time = {{{250}}}}), "the whole trace is --time 5,204");
  EXPECT_NE(failure({.last = 0}), "");
  EXPECT_EQ(addresses(open({.last = 1'000'000})).size(), 24'000U);
}

TEST(Cursor, FindsATimeAndTellsWhatItPasses) {
  const Capture capture =
      toy_opener({}, [](size_t i) { return Trace{0x83, static_cast<uint8_t>(i / 10)}; })({});
  Cursor cursor(capture, 0, {.tuning = {.segment_bytes = kCell}});
  ASSERT_TRUE(cursor.to_time(150));
  EXPECT_EQ(cursor.number(), 1501U * 12);
  const Mark mark = cursor.mark();
  std::vector<uint64_t> passed;
  const auto note = [&](const Batch&, const Element& element) {
    passed.push_back(element.time().value);
  };
  ASSERT_TRUE(cursor.step(Way::kBackward, note));
  EXPECT_EQ(cursor.timestamp(), 149U);
  EXPECT_LT(cursor.mark(), mark);
  ASSERT_TRUE(cursor.step(Way::kForward, note));
  EXPECT_EQ(cursor.mark(), mark);
  EXPECT_EQ(passed, (std::vector<uint64_t>{150, 150}));
  EXPECT_FALSE(cursor.to_time(200));
  EXPECT_TRUE(cursor.at_end());
  EXPECT_EQ(cursor.number(), 24'000U);
  EXPECT_FALSE(cursor.to_number(24'000));
}

}  // namespace
}  // namespace unspool::test
