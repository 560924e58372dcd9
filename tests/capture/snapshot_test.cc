#include <gtest/gtest.h>
#include <sys/stat.h>

#include "capture/traces.h"
#include "support/files.h"
#include "support/paths.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using Counted = std::vector<uint32_t>;

// Of an ETMv4 context: AArch64, the security state and the exception level.
constexpr uint8_t kEl1N = 0x31;
constexpr uint8_t kEl2N = 0x32;
constexpr uint8_t kEl1S = 0x11;
constexpr uint8_t kEl3 = 0x13;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// Two cores, whose code at one address has two and three instructions.
class Snapshot : public testing::Test {
 protected:
  void SetUp() override {
    files_["snapshot.ini"] =
        "[snapshot]\nversion=1.0\n[device_list]\na=cpu0.ini\nb=cpu1.ini\nc=etm0.ini\nd=etm1.ini\n["
        "trace]\nmetadata=trace.ini\n";
    files_["trace.ini"] =
        "[trace_buffers]\nbuffers=b0\n[b0]\nname=ETB\nfile=etb.bin\nformat=coresight\n[source_"
        "buffers]\nETM_0=ETB\nETM_1=ETB\n[core_trace_sources]\ncpu_0=ETM_0\ncpu_1=ETM_1\n";
    for (const std::string n : {"0", "1"}) {
      files_["cpu" + n + ".ini"] = replaced(
          "[device]\nname=cpu_N\nclass=core\ntype=Cortex-A53\n[dump]\nfile=mem/"
          "codeN.bin\naddress=0x1000\n",
          "N", n);
      files_["etm" + n + ".ini"] = replaced(
          "[device]\nname=ETM_*\nclass=trace_source\ntype=ETM4.0\n[regs]\nTRCCONFIGR(0x004)="
          "1\nTRCTRACEIDR(id:0x10)=0x1*\n",
          "*", n);
    }
    dir_.write("mem/code0.bin", a64_block(2));
    dir_.write("mem/code1.bin", a64_block(3));
    FrameEncoder encoder;
    encoder.add(0x10, etm4_visits({kEl1N}));
    encoder.add(0x11, etm4_visits({kEl1N}));
    frames_ = encoder.finish();
    dir_.write("etb.bin", frames_);
  }

  void edit(const std::string& file, std::string_view from, std::string_view to) {
    ASSERT_NE(files_[file].find(from), std::string::npos) << from;
    files_[file] = replaced(files_[file], from, to);
  }
  std::string saved() {
    for (const auto& [name, text] : files_) dir_.write(name, text);
    return dir_.path();
  }
  Capture open(const OpenOptions& options = {}) { return Capture::open(saved(), options); }
  // The number of instructions in each range.
  static Counted ran(const Capture& capture) {
    Counted counts;
    for (const Element& element : elements(capture, {.order = Order::kBySource})) {
      if (element.kind() == ElementKind::kRange) counts.push_back(element.range().count);
    }
    return counts;
  }

  TempDir dir_;
  std::map<std::string, std::string> files_;
  Data frames_;
};

TEST_F(Snapshot, EachSourceRunsItsCoresCode) {
  const Capture capture = open();
  EXPECT_EQ(problems_of(capture), "");
  EXPECT_EQ(ran(capture), (Counted{2, 3}));
  EXPECT_EQ(capture.trace_bytes(), frames_.size());
  EXPECT_EQ(capture.sources()[1].name, "ETM_1");
  EXPECT_EQ(ran(Capture::open(dir_ / "snapshot.ini")), (Counted{2, 3}));
}

TEST_F(Snapshot, SelectsSourcesOrSaysWhichThereAre) {
  EXPECT_EQ(ran(open({.selection = {.buffer = "ETB", .trace_id = 0x11}})), Counted{3});
  EXPECT_EQ(ran(open({.selection = {.cpu = 0}})), Counted{2});
  const std::string message = refusal(saved(), {.selection = {.trace_id = 10}});
  EXPECT_HOLDS(message, "no source matches --trace-id 0xa");
  EXPECT_HOLDS(message, "ETM_1 (--buffer ETB --trace-id 0x11 --cpu 1)");
}

TEST_F(Snapshot, ReadsIniFilesAsPeopleSaveThem) {
  const auto clean = files_;
  const std::string comment = "; " + std::string(5000, 'x') + "\n";
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"\n", "\r\n"},
           {"\n", "\r"},
           {"\n", " \t\n\n  "},
           {"=", " = "},
           {"\n", " ; note\n# note\n"},
           {"\n", "\n" + comment},
           {"mem/code", ".\\MEM\\Code"},
           {"[device]", "[ DEVICE ]"},
           {"name=", "Name="},
           {"=ETB", "=etb"},
           {"=etb.bin", "=\"C:\\Users\\me\\etb.bin\""},
           {"=coresight", "=CoreSight"},
           {"ETM_0=ETB", R"(ETM_0="ETB", "ETB")"},
           {"ETM_0", "ETM (CPU 0)"},
           {"b0", std::string(80, 'b')},
           {"=", "\u00a0=\u00a0"},
           {"=0x1000", "=" + std::string(300, ' ') + "4096"}}) {
    for (const auto& [name, text] : clean) files_[name] = "\xef\xbb\xbf" + replaced(text, from, to);
    const Capture capture = open();
    EXPECT_EQ(problems_of(capture), "") << to;
    EXPECT_EQ(ran(capture), (Counted{2, 3})) << to;
  }
}

TEST_F(Snapshot, ReadsUtf16AndNamesWithSpacesAndAccents) {
  fs::rename(dir_ / "etb.bin", dir_ / "my trace é.bin");
  edit("trace.ini", "etb.bin", "my trace \xe9.bin");  // Latin-1 is the low half of UTF-16
  for (auto& [name, text] : files_) {
    std::string wide = "\xff\xfe";
    for (const char letter : text) wide += {letter, '\0'};
    text = wide;
  }
  EXPECT_EQ(problems_of(open()), "");
  EXPECT_EQ(ran(open()), (Counted{2, 3}));
}

TEST_F(Snapshot, SaysWhatIsBrokenAndDecodesTheRest) {
  struct Case {
    const char* file;
    std::string from, to;
    const char* message;
    Counted left;
  };
  const auto clean = files_;
  for (const Case& each : std::vector<Case>{
           {"etm0.ini",
            "[regs]\n",
            "[regs]\nnonsense\n",
            "etm0.ini:6: this line is not NAME=VALUE; mend",
            {2, 3}},
           {"etm0.ini",
            "[regs]\n",
            "[regs]\nA=" + std::string(70000, '0') + "\n",
            "etm0.ini:6: this line is longer",
            {2, 3}},
           {"etm0.ini", "[regs]", "[regs", "etm0.ini:5: the section's name has no closing ]", {3}},
           {"etm0.ini", "=0x10", "=ten", "etm0.ini:7: TRCTRACEIDR is \"ten\"", {3}},
           {"etm0.ini", "=0x10", "=0x70", "no trace ID from 0x1 to 0x6f", {3}},
           {"etm0.ini", "ETM4.0", "HTM", "of type \"HTM\", which cannot be decoded", {3}},
           {"etm0.ini", "name=ETM_0\n", "", "etm0.ini:1: [device] has no name; add", {3}},
           {"etm0.ini", "[device]", std::string("[\0", 2), "etm0.ini: is not text", {3}},
           {"etm1.ini", "=0x11", "=0x10", "has trace ID 0x10, as ETM_0 has", {2}},
           {"cpu0.ini", "0x1000", "1OOO", "cpu0.ini:7: address is \"1OOO\"", {3}},
           {"cpu0.ini", "0x1000", "0x1000\nspace=EL9", "no address space \"EL9\"", {3}},
           {"cpu0.ini", "0x1000", "0x1000\nADDRESS=0", "cpu0.ini:8: [dump] already has", {3}},
           {"cpu0.ini", "0x1000", "0x1000\nlength=64", "has only 0x8 bytes", {2, 3}},
           {"snapshot.ini", "cpu0.ini", "absent.ini", "absent.ini: cannot be read", {3}},
           {"snapshot.ini", "c=etm0.ini\n", "", "no device describes trace ID 0x10", {3}},
           {"trace.ini",
            "ETM_0=ETB",
            "ETM_0=ETR",
            "trace.ini:8: ETM_0 writes to ETR, which is not a buffer",
            {3}},
           {"trace.ini", "buffers=b0", "buffers=b1,b0", "the [b1] section is missing", {2, 3}}}) {
    files_ = clean;
    edit(each.file, each.from, each.to);
    const Capture capture = open();
    EXPECT_HOLDS(problems_of(capture), each.message);
    EXPECT_EQ(ran(capture), each.left) << each.message;
  }
}

TEST_F(Snapshot, IsRefusedWithTheCauseIfNothingIsLeft) {
  edit("trace.ini", "=coresight", "=zip");
  EXPECT_HOLDS(refusal(saved()), "trace.ini:6: there is no buffer format \"zip\"");
  edit("trace.ini", "=zip", "=coresight");
  EXPECT_HOLDS(refusal(saved(), {.settings = {{"TRCCONFIG", "1"}}}),
               "no source has a setting TRCCONFIG");
  fs::remove(dir_ / "etb.bin");
  ASSERT_EQ(mkfifo((dir_ / "etb.bin").c_str(), 0600), 0);
  EXPECT_HOLDS(refusal(saved()), "etb.bin: is not a regular file");
  edit("snapshot.ini", "metadata=trace.ini", "");
  EXPECT_HOLDS(refusal(saved()), "snapshot.ini: the [trace] section is missing");
}

TEST_F(Snapshot, ACoreOfAnyTypeIsAcceptedUnlessTheUserNamesIt) {
  edit("cpu0.ini", "Cortex-A53", "Kryo");
  EXPECT_EQ(ran(open()), (Counted{2, 3}));
  EXPECT_HOLDS(refusal(saved(), {.settings = {{"core", "Kryo"}}}),
               "--set, for ETM_0: CORE is \"Kryo\"");
}

TEST_F(Snapshot, AValueThatOneSourceRefusesIsNoUnknownSetting) {
  edit("etm1.ini", "ETM4.0\n[regs]", "ITM\n[regs]\nITMTCR=0x110000");
  EXPECT_HOLDS(problems_of(open({.settings = {{"TRCIDR8", "9999"}}})),
               "--set, for ETM_0: TRCIDR8 gives a speculation depth of 9999");
}

TEST_F(Snapshot, ReportsAnEmptyOrCutBuffer) {
  dir_.write("etb.bin", "");
  EXPECT_HOLDS(problems_of(open()), "the buffer ETB is empty");
  dir_.write("etb.bin", Bytes(frames_).first(39));
  EXPECT_HOLDS(problems_of(open()), "etb.bin+0x20: the last frame has only 7");
  EXPECT_EQ(ran(open()), Counted{2});
}

TEST_F(Snapshot, ReadsABufferInSeveralFilesOrFromAPort) {
  edit("trace.ini", "etb.bin", "etb.bin, rest.bin");
  for (const Data& bytes : {frames_, with_port_syncs(frames_, 2, 3)}) {
    dir_.write("etb.bin", Bytes(bytes).first(21));
    dir_.write("rest.bin", Bytes(bytes).subspan(21));
    EXPECT_EQ(ran(open()), (Counted{2, 3}));
  }
}

TEST_F(Snapshot, ASourceCanWriteToSeveralBuffers) {
  edit("trace.ini", "buffers=b0\n",
       "buffers=b0,b1\n[b1]\nname=TRBE\nfile=trbe.bin\nformat=source_data\n");
  edit("trace.ini", "ETM_0=ETB", "ETM_0=ETB,TRBE");
  dir_.write("trbe.bin", etm4_visits({kEl1N, kEl1N}));
  EXPECT_EQ(ran(open()), (Counted{2, 2, 2, 3}));
  EXPECT_EQ(open({.selection = {.buffer = "TRBE"}}).sources()[0].name, "ETM_0@TRBE");
}

TEST_F(Snapshot, DumpsBelongToExceptionLevelsAndSecurityStates) {
  Data memory;
  std::string dumps;
  size_t count = 1;
  for (const std::string space : {"EL1N", "H", "EL3", "S"}) {
    dumps += "[dump]\nfile=all.bin\naddress=0x1000\nspace=" + space +
             "\noffset=" + std::to_string(memory.size()) + "\nlength=" + std::to_string(4 * count) +
             "\n";
    append(memory, a64_block(count++));
  }
  edit("cpu0.ini", "[dump]\nfile=mem/code0.bin\naddress=0x1000\n", dumps);
  dir_.write("all.bin", memory);
  dir_.write("etb.bin", framed(0x10, etm4_visits({kEl3, kEl1N, kEl1S, kEl2N, kEl1N - 1})));
  EXPECT_EQ(ran(open()), (Counted{3, 1, 4, 2, 1}));
}

TEST_F(Snapshot, NonSecureHandlerModeRunsNonSecureCode) {
  edit("cpu0.ini", "0x1000", "0x1000\nspace=N");
  dir_.write("etb.bin", framed(0x10, etm4_visits({kEl3 | kEl1N})));
  EXPECT_EQ(ran(open()), Counted{2});
}

TEST_F(Snapshot, CoresOfOneProfileShareTheirDumps) {
  edit("cpu0.ini", "0x1000", "0x8000");
  edit("cpu1.ini", "Cortex-A53", "Neoverse-N1");
  EXPECT_EQ(ran(open()), (Counted{3, 3}));
  edit("cpu1.ini", "Neoverse-N1", "Cortex-R82");
  EXPECT_EQ(ran(open()), Counted{3});
  edit("cpu0.ini", "[dump]", "[notes]");
  EXPECT_EQ(ran(open()), (Counted{3, 3}));
}

TEST_F(Snapshot, AMemoryDevicesDumpsComeBeforeAnotherCores) {
  edit("cpu0.ini", "0x1000", "0x8000");
  edit("snapshot.ini", "[trace]", "e=ram.ini\n[trace]");
  files_["ram.ini"] = "[device]\nname=RAM\nclass=memory\n[dump]\nfile=ram.bin\naddress=0x1000\n";
  dir_.write("ram.bin", a64_block(4));
  EXPECT_EQ(ran(open()), (Counted{4, 3}));
}

TEST_F(Snapshot, AnotherCoresDumpDoesNotStandInForAMissingOne) {
  fs::remove(dir_ / "mem/code0.bin");
  EXPECT_EQ(ran(open()), Counted{3});
}

TEST_F(Snapshot, ABufferWithNoFramesHasOneSource) {
  edit("trace.ini", "=coresight", "=source_data");
  dir_.write("etb.bin", etm4_visits({kEl1N}));
  EXPECT_EQ(ran(open()), Counted{2});
  EXPECT_HOLDS(problems_of(open()), "ETM_1 is left out: ETB has no frames");
  EXPECT_EQ(ran(open({.selection = {.cpu = 1}})), Counted{3});
}

TEST_F(Snapshot, AnEtm4DataStreamIsNamedAndLeftOut) {
  edit("snapshot.ini", "d=etm1.ini\n", "");
  edit("etm0.ini", "(0x004)=1", "(0x004)=0x10001");
  const OpenOptions bare = {.protocol = "etm4", .settings = {{"TRCCONFIGR", "0x10001"}}};
  for (const Capture& capture : {open(), Capture::open(dir_ / "etb.bin", bare)}) {
    EXPECT_EQ(capture.sources().size(), 1U);
    EXPECT_EQ(capture.problems().size(), 1U);
    EXPECT_HOLDS(problems_of(capture), "trace ID 0x11 is ETMv4 data trace, which is not decoded");
  }
  EXPECT_EQ(ran(open()), Counted{2});
}

TEST_F(Snapshot, AMissingDumpIsNamedAndTheUsersImagesWin) {
  fs::remove(dir_ / "mem/code0.bin");
  const Capture capture = open();
  EXPECT_HOLDS(problems_of(capture), "cpu0.ini:5: the dump mem/code0.bin cannot be read");
  const Loss loss = capture.count().account.losses.at(0);
  EXPECT_EQ(loss.lowest_address, 0x1000U);
  EXPECT_EQ(capture.code().images().at(loss.image.value()).name, "mem/code0.bin");

  const Capture mended = open({.raws = {{dir_.write("mine.bin", a64_block(5)), 0x1000}}});
  EXPECT_EQ(problems_of(mended), "");
  EXPECT_EQ(ran(mended), (Counted{5, 5}));
}

TEST_F(Snapshot, NothingIsDecodedAcrossABarrier) {
  FrameEncoder encoder;
  encoder.barrier();
  encoder.add(0x10, etm4_visits({kEl1N}));
  encoder.barrier();
  encoder.add(0x10, Data{0xf7, 0xf7});
  encoder.add(0x10, etm4_visits({kEl1N}));
  dir_.write("etb.bin", encoder.finish());
  const Capture capture = open();
  EXPECT_EQ(ran(capture), (Counted{2, 2}));
  const Account account = capture.count().account;
  EXPECT_EQ(std::ranges::count_if(account.losses,
                                  [](const Loss& loss) {
                                    return loss.first.cause == FaultCause::kLostData &&
                                           loss.faults == 1;
                                  }),
            1);
  EXPECT_EQ(difference_between_ways(capture), "");
}

// The protocols' own tests compare the elements with the reference's.
TEST(SnapshotCorpus, HasEverySourceThatTheReferenceDecodes) {
  NEEDS_CORPUS();
  const std::vector<std::string> rows = lines(read_file(corpus() / "coresight/INDEX.tsv"));
  size_t checked = 0;
  for (size_t row = 1; row < rows.size(); ++row) {
    const std::vector<std::string> cells = lines(replaced(rows[row], "\t", "\n"));
    if (cells[2] != "default" || cells[6] == "-") continue;
    for (const std::string& id : lines(replaced(cells[6], ",", "\n"))) {
      const Capture capture = Capture::open(corpus() / "coresight" / cells[0],
                                            {.selection = {cells[1], std::stoul(id, nullptr, 16)}});
      EXPECT_EQ(capture.sources().size(), 1U) << rows[row];
      EXPECT_EQ(capture.trace_bytes(), std::stoul(cells[5])) << rows[row];
      ++checked;
    }
  }
  EXPECT_GT(checked, 60U);
}

}  // namespace
}  // namespace unspool::test
