// Windows of synthetic traces whose timestamps are rare, out of order or made up by damage.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "capture/capture_data.h"
#include "encoders/etm4_encoder.h"
#include "encoders/pt_encoder.h"
#include "engine/toy_protocol.h"
#include "model/time_lapse.h"
#include "protocol/registry.h"
#include "seek/slices.h"
#include "support/decoding.h"

namespace unspool::test {
namespace {

using Stream = std::vector<uint8_t>;

constexpr size_t kSmallCell = 16;
const ReadOptions kInSmallCells{.threads = 1, .tuning = {.segment_bytes = kSmallCell}};

// Sync periods [from, to), of twelve instructions each. A negative time is not stated.
Stream periods(int from, int to, const std::function<int(int)>& time) {
  Stream trace;
  for (int i = from; i < to; ++i) {
    trace.insert(trace.end(), {0xff, 0x80, 0x00, 0x10, 0x7f});
    if (time(i) >= 0) trace.insert(trace.end(), {0x83, static_cast<uint8_t>(time(i))});
  }
  return trace;
}

int steady(int period) { return period / 10; }
// As in a ring whose newest part comes first.
int wrapped(int period) { return steady((period + 1950) % 2000); }

// Sources that share a clock, each of some recordings.
Opener clocked(const std::vector<std::vector<Stream>>& sources) {
  return [=](const Selection& selection) {
    const auto protocol = std::make_shared<ToyProtocol>(Rules{}, Isa::kA64);
    const CodeAt loop{0x1000, bytes_of(std::vector{a64::kNop, a64::b_eq(-1), a64::b(-2)})};
    const auto data =
        std::const_pointer_cast<CaptureData>(make_capture(protocol, {}, {loop}).data());
    data->sources[0].recordings.clear();
    data->sources.resize(sources.size(), Source(data->sources[0]));
    for (size_t source = 0; source < sources.size(); ++source) {
      uint64_t offset = 0;
      for (const Stream& trace : sources[source]) {
        data->sources[source].recordings.push_back(
            {std::make_shared<PlainStream>(Buffer(trace), offset), protocol});
        offset += trace.size();
      }
    }
    data->shared_clock = true;
    data->selection = selection;
    return Capture(data);
  };
}

size_t instructions_at(const Opener& open, uint64_t time) {
  return addresses(open({.time = {{{time}, {time}}}}), kInSmallCells).size();
}

bool ends_alike(const Opener& open, size_t count) {
  const std::vector<Happening> all = happenings(open({}), {.threads = 1});
  return std::ranges::equal(happenings(open({.last = count}), kInSmallCells),
                            std::span(all).last(count));
}

TEST(TimeWindow, FindsTheNewestPartOfAWrappedRing) {
  EXPECT_EQ(instructions_at(clocked({{periods(0, 2000, wrapped)}}), 196), 120U);
}

TEST(TimeWindow, IsNotMisledByADamagedTimestamp) {
  // It lies where a bisection looks first, and agrees with the samples to either side.
  for (const auto& [damaged, wanted] : {std::pair(111, 109), std::pair(101, 103)}) {
    const auto time = [&](int i) { return i >= 1055 && i < 1070 ? damaged : steady(i); };
    EXPECT_EQ(instructions_at(clocked({{periods(0, 2000, time)}}), wanted), 120U) << damaged;
  }
}

TEST(TimeWindow, FindsWhatTwoRecordingsBothHold) {
  const Opener open = clocked({{periods(0, 1120, steady), periods(1050, 2000, steady)}});
  for (uint64_t time = 106; time < 111; ++time) EXPECT_EQ(instructions_at(open, time), 240U);
}

TEST(TimeWindow, KnowsATimeThatWasStatedManySyncPointsAgo) {
  const Opener open = clocked({{periods(0, 2000, [](int i) { return i % 50 ? -1 : i / 50; })}});
  EXPECT_TRUE(ends_alike(open, 100));
  EXPECT_EQ(instructions_at(open, 17), 600U);
}

TEST(TimeWindow, EndsAsTheMergeDoesWhereTimeFalls) {
  const Stream slower = periods(0, 2000, [](int i) { return i / 11; });
  const auto reset = [](int i) { return i < 1000 ? 150 + steady(i) : steady(i - 1000); };
  const auto damaged = [](int i) { return i >= 1975 && i < 1990 ? 0 : steady(i); };
  EXPECT_TRUE(ends_alike(clocked({{periods(0, 2000, reset)}, {slower}}), 100));
  EXPECT_TRUE(ends_alike(clocked({{periods(0, 2000, damaged)}, {slower}}), 400));
  EXPECT_TRUE(ends_alike(clocked({{periods(0, 2000, wrapped)}, {periods(0, 1950, steady)}}), 100));
}

// `packets` go before the first sync point of the second half, and no later one restates them.
void expect_forgotten(const std::shared_ptr<const Protocol>& protocol, Stream trace,
                      const std::vector<CodeAt>& code, const Stream& packets) {
  const size_t half = trace.size() / 2;
  const size_t sync = half + protocol->find_sync({Bytes(trace).subspan(half)}).value();
  trace.insert(trace.begin() + static_cast<ptrdiff_t>(sync), packets.begin(), packets.end());
  const Opener open = [&](const Selection& selection) {
    Capture capture = make_capture(protocol, trace, code);
    std::const_pointer_cast<CaptureData>(capture.data())->selection = selection;
    return capture;
  };
  EXPECT_EQ(std::ranges::count_if(elements(open({})), is_time_lapse), 1);
  EXPECT_EQ(difference_in_windows(open, 1, kSmallCell, 2), "");
  EXPECT_EQ(difference_in_moves(open, 1, kSmallCell), "");

  Reader reader = open({}).read({.threads = 1, .tuning = {.segment_bytes = 1, .settle_bytes = 48}});
  while (reader.next()) {
  }
  EXPECT_LE(reader.account().rejected_segments, 3U);
}

TEST(MadeUpValue, LapsesInEtm4) {
  const ArmProgram program(ArmCode::kA64, 0);
  const Etm4Options options{.sync_period = 200};
  const Stream timestamp_and_vmid = {0x02, 0x05, 0x81, 0x70, 0x09};
  expect_forgotten(protocol_type("etm4").make(options.settings(), nullptr),
                   encode_etm4(program.run(0, {.steps = 25'000}), options), program.code(),
                   timestamp_and_vmid);
}

TEST(MadeUpValue, LapsesInIntelPt) {
  const X86Program program(0);
  const Stream tsc = {0x19, 5, 0, 0, 0, 0, 0, 0};
  expect_forgotten(protocol_type("pt").make(Settings(), nullptr),
                   encode_pt(program.run(0, 30'000), {.psb_period = 200}),
                   {{program.base(), program.code()}}, tsc);
}

}  // namespace
}  // namespace unspool::test
