// LLDB bundles, simple-pt dumps and directories of PT files: synthetic ones, then the corpus's.
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "encoders/pt_packets.h"
#include "intel/harness.h"
#include "support/paths.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

// Both end in a system call at 0x...02, after one instruction or two.
const std::vector<uint8_t> kShort = {0x66, 0x90, 0x0f, 0x05};
const std::vector<uint8_t> kLong = {0x90, 0x90, 0x0f, 0x05};

// "PID/TID START COUNT" for each range, and the cause of each fault.
Lines by_thread(const Capture& capture) {
  Lines result;
  std::vector<uint32_t> threads;
  for (const SourceInfo& source : capture.sources()) threads.push_back(source.thread);
  Reader reader = capture.read({.order = Order::kBySource});
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext)
        threads[batch->source] = element.context().thread;
      if (element.kind() == ElementKind::kFault) result.emplace_back(name(element.fault().cause));
      if (element.kind() != ElementKind::kRange) continue;
      const Thread& thread = capture.thread(threads[batch->source]);
      result.push_back(fmt::format("{}/{} {:x} {}", thread.pid, thread.tid, element.range().start,
                                   element.range().count));
    }
  }
  return result;
}

PtPackets synced() { return PtPackets().psb().mode_exec(64).psbend(); }

// A PERF_RECORD_SWITCH_CPU_WIDE.
std::string switch_in(uint32_t pid, uint32_t tid, uint64_t time) {
  const uint32_t words[] = {15, 32 << 16, 0, 0, pid, tid, static_cast<uint32_t>(time), 0};
  return {reinterpret_cast<const char*>(words), sizeof words};
}

class Bundle : public testing::Test {
 protected:
  Bundle() {
    dir_.write("modules/short", elf_of(kShort, 0x1000));
    dir_.write("modules/long", elf_of(kLong, 0x1000));
    dir_.write("7.pt", synced().pge(0x500000).pgd().bytes());
  }

  static constexpr const char* kByThread = R"({"type": "intel-pt",
    "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4}, "cpus": null,
    "processes": [{"pid": 5, "threads": [{"tid": 7, "iptTrace": "7.pt"}, {"tid": 8, "iptTrace": null}],
      "modules": [{"systemPath": "/no/such/long", "file": "modules/long", "loadAddress": "0x500000"}]}]})";

  std::string edited(const std::string& from, const std::string& to) {
    return dir_.write("trace.json", absl::StrReplaceAll(kByThread, {{from, to}}));
  }

  TempDir dir_;
};

TEST_F(Bundle, OpensByItsDirectoryOrItsDescription) {
  dir_.write("trace.json", kByThread);
  const std::string saved =
      "\xef\xbb\xbf// mine\r\n" + absl::StrReplaceAll(kByThread, {{"\n", "\r\n"}});
  for (const std::string& input :
       {dir_.path(), dir_ / "trace.json", dir_.write("other.json", saved)}) {
    const Capture capture = Capture::open(input, {.symfs = dir_ / "modules/none"});
    EXPECT_EQ(capture.kind(), "LLDB trace bundle");
    EXPECT_EQ(by_thread(capture), Lines{"5/7 500000 3"});
    EXPECT_EQ(problems_of(capture), "");
  }
}

TEST_F(Bundle, ReadsWhatPeopleSave) {
  dir_.write("trace.json", kByThread);
  const auto details = Capture::open(dir_.path()).sources()[0].details;
  ASSERT_EQ(details.at(0).second, "6/85/4");
  const auto with = [](const std::string& from, const std::string& to) {
    return absl::StrReplaceAll(kByThread, {{from, to}});
  };
  for (const std::string& text :
       {as_utf16(kByThread), with("GenuineIntel", "intel"),
        with(R"("vendor": "GenuineIntel",)", ""), with("intel-pt", "Intel-PT"),
        with("cpuInfo", "cpuinfo"), with("\"modules\"", "\"Modules\""),
        with("modules/long", R"(modules\\long)")}) {
    const Capture capture = Capture::open(dir_.write("trace.json", text));
    EXPECT_EQ(by_thread(capture), Lines{"5/7 500000 3"}) << text;
    EXPECT_EQ(capture.sources()[0].details, details) << text;
  }
  EXPECT_TRUE(Capture::open(edited("GenuineIntel", "Unknown")).sources()[0].details.empty());
}

TEST_F(Bundle, AModuleThatIsNotInItIsLookedFor) {
  const std::string json = edited("modules/long", "gone");
  EXPECT_EQ(by_thread(Capture::open(json)), Lines{"no_code"});
  EXPECT_EQ(by_thread(Capture::open(json, {.symfs = dir_ / "modules"})), Lines{"5/7 500000 3"});
  EXPECT_EQ(by_thread(Capture::open(json, {.elfs = {{dir_ / "modules/long"}}})),
            Lines{"5/7 500000 3"});
}

TEST_F(Bundle, AModuleWithAnotherUuidIsNotUsed) {
  const Capture capture = Capture::open(
      edited("\"file\"", R"("uuid": "6AA9A4E2-6F28-2F33-377D-59FECE874C71-5B41261A", "file")"));
  EXPECT_EQ(by_thread(capture), Lines{"no_code"});
  EXPECT_NE(problems_of(capture).find("6aa9a4e26f28"), std::string::npos);
}

TEST_F(Bundle, RefusesWithTheKeyAndTheCause) {
  for (const auto& [from, to, message] : std::vector<std::array<std::string, 3>>{
           {"\"pid\": 5", "\"pid\": -5", "processes[0].pid is not a whole number"},
           {"\"tid\": 7,", "", "processes[0].threads[0].tid is missing"},
           {"\"0x500000\"", "5e30", "modules[0].loadAddress is not a whole number"},
           {"\"intel-pt\"", "\"etm\"", "type is not"},
           {"7.pt", "9.pt", "9.pt"},
           {"\"7.pt\"", "null", "names no iptTrace"},
           {"\"cpus\": null", R"("cpus": [{"id": 0, "iptTrace": "7.pt"}])",
            "tscPerfZeroConversion is missing"},
           {"}]}]}", "", "is not JSON"},
           {"null,", std::string(100000, '['), "nested more than 64 deep"}}) {
    const std::string said = refusal(edited(from, to));
    EXPECT_NE(said.find(message), std::string::npos) << said;
  }
}

TEST_F(Bundle, SwitchRecordsSayWhoseCodeACpuRan) {
  PtPackets trace = PtPackets().psb().tsc(100).mode_exec(64).psbend();
  for (const uint64_t tsc : {1000, 2000, 3000, 4000}) trace.tsc(tsc).pge(0x500000).pgd();
  dir_.write("cpu.pt", trace.bytes());
  // A tick is 2 ns, from 10,000.
  dir_.write("cpu.switches", switch_in(5, 5, 10000) + switch_in(6, 6, 13900) +
                                 switch_in(9, 9, 15900) + switch_in(5, 55, 17900));
  dir_.write("trace.json", R"({"type": "intel-pt",
    "cpus": [{"id": 3, "iptTrace": "cpu.pt", "contextSwitchTrace": "cpu.switches"}],
    "tscPerfZeroConversion": {"timeMult": 8, "timeShift": 2, "timeZero": "10000"},
    "processes": [
      {"pid": 5, "threads": [], "modules": [{"systemPath": "modules/long", "loadAddress": 5242880}]},
      {"pid": 6, "threads": [], "modules": [{"systemPath": "modules/short", "loadAddress": 5242880}]}]})");
  const Capture capture = Capture::open(dir_.path());
  EXPECT_EQ(by_thread(capture),
            (Lines{"5/5 500000 3", "6/6 500000 2", "no_code", "5/55 500000 3"}));
  EXPECT_EQ(capture.sources()[0].cpu, 3);
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST_F(Bundle, TheKernelIsAtItsUsualAddressUnlessOneIsGiven) {
  for (const auto& [address, key] :
       {std::pair{0xffffffff81000000, ""},
        {0xffffffff92000000, R"(, "loadAddress": "0xffffffff92000000")"}}) {
    dir_.write("cpu.pt", synced().pge(address).pgd().bytes());
    dir_.write("trace.json",
               fmt::format(R"({{"type": "intel-pt", "cpus": [{{"id": 0, "iptTrace": "cpu.pt"}}],
                                             "kernel": {{"file": "modules/short"{}}}}})",
                           key));
    EXPECT_EQ(addresses(Capture::open(dir_.path())), (std::vector{address, address + 2}));
  }
}

class SimplePt : public testing::Test {
 protected:
  SimplePt() {
    dir_.write("root/bin/short", elf_of(kShort, 0x1000));
    dir_.write("root/bin/a long", elf_of(kLong, 0x1000));
    // The second has a PCID and is the user half of isolated page tables; the third is not known.
    PtPackets trace = synced();
    for (const uint64_t cr3 : {0xa000, 0xd800, 0x20000}) trace.pip(cr3).pge(0x501000).pgd();
    dir_.write("ptout.0", trace.bytes());
    dir_.write("ptout.1", "");
    dir_.write("ptout.10", synced().pip(0xa000).pge(0x501002).pgd().bytes());
  }

  Capture open(const std::string& sideband, const std::string& input = "") {
    dir_.write("ptout.sideband", sideband);
    return Capture::open(dir_ / input, {.symfs = dir_ / "root"});
  }

  TempDir dir_;
  const std::string sideband_ =
      "meta family 6\nmeta model 94\nmeta stepping 3\nmeta mtc_freq 2\nmeta tsc_ratio 2 292\n"
      "1.5 40 a000 501000 4096 1000\t/bin/short\n1.6 41 c000 500000 0\t/bin/a long\n";
  const Lines expected_ = {"40/-1 501000 2", "41/-1 501000 3", "no_code", "40/-1 501002 1"};
};

TEST_F(SimplePt, PageTablesSayWhoseCodeRan) {
  const Capture capture = open(sideband_);
  EXPECT_EQ(by_thread(capture), expected_);
  EXPECT_EQ(capture.sources()[1].cpu, 10);
  EXPECT_EQ(std::ranges::count(capture.sources()[0].details,
                               std::pair<std::string, std::string>("MTC period", "292 TSC ticks")),
            1);
  EXPECT_EQ(by_thread(open(sideband_, "ptout.sideband")), expected_);
  EXPECT_EQ(by_thread(open(sideband_, "ptout.10")), Lines{"40/-1 501002 1"});
}

TEST_F(SimplePt, ReadsWhatPeopleSave) {
  for (const std::string& text :
       {"\xef\xbb\xbf" + absl::StrReplaceAll(sideband_, {{"\n", " \r\n\r\n"}}), as_utf16(sideband_),
        "# mine\n" +
            absl::StrReplaceAll(sideband_, {{"\t", "   "}, {"meta", "META"}, {"a000", "0xA000"}}),
        absl::StrReplaceAll(sideband_, {{"1.5", "0.0"}, {"4096", "00001000"}})}) {
    const Capture capture = open(text);
    EXPECT_EQ(by_thread(capture), expected_) << text;
    EXPECT_EQ(problems_of(capture), "");
  }
  const Capture damaged = open("meta model x\n" + sideband_ + "1.7 41 c000\n");
  EXPECT_EQ(by_thread(damaged), expected_);
  EXPECT_NE(problems_of(damaged).find("ptout.sideband:1: this line and 1 more"), std::string::npos);
}

TEST_F(SimplePt, TheProcessorCanComeFromTheCpuidFile) {
  dir_.write("ptout.cpuid",
             as_utf16("Supports PT\r\nFAMILY:\t\t6\r\nModel: 94\r\nStepping: ?\r\n"));
  const Capture capture = open("");
  EXPECT_EQ(capture.sources()[0].details.at(0).second, "6/94/0");
  EXPECT_NE(problems_of(capture).find("ptout.cpuid:4: this line cannot"), std::string::npos);
}

TEST_F(SimplePt, ThisMachinesFilesAreUsedOnlyIfAllFitTheirMappings) {
  const std::string fitting = "1 40 a000 501000 4096 1000\t" + dir_ / "root/bin/short\n";
  const std::string other = "2 40 a000 601000 4096 3000\t" + dir_ / "root/bin/a long\n";
  const auto decode = [&](const std::string& sideband) {
    dir_.write("ptout.sideband", sideband);
    return by_thread(Capture::open(dir_ / "ptout.10"));
  };
  EXPECT_EQ(decode(fitting), Lines{"40/-1 501002 1"});
  EXPECT_EQ(decode(fitting + other), Lines{"no_code"});
  dir_.write("short", elf_of(kShort, 0x1000));
  EXPECT_EQ(decode(fitting + other), Lines{"40/-1 501002 1"});
}

TEST_F(SimplePt, CodeThatWasReplacedIsNotGuessedAt) {
  EXPECT_EQ(by_thread(open(sideband_ + "1.7 40 a000 501000 4096 1000\t/bin/a long\n", "ptout.10")),
            Lines{"no_code"});
}

TEST(PtFiles, ADirectoryWithTooManyEntriesSaysSo) {
  const TempDir dir;
  const std::string trace = dir.write("trace", synced().bytes());
  for (int i = 0; i < 4096; ++i) fs::create_hard_link(trace, dir / std::to_string(i));
  EXPECT_NE(refusal(dir.path()).find("more than 4096 entries"), std::string::npos);
}

TEST(IntelCorpus, LargeEveryDirectoryOpensWithLibiptsPackets) {
  NEEDS_CORPUS();
  size_t sources = 0;
  for (const fs::directory_entry& folder : fs::directory_iterator(corpus() / "intel-pt")) {
    if (!folder.is_directory()) continue;
    const Capture capture = Capture::open(folder.path());
    EXPECT_EQ(problems_of(capture), "");
    std::vector<std::vector<uint64_t>> offsets(capture.sources().size());
    Reader reader = capture.read({.packets = true});
    while (const std::optional<Batch> batch = reader.next()) {
      for (const Element& element : batch->elements) {
        if (element.kind() == ElementKind::kPacket &&
            element.packet().name != std::string_view("pad"))
          offsets[batch->source].push_back(element.offset());
      }
    }
    for (size_t i = 0; i < offsets.size(); ++i, ++sources) {
      const std::string prefix = offsets.size() > 1 ? capture.sources()[i].name + "." : "";
      std::vector<uint64_t> expected;
      for (const std::string& line :
           lines(read_file(folder.path() / "expected" / (prefix + "packets.txt.zst"))))
        if (!line.starts_with('[')) expected.push_back(std::stoull(line, nullptr, 16));
      EXPECT_TRUE(offsets[i] == expected) << folder << prefix;
    }
  }
  EXPECT_GE(sources, 15);
}

// The programs are not in the corpus, so a few bytes stand in.
TEST(IntelCorpus, PerfSidebandPlacesTheProgram) {
  NEEDS_CORPUS();
  std::vector<uint8_t> code(0x19, 0x90);
  code.insert(code.end(), {0x0f, 0x05, 0x0f, 0x05});
  const TempDir dir;
  dir.write("hello", elf_of(code, 0x1000));
  EXPECT_EQ(by_thread(Capture::open(corpus() / "intel-pt/dynamorio-hello", {.symfs = dir.path()})),
            (Lines{"223991/223991 401000 26", "223991/223991 40101b 1"}));
}

// LLDB's own test of this bundle has foo() on the second thread and bar() on the third.
TEST(IntelCorpus, LldbsCoresHaveTheirThreads) {
  NEEDS_CORPUS();
  const Capture capture = Capture::open(corpus() / "intel-pt/lldb-two-cores");
  std::map<uint64_t, int32_t> tids;  // by the address at which the missing program was entered
  std::vector<uint32_t> threads(capture.sources().size());
  Reader reader = capture.read();
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext)
        threads[batch->source] = element.context().thread;
      if (element.kind() == ElementKind::kFault)
        tids[element.fault().address] = capture.thread(threads[batch->source]).tid;
    }
  }
  EXPECT_EQ(tids[0x400bdb], 3497497);
  EXPECT_EQ(tids[0x400ba7], 3497496);
}

}  // namespace
}  // namespace unspool::test
