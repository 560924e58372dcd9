#include <gtest/gtest.h>

#include <random>

#include "capture/capture_data.h"
#include "engine/pass.h"
#include "engine/splitter.h"
#include "engine/toy_protocol.h"
#include "support/decoding.h"

namespace unspool::test {
namespace {

using namespace a64;

std::shared_ptr<const Protocol> toy(Traced traced = Traced::kWaypoints) {
  return std::make_shared<ToyProtocol>(Rules{.traced = traced, .return_stack = 8}, Isa::kA64);
}

// `period` repeated, each time after a sync and the address 0x1000.
std::vector<uint8_t> periods(size_t count, const std::vector<uint8_t>& period) {
  std::vector<uint8_t> trace;
  for (size_t i = 0; i < count; ++i) {
    trace.insert(trace.end(), {0xff, 0x80, 0x00, 0x10});
    trace.insert(trace.end(), period.begin(), period.end());
  }
  return trace;
}

const std::vector<CodeAt> kLoop = {{0x1000, bytes_of(std::vector{kNop, b_eq(-1), b(-2)})}};

TEST(Engine, RandomTraceOnRandomCodeDecodesAlikeEveryWay) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const auto near = [&] { return static_cast<int>(random() % 17) - 8; };
    std::vector<uint32_t> code;
    for (int i = 0; i < 64; ++i) {
      const uint32_t choices[] = {kNop,         kNop,      b_eq(near()), b_eq(near()),
                                  b_eq(near()), b(near()), bl(near()),   kRet};
      code.push_back(choices[random() % 8]);
    }
    std::vector<uint8_t> trace;
    for (int i = 0; i < 600; ++i) {
      const auto address = static_cast<uint8_t>(random() & 0xfc);
      if (i % 50 == 0) trace.push_back(0xff);
      if (i % 3 == 0) trace.insert(trace.end(), {0x80, address, 0x10});
      trace.push_back(static_cast<uint8_t>(random() % 0x86));
    }
    const Traced traced = seed % 4 == 0 ? Traced::kDecisions : Traced::kWaypoints;
    const Capture capture = make_capture(toy(traced), trace, {{0x1000, bytes_of(code)}});
    EXPECT_GT(capture.count().ranges.size(), 10U);
    EXPECT_EQ(difference_between_ways(capture), "") << "seed " << seed;
  }
}

TEST(Engine, SplitsUnaskedOnlyForSeveralThreads) {
  const Capture capture = make_capture(toy(), periods(999, std::vector<uint8_t>(999, 0x7f)), kLoop);
  const auto splits = [&](unsigned threads, bool counting) {
    Job job(capture.data(), {}, counting);
    job.threads = threads;
    job.portions = whole_portions(*job.capture);
    size_t count = 0;
    for (Splitter splitter(job, {0}); !splitter.done();) {
      const Segment segment = splitter.next();
      count += segment.sync && !segment.first() ? 1 : 0;
    }
    return count;
  };
  for (const bool counting : {false, true}) {
    EXPECT_EQ(splits(1, counting), 0U);
    EXPECT_GT(splits(2, counting), 4U);
  }
}

TEST(Engine, KeepsSegmentsWhoseSyncPointRestatesEverything) {
  const Capture capture = make_capture(toy(), periods(50, std::vector<uint8_t>(40, 0x7f)), kLoop);
  const Counts counts = capture.count({.tuning = {.segment_bytes = 1, .settle_bytes = 8}});
  EXPECT_EQ(counts.account.segments, 49U);
  EXPECT_EQ(counts.account.rejected_segments, 0U);
  ASSERT_EQ(counts.ranges.size(), 1U);
  EXPECT_EQ(counts.ranges[0].count, 50U * 40 * 6);
}

TEST(Engine, DecodesAgainWhereASyncPointDoesNot) {
  const Capture capture =
      make_capture(toy(), periods(50, {0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x84}), kLoop);
  const ReadOptions split{.threads = 2, .tuning = {.segment_bytes = 1, .settle_bytes = 8}};
  const Counts counts = capture.count(split);
  EXPECT_EQ(counts.account.rejected_segments, 49U);
  ASSERT_EQ(counts.ranges.size(), 1U);
  EXPECT_EQ(counts.ranges[0].count, 50U * 6 * 6);
  EXPECT_EQ(described(capture, split).back(), "message channel=0 bits=64 payload=31");
}

TEST(Engine, BatchesStaySmallHoweverDenseTheTrace) {
  const Capture capture =
      make_capture(toy(), periods(3, std::vector<uint8_t>(200'000, 0x7f)), kLoop);
  Reader reader = capture.read({.threads = 3});
  size_t total = 0;
  while (const auto batch = reader.next()) {
    EXPECT_LT(batch->elements.size(), 300'000U);
    total += batch->elements.size();
  }
  EXPECT_EQ(total, 3U * 200'000 * 6);
}

TEST(Engine, AReaderCanBeDroppedPartWay) {
  const Capture capture = make_capture(toy(), periods(500, std::vector<uint8_t>(999, 0x7f)), kLoop);
  Reader reader = capture.read({.threads = 4});
  EXPECT_TRUE(reader.next());
  EXPECT_LT(reader.account().scanned_bytes, capture.trace_bytes());
}

TEST(Engine, AccountsForEachGapUpToWhereDecodingResumed) {
  const Capture capture = make_capture(
      toy(), {0x80, 0, 0x20, 3, 3, 0x80, 8, 0x20, 3, 0x80, 0, 0x10, 3, 0x80, 0}, kLoop);
  const Account account = capture.count().account;
  ASSERT_EQ(account.losses.size(), 2U);
  const Loss& missing = account.losses[0];
  EXPECT_EQ(missing.first.cause, FaultCause::kNoCode);
  EXPECT_EQ(std::tuple(missing.offset, missing.faults, missing.bytes), std::tuple(3U, 2U, 6U));
  EXPECT_EQ(std::pair(missing.lowest_address, missing.highest_address),
            std::pair(0x2000UL, 0x2008UL));
  EXPECT_EQ(account.losses[1].first.cause, FaultCause::kCutPacket);
  EXPECT_EQ(account.lost_bytes, 8U);
}

Capture sources(const std::vector<std::vector<uint8_t>>& traces, uint64_t first_offset = 0) {
  auto data = std::make_shared<CaptureData>();
  data->shared_clock = true;
  for (const auto& trace : traces) {
    data->sources.push_back(
        {.recordings = {{std::make_shared<PlainStream>(Buffer(trace), first_offset), toy()}}});
  }
  return Capture(data);
}

std::string sources_in_order(const Capture& capture, const ReadOptions& options) {
  std::string order;
  Reader reader = capture.read(options);
  while (const auto batch = reader.next()) {
    order.append(batch->elements.size(), static_cast<char>('a' + batch->source));
  }
  return order;
}

TEST(Engine, InterleavesSourcesAsAsked) {
  const Capture capture = sources(
      {{0x83, 10, 0x84, 0x84, 0x83, 30, 0x84}, {0x83, 5, 0x84, 0x83, 20, 0x84, 0x83, 30, 0x84}});
  EXPECT_EQ(sources_in_order(capture, {}), "bbaaabbaabb");
  EXPECT_EQ(sources_in_order(capture, {.time = false}), "baabab");
  EXPECT_EQ(sources_in_order(capture, {.order = Order::kBySource}), "aaaaabbbbbb");
  EXPECT_EQ(sources_in_order(capture, {.order = Order::kByOffset}), "abababababb");
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(Engine, OffsetsGoPastFourGibibytes) {
  constexpr uint64_t kFar = (uint64_t{5} << 30) - 1;
  EXPECT_EQ(elements(sources({{0xff, 0x83, 1}}, kFar)).at(0).offset(), kFar + 1);
}

}  // namespace
}  // namespace unspool::test
