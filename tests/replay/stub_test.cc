// The stub through its packets, with no GDB.
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "cli/sample.h"
#include "encoders/perf_run.h"
#include "encoders/pt_encoder.h"
#include "replay/packets.h"
#include "support/decoding.h"
#include "support/paths.h"
#include "support/recording.h"
#include "unspool/replay.h"

namespace unspool::test {
namespace {

using replay::framed;
using replay::in_hex;

// Stands in for GDB.
class Client {
 public:
  explicit Client(const Capture& capture, unsigned pc_register = 16,
                  const ReadOptions& options = {.threads = 1, .tuning = {.segment_bytes = 256}})
      : stub(capture, options), pc_(pc_register) {
    EXPECT_EQ(stub.receive(framed("QStartNoAckMode")), "+$OK#9a");
    const std::vector<std::string> fields = absl::StrSplit(ask("qUnspool:stopped"), ';');
    table_ = std::stoull(fields.at(3), nullptr, 16);
  }

  // The last packet of the reply. Those before it are added to `console`.
  std::string ask(std::string_view packet) { return await(stub.receive(framed(packet))); }

  std::string await(std::string bytes) {
    while (stub.running()) bytes += stub.run();
    console.clear();
    std::string last;
    replay::PacketReader reader;
    for (const char byte : bytes) {
      if (reader.take(byte) != replay::PacketReader::Found::kPacket) continue;
      if (!last.empty()) console += absl::HexStringToBytes(last.substr(1));
      last = reader.data();
    }
    return last;
  }

  uint64_t pc() {
    return load_all(as_bytes(absl::HexStringToBytes(ask(fmt::format("p{:x}", pc_)))));
  }
  std::string monitor(std::string_view command) { return ask("qRcmd," + in_hex(command)); }

  // Its identity, and its caller's address; neither past the outermost.
  std::pair<std::string, std::string> frame(size_t level) {
    const std::vector<std::string> fields = absl::StrSplit(
        absl::HexStringToBytes(ask(fmt::format("m{:x},40", table_ + 64 * level))), ';');
    if (fields.size() < 2) return {};
    return {fields[0], fields[1]};
  }

  // From here to the start, by single steps.
  std::vector<uint64_t> walk_back() {
    std::vector<uint64_t> passed;
    while (!holds(ask("bs"), "replaylog:begin")) passed.push_back(pc());
    std::ranges::reverse(passed);
    return passed;
  }

  GdbStub stub;
  std::string console;

 private:
  unsigned pc_;
  uint64_t table_ = 0;
};

class Stub : public testing::Test {
 protected:
  Capture open(const std::vector<uint8_t>& trace, const Selection& selection = {}) {
    return Capture::open(
        dir_.write("trace.pt", trace),
        {.raws = {{dir_.write("code", program_.code()), program_.base()}}, .selection = selection});
  }
  Capture open(const Selection& selection = {}) {
    return open(encode_pt(steps_, {.psb_period = 128}), selection);
  }

  TempDir dir_;
  X86Program program_{5};
  std::vector<X86Step> steps_ = program_.run(1, 6000);
  std::vector<uint64_t> ran_ = addresses_of(steps_);
};

TEST_F(Stub, StepsThroughEveryInstructionBothWays) {
  Client gdb(open());
  EXPECT_EQ(gdb.pc(), steps_.back().next);
  EXPECT_EQ(gdb.walk_back(), ran_);
  std::vector<uint64_t> forward;
  do forward.push_back(gdb.pc());
  while (!holds(gdb.ask("vCont;s"), "replaylog:end"));
  forward.pop_back();
  EXPECT_EQ(forward, ran_);
}

TEST_F(Stub, KeepsToTheSelectedInstructions) {
  Client gdb(open({.instructions = InstructionSpan{1001, 1502}}));
  EXPECT_EQ(gdb.pc(), ran_[1501]);
  EXPECT_EQ(gdb.walk_back(), std::vector(ran_.begin() + 1001, ran_.begin() + 1501));
}

TEST_F(Stub, StopsAtEachVisitToABreakpoint) {
  Client gdb(open());
  ASSERT_EQ(gdb.monitor("goto start"), "OK");
  std::mt19937 random(1);
  auto at = ran_.begin();
  for (int round = 0; round < 300; ++round) {
    const uint64_t address = ran_[random() % ran_.size()];
    const auto later = std::find(at + 1, ran_.end(), address);
    const auto earlier = std::find(std::make_reverse_iterator(at), ran_.rend(), address);
    const bool forward = later != ran_.end() && (earlier == ran_.rend() || random() % 2 == 0);
    if (!forward && earlier == ran_.rend()) continue;
    at = forward ? later : earlier.base() - 1;
    ASSERT_EQ(gdb.ask(fmt::format("Z0,{:x},1", address)), "OK");
    ASSERT_TRUE(holds(gdb.ask(forward ? "c" : "bc"), "swbreak"));
    ASSERT_EQ(gdb.pc(), address);
    ASSERT_EQ(gdb.ask(fmt::format("z0,{:x},1", address)), "OK");
  }
  EXPECT_EQ(gdb.walk_back(), std::vector(ran_.begin(), at));
}

// With pieces so small, these moves are long enough for threads to read ahead.
TEST_F(Stub, LongMovesMissNoBreakpointAndNoGap) {
  const X86Step marker{program_.base() + program_.code().size(), 0, 2,
                       InstructionKind::kIndirectJump};
  std::vector<uint8_t> code = program_.code();
  code.insert(code.end(), {0xff, 0xe0});
  PtEncoder encoder({.psb_period = 128});
  std::vector<uint64_t> after_markers;
  size_t after_gap = 0;
  for (const size_t length : {9000, 70'000, 300, 31'000, 120'000, 18'000, 55'000}) {
    const std::vector<X86Step> steps = program_.run(length, length);
    const size_t first = length % 97;
    X86Step jump = marker;
    after_markers.push_back(jump.next = steps[first].address);
    encoder.add(jump);
    for (size_t i = first; i < steps.size(); ++i) {
      if (length == 120'000 && i == length / 2) {
        encoder.overflow();
        after_gap = steps[i].address;
      }
      encoder.add(steps[i]);
    }
    encoder.stop();
  }
  ASSERT_GT(encoder.bytes().size(), 16U * 3000);
  const Capture capture = Capture::open(dir_.write("trace.pt", encoder.bytes()),
                                        {.raws = {{dir_.write("code", code), program_.base()}}});
  for (const unsigned threads : {1, 3}) {
    Client gdb(capture, 16, {.threads = threads, .tuning = {.segment_bytes = 16}});
    ASSERT_EQ(gdb.ask(fmt::format("Z0,{:x},1", marker.address)), "OK");
    for (size_t i = after_markers.size(); i-- != 0;) {
      if (i == 4) {
        ASSERT_TRUE(gdb.ask("bc").starts_with("T00"));
      }
      ASSERT_TRUE(holds(gdb.ask("bc"), "swbreak")) << i;
      gdb.ask("s");
      ASSERT_EQ(gdb.pc(), after_markers[i]) << i;
      gdb.ask("bs");
    }
    for (size_t i = 1; i < after_markers.size(); ++i) {
      if (i == 5) {
        ASSERT_TRUE(gdb.ask("c").starts_with("T00"));
        ASSERT_EQ(gdb.pc(), after_gap);
      }
      ASSERT_TRUE(holds(gdb.ask("c"), "swbreak")) << i;
      gdb.ask("s");
      ASSERT_EQ(gdb.pc(), after_markers[i]) << i;
    }
    EXPECT_TRUE(holds(gdb.ask("c"), "replaylog:end"));
  }
}

TEST_F(Stub, AGapStopsAMoveUnlessToldOtherwise) {
  PtEncoder encoder;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (i == 2000) encoder.overflow();
    if (i < 2000 || i >= 3000) encoder.add(steps_[i]);
  }
  encoder.stop();
  Client gdb(open(encoder.bytes()));
  EXPECT_TRUE(gdb.ask("bc").starts_with("T00"));
  EXPECT_TRUE(holds(gdb.console, "gap in the trace just after here")) << gdb.console;
  EXPECT_TRUE(gdb.ask("s").starts_with("T00"));
  EXPECT_TRUE(holds(gdb.console, "gap in the trace just before here")) << gdb.console;
  EXPECT_EQ(gdb.pc(), steps_[3000].address);

  // The history begins after the gap.
  ASSERT_EQ(gdb.ask("Qbtrace:bts"), "OK");
  EXPECT_EQ(gdb.ask("qXfer:btrace:read:all:0,1000"),
            fmt::format(R"(l<btrace version="1.0"><block begin="{0:#x}" end="{0:#x}"/></btrace>)",
                        gdb.pc()));

  EXPECT_EQ(gdb.monitor("gaps pass"), "OK");
  EXPECT_TRUE(holds(gdb.ask("bc"), "replaylog:begin"));
}

TEST_F(Stub, ControlCStopsAMove) {
  Client gdb(open(encode_pt(program_.run(1, 400'000))));
  ASSERT_EQ(gdb.stub.receive(framed("bc")), "");
  ASSERT_EQ(gdb.stub.run(), "");
  ASSERT_TRUE(gdb.stub.running());
  EXPECT_TRUE(gdb.await(gdb.stub.receive("\x03")).starts_with("T02"));
  EXPECT_FALSE(holds(gdb.ask("bs"), "replaylog"));
  EXPECT_FALSE(holds(gdb.ask("s"), "replaylog"));
  EXPECT_FALSE(holds(gdb.ask("s"), "replaylog"));
}

TEST_F(Stub, AMalformedPacketGetsAnErrorAndTheStubLivesOn) {
  GdbStub acknowledging(open());
  EXPECT_EQ(acknowledging.receive("$qC#00"), "-");
  EXPECT_EQ(acknowledging.receive("noise$qC$qC#b4"), "-+$QC1#c5");
  EXPECT_EQ(acknowledging.receive("-"), "$QC1#c5");

  Client gdb(open());
  const uint64_t pc = gdb.pc();
  EXPECT_EQ(gdb.stub.receive("$qC#zz"), framed("E01"));
  EXPECT_EQ(gdb.ask(std::string(replay::kMaxPacket + 1, 'q')), "E01");
  for (const char* packet : {"m",
                             "m400000",
                             "mx,1",
                             "m400000,-1",
                             "m11112222333344445,1",
                             "p",
                             "Z0",
                             "Z0,zz,1",
                             "H",
                             "Hg77",
                             "Hx1",
                             "T",
                             "b",
                             "c400000",
                             "Cxx",
                             "vCont",
                             "vCont;",
                             "vCont;x",
                             "vCont;r1",
                             "vCont;s:77",
                             "qRcmd,0",
                             "qRcmd,zz",
                             "qXfer",
                             "qXfer:threads:read::0,0",
                             "?x",
                             "gx",
                             "kx",
                             "Dx",
                             "D;",
                             "vKill",
                             "vKill;x",
                             "vCont;s;x",
                             "QTFrame:x",
                             "vFile:pread:x",
                             "qUnspool",
                             "qXfer:threads:read::0",
                             "qXfer:threads:write::0:x",
                             "qXfer:features:read:/etc/passwd:0,10",
                             "vFile:open:2",
                             "Qbtrace:pt",
                             "qXfer:btrace:read:all:0,10",
                             "qUnspool:finish:1:ffffffffffffffff"})
    EXPECT_EQ(gdb.ask(packet), "E01") << packet;
  EXPECT_EQ(gdb.monitor("history 0"), "E01");
  EXPECT_EQ(gdb.monitor("history 100000001"), "E01");
  EXPECT_EQ(gdb.ask("vMustReplyEmpty"), "");
  EXPECT_EQ(gdb.ask("qXfer:threads:read::0,4"), "m<thr");
  EXPECT_EQ(gdb.ask("qXfer:features:read:target.xml:1,6"), "mtarget");
  EXPECT_EQ(gdb.pc(), pc);
  EXPECT_FALSE(gdb.stub.finished());
  EXPECT_EQ(gdb.ask("D"), "OK");
  EXPECT_TRUE(gdb.stub.finished());
}

TEST(StubFiles, RequestsThatAwaitNoReplyGetABoundedOne) {
  GdbStub stub(Capture::open(sample()));
  const std::string read = framed("vFile:pread:1,ffff,0");
  const std::string one = stub.receive(read);
  ASSERT_GT(one.size(), 1000U);
  EXPECT_LT(stub.receive(std::string(10'000, '-')).size(), 2U << 20);
  std::string many;
  for (int i = 0; i < 10'000; ++i) many += read;
  const std::string replies = stub.receive(many);
  EXPECT_LT(replies.size(), 2U << 20);
  EXPECT_TRUE(replies.starts_with(one) && replies.ends_with(framed("E01")));
  EXPECT_EQ(stub.receive(read), one);
}

TEST_F(Stub, EveryCutAndMangledRequestGetsOneReply) {
  Client gdb(open());
  const uint64_t pc = gdb.pc();
  for (const std::string whole :
       {"m400000,4", "p10", "Hg1", "T1", "Z0,400000,1", "z1,400000,1", "S05", "bs",
        "vCont;r1,2:1;c", "qRcmd,68656c70", "qXfer:threads:read::1,10",
        "qXfer:btrace:read:new:1,10", "Qbtrace:bts", "QTFrame:0", "vFile:open:2f,0,0",
        "vFile:pread:1,1,0", "vFile:fstat:1", "qUnspool:reverse-finish:1:0:1"}) {
    for (size_t at = 0; at <= whole.size(); ++at) {
      for (const char* part : {"", "ffffffffffffffff", "-1", ",", ";", ":", "\xff", "}"}) {
        for (const std::string& rest : {std::string(), whole.substr(at)}) {
          const std::string packet = whole.substr(0, at) + part + rest;
          std::string bytes = gdb.stub.receive(framed(packet));
          while (gdb.stub.running()) bytes += gdb.stub.run();
          const std::vector<std::string> sent = absl::StrSplit(bytes, '$', absl::SkipEmpty());
          const auto is_reply = [](const std::string& one) {
            return one[0] != 'O' || one[1] == 'K';
          };
          ASSERT_EQ(std::ranges::count_if(sent, is_reply), 1) << packet;
        }
      }
    }
  }
  EXPECT_EQ(gdb.monitor("goto end"), "OK");
  EXPECT_EQ(gdb.pc(), pc);
}

TEST_F(Stub, OfADumpOnlyWhatRanIsKnownUnlessAllIsAskedFor) {
  std::vector<uint8_t> dump = program_.code();
  dump.resize(dump.size() + 64, 0x55);
  Client gdb(Capture::open(dir_.write("trace.pt", encode_pt(steps_)),
                           {.raws = {{dir_.write("dump", dump), program_.base()}}}));
  std::set<uint64_t> code;
  for (const X86Step& step : steps_)
    for (uint64_t i = 0; i < step.size; ++i) code.insert(step.address + i);
  const uint64_t last = gdb.pc();
  EXPECT_NE(gdb.ask(fmt::format("m{:x},1", last)), "E01");
  for (uint64_t at = 0; at < dump.size(); ++at) {
    const uint64_t address = program_.base() + at;
    if (address - last < 15) continue;
    ASSERT_EQ(gdb.ask(fmt::format("m{:x},1", address)),
              code.contains(address) ? fmt::format("{:02x}", dump[at]) : "E01")
        << at;
  }
  EXPECT_EQ(gdb.monitor("dumps all"), "OK");
  EXPECT_EQ(gdb.ask(fmt::format("m{:x},4", program_.base() + dump.size() - 2)), "5555");
}

TEST_F(Stub, SaysWhenTheTraceEndsOrBeginsInAGap) {
  EXPECT_EQ(GdbStub(open()).greeting(), "");
  const uint64_t missing = 0x7000000;
  const X86Step outside{missing, steps_[0].address, 2, InstructionKind::kIndirectJump, false, true};
  PtEncoder encoder({.psb_period = 128});
  encoder.add(outside);
  encoder.stop();
  for (const X86Step& step : steps_) encoder.add(step);
  encoder.stop();
  encoder.add(outside);
  encoder.stop();
  Client gdb(open(encoder.bytes()));
  EXPECT_TRUE(holds(gdb.stub.greeting(), "ends in a gap")) << gdb.stub.greeting();
  EXPECT_TRUE(holds(gdb.stub.greeting(), "0x7000000"));
  EXPECT_TRUE(holds(gdb.ask("bc"), "replaylog:begin"));
  EXPECT_TRUE(holds(gdb.console, "gap in the trace just before here")) << gdb.console;
}

TEST_F(Stub, KnowsOnlyCodeAndThePcAndChangesNeither) {
  Client gdb(open());
  const std::string read = fmt::format("m{:x},1", ran_[0]);
  const std::string code = fmt::format("{:02x}", program_.code()[ran_[0] - program_.base()]);
  EXPECT_EQ(gdb.ask("p7"), "xxxxxxxxxxxxxxxx");
  EXPECT_EQ(gdb.ask("m1000,4"), "E01");
  for (const char* packet : {"M400000,1:00", "X400000,1:a", "P10=0000000000000000", "G00"})
    EXPECT_EQ(gdb.ask(packet), "E01") << packet;
  EXPECT_EQ(gdb.ask(read), code);
}

TEST_F(Stub, RefusesATraceWithNothingToReplay) {
  EXPECT_THROW(GdbStub(Capture::open(dir_.write("trace.pt", encode_pt(steps_)))), Error);
}

TEST(StubFiles, OnlyTheImagesCanBeReadAndNoneWritten) {
  const std::string program = canonical(source_dir() / "samples/queens/queens");
  const std::filesystem::path directory = std::filesystem::path(program).parent_path();
  Client gdb(Capture::open(directory), 32);
  EXPECT_EQ(gdb.ask("qXfer:exec-file:read::0,1000"), "l" + program);
  const auto open = [&](const std::string& path, int flags = 0) {
    return gdb.ask(fmt::format("vFile:open:{},{:x},0", in_hex(path), flags));
  };
  EXPECT_EQ(open(directory / "queens.c"), "F-1,2");
  EXPECT_EQ(open(directory / "trace.bin"), "F-1,2");
  EXPECT_EQ(open(program, 1), "F-1,1e");
  EXPECT_EQ(gdb.ask("vFile:unlink:" + in_hex(program)), "F-1,1e");
  const std::string descriptor = open(program).substr(1);
  EXPECT_EQ(gdb.ask("vFile:pread:" + descriptor + ",3,1"), "F3;ELF");
  EXPECT_EQ(gdb.ask("vFile:pread:" + descriptor + ",3,ffffffffffffffff"), "F0;");
  EXPECT_EQ(gdb.ask("vFile:pwrite:" + descriptor + ",0,x"), "F-1,1e");
  EXPECT_EQ(gdb.ask("vFile:pread:0,3,1"), "F-1,9");
  EXPECT_EQ(gdb.ask("vFile:pread:99,3,1"), "F-1,9");
}

TEST(StubThreads, LargeThreadsAreFollowedFromCpuToCpu) {
  const TempDir dir;
  const test::Run run = run_scenario(Isa::kX86_64, dir);
  const std::string file = dir.write("perf.data", record_run(run, RunTrace::kPt).file());
  for (const RunTask& task : run.tasks) {
    Client gdb(Capture::open(file, {.selection = {.pid = task.pid}}));
    ASSERT_EQ(gdb.ask(fmt::format("Hg{:x}", task.tid)), "OK");
    // A sample of its addresses finds every visit to them, in order.
    std::set<uint64_t> sample;
    for (size_t i = 0; i < task.steps.size(); i += 499) sample.insert(task.steps[i].address);
    std::map<uint64_t, size_t> visits;
    for (const RunStep& step : task.steps) ++visits[step.address];
    std::erase_if(sample, [&](uint64_t address) { return visits[address] > 200; });
    for (const uint64_t address : sample) gdb.ask(fmt::format("Z0,{:x},1", address));
    std::vector<uint64_t> expected;
    for (const RunStep& step : task.steps)
      if (sample.contains(step.address)) expected.push_back(step.address);

    std::vector<uint64_t> hits;
    if (sample.contains(gdb.pc())) hits.push_back(gdb.pc());
    while (holds(gdb.ask("bc"), "swbreak")) hits.push_back(gdb.pc());
    std::ranges::reverse(hits);
    EXPECT_TRUE(hits == expected) << task.tid << ": " << hits.size() << " of " << expected.size();

    // GDB names the thread for reverse moves once, whatever it does in between.
    const std::string own = fmt::format("thread:{:x};", task.tid);
    ASSERT_EQ(gdb.ask(fmt::format("Hc{:x}", task.tid)), "OK");
    for (const RunTask& other : run.tasks) {
      if (other.pid != task.pid) continue;
      gdb.ask(fmt::format("vCont;s:{:x}", other.tid));
      EXPECT_TRUE(gdb.ask("bs").ends_with(own));
    }
  }
}

// The program runs for long enough that stacks are worked out from several places.
TEST(StubStacks, LargeFramesKeepTheirIdentitiesFarFromTheirCalls) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "far.c", R"(
    void mark(void) {}
    void leaf(void) {}
    void spin(void) { for (int i = 0; i < 1500000; ++i) leaf(); }
    void outer(void) { mark(); spin(); mark(); }
    void _start(void) { outer(); __builtin_trap(); })",
                                            {"-static", "-nostdlib"});
  const Capture capture = Capture::open(record_program(dir, {program}).trace);
  const uint64_t mark =
      std::stoull(output_of({"sh", "-c", "nm " + program + " | grep ' mark$'"}), nullptr, 16);
  for (const bool limited : {false, true}) {
    Client gdb(capture);
    if (limited) gdb.monitor("reach 1000000");
    gdb.ask(fmt::format("Z0,{:x},1", mark));
    ASSERT_TRUE(holds(gdb.ask("bc"), "swbreak"));
    const std::string second_call = gdb.frame(0).first;
    const auto [outer, caller] = gdb.frame(1);
    EXPECT_EQ(caller.empty(), limited);

    ASSERT_TRUE(holds(gdb.ask("bc"), "swbreak"));
    EXPECT_NE(gdb.frame(0).first, second_call);
    EXPECT_EQ(gdb.frame(1).first, outer);
    EXPECT_NE(gdb.frame(1).second, "");
    EXPECT_EQ(gdb.frame(3).first, "");

    ASSERT_TRUE(holds(gdb.ask("c"), "swbreak"));
    EXPECT_EQ(gdb.frame(0).first, second_call);
    EXPECT_EQ(gdb.frame(1).first, outer);
  }
}

}  // namespace
}  // namespace unspool::test
