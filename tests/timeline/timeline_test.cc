#include "unspool/timeline.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <set>

#include "capture/capture_data.h"
#include "cli/sample.h"
#include "encoders/itm_encoder.h"
#include "encoders/ttrace_writer.h"
#include "model/fields.h"
#include "model/marks.h"
#include "output/fixture.h"
#include "support/decoding.h"
#include "support/process.h"
#include "timeline/scripted.h"
#include "timeline/viewers.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;
using Script = Scripted::Script;

Time at(uint64_t time) { return {.value = time, .kind = TimeKind::kTimestamp}; }

std::string write(const Script& script, const TimelineOptions& options,
                  const TimelineInput& input = {}) {
  auto data = std::make_shared<CaptureData>();
  const Recording recording{std::make_shared<PlainStream>(Buffer({0})),
                            std::make_shared<Scripted>(script)};
  data->sources.push_back({{.name = "core"}, {recording}, 1});
  data->threads.push_back({7, 7, "main"});
  data->threads.push_back({7, 8, "worker"});
  Timeline timeline(options);
  timeline.add(Capture(data), input);
  return written([&](Sink& sink) { timeline.write(sink); });
}

// Both formats must show the same.
Viewed agreed(const std::string& perfetto, const std::string& chrome) {
  const Viewed viewed = view_perfetto(perfetto);
  const Viewed other = view_chrome(chrome);
  EXPECT_TRUE(viewed.shown == other.shown);
  EXPECT_EQ(viewed.arrows, other.arrows);
  return viewed;
}

Viewed view(const Script& script) {
  return agreed(write(script, {}), write(script, {TimelineFormat::kChrome}));
}

Finished timeline(Lines arguments, const std::string& format) {
  arguments.insert(arguments.begin(), {"timeline", "--format", format});
  return run_unspool(arguments);
}

Viewed view(const Lines& arguments) {
  return agreed(timeline(arguments, "perfetto").out, timeline(arguments, "chrome").out);
}

std::vector<Shown> calls_in(const Viewed& viewed) {
  std::vector<Shown> calls;
  for (const Shown& each : viewed.shown)
    if (each.track == "ETM_0/ETM_0")
      calls.push_back({"", each.name, each.start, each.end, each.depth});
  return calls;
}

std::vector<Shown> calls_listed(Lines arguments) {
  arguments.insert(arguments.begin(), {"calls", "--format", "jsonl"});
  return listed_calls(run_unspool(arguments).out);
}

std::string gpu_log(const TempDir& directory) {
  TtraceDriver driver;
  TtraceRing first;
  TtraceRing second;
  first.write(driver.kick(9, 0, 0));
  second.write(driver.kick(9, 1, 0));
  return directory.write("log", absl::StrJoin(first.printed(812), "\n") + "\n" +
                                    absl::StrJoin(second.printed(813), "\n"));
}

TEST(Timeline, HoldsEveryCallThatCallsListsAtTheSameTimes) {
  for (const Lines& arguments :
       {Lines{sample()}, Lines{sample(), "--inlined", "--time", "20015998350000,20015998380000"}}) {
    const std::vector<Shown> listed = calls_listed(arguments);
    EXPECT_GT(listed.size(), 300);
    EXPECT_TRUE(calls_in(view(arguments)) == listed);
  }
}

TEST(Timeline, CallsWithinOneTickOfASlowClockHaveLengths) {
  const Script script = [](Output& output) {
    output.add(0, at(100));
    output.add(0, words(0x1000, 2, InstructionKind::kCall));
    output.add(0, words(0x2000, 4, InstructionKind::kReturn));
    output.add(0, words(0x1008, 2));
    output.add(0, at(101));
  };
  EXPECT_EQ(view_perfetto(write(script, {}, {.ticks_per_second = 25'000'000})).on("core/core"),
            (Lines{"[0x1000] 4000-4040", " [0x2000] 4010-4030"}));
}

TEST(Timeline, FoldsNothingIfAllJustFits) {
  const Script script = [](Output& output) {
    output.add(0, at(1));
    for (int i = 0; i < 200; ++i) {
      output.add(0, words(0x1000, 2, InstructionKind::kCall));
      output.add(0, words(0x2000, 1, InstructionKind::kReturn));
      output.add(0, words(0x1008, 1));
    }
  };
  for (const auto format :
       {TimelineFormat::kPerfetto, TimelineFormat::kChrome, TimelineFormat::kVcd}) {
    const std::string whole = write(script, {format});
    EXPECT_TRUE(write(script, {format, whole.size()}) == whole);
    EXPECT_TRUE(holds(write(script, {format, whole.size() - 1}), "folded the shortest"));
  }
}

TEST(Timeline, FoldsTheShortestCallsToFitAndSaysSo) {
  const auto lengths = [](const std::vector<Shown>& calls) {
    std::vector<int64_t> result;
    for (const Shown& call : calls) result.push_back(call.end - call.start);
    std::ranges::sort(result, std::greater());
    return result;
  };
  const std::vector<int64_t> all = lengths(calls_listed({sample()}));
  for (const std::string format : {"perfetto", "chrome", "vcd"}) {
    for (const size_t budget : {4096, 30'000}) {
      const Finished run = timeline({sample(), "--budget", std::to_string(budget)}, format);
      EXPECT_LE(run.out.size(), budget);
      EXPECT_GE(run.out.size(), budget * 3 / 4);
      EXPECT_TRUE(holds(run.out, "folded the shortest"));
      if (format == "vcd") continue;
      const std::vector<int64_t> kept =
          lengths(calls_in((format == "chrome" ? view_chrome : view_perfetto)(run.out)));
      EXPECT_TRUE(std::equal(kept.begin(), kept.end(), all.begin()));
      EXPECT_TRUE(
          holds(run.err, fmt::format("folded the shortest {} of {} calls, none longer than {} ns",
                                     all.size() - kept.size(), all.size(), all[kept.size()])))
          << run.err;
    }
  }
  EXPECT_FALSE(holds(timeline({sample()}, "chrome").err, "folded"));
}

TEST(Timeline, CallsAndAFloodOfEventsShareTheBudget) {
  const Script script = [](Output& output) {
    for (int i = 0; i < 3000; ++i) {
      output.add(0, words(0x1000, 2, InstructionKind::kCall));
      output.add(0, words(0x2000, 1 + i % 50, InstructionKind::kReturn));
      output.add(0, words(0x1008, 1));
      output.event(0, "tick");
    }
    output.fault(0, {FaultCause::kOverflow});
  };
  const std::string json = write(script, {TimelineFormat::kChrome, 20'000});
  EXPECT_LE(json.size(), 20'000);
  EXPECT_GE(json.size(), 15'000);
  const Viewed viewed = view_chrome(json);
  EXPECT_GT(viewed.on("core/core").size(), 50);
  EXPECT_GT(viewed.on("core/core events").size(), 100);
  EXPECT_EQ(viewed.on("core/gaps").size(), 1);
  EXPECT_TRUE(holds(json, "of 3001 events"));
}

TEST(Timeline, ThreadsHaveTracksAndWithoutTimestampsTheAxisIsInstructions) {
  const Script script = [](Output& output) {
    output.add(0, Context{.thread = 1});
    output.add(0, words(0x1000, 4, InstructionKind::kCall));
    output.add(0, words(0x2000, 6, InstructionKind::kReturn));
    output.add(0, words(0x1010, 2));
    output.add(0, Context{.thread = 2});
    output.add(0, words(0x3000, 5));
    output.fault(9, {FaultCause::kOverflow});
  };
  const Viewed viewed = view(script);
  EXPECT_EQ(viewed.on("process 7/main 7"), (Lines{"[0x1000] 0-17", " [0x2000] 4-10"}));
  EXPECT_EQ(viewed.on("process 7/worker 8"), Lines{"[0x3000] 12-17"});
  EXPECT_EQ(viewed.on("core/gaps"),
            Lines{"gap: the trace unit overflowed and dropped trace 17-17"});
  EXPECT_TRUE(holds(write(script, {}), "1 ns stands for an instruction"));
}

TEST(Timeline, MarksInterpolatedTimesAndWhatWasNotTraced) {
  const Viewed viewed = view([](Output& output) {
    output.add(0, at(1000));
    output.event(0, "stated");
    output.add(0, words(0x1000, 10, InstructionKind::kOther));
    output.event(0, "estimated");
    output.add(0, words(0x1028, 30, InstructionKind::kOther));
    for (const uint64_t time : {1400, 1450, 1500}) output.add(0, at(time));
    output.add(0, Boundary{BoundaryKind::kOff, BoundaryReason::kFilter});
    output.add(0, at(2000));
    output.add(0, Boundary{BoundaryKind::kOn, BoundaryReason::kFilter});
  });
  EXPECT_EQ(viewed.on("core/core events"), (Lines{"stated 1000-1000", "estimated 1100-1100"}));
  EXPECT_EQ(viewed.on("core/not traced"), Lines{"trace off (filter) 1500-2000"});
  for (const Shown& each : viewed.shown) EXPECT_EQ(each.interpolated, each.name == "estimated");
}

TEST(Timeline, AnExceptionInCodeThatIsMissingIsStillShown) {
  const Viewed viewed = view([](Output& output) {
    output.add(0, at(10));
    output.add(0, Exception{.return_address = 0x1000, .name = "IRQ", .has_return_address = true});
  });
  EXPECT_EQ(viewed.on("core/core"), (Lines{"[0x1000] 10-10", " [IRQ] 10-10"}));
}

TEST(Timeline, EndsASpanWhenTooManyAreOpen) {
  const Viewed viewed = view([](Output& output) {
    for (uint64_t span = 0; span < 4100; ++span) {
      output.add(0, at(10 + span));
      output.event(0, "open", {mark::begin(span), mark::lane("unit", span == 0 ? 0 : 1)});
    }
  });
  EXPECT_EQ(viewed.on("core/unit 0"), Lines{"open (unfinished) 10-4106"});
}

TEST(Timeline, DrawsEventsAsTheirReservedFieldsSay) {
  const Viewed viewed = view([](Output& output) {
    uint64_t time = 0;
    const auto event = [&](const char* name, std::initializer_list<Field> fields,
                           std::string_view text = {}) {
      output.add(0, at(time += 10));
      output.event(0, name, fields, text);
    };
    const Field lane = mark::lane("unit", 3);
    event("a", {mark::begin(1), lane});
    event("b", {mark::begin(2), lane, mark::arrow(5)});
    event("a", {mark::end(1)});
    event("failed", {mark::end(2)});
    event("stray", {mark::end(9), mark::arrow(5), mark::counter("queue", 4), mark::level(17)});
    event("open", {mark::begin(3)});
    event("device", {field::decimal("value", 6), mark::named_counter()}, "uart.irq");
  });
  EXPECT_EQ(viewed.on("core/unit 3"), Lines{"a 10-30"});
  EXPECT_EQ(viewed.on("core/unit 3 (2)"), Lines{"b (failed) 20-40"});
  EXPECT_EQ(viewed.on("core/core events"),
            (Lines{"stray 50-50", "open (unfinished) 60-70", " device uart.irq 70-70"}));
  EXPECT_EQ(viewed.on("core/queue 4"), Lines{"17 50-50"});
  EXPECT_EQ(viewed.on("core/device uart.irq"), Lines{"6 70-70"});
  EXPECT_EQ(viewed.arrows, (decltype(viewed.arrows){{20, 50}}));
}

TEST(Timeline, ChromeEdgesThatSpeedscopeWouldMisplaceArePicosecondsApart) {
  const std::string json = write(
      [](Output& output) {
        output.add(0, at(5));
        output.event(0, "outer", {mark::begin(1)});
        for (int i = 0; i < 2; ++i) {
          output.event(0, "inner", {mark::begin(2)});
          output.event(0, "inner", {mark::end(2)});
        }
        output.add(0, at(6));
        output.event(0, "outer", {mark::end(1)});
      },
      {TimelineFormat::kChrome});
  Lines edges;
  for (const std::string& line : lines(json))
    if (holds(line, "er\"}")) edges.push_back(line[7] + line.substr(line.find("0.0")));
  EXPECT_EQ(edges, (Lines{R"(B0.005,"name":"outer"},)", R"(B0.005001,"name":"inner"},)",
                          R"(E0.005001,"name":"inner"},)", R"(B0.005002,"name":"inner"},)",
                          R"(E0.005002,"name":"inner"},)", R"(E0.006,"name":"outer"})"}));
}

TEST(Timeline, TextFromATraceStaysText) {
  const std::string text = "\"}\\ $end\n\33[2J\xff \xc3\xa9";
  const Script script = [&](Output& output) {
    output.event(0, "e", {mark::named_counter(), mark::level(1)}, text);
  };
  EXPECT_EQ(view_chrome(write(script, {TimelineFormat::kChrome})).shown[0].name,
            "e \"}\\ $end\n\33[2J\xef\xbf\xbd \xc3\xa9");
  EXPECT_TRUE(holds(view_perfetto(write(script, {})).shown[0].name, "\\x1b[2J"));
  const auto signals = view_vcd(write(script, {TimelineFormat::kVcd}));
  EXPECT_EQ(signals.size(), 2);
  EXPECT_TRUE(holds(signals.at("core.core_events.text").back(), "$end"));
}

TEST(Timeline, ShowsACortexMsTextExceptionsAndWatchedValues) {
  ItmEncoder itm;
  itm.sync().text(0, "h").local_time(100).text(0, "i\n").local_time(100);
  itm.hardware(1, 0x100f, 2).local_time(100).hardware(1, 0x1010, 2).local_time(100);
  itm.hardware(19, 42, 4).local_time(100).hardware(1, 0x2010, 2).local_time(100);
  itm.hardware(1, 0x200f, 2).local_time(100).stimulus(3, 0xdeadbeef, 4).local_time(100);
  const TempDir directory;
  const Lines arguments = {directory.write("swo", itm.bytes()), "--protocol", "itm", "--clock-rate",
                           "100MHz"};
  const Viewed viewed = view(arguments);
  EXPECT_EQ(viewed.on("itm/channel 0"), Lines{"hi 1000-1000"});
  EXPECT_EQ(viewed.on("itm/exceptions"), (Lines{"SysTick 3000-7000", " IRQ0 4000-6000"}));
  EXPECT_EQ(viewed.on("itm/value at comparator 1"), Lines{"42 5000-5000"});
  EXPECT_EQ(viewed.on("itm/channel 3"), Lines{"0xdeadbeef 8000-8000"});
  EXPECT_EQ(viewed.on("itm/itm"), Lines{});

  const auto signals = view_vcd(timeline(arguments, "vcd").out);
  EXPECT_EQ(signals.at("itm.exceptions.span"),
            (Lines{"1000 -", "3000 SysTick", "4000 IRQ0", "6000 SysTick", "7000 -"}));
  EXPECT_EQ(signals.at("itm.value_at_comparator_1.value").back(), "5000 101010");
}

TEST(Timeline, GtkWaveReadsTheCalls) {
  const auto signals = view_vcd(timeline({sample()}, "vcd").out);
  const Lines& functions = signals.at("ETM_0.ETM_0.function");
  const std::set<std::string> changes(functions.begin(), functions.end());
  for (const Shown& call : calls_listed({sample()})) {
    const std::string name = absl::StrReplaceAll(call.name, {{" ", "\\040"}});
    ASSERT_TRUE(changes.contains(fmt::format("{} {}", call.start, name))) << call.start;
  }
}

TEST(Timeline, ShowsGpuJobsWithArrowsAlongSyncObjects) {
  const TempDir directory;
  const Viewed viewed = view(Lines{gpu_log(directory)});
  const Lines jobs = viewed.on("process 813/thread 813 events");
  ASSERT_EQ(jobs.size(), 9);
  EXPECT_EQ(jobs[0], "DOKICK 121000000-122000000");
  EXPECT_EQ(jobs[5], "  DST_SYNC 121000000-121000000");
  EXPECT_EQ(viewed.on("ttrace/outstanding on sync object 9"),
            (Lines{"0 120000000-120000000", "1 121000000-121000000"}));
  EXPECT_EQ(viewed.arrows,
            (decltype(viewed.arrows){{120'000'000, 121'000'000}, {121'000'000, 122'000'000}}));
}

TEST(Timeline, EachInputHasItsOwnOffset) {
  const TempDir directory;
  const std::string log = gpu_log(directory);
  const auto first_of = [](const Viewed& viewed, std::string_view input) {
    return std::ranges::find_if(viewed.shown,
                                [&](auto& each) { return each.track.starts_with(input); })
        ->start;
  };
  const Viewed both =
      view(Lines{sample(), log, "--offset", "1=-20015.998341120", "--offset", "2=-119ms"});
  EXPECT_EQ(first_of(both, "1 "), 0);
  EXPECT_EQ(first_of(both, "2 "), 1'000'000);

  const Lines early = {log, log, "--offset", "2=-1"};
  EXPECT_EQ(first_of(view(early), "1 "), 1'000'000'000);
  EXPECT_TRUE(holds(timeline(early, "chrome").err, "880000000 ns later"));
}

TEST(Timeline, AGpuLogGoesBesideBareTraceOfAnotherProtocol) {
  ItmEncoder itm;
  itm.sync().text(0, "hi\n").local_time(100);
  const TempDir directory;
  const std::string swo = directory.write("swo", itm.bytes());
  const std::string log = gpu_log(directory);
  const Viewed viewed = view(Lines{swo, log, "--protocol", "itm", "--framing", "none"});
  EXPECT_EQ(viewed.on("1 " + swo + ": itm/channel 0").size(), 1);
  EXPECT_EQ(viewed.on("2 " + log + ": process 813/thread 813 events").size(), 9);
}

TEST(Timeline, RefusesWrongOptionsAndAnInputWithNothingToShow) {
  for (const Lines& wrong : {Lines{"--budget", "12"},
                             {"--budget", "1X"},
                             {"--budget", "nan"},
                             {"--offset", "soon"},
                             {"--offset", "2=1"},
                             {"--offset", "inf"},
                             {"--offset", "1", sample()},
                             {"--clock-rate", "0"}}) {
    Lines arguments = wrong;
    arguments.push_back(sample());
    EXPECT_EQ(timeline(arguments, "chrome").status, 2) << wrong[1];
  }
  const TempDir directory;
  const std::string old = directory.write("out", "old");
  const Finished run =
      timeline({sample(), directory.write("log", "TTB for PID 5:\n"), "-o", old}, "chrome");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(read_file(old), "old");
}

TEST(Timeline, LargeWorkloadIsTheSameOnAnyNumberOfThreads) {
  NEEDS_CORPUS();
  const TempDir directory;
  directory.unpack(corpus() / "workloads/zstd-x86_64");
  const auto run_on = [&](const char* threads) {
    return timeline(
        {directory / "timed.pt", "--elf", directory / "zstd", "--budget", "1M", "-j", threads},
        "perfetto");
  };
  const Finished alone = run_on("1");
  EXPECT_TRUE(holds(alone.err, "folded the shortest"));
  EXPECT_GT(alone.out.size(), 1 << 19);
  EXPECT_TRUE(alone.out == run_on("3").out);
}

}  // namespace
}  // namespace unspool::test
