// The limits of what is made from a trace: stacks, profiles, timelines, diffs, reports and replays.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "encoders/stm_encoder.h"
#include "encoders/ttrace_writer.h"
#include "replay/packets.h"
#include "safety/limit.h"

namespace unspool::test {
namespace {

using namespace std::string_literals;

// A conditional branch to the next instruction, which calls the branch. Each thread has its own
// CR3.
std::function<void(Dir)> recursing(uint64_t threads, int frames) {
  return running("\x74\0\xe8\xf9\xff\xff\xff"s, [=](PtPackets& trace) {
    for (uint64_t thread = 0; thread < threads; ++thread) {
      if (thread != 0) trace.pip(thread << 12).pge(0x1000);
      for (int i = 0; i < frames; i += 6) trace.tnt("tttttt");
      trace.pgd();
    }
  });
}

// CALL RAX and a jump back to it, and then functions that each are a RET.
void call_many_functions(Dir dir) {
  constexpr size_t kFunctions = 270'000;
  running("\xff\xd0\xeb\xfc" + std::string(kFunctions, '\xc3'), [](PtPackets& trace) {
    for (size_t i = 0; i < kFunctions; ++i) trace.tip(0x1004 + i).tip(0x1002);
    trace.pgd();
  })(dir);
}

// The same loop, and then functions that each call all the RETs after them, through a function that
// they share. A short first round puts each of them among the stacks that are kept.
std::function<void(Dir)> calling_along_paths(size_t each) {
  return running("\xff\xd0\xeb\xfc\xff\xd0\x74\xfc\xc3" + repeated(each, "\xff\xd0\xc3") +
                     std::string(each, '\xc3'),
                 [=](PtPackets& trace) {
                   for (size_t turn = 0; turn < 2 * each; ++turn) {
                     const uint64_t caller = 0x1009 + 3 * (turn % each);
                     trace.tip(caller).tip(0x1004);
                     for (size_t left = turn < each ? 1 : each; left-- > 0;)
                       trace.tip(0x1009 + 3 * each + left).tip(0x1006).tnt(left != 0 ? "t" : "n");
                     trace.tip(caller + 2).tip(0x1002);
                   }
                   trace.pgd();
                 });
}

// The same loop, and then functions that each call all the RETs after them.
void call_in_many_pairs(Dir dir) {
  constexpr size_t kEach = 2000;
  running("\xff\xd0\xeb\xfc" + repeated(kEach, "\xff\xd0\x74\xfc\xc3") + std::string(kEach, '\xc3'),
          [](PtPackets& trace) {
            for (uint64_t caller = 0x1004; caller < 0x1004 + 5 * kEach; caller += 5) {
              trace.tip(caller);
              for (size_t left = kEach; left-- > 0;)
                trace.tip(0x1004 + 5 * kEach + left).tip(caller + 2).tnt(left != 0 ? "t" : "n");
              trace.tip(0x1002);
            }
            trace.pgd();
          })(dir);
}

// Each of many coroutines makes a call, and returns into one that has not run before.
void suspend_many_stacks(Dir dir) {
  constexpr size_t kStacks = 20'000;
  running(repeated(kStacks, "\xe8\1\0\0\0\x90\xc3\x90"s), [](PtPackets& trace) {
    for (size_t i = 1; i < kStacks; ++i) trace.tip(0x1000 + 8 * i);
    trace.pgd();
  })(dir);
}

// JMP RAX, under another CR3 each time.
std::function<void(Dir)> switching(uint64_t contexts, int rounds) {
  return running("\xff\xe0", [=](PtPackets& trace) {
    for (uint64_t i = 0; i < rounds * contexts; ++i)
      trace.pgd().pip((1 + i % contexts) << 12).pge(0x1000).tip(0x1000);
    trace.pgd();
  });
}

// An interrupt whose handler loops.
void stay_in_a_handler(Dir dir) {
  running("\x90\x74\xfe\x74\xfe", [](PtPackets& trace) {
    trace.fup(0x1001).tip(0x1003);
    for (int i = 0; i < 50'000; ++i) trace.tnt("tttttt");
    trace.pgd();
  })(dir);
}

// A letter on each of many channels.
void open_many_channels(Dir dir) {
  StmEncoder trace;
  trace.sync();
  for (unsigned i = 0; i < 40'000; ++i) trace.select(1, i).data('a', 8, false, i);
  dir.write("trace", trace.bytes());
}

// JMP RAX, with an overflow between any two.
void overflow_often(Dir dir) {
  running("\xff\xe0", [](PtPackets& trace) {
    for (int i = 0; i < 20'000; ++i) trace.tip(0x1000).ovf().fup(0x1000);
    trace.pgd();
  })(dir);
}

// Each process stays within its own limit.
void open_brackets_in_many_processes(Dir dir) {
  TtraceDriver driver;
  std::string log;
  for (uint32_t pid = 1; pid <= 200; ++pid) {
    TtraceRing ring;
    for (int i = 0; i < 60; ++i) ring.write({driver.item(0, 0, 0)});
    for (const std::string& line : ring.printed(pid)) log += line + "\n";
  }
  dir.write("log", log);
}

void lose_many_dumps(Dir dir) {
  std::string device = read_file(dir / "cpu_0.ini");
  for (unsigned i = 0; i < 2000; ++i)
    device += fmt::format("[dump{0}0]\nfile=lost{0}\naddress={1}\n", i + 1, 8 * i);
  dir.write("cpu_0.ini", device);
}

// 12 MB of lines, which all run.
void run_much_source(Dir dir) {
  assemble(dir, "long", repeated(50'000, "nop #" + repeated(240, "x") + "\n") + "jmp *%rax\n",
           "-g");
  dir.write("trace", pt_at_start().pgd().bytes());
}

std::vector<LimitRow> analysis_rows() {
  const std::string diff = "diff trace" + kOfCode;
  const std::string report = "report" + kOfCode + " -o page.html";
  const std::string timeline = "timeline" + kOfCode + " -o out";
  const std::string folded = "profile" + kOfCode + " -f folded";
  return {{"FramesLarge",
           recursing(1, 600'000),
           {{folded, "[other calls]"}, {timeline, ""}, {report, ""}, {diff, ""}}},
          {"FramesOfAllThreadsLarge", recursing(64, 250'000), {{folded, "[other calls]"}}},
          {"FunctionsLarge", call_many_functions, {{folded, "[unknown]"}}},
          {"StacksLarge", calling_along_paths(750), {{folded, "[other calls]"}, {report, ""}}},
          {"OtherCallsLarge", calling_along_paths(2100), {{folded, "[other calls]"}}},
          {"CallersAndCalleesLarge", call_in_many_pairs, {{folded, "more than 3145728 pairs"}}},
          {"SuspendedStacksLarge", suspend_many_stacks, {{folded, ""}, {timeline, ""}}},
          {"ThreadsLarge", switching(70'000, 1), {{folded, ""}, {timeline, ""}, {diff, ""}}},
          {"LinesAndTracksLarge",
           open_many_channels,
           {{"decode trace --protocol stm --framing none", ""},
            {"timeline trace --protocol stm --framing none -f chrome", "\"others\""},
            {"report trace --protocol stm --framing none -o page.html", ""}}},
          {"OpenSpansLarge",
           open_brackets_in_many_processes,
           {{"timeline log -o out", ""}, {"report log -o page.html", ""}}},
          {"PassesOfADiff", switching(100, 3), {{diff, "385 instructions that could be compared"}}},
          {"StretchesOfADiffLarge",
           overflow_often,
           {{diff + " -f json", ""}, {diff, "and 19,990 more"}}},
          {"AHandlerLarge", stay_in_a_handler, {{diff, ""}}},
          {"WarningsOfAReportLarge", lose_many_dumps, {{"report . -o -", "\"unlisted\":1900"}}},
          {"SourceTextOfAReportLarge",
           run_much_source,
           {{"report trace --elf long.s.elf -o -", "the 8 MiB that a report has"}}}};
}

INSTANTIATE_TEST_SUITE_P(OfAnalysis, Limit, testing::ValuesIn(analysis_rows()),
                         testing::PrintToStringParamName());

// What the stub sends for `requests`, followed by one that it must still answer.
std::string replies_to(const std::string& requests) {
  const SampleCopy copy;
  copy.write("requests", requests + std::string(1 << 15, '+') + replay::framed("qAttached"));
  const Finished finished = run_capped(copy, {"replay", "."}, "exec <requests");
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_TRUE(finished.out.ends_with(replay::framed("1")));
  return finished.out;
}

TEST(LimitOfTheStub, APacketLarge) {
  EXPECT_TRUE(replies_to(replay::framed(std::string(32 << 20, 'q'))).starts_with("+$E01"));
}

// Each "-" asks for the latest reply again.
TEST(LimitOfTheStub, RepliesLarge) {
  const std::string replies =
      replies_to(replay::framed("vFile:pread:1,ffff,0") + std::string(10'000, '-'));
  EXPECT_GT(replies.size(), 1 << 20);
  EXPECT_LT(replies.size(), 2 << 20);
}

TEST(LimitOfTheStub, BreakpointsLarge) {
  std::string requests;
  for (uint64_t i = 0; i <= 65'536; ++i)
    requests += replay::framed(fmt::format("Z0,{:x},4", 4 * i));
  EXPECT_TRUE(
      replies_to(requests).starts_with(repeated(65'536, "+" + replay::framed("OK")) + "+$E"));
}

TEST(LimitOfTheStub, AHistory) {
  EXPECT_TRUE(
      holds(replies_to(replay::framed("qRcmd," + replay::in_hex("history 100000001"))), "$E01"));
}

}  // namespace
}  // namespace unspool::test
