// Synthetic etraces. Every socket here is in the test's own directory.
#include <elf.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <future>
#include <random>

#include "encoders/etrace_writer.h"
#include "qemu/harness.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;

template <typename Unit>
std::vector<uint8_t> code(std::initializer_list<Unit> units) {
  const auto* first = reinterpret_cast<const uint8_t*>(units.begin());
  return {first, first + units.size() * sizeof(Unit)};
}

constexpr uint32_t kNop = 0xd503201f;
constexpr uint32_t kRet = 0xd65f03c0;

class Etrace : public testing::Test {
 protected:
  // 1000: nop; nop; b.ne 1000    100c: bl 1018    1010: b 1014    1014: udf
  // 1018: nop; ret               1020: nop; eret
  Etrace() {
    const auto bytes = code<uint32_t>(
        {kNop, kNop, 0x54ffffc1, 0x94000003, 0x14000001, 0, kNop, kRet, kNop, 0xd69f03e0});
    options.raws = {{dir.write("code", bytes), 0x1000}};
    options.settings = {{"ISA", "a64"}};
  }

  Capture open(const EtraceWriter& writer) {
    Capture capture = open_trace(dir, writer.bytes, options);
    EXPECT_EQ(difference_between_ways(capture), "");
    EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");
    return capture;
  }
  Lines run(const std::vector<RanBlock>& blocks) {
    return story(open(EtraceWriter().begin().exec(blocks)));
  }

  TempDir dir;
  OpenOptions options;
  const std::vector<RanBlock> once = {{0x1000, 0x100c}, {0x100c, 0x1010}, {0x1018, 0x1020}};
};

TEST_F(Etrace, RangesEndAtBranchesHoweverQemuCutsItsBlocks) {
  const Lines expected = {"range 1000-100c 3 a64 jump conditional taken",
                          "range 1000-100c 3 a64 jump conditional not_taken",
                          "range 100c-1010 1 a64 call taken", "range 1018-1020 2 a64 return taken",
                          "range 1010-1014 1 a64 jump taken"};
  const std::vector<RanBlock> blocks = {{0x1000, 0x1004}, {0x1004, 0x100c}, {0x1000, 0x1008},
                                        {0x1008, 0x100c}, {0x100c, 0x1010}, {0x1018, 0x1020},
                                        {0x1010, 0x1014}};
  for (const unsigned width : {32, 64}) {
    for (const bool big_endian : {false, true}) {
      EXPECT_EQ(story(open(EtraceWriter(width, big_endian).begin().exec(blocks))), expected);
      EtraceWriter apart(width, big_endian);
      apart.begin();
      for (const RanBlock& block : blocks) apart.exec({block}).unknown(0x77, 5);
      EXPECT_EQ(story(open(apart)), expected);
    }
  }
}

TEST_F(Etrace, AJumpThatNoBranchExplainsIsAnException) {
  EXPECT_EQ(run({{0x1000, 0x1004}, {0x1020, 0x1028}, {0x1004, 0x1008}}),
            (Lines{"range 1000-1004 1 a64 other", "exception return=1004",
                   "range 1020-1028 2 a64 exception_return taken", "range 1004-1008 1 a64 other"}));
  EXPECT_EQ(run({{0x100c, 0x1010}, {0x1020, 0x1024}}),
            (Lines{"range 100c-1010 1 a64 call taken", "exception return=1018 at_branch_target",
                   "range 1020-1024 1 a64 other"}));
  EXPECT_EQ(run({{0x1014, 0x1018}, {0x1020, 0x1024}}),
            (Lines{"exception return=1014", "range 1020-1024 1 a64 other"}));
}

TEST_F(Etrace, ABranchWhoseOutcomeIsHiddenHasNone) {
  EXPECT_EQ(run({{0x1000, 0x100c}}), Lines{"range 1000-100c 3 a64 other"});
  EXPECT_EQ(run({{0x1000, 0x100c}, {0x1020, 0x1024}}),
            (Lines{"range 1000-100c 3 a64 other", "exception", "range 1020-1024 1 a64 other"}));
  // An empty entry shows where execution got to.
  EXPECT_EQ(run({{0x1000, 0x100c}, {0x100c, 0x100c}, {0x1020, 0x1024}}),
            (Lines{"range 1000-100c 3 a64 jump conditional not_taken",
                   "exception return=100c at_branch_target", "range 1020-1024 1 a64 other"}));
}

TEST_F(Etrace, MissingAndWrongCodeAreFaults) {
  EXPECT_EQ(run({{0x1018, 0x1020}, {0x5000, 0x5010}, {0x6000, 0x6004}, {0x1018, 0x101c}}),
            (Lines{"range 1018-1020 2 a64 return taken", "fault no_code address=5000",
                   "range 1018-101c 1 a64 other"}));
  EXPECT_EQ(run({{0x100c, 0x1014}}), Lines{"fault untraced_branch address=100c"});
  EXPECT_EQ(run({{0x1000, 0x1006}}), Lines{"fault untraced_branch address=1000"});
}

TEST_F(Etrace, OtherPacketsFollowTheBlocksBeforeThem) {
  EtraceWriter writer;
  writer.begin().exec({{0x100c, 0x1010, 5}}, 0, 100).note(106, "R0=1");
  writer.mem(107, 0xff000030, 0x1234, 1, true).event(108, 0xffff, "/uart", "irq[0]", 1, 0);
  writer.old_event(109, 0, "/cpu", "sleep", 1).exec({{0x1018, 0x1020, 7}}, 0, 200);
  const Capture capture = open(writer);
  EXPECT_EQ(described(capture),
            (Lines{"boundary on filter address=100c", "time timestamp value=64",
                   "range 100c-1010 1 a64 call taken", "time timestamp value=69 estimated",
                   "time timestamp value=6a", "message channel=0 R0=1", "time timestamp value=6b",
                   "data write address=ff000030 value=34 size=1", "time timestamp value=6c",
                   "event device value=1 previous=0 counter=1 /uart.irq[0]",
                   "time timestamp value=6d", "event device value=1 counter=1 /cpu.sleep",
                   "time timestamp value=c8", "range 1018-1020 2 a64 return taken",
                   "time timestamp value=cf estimated", "boundary end end_of_data"}));
  EXPECT_EQ(capture.sources()[0].ticks_per_second, 1'000'000'000U);
}

TEST_F(Etrace, EachCpuIsASourceAndItsPacketsAreTheFile) {
  EtraceWriter writer;
  writer.begin().exec({{0x1000, 0x100c}}, 1).exec({{0x1018, 0x101c}}, 3).note(0, "x", 3);
  writer.exec({{0x1000, 0x1004}}, 1).tb(0x1000, code({kNop}), code({kRet})).unknown(99, 3);
  writer.exec({{0x101c, 0x1020}}, 3).event(0, 0xffff, "a", "b", 1, 0);
  std::vector<uint8_t> copy;
  for (Reader reader = open(writer).read({.packets = true}); const auto batch = reader.next();) {
    for (const Element& element : batch->elements)
      std::ranges::copy(batch->bytes(element.packet().bytes), std::back_inserter(copy));
  }
  EXPECT_EQ(copy, writer.bytes);
  options.selection.cpu = 3;
  EXPECT_EQ(story(open(writer)),
            (Lines{"range 1018-1020 2 a64 return taken", "message channel=0 x"}));
  options.selection.cpu = 1;
  EXPECT_EQ(story(open(writer))[0], "range 1000-100c 3 a64 jump conditional taken");
}

TEST_F(Etrace, TranslatedCodeIsTheImageAndCanChange) {
  options = {};
  EtraceWriter writer;
  writer.begin().tb(0x2000, code({kNop, kRet})).exec({{0x2000, 0x2008}, {0x2000, 0x2008}});
  writer.tb(0x2000, code<uint32_t>({kNop, 0x17ffffff})).exec({{0x2000, 0x2008}});
  const Lines lines = story(open(writer));
  ASSERT_EQ(lines.size(), 4U);
  EXPECT_EQ(lines[1], "range 2000-2008 2 a64 return taken");
  EXPECT_HAS(lines[2], "context space=");
  EXPECT_EQ(lines[3], "range 2000-2008 2 a64 jump taken");
}

TEST_F(Etrace, CodeThatAnotherBlockChangedCanChangeBack) {
  options = {};
  EtraceWriter writer;
  writer.begin().tb(0x2004, code({kRet})).exec({{0x2004, 0x2008}});
  writer.tb(0x2000, code<uint32_t>({kNop, 0x14000000})).exec({{0x2000, 0x2008}});
  writer.tb(0x2004, code({kRet})).exec({{0x2004, 0x2008}});
  EXPECT_EQ(story(open(writer)).back(), "range 2004-2008 1 a64 return taken");
}

TEST_F(Etrace, AnImageThatIsNotWhatRanIsOverruled) {
  const Capture capture =
      open(EtraceWriter().begin().tb(0x1000, code({kRet})).exec({{0x1000, 0x1004}}));
  EXPECT_EQ(story(capture).back(), "range 1000-1004 1 a64 return taken");
  ASSERT_EQ(capture.problems().size(), 1U);
  EXPECT_HAS(capture.problems()[0].message(), "does not have the code that QEMU ran at 0x1000");
}

TEST_F(Etrace, ArmAndThumbAreToldApartByTheirBlocks) {
  options = {};
  EtraceWriter writer(32);
  writer.begin().tb(0x100, code<uint32_t>({0xe28fc001, 0xe12fff1c}));  // add ip, pc, #1; bx ip
  writer.tb(0x108, code<uint16_t>({0x2000, 0x2101, 0x2202, 0x4770}));  // three MOVS; bx lr
  writer.exec({{0x100, 0x108}, {0x108, 0x110}, {0x100, 0x108}});
  EXPECT_EQ(story(open(writer)),
            (Lines{"range 100-108 2 a32 indirect_jump taken", "range 108-110 4 t32 return taken",
                   "range 100-108 2 a32 indirect_jump taken"}));
}

std::vector<uint8_t> elf_file(uint16_t machine, uint32_t address, Bytes text) {
  struct {
    Elf32_Ehdr file;
    Elf32_Phdr segment;
  } head{{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
          .e_type = ET_EXEC,
          .e_machine = machine,
          .e_version = EV_CURRENT,
          .e_phoff = sizeof(Elf32_Ehdr),
          .e_ehsize = sizeof(Elf32_Ehdr),
          .e_phentsize = sizeof(Elf32_Phdr),
          .e_phnum = 1},
         {PT_LOAD, sizeof head, address, address, static_cast<uint32_t>(text.size()),
          static_cast<uint32_t>(text.size()), PF_R | PF_X, 4}};
  std::vector<uint8_t> bytes = code({head});
  bytes.insert(bytes.end(), text.begin(), text.end());
  return bytes;
}

TEST_F(Etrace, GuestsThatAreNotClassifiedGetTheirInstructions) {
  // As RISC-V: c.li; addi; c.li; jalr.
  const auto text = code<uint16_t>({0x4501, 0x0513, 0x0015, 0x4581, 0x8067, 0x0000});
  EtraceWriter writer(32);
  writer.begin().exec({{0x100, 0x108}, {0x108, 0x10c}, {0x108, 0x10c}});
  options = {.elfs = {{dir.write("riscv", elf_file(EM_RISCV, 0x100, text))}}};
  EXPECT_EQ(addresses(open(writer)), (std::vector<uint64_t>{0x100, 0x102, 0x106, 0x108, 0x108}));
  options = {.elfs = {{dir.write("microblaze", elf_file(EM_MICROBLAZE, 0x100, text))}}};
  EXPECT_EQ(addresses(open(writer)), (std::vector<uint64_t>{0x100, 0x104, 0x108, 0x108}));
  EXPECT_EQ(story(open(writer))[0], "range 100-10c 3 unknown indirect_jump taken");
  options = {.elfs = {{dir.write("xtensa", elf_file(EM_XTENSA, 0x100, text))}}};
  EXPECT_HAS(refusal([&] { open(writer); }), "lengths are not known");
}

TEST_F(Etrace, AChainedTraceGivesNoInstruction) {
  const Capture capture = open(EtraceWriter().info(true).arch().exec(once).exec(once));
  EXPECT_EQ(story(capture), Lines{"fault unsupported"});
  EXPECT_EQ(capture.sources()[0].details.back().first, "chained");
  EXPECT_HAS(capture.problems()[0].message(), "-d nochain");
}

TEST_F(Etrace, ANewerVersionIsRefused) {
  EXPECT_HAS(refusal([&] { open(EtraceWriter().info(false, 1).arch()); }), "version 1.0");
}

TEST_F(Etrace, ExecBeforeArchIsSaidSo) {
  const Capture capture = open(EtraceWriter().info().exec(once).arch().exec(once));
  EXPECT_HAS(complaints(capture), "before the ARCH packet");
  EXPECT_EQ(addresses(capture).size(), 6U);
}

TEST_F(Etrace, ACutFileKeepsItsWholeEntries) {
  EtraceWriter writer;
  writer.begin().exec(once);
  const size_t entries = 40 + 16;
  for (size_t size = writer.bytes.size() - 1; size > 40; --size) {
    writer.bytes.resize(size);
    const Capture capture = open_trace(dir, writer.bytes, options);
    if (size != entries + 60) {
      EXPECT_HAS(complaints(capture), "cut short") << size;
    }
    constexpr size_t kInstructions[] = {0, 3, 4, 6};
    EXPECT_EQ(addresses(capture).size(), kInstructions[size < entries ? 0 : (size - entries) / 20]);
  }
}

TEST_F(Etrace, LengthsThatLieCostOnlyTheirPacket) {
  const auto with = [&](EtraceWriter writer, size_t at, uint32_t length) {
    std::memcpy(&writer.bytes[40 + at], &length, sizeof length);
    const Capture capture = open(writer.exec(once).exec(once));
    const std::vector<uint64_t> ran = addresses(capture);
    EXPECT_GE(ran.size(), 12U) << length;
    EXPECT_LE(ran.size(), 18U) << length;
    return complaints(capture);
  };
  const EtraceWriter exec = EtraceWriter().begin().exec(once);
  EXPECT_HAS(with(exec, 4, 69), "whole number of entries");
  EXPECT_HAS(with(exec, 4, 4), "too small");
  EXPECT_HAS(with(exec, 4, 28), "length");
  EXPECT_HAS(with(exec, 4, 88), "reaches past");
  EXPECT_HAS(with(exec, 4, 2'000'000'008), "reaches past");
  EXPECT_HAS(with(EtraceWriter().begin().note(0, "text"), 4, UINT32_MAX), "2 MiB");
  EXPECT_HAS(with(EtraceWriter().begin().tb(0x1000, code({kNop})), 8 + 24, UINT32_MAX),
             "TB packet");
  EXPECT_HAS(with(EtraceWriter().begin().event(0, 0, "a", "b", 0, 0), 8 + 32, 999), "names");
}

TEST_F(Etrace, RandomDamageDecodesAlikeInEveryWay) {
  std::mt19937 random(1);
  EtraceWriter whole;
  whole.begin();
  for (uint16_t i = 0; i < 12; ++i) {
    whole.exec({{0x1000, 0x100c, 3}, {0x1000, 0x100c, 3}}, i % 2, 20 * i)
        .exec(once, i % 2, 20 * i + 9);
    if (i % 3 == 0) whole.mem(20 * i + 15, 0, 0, 4, false).tb(0x1018, code({kNop, kRet}));
  }
  for (int round = 0; round < 60; ++round) {
    EtraceWriter damaged = whole;
    for (int i = 0; i <= round % 4; ++i)
      damaged.bytes[20 + random() % (whole.bytes.size() - 20)] ^= 1 << random() % 8;
    SCOPED_TRACE(round);
    open(damaged);
  }
}

sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(path, address.sun_path);
  return address;
}

void send_to(const std::string& path, Bytes bytes) {
  const sockaddr_un address = address_of(path);
  const int peer = socket(AF_UNIX, SOCK_STREAM, 0);
  for (int tries = 0; tries < 20'000; ++tries, usleep(1000))
    if (connect(peer, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) break;
  EXPECT_EQ(send(peer, bytes.data(), bytes.size(), MSG_NOSIGNAL),
            static_cast<ssize_t>(bytes.size()));
  close(peer);
}

TEST_F(Etrace, AListenerSumsRunsUntilItIsStopped) {
  std::atomic<bool> stop = false;
  options.stop = &stop;
  const std::string path = dir / "socket";
  auto opening =
      std::async(std::launch::async, [&] { return Capture::open("listen:" + path, options); });
  const std::vector<uint8_t> whole = EtraceWriter().begin().exec(once).bytes;
  send_to(path, Bytes(whole).first(whole.size() - 13));
  EXPECT_HAS(refusal([&] { Capture::open("listen:" + path, options); }), "another program listens");
  send_to(path, as_bytes("no trace at all"));
  send_to(path, whole);
  send_to(path, EtraceWriter(32).begin().exec(once).bytes);
  stop = true;
  const Capture capture = opening.get();
  EXPECT_EQ(addresses(capture).size(), 4U + 6 + 6);
  EXPECT_HAS(complaints(capture), "cut short");
  EXPECT_HAS(capture.problems()[0].message(), "no etrace");
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Etrace, AListenerReplacesOnlyAnAbandonedSocket) {
  options.settings["RUNS"] = "1";
  const std::string file = dir.write("file", "precious");
  EXPECT_HAS(refusal([&] { Capture::open("listen:" + file, options); }), "is not a socket");
  EXPECT_EQ(read_file(file), "precious");

  const std::string path = dir / "socket";
  const sockaddr_un address = address_of(path);
  const int old = socket(AF_UNIX, SOCK_STREAM, 0);
  ASSERT_EQ(bind(old, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  close(old);
  auto opening =
      std::async(std::launch::async, [&] { return Capture::open("listen:" + path, options); });
  send_to(path, EtraceWriter().begin().exec(once).bytes);
  EXPECT_EQ(addresses(opening.get()).size(), 6U);
}

}  // namespace
}  // namespace unspool::test
