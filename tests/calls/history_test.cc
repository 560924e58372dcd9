// Times, the two formats, and the command.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "analysis/calls/call_clock.h"
#include "analysis/function_names.h"
#include "calls/script.h"
#include "cli/sample.h"
#include "output/fixture.h"
#include "support/process.h"
#include "unspool/calls.h"

namespace unspool::test {
namespace {

std::string listed(const Script& script, const CallOptions& options = {},
                   MakeCallListing* make = text_call_listing, size_t batch = SIZE_MAX) {
  return written([&](Sink& sink) {
    const auto listing = make(script_capture(), sink, options);
    script.play([&](const Batch& each) { listing->write(each); }, batch);
    listing->finish();
  });
}

// The members named `key`, with "~" for one whose time is interpolated and "-" where there is none.
std::string column(const Script& script, const char* key, const CallOptions& options = {}) {
  const std::string text = listed(script, options, jsonl_call_listing);
  EXPECT_EQ(listed(script, options, jsonl_call_listing, 1), text);
  std::string result;
  for (const std::string& line : lines(text)) {
    const auto object = nlohmann::json::parse(line);
    const auto value = object.value(key, nlohmann::json("-"));
    result += (value.is_string() ? value.get<std::string>() : value.dump()) +
              (object.contains("interpolated") ? "~ " : " ");
  }
  return result;
}

TEST(Clock, InterpolatesOverInstructionsAndStandsStillAtTheEnds) {
  Script s = Script().call(at("main")).time(100).call(at("f")).ret(at("g")).run(at("f", 0x10));
  s.ret(at("f", 0x20)).time(500).run(at("main", 0x10));
  EXPECT_EQ(column(s, "time_ns"), "200~ 200 400~ 600~ 1000 1000~ ");
  EXPECT_EQ(column(s, "duration_ns"), "-~ - -~ 200~ 800 800~ ");
}

TEST(Clock, UsesCyclesOnlyWithoutTimestampsAndIsAbsentWithoutEither) {
  Script s = Script().call(at("main")).ret(at("f")).cycles(20).run(at("main", 0x10)).cycles(3);
  EXPECT_EQ(column(s, "cycles"), "0 10~ 20 23 ");
  EXPECT_EQ(column(s.time(9), "cycles"), "-~ -~ -~ - ");
  EXPECT_EQ(column(Script().run(at("main")), "time"), "- - ");
}

TEST(Clock, NeverGoesBack) {
  EXPECT_EQ(column(Script().time(0x50).call(at("main")).time(0x20).run(at("f")).time(0x60), "time"),
            "0x50 0x50 0x60 0x60 ");
  // The first core's estimate for the system call is later than the second core's clock.
  Script s = Script().thread(1).time(0).syscall(at("main")).thread(2).run(at("g"));
  s.cpu(1).time(0x10).thread(1).run(at("main", 0x10)).time(0x90).cpu(0).time(0x80);
  EXPECT_EQ(column(s, "time"), "0x0 0x40~ 0x40~ 0x40~ 0x90 0x80 ");
}

TEST(Clock, HoldsABoundedNumberOfRecords) {
  struct Consumer {
    void timed(size_t record, CallTime moment) {
      in_order &= record == count++ && moment.value >= last.value;
      last = moment;
    }
    size_t count = 0;
    CallTime last;
    bool in_order = true;
  } consumer;
  using Clock = CallClock<size_t, Consumer>;
  Clock clock(consumer);
  Track track;
  clock.observe(track, {0, Time{.value = 1000, .kind = TimeKind::kTimestamp}});
  for (; track.instructions < Clock::kMaxHeld + 5; ++track.instructions)
    clock.add(track, track.instructions);
  EXPECT_EQ(consumer.count, 5);
  EXPECT_EQ(consumer.last.value, 1000);
  clock.observe(track, {0, Time{.value = 1000 + track.instructions, .kind = TimeKind::kTimestamp}});
  EXPECT_EQ(consumer.last.value, 999 + track.instructions);
  EXPECT_TRUE(consumer.in_order);
}

Script nested() {
  Script s = Script().call(at("main")).call(at("f")).ret(at("h")).jump(at("f", 0x10));
  return s.ret(at("g")).call(at("main", 0x10)).ret(at("h")).run(at("main", 0x20));
}

TEST(Text, ShowsTimesNotesThreadsAndGaps) {
  Script s = Script().thread(1).time(1'000'000'000).call(at("main")).call(at("f")).jump(at("g"));
  s.ret(at("h")).time(1'000'004'000).run(at("f", 0x10)).overflow().overflow().run(at("evil\33[2J"));
  const std::string gap(explain(Fault{FaultCause::kOverflow}));
  EXPECT_EQ(listed(s),
            "       time (s)      took (ns)   instructions  call\n"
            "-- cpu0: one pid 11 tid 11\n"
            "    2.000000000                                main {  (already running)\n"
            "   ~2.000002000                                  f {\n"
            "   ~2.000004000         ~2,000              4      g\n"
            "   ~2.000006000         ~2,000              4      h  (tail call)\n"
            "   ~2.000008000                                    !! " +
                gap +
                "\n"
                "   ~2.000008000         ~6,000             16    } f  (suspended)\n"
                "   ~2.000008000         ~8,000             20  } main  (suspended)\n"
                "   ~2.000008000             ~0              4  evil\\x1b[2J  (already running)  "
                "(trace ends)\n");
}

TEST(Text, DeepCallsStayNarrow) {
  Script s;
  for (int i = 0; i < 1000; ++i) s.call(at("f"));
  const std::string text = listed(s);
  EXPECT_TRUE(holds(text, "  +960 " + std::string(78, ' ') + "f  (trace ends)\n"));
  for (const std::string& line : lines(text)) ASSERT_LT(line.size(), 130);
}

TEST(Choosing, DepthCountsFromTheOutermostThatIsListed) {
  EXPECT_EQ(column(nested(), "function", {.depth = 2}), "main f f g g h h main ");
  EXPECT_EQ(column(nested(), "function", {.functions = {"f"}}), "f h h f g g ");
  EXPECT_EQ(column(nested(), "depth", {.functions = {"f"}}), "0 1 1 0 0 0 ");
  EXPECT_EQ(column(nested(), "instructions", {.functions = {"f"}, .depth = 1}), "- 12 - 4 ");
  EXPECT_EQ(column(nested(), "function", {.functions = {"g", "h"}}), "h h g g h h ");
}

TEST(Choosing, NamesAreDemangledAndMayBeTypedInPart) {
  const Script s =
      Script().call(at("_ZN2io4Port5writeIcEEvT_")).run(at("_RNvNtCs1234_4core3fmt5write"));
  const auto first = [&](const char* pattern) {
    const std::string names = column(s, "function", {.functions = {pattern}, .depth = 1});
    return names.substr(0, names.size() / 2);
  };
  for (const char* pattern : {"write", "Port::write", "io::Port::write<char>", "io::*",
                              "_ZN2io4Port5writeIcEEvT_", "void io::Port::write<char>(char)"})
    EXPECT_EQ(first(pattern), "void io::Port::write<char>(char) ") << pattern;
  EXPECT_EQ(first("fmt::write"), "core::fmt::write ");
  for (const char* pattern : {"rite", "Port", "char"}) EXPECT_EQ(first(pattern), "") << pattern;
}

TEST(Choosing, EveryOptionTakesTheSameShortNames) {
  const auto fits = [](const std::string& wanted, const std::string& name) {
    const bool named = is_named({FunctionKind::kSymbol, name, "_Z"}, wanted);
    EXPECT_EQ(is_short_for(wanted, name), named) << wanted;
    return named;
  };
  EXPECT_TRUE(fits("put", "void Queue<int>::put<char>(char)"));
  EXPECT_FALSE(fits("Queue", "void Queue<int>::put<char>(char)"));
  EXPECT_TRUE(fits("make", "std::vector<int> make<int>()"));
  EXPECT_FALSE(fits("vector", "std::vector<int> make<int>()"));
  EXPECT_TRUE(fits("Port::name", "io::Port::name[abi:cxx11]() const"));
  EXPECT_TRUE(fits("area(int)", "shapes::area(int)"));
  EXPECT_FALSE(fits("const", "shapes::area(int) const"));
  EXPECT_TRUE(fits("operator[]", "Row::operator[](int)"));
  EXPECT_TRUE(fits("drop_in_place", "core::ptr::drop_in_place<fn(i32)>"));
  EXPECT_TRUE(fits("drop_in_place", "core::ptr::drop_in_place::<u8>"));
}

TEST(Command, AccountsForEveryInstructionOfTheSample) {
  const Finished calls = run_unspool({"calls", sample(), "-f", "jsonl", "--depth", "1"});
  ASSERT_EQ(calls.status, 0) << calls.err;
  EXPECT_EQ(nlohmann::json::parse(lines(calls.out).at(0))["version"], 1);
  EXPECT_EQ(
      nlohmann::json::parse(lines(calls.out).at(1))["instructions"],
      nlohmann::json::parse(run_unspool({"profile", sample(), "-f", "json"}).out)["instructions"]);
}

TEST(Command, SaysWhenNoCallMatches) {
  const Finished none = run_unspool({"calls", sample(), "--function", "nonesuch"});
  EXPECT_EQ(none.status, 1);
  EXPECT_EQ(none.out, "");
  EXPECT_TRUE(holds(none.err, "no calls of nonesuch") && holds(none.err, "--inlined")) << none.err;
  EXPECT_EQ(run_unspool({"calls", sample(), "--depth", "0"}).status, 2);
}

}  // namespace
}  // namespace unspool::test
