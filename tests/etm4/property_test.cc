// Seeded random programs, traced by our encoder with random options.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "etm4/comparison.h"
#include "peers/opencsd.h"
#include "protocol/registry.h"
#include "support/decoding.h"

namespace unspool::test {
namespace {

struct Case {
  explicit Case(uint32_t seed)
      : random(seed),
        kind(static_cast<ArmCode>(seed % 5)),
        // In AArch64, across a 4 GiB boundary in the kernel's half.
        program(kind, seed, kind == ArmCode::kA64 ? 0xffff'0000'fffe'0000 : 0x1'0000) {
    const bool m_profile = kind == ArmCode::kMProfile;
    options = {.ete = !m_profile && toss(),
               .m_profile = m_profile,
               .return_stack = toss(),
               .branch_broadcast = toss() && toss(),
               .cycle_counts = toss(),
               .timestamps = toss(),
               .context_ids = !m_profile && toss(),
               .implied_targets = toss(),
               .speculation = toss() ? 0 : static_cast<uint32_t>(1 + random() % 40),
               .sync_period = 64U << random() % 4,
               .seed = seed};
    options.conditionals = !options.ete && seed % 3 == 0;
  }

  bool toss() { return random() % 2 == 0; }
  [[nodiscard]] Capture capture(std::vector<uint8_t> trace) const {
    return make_capture(protocol_type(options.protocol()).make(options.settings(), nullptr),
                        std::move(trace), program.code());
  }

  std::mt19937 random;
  ArmCode kind;
  ArmProgram program;
  Etm4Options options;
};

#define FOR_SEEDS(count)                          \
  for (uint32_t seed = 0; seed < (count); ++seed) \
    if (const testing::ScopedTrace scope(__FILE__, __LINE__, fmt::format("seed {}", seed)); true)

TEST(Property, DecodingGivesBackThePathAndItsTime) {
  FOR_SEEDS(300) {
    const Case c(seed);
    const ArmPath path = c.program.run(seed);
    Etm4Encoder encoder(c.options);
    std::vector<uint64_t> interrupted;
    for (const ArmStep& step : path) {
      encoder.add(step);
      if (step.is_exception()) interrupted.push_back(step.address);
    }
    interrupted.push_back(path.back().next);  // by the debug halt that ends the trace
    const Capture capture = c.capture(encoder.finish());
    ASSERT_TRUE(addresses(capture) == addresses(path));

    std::vector<uint64_t> exceptions;
    std::vector<uint64_t> timestamps;
    uint64_t cycles = 0;
    uint32_t conditional_packets = 0;
    for (const Element& element : elements(capture)) {
      ASSERT_NE(element.kind(), ElementKind::kFault) << explain(element.fault());
      conditional_packets += element.kind() == ElementKind::kEvent;
      if (element.kind() == ElementKind::kException) {
        exceptions.push_back(element.exception().return_address);
      } else if (element.kind() == ElementKind::kTime) {
        const Time& time = element.time();
        if (time.kind == TimeKind::kTimestamp) timestamps.push_back(time.value);
        if (time.kind == TimeKind::kCycles) cycles += time.cycles;
      }
    }
    ASSERT_EQ(exceptions, interrupted);
    ASSERT_EQ(timestamps, encoder.timestamps());
    ASSERT_EQ(cycles, encoder.counted_cycles());
    ASSERT_EQ(conditional_packets, 2 * encoder.conditionals());
  }
}

TEST(Property, OpencsdReadsOurEncoderToTheSameElements) {
  FOR_SEEDS(150) {
    Case c(seed);
    // What OpenCSD 1.3.3 gets wrong: tail chains, commits in cycle counts, a cancel that passes a
    // timestamp or a Trace Info, and the return stack at an exception that gives a branch's target.
    if (c.options.speculation != 0) {
      c.options.cycle_counts = c.options.timestamps = false;
      c.options.sync_period = 0;
    }
    c.options.conditionals = false;  // which it refuses
    c.options.implied_targets &= !c.options.return_stack;
    const ArmPath path = c.program.run(seed, {.steps = 1500, .tail_chains = false});
    const std::vector<uint8_t> trace = encode_etm4(path, c.options);
    const Capture capture = c.capture(trace);

    OpencsdInput input{c.options.protocol(), c.options.settings(), trace, c.program.code()};
    const std::string listing = opencsd_listing(input);
    const std::vector<ReferenceRecord> records = parse_reference_listing(listing);
    ASSERT_EQ((Comparison{capture, records, 1, true}.elements()), "");

    const std::vector<uint8_t> frames = framed(0x10, trace);
    input.trace = frames;
    input.framed_id = 0x10;
    ASSERT_EQ(opencsd_decode(input).instructions, addresses(path).size());
  }
}

TEST(Property, EveryWayOfDecodingAgrees) {
  FOR_SEEDS(30) {
    const Case c(seed);
    const Capture capture = c.capture(encode_etm4(c.program.run(seed), c.options));
    ASSERT_EQ(difference_between_ways(capture, {.time = seed % 4 != 0}), "");
    ASSERT_EQ(difference_between_ways(capture, {.packets = true}), "");
  }
}

TEST(Property, EveryWayAgreesOnDamagedTraceToo) {
  FOR_SEEDS(30) {
    Case c(seed);
    std::vector<uint8_t> trace = encode_etm4(c.program.run(seed), c.options);
    for (int damage = 0; damage < 12; ++damage) {
      const auto at = trace.begin() + static_cast<ptrdiff_t>(c.random() % (trace.size() - 8));
      if (c.toss()) {
        *at = static_cast<uint8_t>(c.random());
      } else {
        trace.erase(at, at + static_cast<ptrdiff_t>(c.random() % 8));
      }
    }
    trace.resize(trace.size() - c.random() % 8);
    const Capture capture = c.capture(trace);
    ASSERT_EQ(difference_between_ways(capture, {.time = seed % 2 == 0}), "");
    ASSERT_EQ(difference_between_ways(capture, {.packets = true}), "");
  }
}

TEST(Property, AWrappedBufferGivesTheEndOfThePath) {
  FOR_SEEDS(100) {
    Case c(seed);
    const std::vector<uint64_t> all = addresses(c.program.run(seed, {.steps = 6000}));
    std::vector<uint8_t> trace = encode_etm4(c.program.run(seed, {.steps = 6000}), c.options);
    trace.erase(trace.begin(), trace.begin() + static_cast<ptrdiff_t>(1 + c.random() % 200));
    const Capture capture = c.capture(trace);
    const std::vector<uint64_t> tail = addresses(capture);
    ASSERT_GT(tail.size(), all.size() / 4);
    ASSERT_TRUE(std::equal(tail.rbegin(), tail.rend(), all.rbegin()));
    ASSERT_LE(capture.count().account.faults, 1U);
  }
}

// Otherwise threads would give the right answer, but no sooner.
TEST(Property, ADecoderThatStartsAtASyncPointSoonHasTheTrueState) {
  FOR_SEEDS(40) {
    Case c(seed);
    c.options.sync_period = 1024;
    const Capture capture =
        c.capture(encode_etm4(c.program.run(seed, {.steps = 20'000}), c.options));
    const Account account =
        capture.count({.threads = 2, .tuning = {.segment_bytes = 1, .settle_bytes = 256}}).account;
    ASSERT_GE(account.segments, 2U);
    ASSERT_EQ(account.rejected_segments, 0U);
  }
}

TEST(Property, APathCanComeFromExecutedAddressesWithGaps) {
  FOR_SEEDS(10) {
    Case c(5 * seed);  // A64
    const ArmPath path = c.program.run(seed, {.steps_per_exception = 0});
    CodeMap code;
    for (const CodeAt& piece : c.program.code()) {
      code.map(0, {piece.address, piece.address + piece.bytes.size(), 0,
                   code.add_image({}, Buffer(piece.bytes))});
    }
    Etm4Encoder encoder(c.options);
    std::vector<uint64_t> traced;
    for (size_t i = 0; i < path.size(); ++i) {
      if (i % 500 >= 450) continue;
      encoder.add(arm_step(code, 0, Isa::kA64, path[i].address, path[i].next, Isa::kA64));
      traced.push_back(path[i].address);
    }
    ASSERT_TRUE(addresses(c.capture(encoder.finish())) == traced);
  }
}

}  // namespace
}  // namespace unspool::test
