// The fast path through phrases, held to the careful one where the two differ most.
#include <gtest/gtest.h>
#include <malloc.h>

#include <random>

#include "capture/capture_data.h"
#include "encoders/pt_encoder.h"
#include "engine/pass.h"
#include "pt/harness.h"

namespace unspool::test {
namespace {

// Of the instructions, the share that was handed over as phrases and not as elements.
double share_in_phrases(const Capture& capture) {
  Pass pass(capture.data(), {.threads = 1, .time = false}, false, false);
  double all = 0;
  double plain = 0;
  while (const std::optional<Milestone> reached = pass.advance(0)) {
    all += static_cast<double>(reached->output->instructions());
    for (const Element& element : reached->output->batch(0).elements)
      plain += element.kind() == ElementKind::kRange ? element.range().count : 0;
  }
  return 1 - plain / all;
}

TEST(Phrases, TakeNearlyAllOfAnOrdinaryTrace) {
  const X86Program program(1);
  const std::vector<X86Step> steps = program.run(1, 30'000, 0);
  const Capture capture = pt_capture(encode_pt(steps, {.tsc = true, .mtc = true, .cyc = true}),
                                     {{program.base(), program.code()}});
  EXPECT_GT(share_in_phrases(capture), 0.9);
  EXPECT_TRUE(addresses(capture, {.time = false}) == addresses_of(steps));
}

// f: jz +5; call f; ret. The processor's stack has only the latest 64 calls.
TEST(Phrases, LoseTheOldestCallsAsTheProcessorDoes) {
  PtPackets trace;
  trace.psb().mode_exec(64).psbend().pge(0x1000);
  size_t instructions = 0;
  for (size_t depth = 55; depth < 400; depth += depth < 75 ? 1 : 100) {
    const size_t kept = std::min<size_t>(depth, 64);
    const std::string outcomes = std::string(depth, 'n') + 't' + std::string(kept, 't');
    for (size_t at = 0; at < outcomes.size(); at += 6) trace.tnt(outcomes.substr(at, 6));
    for (size_t lost = kept; lost < depth; ++lost) trace.tip(0x1007);
    trace.tip(0x1000);
    instructions += 3 * depth + 2;
  }
  const Capture capture =
      pt_capture(trace.bytes(), {{0x1000, {0x74, 0x05, 0xe8, 0xf9, 0xff, 0xff, 0xff, 0xc3}}});
  EXPECT_EQ(addresses(capture, {.time = false}).size(), instructions);
  EXPECT_GT(share_in_phrases(capture), 0.9);
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
}

// A ring of `jz +1; nop`, with outcomes that never repeat.
TEST(Phrases, AreGivenUpWhereBranchesAreRandomLarge) {
  std::vector<uint8_t> code;
  for (int i = 0; i < 37; ++i) code.insert(code.end(), {0x74, 0x01, 0x90});
  code.insert(code.end(), {0xeb, static_cast<uint8_t>(-code.size() - 2)});
  PtPackets trace;
  trace.psb().mode_exec(64).psbend().pge(0x1000);
  uint64_t random = 1;
  for (int packet = 0; packet < 120'000; ++packet) {
    random = random * 6364136223846793005 + 1;
    trace.raw({static_cast<uint8_t>(0x80 | (random >> 58) << 1)});
  }
  const Capture capture = pt_capture(trace.bytes(), {{0x1000, code}});
  EXPECT_LT(share_in_phrases(capture), 0.6);
  EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
}

// f: jz out; jz other; call f; ret; other: call f; ret; out: ret. The same packets at the same
// place return through any of 4,096 stacks, and a search of so many phrases costs more than it
// saves.
TEST(Phrases, AreGivenUpWhereOnlyTheReturnStackTellsThemApart) {
  PtPackets trace;
  trace.psb().mode_exec(64).psbend().pge(0x1000);
  std::mt19937 random(1);
  const auto call = [&random] { return std::string(random() % 2 != 0 ? "nt" : "nn"); };
  for (int round = 0; round < 6000; ++round) {
    for (int packet = 0; packet < 6; ++packet) trace.tnt(call() + call());
    trace.tnt("tttttt").tnt("tttttt").tnt("t").tip(0x1000);
  }
  const Capture capture =
      pt_capture(trace.bytes(), {{0x1000,
                                  {0x74, 0x0e, 0x74, 0x06, 0xe8, 0xf7, 0xff, 0xff, 0xff, 0xc3, 0xe8,
                                   0xf1, 0xff, 0xff, 0xff, 0xc3, 0xc3}}});
  EXPECT_EQ(capture.count().account.faults, 0U);
  EXPECT_LT(share_in_phrases(capture), 0.6);
}

// An output that is not read keeps alive each store that its passages name.
TEST(Phrases, AreListedAtOnceWhileAnEmptiedCacheIsStillInUse) {
  const X86Program program(1);
  const std::vector<X86Step> steps = program.run(1, 30'000, 0);
  const std::vector<uint8_t> trace = encode_pt(steps);
  const Capture capture = pt_capture(trace, {{program.base(), program.code()}});
  const Protocol& protocol = *capture.data()->sources[0].recordings[0].protocol;
  Walker walker(capture.data()->code, protocol.rules(), {.cache_bytes = 1}, nullptr);
  Output output;
  output.defers = true;
  walker.direct(output, 1);
  Feed feed(protocol.decoder({.time = false}));
  feed.push({trace}, walker);
  feed.finish(walker);
  EXPECT_FALSE(output.passages().empty());
  EXPECT_LT(output.passages().instructions(), output.instructions() / 10);

  std::vector<uint64_t> ran;
  Unfolder unfolder;
  for (unfolder.start(output, 0); const std::optional<Batch> batch = unfolder.next();) {
    for (const Element& element : batch->elements) {
      if (element.kind() != ElementKind::kRange) continue;
      std::ranges::copy(capture.code().addresses(0, element.range()), std::back_inserter(ran));
    }
  }
  EXPECT_TRUE(ran == addresses_of(steps));
}

// As a JIT compiler leaves them: 64 mappings of `jz; jmp`, which lead to each other. There is no
// end to the orders in which they run.
TEST(Phrases, KeepToTheCapAmongManySmallMappingsLarge) {
  std::vector<CodeAt> code;
  for (int from = 0; from < 64; ++from) {
    std::vector<uint8_t> bytes;
    const auto branch = [&](std::initializer_list<uint8_t> opcode, int to) {
      bytes.insert(bytes.end(), opcode);
      const int distance = 16 * (to % 64 - from) - static_cast<int>(bytes.size()) - 4;
      for (int i = 0; i < 4; ++i) bytes.push_back(static_cast<uint8_t>(distance >> 8 * i));
    };
    branch({0x0f, 0x84}, 2 * from + 1);
    branch({0xe9}, 2 * from);
    code.push_back({static_cast<uint64_t>(0x1000 + 16 * from), bytes});
  }
  PtPackets trace;
  trace.psb().mode_exec(64).psbend().pge(0x1000);
  std::mt19937 random(1);
  for (int packet = 0; packet < 200'000; ++packet)
    trace.raw({static_cast<uint8_t>(0x80 | random() % 64 << 1)});
  const Capture capture = pt_capture(trace.bytes(), code);

  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = allocated();
  size_t most = 0;
  ReadOptions options{.threads = 1,
                      .progress = [&](uint64_t, uint64_t) { most = std::max(most, allocated()); },
                      .tuning = {.cache_bytes = 4 << 20}};
  const Counts counts = capture.count(options);
  EXPECT_LT(most - before, 4U << 20);
  options.tuning.careful = true;
  EXPECT_TRUE(counts.ranges == capture.count(options).ranges);
}

// Each process can enter the same missing kernel. A look-up would pass all the others' faults.
TEST(Runs, OfOneFaultInManySpacesDoNotPileUp) {
  CodeMap code;
  RunTable runs(code);
  for (int i = 0; i < 100; ++i) {
    const uint32_t tag = mode_tag(code.add_space(), Isa::kX86_64) | 1;
    runs.insert({.address = 0x1000, .tag = tag, .stop = Stop::kNoCode}, {});
    EXPECT_NE(runs.view().find(0x1000, tag), nullptr);
  }
  EXPECT_EQ(std::ranges::count(runs.slots(), 0x1000U, &unspool::Run::address), 1);
}

// Each space in turn, for a few thousand instructions.
class Rota final : public Sideband {
 public:
  explicit Rota(SpaceId spaces) : spaces_(spaces) {}

  [[nodiscard]] Placement place(const Context& /*context*/, const Moment& now) const override {
    const uint64_t turn = now.time.value_or(0) / kTurn;
    return {.space = static_cast<SpaceId>(turn % spaces_), .until = (turn + 1) * kTurn};
  }
  [[nodiscard]] bool needs_time() const override { return true; }

 private:
  static constexpr uint64_t kTurn = 5000;
  SpaceId spaces_;
};

TEST(Phrases, ServeOnlyTheSpacesThatHaveTheirCode) {
  const X86Program program(2);
  const uint64_t start = program.base();
  const uint64_t size = program.code().size();
  for (const bool cyc : {false, true}) {
    const Capture bare =
        pt_capture(encode_pt(program.run(2, 40'000, 3000),
                             {.psb_period = 900, .tsc = true, .mtc = true, .cyc = cyc}),
                   {}, {{"MTC_FREQ", "3"}, {"CPUID_15_EAX", "2"}, {"CPUID_15_EBX", "50"}},
                   std::make_shared<Rota>(5));
    auto data = std::make_shared<CaptureData>();
    data->sources = bare.data()->sources;
    CodeMap& code = data->code;
    const uint32_t image = code.add_image({"ran"}, Buffer(program.code()));
    const uint32_t other = code.add_image({"other"}, Buffer(X86Program(3, 48).code()));
    for (int i = 0; i < 4; ++i) code.add_space();
    for (const SpaceId space : {0, 1, 2, 3}) code.map(space, {start, start + size / 2, 0, image});
    // The second half is the same, another program's, missing, and the same again.
    for (const SpaceId space : {0, 1, 3})
      code.map(space, {start + size / 2, start + size, size / 2, space == 1 ? other : image});
    code.map(4, {start, start + size, 0, image});

    const Capture capture(data);
    const Counts counts = capture.count();
    EXPECT_GT(counts.account.faults, 0U);
    EXPECT_EQ(std::ranges::count(counts.ranges, 3, &RangeCount::space), 0);
    EXPECT_EQ(difference_between_ways(capture), "");
    EXPECT_EQ(difference_between_ways(capture, {.time = false}), "");
  }
}

// jz +0; jmp *%rax, which only the second space has.
TEST(Phrases, DoNotPassTheAddressThatEndsAGap) {
  PtPackets trace;
  trace.psb().tsc(1).mode_exec(64).psbend().pge(0x1000).tnt("t");
  trace.psb().tsc(2).mode_exec(64).fup(0x1000).psbend().tsc(5000);
  for (int i = 0; i < 40; ++i) trace.tnt("t").tip(0x1000);
  auto data = std::make_shared<CaptureData>();
  data->sources = pt_capture(trace.bytes(), {}, {}, std::make_shared<Rota>(2)).data()->sources;
  CodeMap& code = data->code;
  code.map(code.add_space(),
           {0x1000, 0x1004, 0, code.add_image({"ran"}, Buffer({0x74, 0x00, 0xff, 0xe0}))});
  EXPECT_EQ(addresses(Capture(data)).size(), 80U);
  EXPECT_EQ(difference_between_ways(Capture(data)), "");
}

}  // namespace
}  // namespace unspool::test
