// All that threads share, for the thread sanitizer to watch. The `threads` preset builds this.
#include <gtest/gtest.h>

#include <array>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/pt_encoder.h"
#include "engine/pass.h"
#include "protocol/coresight/framed_buffer.h"
#include "protocol/etm4/etm4.h"
#include "protocol/pt/pt.h"

namespace unspool::test {
namespace {

constexpr unsigned kThreads = 4;
constexpr size_t kSteps = 25'000;

void map_code(CodeMap& code, const CodeAt& piece) {
  const uint32_t image = code.add_image({"code"}, Buffer(piece.bytes));
  code.map(0, {piece.address, piece.address + piece.bytes.size(), 0, image});
}

// Two sources of PT, and two of ETMv4 in one buffer of frames, of which one speculates.
std::shared_ptr<const CaptureData> four_sources() {
  auto data = std::make_shared<CaptureData>();
  const X86Program x86(1);
  map_code(data->code, {x86.base(), x86.code()});
  for (const bool timed : {false, true}) {
    const Buffer trace(encode_pt(x86.run(1, kSteps, 2000),
                                 {.psb_period = 512, .tsc = timed, .mtc = timed, .cyc = timed}));
    data->sources.push_back({.recordings = {{std::make_shared<PlainStream>(trace),
                                             pt::make_protocol(Settings(), nullptr)}}});
  }

  const ArmProgram arm(ArmCode::kA64, 1);
  for (const CodeAt& piece : arm.code()) map_code(data->code, piece);
  const std::array<Etm4Options, 2> units = {
      {{.return_stack = true, .sync_period = 512}, {.speculation = 8, .sync_period = 512}}};
  FrameEncoder frames(0);
  for (uint8_t id = 1; const Etm4Options& unit : units)
    frames.add(id++, encode_etm4(arm.run(1, {kSteps, 2000}), unit));
  const auto buffer = coresight::FramedBuffer::make(
      std::make_shared<PlainStream>(Buffer(frames.finish())), coresight::Framing::kMemory);
  for (uint8_t id = 1; const Etm4Options& unit : units) {
    data->sources.push_back(
        {.recordings = {{buffer->stream(id++), make_etm4(unit.settings(), nullptr)}}});
  }
  return data;
}

// Each source's ranges, with their offsets. Lanes are read in turn, so their passages wait.
using Listing = std::vector<std::vector<std::pair<uint64_t, Range>>>;
Listing list(const std::shared_ptr<const CaptureData>& data, const ReadOptions& options,
             bool lane_per_source) {
  Listing listing(data->sources.size());
  Pass pass(data, options, false, lane_per_source);
  for (bool more = true; std::exchange(more, false);) {
    for (size_t lane = 0; lane < pass.lanes(); ++lane) {
      const std::optional<Batch> batch = pass.next(lane);
      if (!batch) continue;
      more = true;
      for (const Element& element : batch->elements) {
        if (element.kind() == ElementKind::kRange)
          listing[batch->source].emplace_back(element.offset(), element.range());
      }
    }
  }
  return listing;
}

// A cache of one byte is emptied all the time, and settling for one byte has segments rejected.
constexpr Tuning kTunings[] = {{.segment_bytes = 512},
                               {.segment_bytes = 512, .cache_bytes = 1},
                               {.segment_bytes = 1, .settle_bytes = 1}};

TEST(Threads, List) {
  const auto data = four_sources();
  const Listing expected = list(data, {.threads = 1, .tuning = {.careful = true}}, false);
  for (const auto& ranges : expected) EXPECT_GT(ranges.size(), kSteps / 20);
  for (const Tuning& tuning : kTunings) {
    EXPECT_TRUE(list(data, {.threads = kThreads, .time = false, .tuning = tuning}, false) ==
                expected);
    EXPECT_TRUE(list(data, {.threads = kThreads, .time = false, .tuning = tuning}, true) ==
                expected);
  }
  EXPECT_TRUE(list(data, {.threads = kThreads, .tuning = kTunings[0]}, true) == expected);
}

TEST(Threads, Count) {
  const auto data = four_sources();
  const auto count = [&data](unsigned threads, const Tuning& tuning) {
    return Pass(data, {.threads = threads, .targets = true, .tuning = tuning}, true, false).count();
  };
  const Counts expected = count(1, {.careful = true});
  EXPECT_FALSE(expected.targets.empty());
  for (const Tuning& tuning : kTunings) {
    const Counts counts = count(kThreads, tuning);
    EXPECT_TRUE(counts.ranges == expected.ranges);
    EXPECT_TRUE(counts.targets == expected.targets);
  }
}

TEST(Threads, StopWhenTheReaderLeaves) {
  Pass pass(four_sources(), {.threads = kThreads, .time = false, .tuning = kTunings[1]}, false,
            true);
  EXPECT_TRUE(pass.next(0));
}

// They are read on first use, by whichever thread comes first.
TEST(Threads, ShareSymbolsAndLines) {
  constexpr uint64_t kBase = 0x400000;
  CodeMap code;
  code.map_elf(0, code.add_image({"queens"}, Buffer::map(UNSPOOL_SAMPLE_PROGRAM)), kBase);
  const auto describe = [&code] {
    std::string text;
    for (uint64_t address = kBase; address < kBase + 0x400; address += 4) {
      for (const auto& symbol : {code.symbol(0, address), code.perf_symbol(0, address)})
        text += symbol ? symbol->name : "?";
      for (const SourceFrame& frame : code.frames(0, address))
        text += frame.file + ':' + std::to_string(frame.line);
      text += code.disassemble(0, code.isa(0, address), address);
    }
    return text;
  };
  std::array<std::future<std::string>, kThreads> texts;
  for (auto& text : texts) text = std::async(std::launch::async, describe);
  const std::string expected = describe();
  EXPECT_NE(expected.find("solve"), std::string::npos);
  EXPECT_NE(expected.find("queens.c:"), std::string::npos);
  for (auto& text : texts) EXPECT_TRUE(text.get() == expected);
}

}  // namespace
}  // namespace unspool::test
