// Call stacks from the middle of a trace, and the commands that seek.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "analysis/calls/call_tracker.h"
#include "encoders/perf_run.h"
#include "encoders/pt_packets.h"
#include "protocol/registry.h"
#include "seek/slices.h"
#include "support/decoding.h"
#include "support/recording.h"
#include "unspool/around.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kCrash = R"(
static volatile int total;
__attribute__((noinline)) int store(int* to, int value) {
  *to = value;
  return value;
}
__attribute__((noinline)) void visit(int i) {
  int local;
  total += store(i == 20000 ? 0 : &local, i);
}
int main(void) {
  for (int i = 0; i < 30000; ++i) visit(i);
}
)";

TEST(Around, TakesNoRaggedEndForTheFault) {
  PtPackets trace;
  trace.raw({0x55}).psb().mode_exec(64).psbend().ovf().psb().psbend().raw({0x4d, 0x00});
  const Capture capture =
      make_capture(protocol_type("pt").make(Settings(), nullptr), trace.bytes());
  ASSERT_EQ(capture.count().account.faults, 3U);
  for (const int hit : {1, -1})
    EXPECT_EQ(find_hits(capture, "fault", hit).at(0).element()->fault().cause,
              FaultCause::kOverflow);
}

TEST(AroundLarge, GoesFromACrashBackToItsCall) {
  const TempDir dir;
  const std::string trace =
      record_program(dir,
                     {build_program(dir, Target::kAArch64, "crash.c", kCrash, {"-O0", "-static"})})
          .trace;
  const auto decode = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"decode", trace});
    return run_unspool(arguments);
  };

  const std::string crash = decode({"--around", "fault"}).out;
  EXPECT_THAT(crash, ContainsRegex("SIGSEGV.*Call stack.*#1 +0x[0-9a-f]+ store at crash.c:4\n"
                                   ".*visit at crash.c:9\n.*main at crash.c:12\n"));
  EXPECT_THAT(crash, Not(HasSubstr("outer frames unknown")));
  EXPECT_EQ(decode({"--around", "exception"}).out, crash);
  EXPECT_THAT(decode({"--around", "store", "-f", "jsonl"}).out,
              ContainsRegex(R"("kind":"stack".*"function":"store".*"function":"visit","address")"));

  const Capture capture = Capture::open(trace);
  const Cursor third = find_hits(capture, "visit", 3).at(0);
  EXPECT_EQ(find_hits(capture, "visit", -19'999).at(0).mark(), third.mark());
  EXPECT_EQ(find_hits(capture, std::to_string(*third.address()), 3).at(0).mark(), third.mark());
  EXPECT_EQ(backtrace(third).frames.at(0).entered, third.mark());
  const Backtrace near = backtrace(find_hits(capture, "store").at(0), {.frames = 2});
  EXPECT_EQ(near.frames.at(1).function, "visit");
  EXPECT_FALSE(near.complete);

  const Finished listed = decode(
      {"--around", "visit", "--hit", "3", "--before", "7", "--after", "4", "-f", "addresses"});
  EXPECT_EQ(listed.out, decode({"--from", std::to_string(third.number() - 7), "--to",
                                std::to_string(third.number() + 4), "-f", "addresses"})
                            .out);
  EXPECT_EQ(listed.out.size(), 11U * 8);
  EXPECT_THAT(listed.err, HasSubstr("main at crash.c:12"));

  EXPECT_EQ(decode({"--around", "nowhere"}).status, 1);
  EXPECT_EQ(decode({"--around", "visit", "--hit", "20002"}).status, 1);
  for (const std::vector<std::string>& wrong :
       std::vector<std::vector<std::string>>{{"--last", "0"},
                                             {"--last", "5", "--from", "1"},
                                             {"--from", "5", "--to", "5"},
                                             {"--before", "3"},
                                             {"--around", "main", "--hit", "0"}})
    EXPECT_EQ(decode(wrong).status, 2) << wrong[0];

  EXPECT_THAT(run_unspool({"profile", trace, "--last", "1000", "-f", "json"}).out,
              ContainsRegex("\"instructions\": ?1000,"));
  EXPECT_THAT(run_unspool({"calls", trace, "--last", "100"}).out, HasSubstr("already running"));
  const Opener open = [&](const Selection& selection) {
    return Capture::open(trace, {.selection = selection});
  };
  EXPECT_EQ(difference_in_windows(open, 1, 16, 2), "");
}

// The stack of each frame that is entered, as reading from the start has it.
class Entrances final : public CallObserver {
 public:
  struct Entrance {
    uint32_t source;
    uint64_t number;
    std::vector<FunctionId> stack;
  };

  void enter(const Track& track) override {
    if (track.frames.back().entered != Entered::kCall ||
        functions[track.frames.back().function].stub)
      return;
    all.push_back({track.source, track.position(), {}});
    for (size_t i = track.frames.size(); i-- != 0;)
      all.back().stack.push_back(track.frames[i].function);
  }
  void leave(const Track& /*track*/, Left /*how*/) override {}

  explicit Entrances(const Code& code) : functions(code) {}

  Functions functions;
  std::vector<Entrance> all;
};

TEST(BacktraceLarge, FollowsAThreadFromCpuToCpu) {
  const TempDir dir;
  const Capture capture = Capture::open(
      dir.write("perf.data", record_run(run_scenario(Isa::kX86_64, dir), RunTrace::kPt).file()));
  Entrances entrances(capture.code());
  CallTracker tracker(capture, entrances.functions, entrances, false);
  Reader reader = capture.read();
  while (const auto batch = reader.next()) tracker.add(*batch);
  ASSERT_GT(entrances.all.size(), 100U);

  std::mt19937 random(1);
  for (int i = 0; i < 16; ++i) {
    const auto& [source, number, stack] = entrances.all[random() % entrances.all.size()];
    Cursor cursor(capture, source, {.tuning = {.segment_bytes = 64}});
    ASSERT_TRUE(cursor.to_number(number));
    const size_t depth = i % 2 == 0 ? SIZE_MAX : 2;
    std::vector<std::string> expected;
    for (size_t level = 0; level < std::min(depth, stack.size()); ++level)
      expected.push_back(entrances.functions[stack[level]].name);
    std::vector<std::string> found;
    const Backtrace trace = backtrace(cursor, {.frames = depth});
    for (const StackFrame& frame : trace.frames) found.push_back(frame.function);
    EXPECT_EQ(found, expected) << "instruction " << number << " of source " << source;
  }
}

}  // namespace
}  // namespace unspool::test
