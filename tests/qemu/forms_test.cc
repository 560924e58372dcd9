// The log, simpletrace and lists of addresses, beside the etrace of the same run.
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include "qemu/harness.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/qemu.h"
#include "unspool/stream_decoder.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;

Lines ranges(const Capture& capture) {
  Lines all = story(capture);
  std::erase_if(all, [](const std::string& line) {
    return line.starts_with("event") || line.starts_with("data") || line.starts_with("message");
  });
  return all;
}

// `text` as other systems, terminals and web pages leave it.
Lines as_people_save(const std::string& text) {
  Lines all = {"\xef\xbb\xbf" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
               absl::StrReplaceAll(text, {{"\n", "\r"}}),
               absl::StrReplaceAll(text, {{"\n", "\r\r\n"}}),
               absl::StrReplaceAll(text, {{" ", "\u00a0"}}),
               "\33]0;title\a" + absl::StrReplaceAll(text, {{"\n", "\33(B\33[m\n\33[1;32m"},
                                                            {"0", "\33[01;31m\33[K0\33[m\33[K"}}),
               "\xff\xfe",
               "\xfe\xff"};
  for (const char each : text) {
    all[all.size() - 2] += {each, '\0'};
    all.back() += {'\0', each};
  }
  return all;
}

TEST(QemuForms, LargeRunsGiveTheSameRangesInAll) {
  NEEDS_CORPUS();
  for (const auto& [folder, count] :
       {std::pair("ledger-aarch64", 40826U), {"ledger-arm32", 43108U}}) {
    const TempDir dir;
    dir.unpack(corpus() / "etrace" / folder);
    std::vector<uint64_t> truth;
    for (const std::string& line : lines(read_file(dir / "ledger.pcs.txt")))
      truth.push_back(std::stoull(line, nullptr, 16));
    ASSERT_EQ(truth.size(), count);

    const OpenOptions options{.elfs = {{dir / "ledger.elf"}}};
    const Lines expected = ranges(Capture::open(dir / "ledger.etrace", options));
    for (const std::string file :
         {"ledger.etrace", "qemu.log", "ledger.pcs.txt", "ledger.simpletrace"}) {
      if (count == 43108 && file == "ledger.simpletrace") continue;  // that run has none
      SCOPED_TRACE(folder + ("/" + file));
      const Capture capture = Capture::open(dir / file, options);
      EXPECT_TRUE(addresses(capture) == truth);
      EXPECT_TRUE(ranges(capture) == expected);
      EXPECT_EQ(difference_between_ways(capture), "");
      EXPECT_TRUE(capture.problems().empty());
    }
    // These two hold the code.
    EXPECT_TRUE(ranges(Capture::open(dir / "ledger.etrace")) == expected);
    EXPECT_TRUE(ranges(Capture::open(dir / "qemu.log")) == expected);
  }
}

TEST(QemuForms, ASimpletraceSaysWhatIsWrongWithIt) {
  NEEDS_CORPUS();
  const TempDir dir;
  const std::filesystem::path folder = corpus() / "etrace/ledger-aarch64";
  const OpenOptions options{.elfs = {{folder / "ledger.elf"}}};
  const std::string whole = read_file(folder / "ledger.simpletrace.zst").substr(0, 3001);
  const auto open = [&](const std::string& bytes) {
    return open_trace(dir, as_bytes(bytes), options);
  };
  EXPECT_HAS(complaints(open(whole)), "cut short");
  EXPECT_EQ(difference_between_ways(open(whole), {.packets = true}), "");
  const size_t event = whole.find(std::string("\x30\0\0\0", 4), 1000);  // a record's length
  EXPECT_HAS(complaints(open(std::string(whole).replace(event, 4, "\xff\xff\xff\xff"))),
             "length is wrong");
  EXPECT_HAS(refusal([&] { open(std::string(whole).replace(16, 1, "\5")); }), "version 5");
  EXPECT_HAS(refusal([&] { open(absl::StrReplaceAll(whole, {{"tb_enter", "tb_other"}})); }),
             "no event tb_enter_exec");
}

TEST(QemuForms, AListOfAddressesIsReadAsPeopleSaveIt) {
  const TempDir dir;
  OpenOptions options{.raws = {{dir.write("code", "\x90\x48\xff\xc0\xf3\xaa\xc3"), 0x40a0}},
                      .settings = {{"ISA", "x86-64"}}};
  const auto read = [&](const std::string& text) {
    const Capture capture = open_trace(dir, as_bytes(text), options);
    EXPECT_EQ(difference_between_ways(capture), "");
    return story(capture);
  };
  const Lines whole = {"range 40a0-40a7 4 x86-64 return taken"};
  EXPECT_EQ(read("40a0\n40a1\n40a4\n40a6\n"), whole);
  EXPECT_EQ(read("\xef\xbb\xbf# pcs\r\n  0x40A0 nop\r\n\r\n0X40a1:\t" + std::string(9000, 'x') +
                 "\r\n000040a4\r\n40a4\r\n40a6"),
            whole);
  for (const std::string& text : as_people_save("40a0 nop\n40a1\n40a4\n40a6\n"))
    EXPECT_EQ(read(text), whole) << text;
  // Half a surrogate pair, in a comment.
  EXPECT_EQ(read(as_people_save("#")[5] + std::string("\0\xd8\n\0", 4) +
                 as_people_save("40a0\n40a1\n40a4\n40a6\n")[5]),
            whole);
  EXPECT_HAS(refusal([&] { read("[0.1] 40a0\n[0.2] 40a1\n"); }), "log prefix");
  options.protocol = "ascii-hex-be32";
  EXPECT_EQ(read("a0400000\na1400000\na4400000\na6400000\n"), whole);
  options.protocol = "ASCII-HEX-LE16";
  EXPECT_EQ(read("ff40a0\nff40a1\n40a4\n40a6\n"), whole);
  EXPECT_EQ(read("40a0\nlost\n40a6\n"), (Lines{"range 40a0-40a1 1 x86-64 other", "fault bad_packet",
                                               "range 40a6-40a7 1 x86-64 return taken"}));
  EXPECT_EQ(read("40a0 40a1, 40a4;0x40a6\n"), Lines{"fault bad_packet"});
  EXPECT_EQ(read("40a0 01 02 03 04\n40a1 40a4\n40a4,1000,1001,0,2000,2001,0,0,3000,3001\n40a6\n"),
            whole);
  options.protocol = "";
  EXPECT_HAS(refusal([&] { read("00 01 02\n03 04 05\n"); }), "no kind of capture");
}

constexpr std::string_view kListings = R"(----------------
IN: loop
0x00001000:  3801       subs     r0, #1
0x00001002:  f47f affd  bne.w    #0x1000

Trace 0: 0x7f00 [00000000/00001000/00000000/00000200] loop
----------------
IN:
0x00001006:
OBJD-T: 7047

Trace 1: 0x7f80 [00000000/00001006/00000000/00000200]
)";

std::string with_prefix(const std::string& text) {
  std::string prefixed;
  for (const std::string& line : lines(text))
    prefixed += "10:11:12 [0x2f] qemu-" + std::to_string(prefixed.size()) + " | " + line + "\n";
  return prefixed;
}

TEST(QemuForms, ALogKeepsCpusApartAndDropsBlocksThatDidNotRun) {
  const TempDir dir;
  const std::string log = std::string(kListings) +
                          "guest says Trace 0: 0x7f00 [00000000/00001000/00000000/00000200] loop\n"
                          "Trace 0: 0x7f80 [00000000/00001006/00000000/00000200]\n"
                          "Trace 1: 0x7f00 [00000000/00001000/00000000/00000200]\n"
                          "Stopped execution of TB chain before 0x7f80 [00001006]\n";
  Lines texts = as_people_save(log);
  texts.insert(texts.end(), {log, with_prefix(log)});
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    const Capture capture = open_trace(dir, as_bytes(text), {.selection = {.cpu = 0}});
    EXPECT_EQ(story(capture), (Lines{"range 1000-1006 2 t32 jump conditional taken",
                                     "range 1000-1006 2 t32 jump conditional not_taken"}));
    const Capture both = open_trace(dir, as_bytes(text));
    EXPECT_EQ(addresses(both).size(), 7U);
    EXPECT_EQ(difference_between_ways(both), "");
    EXPECT_EQ(difference_between_ways(both, {.packets = true}), "");
  }
}

TEST(QemuForms, ALogSaysWhatItLacks) {
  const TempDir dir;
  const auto open = [&](const std::string& more) {
    return open_trace(dir, as_bytes(std::string(kListings) + more));
  };
  EXPECT_HAS(complaints(open("Trace 0: 0x7f00 [00000000/0000")), "cut short");
  EXPECT_HAS(complaints(open("Trace 0: 0x9999 [0/2000/0/0]\n")), "no IN: listing");
  const Capture chained = open("Linking TBs 0x7f00 index 0 -> 0x7f80\n");
  EXPECT_TRUE(addresses(chained).empty());
  EXPECT_HAS(chained.problems()[0].message(), "-d nochain");
  EXPECT_TRUE(addresses(open("login: Linking TBs 0x7f00 index 0 -> 0x7f80\n")).empty());
  EXPECT_HAS(refusal([&] { open_trace(dir, as_bytes("Trace 0: 0x7f00 [0/1000/0/0]\n")); }),
             "in_asm,exec,nochain");
}

TEST(QemuForms, AMnemonicIsNotTakenForAnOpcode) {
  const TempDir dir;
  const std::string log =
      "IN:\n0x1000: 00 c0 addb %al, %al\n0x1002: c3 retq\n\nTrace 0: 0x7f00 [0/1000/0/0]\n";
  EXPECT_EQ(story(open_trace(dir, as_bytes(log), {.settings = {{"ISA", "x86-64"}}})),
            Lines{"range 1000-1003 2 x86-64 return taken"});
}

TEST(QemuForms, RefuseOptionsThatTheyWouldIgnore) {
  const TempDir dir;
  const auto open = [&](const OpenOptions& options) {
    return refusal([&] { open_trace(dir, as_bytes(kListings), options); });
  };
  EXPECT_HAS(open({.framing = "memory"}), "leave --framing out");
  EXPECT_HAS(open({.settings = {{"ISA", "z80"}}}), "no instruction set");
  EXPECT_HAS(open({.settings = {{"RUNS", "1"}}}), "no setting RUNS");
  EXPECT_HAS(
      refusal([&] { Capture::open("listen:" + dir / "socket", {.settings = {{"RUN", "1"}}}); }),
      "CONNECT, ISA, RUNS");
  EXPECT_HAS(refusal([] { const StreamDecoder decoder({.open = {.protocol = "etrace"}}); }),
             "only as a whole");
}

// The truth is the same QEMU, run an instruction at a time.
TEST(QemuForms, TheInstalledQemusLogsAndRecordingsAreExact) {
  const TempDir dir;
  dir.write("p.c", R"(
    static long __attribute__((noinline)) fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    void _start(void) {
      volatile long n = 6;
      volatile long long wide = 0x1122334455667788;
      n = fib(n);
    #if __x86_64__
      __asm__ volatile("syscall" :: "a"(60), "D"(0));
    #elif __riscv
      __asm__ volatile("li a0, 0; li a7, 93; ecall");
    #else
      __asm__ volatile("movs r0, #0; movs r7, #1; svc 0");
    #endif
    })");
  for (const auto& [triple, emulator] : {std::pair("x86_64-linux-gnu", "qemu-x86_64"),
                                         {"thumbv7-linux-gnueabihf", "qemu-arm"},
                                         {"riscv64-linux-gnu", "qemu-riscv64"}}) {
    SCOPED_TRACE(triple);
    const RunOptions here{.directory = dir.path()};
    output_of({"clang-19", std::string("--target=") + triple, "-O1", "-static", "-nostdlib",
               "-fno-pic", "-fuse-ld=lld", "p.c", "-o", triple},
              here);
    const std::vector<uint64_t> truth = addresses_under_qemu(emulator, dir / triple);
    ASSERT_GT(truth.size(), 100U);
    output_of({emulator, "-d", "in_asm,exec,nochain", "-D", "log", triple}, here);
    EXPECT_EQ(addresses(Capture::open(dir / "log", {.elfs = {{dir / triple}}})), truth);
    EXPECT_EQ(addresses(Capture::open(dir / "log")), truth);
    output_of({unspool_path(), "record", "--", dir / triple}, here);
    EXPECT_EQ(addresses(Capture::open(dir / "unspool.trace")), truth);
  }
}

}  // namespace
}  // namespace unspool::test
