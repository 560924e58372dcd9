// The documents are synthetic. GDB itself says what they mean.
#include <absl/strings/str_replace.h>
#include <elf.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "encoders/pt_encoder.h"
#include "intel/harness.h"
#include "support/paths.h"
#include "support/process.h"

namespace unspool::test {
namespace {

using Addresses = std::vector<uint64_t>;

struct Read {
  uint64_t pc;
  std::string xml;
};

class Btrace : public testing::Test {
 protected:
  Btrace() {
    // GDB's lists end where the thread stands, which is outside the kernel.
    while (steps_.back().next >= program_.kernel()) steps_.pop_back();
    use(program_.code(), EM_X86_64);
  }

  void use(const std::vector<uint8_t>& code, uint16_t machine) {
    dir_.write("code", code);
    options_.elfs = {{dir_.write("program", elf_of(code, program_.base(), machine))}};
  }

  Capture open(const std::string& xml) {
    return Capture::open(dir_.write("trace.xml", xml), options_);
  }
  std::string refusal_of(const std::string& xml) {
    return refusal(dir_.write("trace.xml", xml), options_);
  }

  [[nodiscard]] Addresses user_addresses() const {
    Addresses all = addresses_of(steps_);
    std::erase_if(all, [&](uint64_t address) { return address >= program_.kernel(); });
    return all;
  }

  // A whole read and then deltas, as the thread stops now and then.
  [[nodiscard]] std::vector<Read> deltas() const {
    std::vector<Read> reads;
    for (size_t from = 0, to = 0; from < steps_.size(); from = to) {
      to = std::min(from + 1 + from % 97, steps_.size());
      while (steps_[to - 1].next >= program_.kernel()) ++to;
      std::vector<bts::CodeBlock> blocks = blocks_of({steps_.begin() + static_cast<ptrdiff_t>(from),
                                                      steps_.begin() + static_cast<ptrdiff_t>(to)},
                                                     program_.kernel());
      if (from != 0) blocks[0].begin = 0;
      reads.push_back({blocks.back().end, btrace_xml(blocks)});
    }
    return reads;
  }

  Addresses gdb_history(const std::string& architecture, const std::string& format,
                        const std::vector<Read>& reads) {
    std::string stub =
        fmt::format("target remote | python3 '{}' '{}' {} {}",
                    (source_dir() / "tests/intel/btrace_stub.py").string(), dir_ / "code",
                    program_.base(), architecture == "aarch64" ? 32 : 16);
    std::string steps;
    for (const Read& read : reads) {
      const std::string name = fmt::format("read{}.xml", &read - reads.data());
      stub += fmt::format(" '{}:{}'", read.pc, dir_.write(name, read.xml));
      steps += steps.empty() ? "info record\n" : "stepi\ninfo record\n";
    }
    const std::string script = fmt::format(
        "set architecture {}\n{}\nrecord btrace {}\n{}"
        "set record instruction-history-size unlimited\nrecord instruction-history 1\n",
        architecture, stub, format, steps);
    Addresses history;
    for (const std::string& line :
         lines(output_of({"gdb-multiarch", "-nx", "-batch", "-x", dir_.write("script", script)}))) {
      // "NUMBER\t   0xADDRESS:", with an arrow for the spaces at the current PC.
      const size_t at = line.find('\t') + 4;
      if (at > 4 && at < line.size() && line.compare(at, 2, "0x") == 0)
        history.push_back(std::stoull(line.substr(at), nullptr, 16));
    }
    return history;
  }

  TempDir dir_;
  X86Program program_{5};
  std::vector<X86Step> steps_ = program_.run(5, 1200, 50);
  OpenOptions options_;
};

std::string joined(const std::vector<Read>& reads, const std::string& between = "") {
  std::string text;
  for (const Read& read : reads) text += read.xml + between;
  return text;
}

TEST_F(Btrace, BlocksAreNewestFirstAndTheLastInstructionHasNotRun) {
  const Capture capture = open(btrace_xml(blocks_of(steps_, program_.kernel())));
  EXPECT_EQ(capture.kind(), "GDB btrace (Branch Trace Store)");
  EXPECT_EQ(addresses(capture), user_addresses());
  EXPECT_EQ(capture.count().account.faults, 0);
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_TRUE(
      described(capture, {.packets = true})[0].starts_with("packet BLOCK begin=400000 end="));
}

TEST_F(Btrace, DeltasAreStitchedAndEmptyReadsChangeNothing) {
  const Lines whole = described(open(btrace_xml(blocks_of(steps_, program_.kernel()))));
  std::vector<Read> reads = deltas();
  ASSERT_GT(reads.size(), 10);
  EXPECT_EQ(described(open(joined(reads))), whole);
  EXPECT_EQ(described(open(joined(reads, btrace_xml({}) + btrace_pt_xml({})))), whole);
  // What a stub sends when the thread has not moved.
  for (Read& read : reads) read.xml += btrace_xml({{0, read.pc}});
  EXPECT_EQ(described(open(joined(reads))), whole);
}

TEST_F(Btrace, LargeDeltasGiveGdbsHistory) {
  const std::vector<Read> reads = deltas();
  EXPECT_EQ(addresses(open(joined(reads))), gdb_history("i386:x86-64", "bts", reads));
}

TEST_F(Btrace, WholeReadsThatOverlapCountOnce) {
  const std::vector<bts::CodeBlock> all = blocks_of(steps_, program_.kernel());
  std::vector<bts::CodeBlock> early(all.begin(), all.begin() + 60);
  early.back().end = early.back().begin;
  const Capture capture = open(btrace_xml(early) + btrace_xml({all.begin() + 20, all.end()}));
  EXPECT_EQ(addresses(capture), user_addresses());
  EXPECT_NE(problems_of(capture).find("the 40 blocks"), std::string::npos);
}

TEST_F(Btrace, AReadThatDoesNotContinueIsAGap) {
  use({0x90, 0x90, 0x90, 0x90, 0x90, 0x90}, EM_X86_64);
  const std::string first = btrace_xml({{0x400002, 0x400004}});
  const Capture after_overflow = open(first + btrace_xml({{0x400000, 0x400001}}));
  EXPECT_EQ(addresses(after_overflow), (Addresses{0x400002, 0x400003, 0x400000}));
  EXPECT_EQ(after_overflow.count().account.losses.at(0).first.cause, FaultCause::kLostData);
  const Capture behind = open(first + btrace_xml({{0, 0x400001}}));
  EXPECT_EQ(addresses(behind), (Addresses{0x400002, 0x400003}));
  EXPECT_EQ(behind.count().account.faults, 1);
}

TEST_F(Btrace, LargePtChunksAreConcatenatedAndGiveGdbsHistory) {
  const std::vector<uint8_t> trace = encode_pt(steps_, {.untraced_from = program_.kernel()});
  const Bytes bytes(trace);
  const Capture capture =
      open(btrace_pt_xml(bytes.first(7)) + btrace_xml({}) + btrace_pt_xml(bytes.subspan(7, 100)) +
           btrace_pt_xml(bytes.subspan(107)));
  EXPECT_EQ(capture.kind(), "GDB btrace (Intel Processor Trace)");
  EXPECT_EQ(capture.sources()[0].details.at(0).second, "6/94/3");
  EXPECT_EQ(addresses(capture), user_addresses());
  EXPECT_EQ(addresses(capture),
            gdb_history("i386:x86-64", "pt", {{steps_.back().next, btrace_pt_xml(bytes)}}));
}

TEST_F(Btrace, LargeA64BlocksGiveGdbsHistory) {
  // nop; bl +12; cbz x0, -8; nop; svc #0; ret
  const uint32_t words[] = {0xd503201f, 0x94000003, 0xb4ffffc0, 0xd503201f, 0xd4000001, 0xd65f03c0};
  const auto* first = reinterpret_cast<const uint8_t*>(words);
  use({first, first + sizeof words}, EM_AARCH64);
  const std::string xml = btrace_xml({{0x400000, 0x400004},
                                      {0x400010, 0x400014},
                                      {0x400008, 0x400008},
                                      {0x400000, 0x400004},
                                      {0x400010, 0x400014},
                                      {0x400008, 0x400010}});
  const Addresses ours = addresses(open(xml));
  EXPECT_EQ(ours.size(), 11);
  EXPECT_EQ(ours, gdb_history("aarch64", "bts", {{0x400010, xml}}));
}

TEST_F(Btrace, LargeArmBlocksFollowTheMappingSymbols) {
  const std::string source = dir_.write("arm.s", R"(
    .syntax unified
    .global _start
    .arm
    _start: nop; bx r0
    .thumb
    nop; nop.w; bx lr
    .arm
    nop; nop; nop)");
  output_of({"arm-linux-gnueabihf-gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x8000,--build-id=none",
             source, "-o", dir_ / "program"});
  EXPECT_EQ(addresses(open(btrace_xml({{0x8000, 0x8004}, {0x8008, 0x800e}, {0x8010, 0x8018}}))),
            (Addresses{0x8000, 0x8004, 0x8008, 0x800a, 0x800e, 0x8010, 0x8014}));
}

TEST_F(Btrace, AnEmptyTraceSaysSo) {
  const std::string file = dir_.write("empty.xml", btrace_xml({}) + btrace_pt_xml({}));
  const Finished info = run_unspool({"info", file});
  EXPECT_EQ(info.status, 0);
  EXPECT_NE(info.out.find("empty)"), std::string::npos) << info.out;
  for (const char* command : {"decode", "profile"}) {
    const Finished finished = run_unspool({command, file});
    EXPECT_EQ(finished.status, 1);
    EXPECT_NE(finished.err.find("the trace is empty"), std::string::npos) << finished.err;
  }
}

TEST_F(Btrace, ReadsWhatPeopleSave) {
  use({0x90, 0x90, 0x90}, EM_X86_64);
  const std::string plain =
      R"(<btrace version="1.0"><block begin="0x400000" end="4194306"/></btrace>)";
  for (const std::string& xml :
       {"\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<!-- saved -->\r\n" + plain + "\r\n",
        as_utf16(plain),
        "<btrace-conf version=\"1.0\"><bts size=\"0x10000\"/></btrace-conf>" + plain,
        "sending: qXfer:btrace:read:all:0,fff\nreceived: \"l" + plain + "\\x0a\"\n",
        "<?xml version=\"1.0\"?>" + btrace_xml({}) + "<?xml version=\"1.0\"?>" + plain})
    EXPECT_EQ(addresses(open(xml)), (Addresses{0x400000, 0x400001})) << xml;
  EXPECT_EQ(open("<btrace><pt><raw>\\x0a02 82\r\n02\t82</raw></pt></btrace>").trace_bytes(), 4);

  const auto details = [&](const char* vendor) {
    const std::string xml = btrace_pt_xml(as_bytes("\2\x82"));
    return open(absl::StrReplaceAll(xml, {{"GenuineIntel", vendor}})).sources()[0].details;
  };
  EXPECT_EQ(details("genuineintel").at(0).second, "6/94/3");
  EXPECT_TRUE(details("Unknown").empty());
}

TEST_F(Btrace, RefusesWithTheLineAndTheCause) {
  const std::string blocks = btrace_xml({{0x400000, 0x400000}});
  const std::string pt = btrace_pt_xml(as_bytes("\2\x82"));
  for (const auto& [xml, message] : std::vector<std::pair<std::string, std::string>>{
           {blocks + pt, ":6: this read is Intel PT, and those before it are BTS"},
           {pt + blocks, "this read is BTS, and those before it are Intel PT"},
           {"<btrace><block begin='1' end='2'/><pt><raw>00</raw></pt></btrace>", "has both"},
           {blocks.substr(0, blocks.size() - 12), ":3: is not well-formed"},
           {"<btrace version='2.0'/>", "version \"2.0\""},
           {"<btrace>\n<block begin='0x1'/></btrace>", ":2: <block> has no end"},
           {"<btrace><block begin='40a000' end='0x1'/></btrace>", "begin is \"40a000\""},
           {"<btrace><Block/></btrace>", "<Block> is neither"},
           {"<btrace><pt><RAW>02</RAW></pt></btrace>", "<RAW> is neither"},
           {"<btrace><pt><raw>028</raw></pt></btrace>", "odd number"},
           {"<btrace><pt><raw>0g</raw></pt></btrace>", "hex digits"}}) {
    const std::string said = refusal_of(xml);
    EXPECT_NE(said.find(message), std::string::npos) << xml << said;
  }
}

}  // namespace
}  // namespace unspool::test
