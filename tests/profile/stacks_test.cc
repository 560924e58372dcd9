// Call profiles of hand-made traces, in which each step is four instructions.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "analysis/profile/call_sum.h"
#include "calls/script.h"
#include "output/fixture.h"
#include "unspool/profile.h"

namespace unspool::test {
namespace {

CallProfile profile_of(const Script& script, const CallProfileOptions& options = {},
                       unsigned times = 1, size_t batch_size = SIZE_MAX) {
  profile::CallSum sum(options);
  for (unsigned i = 0; i < times; ++i) {
    const Capture capture = script_capture();
    profile::Meter meter(capture, options);
    script.play([&](const Batch& batch) { meter.add(batch); }, batch_size);
    sum.add(std::move(meter).finish());
  }
  return sum.arrange();
}

const FunctionProfile& named(const CallProfile& profile, const std::string& name) {
  const auto found = std::ranges::find(profile.functions, name, &FunctionProfile::name);
  if (found == profile.functions.end()) throw std::out_of_range(name);
  return *found;
}

std::string folded(const CallProfile& profile, CostKind kind = CostKind::kInstructions) {
  return written([&](Sink& sink) { write_profile_folded(profile, sink, kind); });
}

std::string json_of(const CallProfile& profile) {
  return written([&](Sink& sink) { write_profile_json(script_capture(), profile, sink); });
}

// _start, f, g, f, and back.
Script recursion() {
  Script script;
  script.call(at("_start")).call(at("f")).call(at("g")).ret(at("f"));
  return script.ret(at("g", 0x10)).ret(at("f", 0x10)).run(at("_start", 0x10));
}

TEST(CallProfile, CountsRecursionOnce) {
  const CallProfile profile = profile_of(recursion(), {.lines = true});
  EXPECT_EQ(folded(profile), "_start 8\n_start;f 8\n_start;f;g 8\n_start;f;g;f 4\n");
  EXPECT_EQ(named(profile, "f").self.instructions, 12U);
  EXPECT_EQ(named(profile, "f").inclusive.instructions, 20U);
  EXPECT_EQ(named(profile, "f").calls, 2U);
  EXPECT_EQ(named(profile, "g").inclusive.instructions, 12U);
  EXPECT_EQ(profile.images.at(0).inclusive.instructions, 28U);
  uint64_t into_f = 0;
  for (const CallEdge& edge : profile.edges)
    if (profile.functions[edge.callee].name == "f") into_f += edge.inclusive.instructions;
  EXPECT_EQ(into_f, 20U);
}

TEST(CallProfile, DoesNotInventCallersOrPaths) {
  Script script;
  script.ret(at("g", 0x20)).call(at("f", 0x30));
  script.add(Range{.start = at("h"), .end = at("g", 8), .count = 100, .no_path = true});
  const CallProfile profile = profile_of(script);
  EXPECT_EQ(folded(profile),
            "[unknown callers];f 4\n[unknown callers];f;h;[path unknown] 100\n"
            "[unknown callers];g 4\n");
  EXPECT_EQ(named(profile, "g").calls, 0U);
  EXPECT_EQ(named(profile, "g").cut_calls, 1U);
}

TEST(CallProfile, LeavesACallWithAGapOutOfLatency) {
  Script script;
  script.call(at("_start")).call(at("f")).run(at("g")).overflow().ret(at("g", 0x40));
  script.ret(at("f", 0x10)).call(at("_start", 0x10)).ret(at("f")).run(at("_start", 0x20));
  const CallProfile profile = profile_of(script, {.latency = true, .first_instruction = 100});
  const FunctionProfile& f = named(profile, "f");
  EXPECT_EQ(f.calls, 2U);
  EXPECT_EQ(f.cut_calls, 1U);
  EXPECT_EQ(f.latency.at(0).calls, 1U);
  EXPECT_EQ(f.latency[0].most, 4U);
  EXPECT_EQ(f.latency[0].slowest.instruction, 124U);
  EXPECT_EQ(f.latency[0].slowest.offset, 7U);
}

// The first source ticks every 2 ns.
TEST(CallProfile, SharesTimeOutByInstructionsAndCyclesAsCounted) {
  Script script;
  script.time(100).cycles(0).call(at("_start")).cycles(5).run(at("f")).cycles(70);
  script.ret(at("f", 0x10)).cycles(3).run(at("_start", 0x10)).cycles(1).time(180);
  const CallProfile profile = profile_of(script, {.latency = true});
  EXPECT_EQ(profile.total, (Cost{16, 160, 79}));
  EXPECT_EQ(folded(profile, CostKind::kCycles), "_start 6\n_start;f 73\n");
  const FunctionProfile& f = named(profile, "f");
  EXPECT_EQ(f.self, (Cost{8, 80, 73}));
  EXPECT_EQ(f.latency[1].most, 80U);
  EXPECT_EQ(f.latency[1].slowest.time, 240U);
  EXPECT_EQ(f.latency[2].most, 73U);
}

TEST(CallProfile, GivesTimeWithTracingOffToLatencyAlone) {
  Script script;
  script.time(0).call(at("_start")).time(10).run(at("f"), InstructionKind::kFarCall).time(20);
  script.off().time(5000).time(9000).on().ret(at("f", 0x10)).time(9010);
  script.run(at("_start", 0x10)).off().on().time(20000).run(at("_start", 0x20));
  const CallProfile profile = profile_of(script, {.latency = true});
  EXPECT_EQ(folded(profile, CostKind::kTime), "_start 20\n_start;f 40\n");
  EXPECT_EQ(profile.timed_instructions, 12U);
  EXPECT_EQ(named(profile, "f").latency[1].most, 18000U);
}

TEST(CallProfile, FollowsAThreadToAnotherCore) {
  Script script;
  script.cycles(0).thread(1).call(at("_start")).run(at("f")).cycles(10);
  script.thread(2).run(at("g", 0x20)).cycles(7);
  script.cpu(1).cycles(0).thread(1).ret(at("f", 0x10)).cycles(30).run(at("_start", 0x10)).cycles(1);
  const CallProfile profile = profile_of(script, {.latency = true, .threads = true});
  EXPECT_EQ(folded(profile, CostKind::kCycles),
            "[one pid 11 tid 11];_start 6\n[one pid 11 tid 11];_start;f 35\n"
            "[two pid 11 tid 12];[unknown callers];g 7\n");
  ASSERT_EQ(profile.threads.size(), 2U);
  EXPECT_EQ(profile.threads[0].cost, (Cost{16, 0, 41}));
  EXPECT_EQ(named(profile, "f").latency[2].most, 35U);
}

TEST(CallProfile, KeepsNamesFromBreakingALine) {
  Script script;
  script.call(at("_start")).run(at("evil\33[2J")).exception("a;b\n", at("evil\33[2J", 0x10));
  EXPECT_EQ(folded(profile_of(script.run(at("vectors")))),
            "_start 4\n_start;evil\\x1b[2J 4\n_start;evil\\x1b[2J;[a:b\\x0a];vectors 4\n");
}

// Calls and returns of two threads on two cores, with every kind of interruption.
Script random_script(unsigned seed) {
  std::mt19937 random(seed);
  Script script;
  std::vector<uint64_t> returns[2];
  uint64_t next[2] = {at("_start"), at("main", 0x20)};
  uint64_t now = 0;
  size_t thread = 0;
  script.thread(1);
  for (int step = 0; step < 6000; ++step) {
    uint64_t& address = next[thread];
    const unsigned choice = random() % 100;
    if (choice < 35) {
      script.call(address);
      returns[thread].push_back(address + 0x10);
      address = at("f") + 0x100 * (random() % 3);
    } else if (choice < 75 && !returns[thread].empty()) {
      script.ret(address);
      address = returns[thread].back();
      returns[thread].pop_back();
    } else if (choice < 85) {
      script.time(now += random() % 50);
    } else if (choice < 95) {
      script.cycles(random() % 50);
    } else if (choice < 98) {
      thread = random() % 2;
      script.cpu(random() % 2).thread(thread + 1);
    } else if (random() % 4 == 0) {
      random() % 2 == 0 ? script.overflow() : script.off().on();
    }
    if ((address & 0xff) > 0xc0) {
      script.jump(address);
      address -= 0x80;
    }
  }
  return script;
}

TEST(CallProfile, LosesOnlyStacksWhenTheTreeIsFull) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    const Script script = random_script(seed);
    const CallProfile whole = profile_of(script, {.latency = true, .lines = true}, 2);
    EXPECT_FALSE(whole.tree_is_cut);
    EXPECT_EQ(json_of(whole), json_of(profile_of(script, {.latency = true, .lines = true}, 2, 1)));
    const auto ranges = std::ranges::count(script.elements, ElementKind::kRange, &Element::kind);
    EXPECT_EQ(whole.total.instructions, 2U * 4 * ranges);

    for (const CallProfileOptions& small :
         {CallProfileOptions{.lines = true, .max_nodes = 20}, CallProfileOptions{.max_depth = 3},
          CallProfileOptions{.max_nodes = 2}}) {
      const CallProfile cut = profile_of(script, small, 2);
      EXPECT_TRUE(cut.tree_is_cut);
      EXPECT_LE(cut.nodes.size(), 2 * small.max_nodes + 1);
      Cost sum;
      for (const CallNode& node : cut.nodes) {
        sum += node.self;
        EXPECT_LE(node.depth, small.max_depth);
        EXPECT_LE(node.self.time, whole.total.time);
        EXPECT_LE(node.self.cycles, whole.total.cycles);
        EXPECT_LE(node.self.instructions, whole.total.instructions);
      }
      EXPECT_EQ(sum, whole.total);
      for (const FunctionProfile& function : whole.functions) {
        const FunctionProfile& same = named(cut, function.name);
        EXPECT_EQ(same.self, function.self) << function.name;
        EXPECT_EQ(same.inclusive, function.inclusive) << function.name;
        EXPECT_EQ(same.calls, function.calls) << function.name;
      }
    }

    // Worked out another way: from the stacks that hold each function.
    std::vector<Cost> inclusive(whole.functions.size());
    for (const CallNode& node : whole.nodes) {
      uint32_t above = node.parent;
      while (above != CallNode::kRoot && whole.nodes[above].function != node.function)
        above = whole.nodes[above].parent;
      if (above == CallNode::kRoot) inclusive[node.function] += node.inclusive;
    }
    for (size_t i = 0; i < inclusive.size(); ++i)
      EXPECT_EQ(inclusive[i], whole.functions[i].inclusive) << whole.functions[i].name;
  }
}

TEST(Histogram, GivesPercentilesExactlyWhenSmallAndElseWithinOnePercent) {
  std::mt19937_64 random(1);
  for (const unsigned bits : {7, 12, 40, 64}) {
    std::vector<uint64_t> values;
    profile::Histogram halves[2];
    for (size_t i = 0; i < 1000; ++i) {
      values.push_back(random() >> (63 - random() % bits));
      halves[i % 2].add(values.back());
    }
    halves[0].add(halves[1]);
    std::ranges::sort(values);
    EXPECT_EQ(halves[0].most(), values.back());
    for (unsigned percent = 1; percent <= 100; ++percent) {
      const auto [low, high] =
          std::minmax({values[10 * percent - 1], halves[0].percentile(percent)});
      EXPECT_LE(high - low, values[10 * percent - 1] / 128) << bits << " " << percent;
    }
  }
}

}  // namespace
}  // namespace unspool::test
