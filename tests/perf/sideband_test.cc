// Whose code is in memory when, where it is found, and selection by thread and time.
#include <elf.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdlib>

#include "perf/harness.h"
#include "support/decoding.h"
#include "support/process.h"

namespace unspool::test {
namespace {

constexpr uint64_t kKernel = 0xffffffff81000000;
const std::string kId = "00112233445566778899aabbccddeeff00112233";
const std::string kOtherId = "ffeeddccbbaa99887766554433221100ffeeddcc";

class Sidebands : public testing::Test {
 protected:
  Sidebands() { setenv("UNSPOOL_ALLOW", directory.path().c_str(), 1); }  // for the command too
  void SetUp() override { begin(); }
  void begin(PerfOptions options = {}) {
    perf = PerfWriter(std::move(options));
    perf.intel_pt().at(0, 0, 7, 7).comm("app");
  }
  // A file whose name is its length in instructions.
  std::string file(size_t length) {
    const std::string name = fmt::format("f{}", length);
    return std::filesystem::exists(directory / name)
               ? directory / name
               : directory.write(name, code_of_length(length));
  }
  Capture open(const OpenOptions& options = {}) {
    return open_bytes(directory, perf.file(), options);
  }
  ImageInfo image(const Capture& capture, const std::string& name) {
    for (const ImageInfo& each : capture.code().images())
      if (each.name == name) return each;
    return {};
  }
  std::string symbol_at_end(const Capture& capture, uint64_t address) {
    SpaceId space = capture.sources()[0].space;
    for (const Element& element : elements(capture))
      if (element.kind() == ElementKind::kContext) space = element.context().space;
    return std::string(capture.code().symbol(space, address).value_or(Symbol{}).name);
  }

  TempDir directory;
  PerfWriter perf;
};

TEST_F(Sidebands, AMappingHoldsUntilItIsReplaced) {
  perf.mmap(0x1000, 0x1000, 0, file(2)).at(100, 0, 7, 7).itrace_start();
  perf.at(300, 1, 7, 8).mmap(0x1000, 0x1000, 0, file(3));
  perf.at(900, 0, 7, 7).trace(pt_visits({{200, 0x1000}, {400, 0x1000}}));
  EXPECT_EQ(story(open()), (Lines{"7 app f2 2", "7 app f3 3"}));
  EXPECT_EQ(difference_between_ways(open()), "");
}

TEST_F(Sidebands, AChildHasACopyOfItsParentsMemoryUntilItExecs) {
  perf.mmap(0x1000, 0x1000, 0, file(2)).at(100, 0, 7, 7).itrace_start().fork(9, 9);
  perf.at(200, 0, 7, 7).mmap(0x5000, 0x1000, 0, file(3));
  perf.at(250, 1, 9, 9)
      .switch_in()
      .at(450, 1, 9, 9)
      .comm("other", true)
      .mmap(0x5000, 0x1000, 0, file(4));
  perf.at(900, 0, 7, 7).trace(pt_visits({{350, 0x5000}, {700, 0x1000}}));
  perf.at(900, 1, 9, 9)
      .trace(pt_visits({{300, 0x1000}, {400, 0x5000}, {500, 0x5000}, {600, 0x1000}}));
  EXPECT_EQ(story(open()), (Lines{"9 app f2 2", "7 app f3 3", "no_code nothing", "9 other f4 4",
                                  "no_code nothing", "7 app f2 2"}));
}

TEST_F(Sidebands, AReusedPidIsANewProcess) {
  perf.at(100, 0, 7, 7)
      .fork(9, 9)
      .at(110, 0, 9, 9)
      .switch_in()
      .comm("first")
      .mmap(0x1000, 0x1000, 0, file(2));
  perf.at(300, 0, 9, 9).exit().at(400, 1, 7, 7).fork(9, 9);
  perf.at(900, 0, 9, 9).trace(pt_visits({{200, 0x1000}, {500, 0x1000}}));
  EXPECT_EQ(story(open()), (Lines{"9 first f2 2", "no_code nothing"}));
}

TEST_F(Sidebands, ThreadsAreNotSwitchedInTheMiddleOfUserCode) {
  // jmp *%rax, and then a system call.
  perf.mmap(0x1000, 0x1000, 0, directory.write("jumps", "\xff\xe0\x0f\x05"));
  perf.at(0, 0, 9, 9).comm("other").mmap(0x1000, 0x1000, 0, file(5));
  perf.at(200, 0, 7, 7)
      .record(PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, Packed().u32(9).u32(9));
  PtPackets packets;
  packets.psb()
      .mode_exec(64)
      .psbend()
      .tsc(100)
      .pge(0x1000)
      .tsc(300)
      .tip(0x1002)
      .pgd()
      .pge(0x1000)
      .pgd();
  perf.at(900, 0, 9, 9).trace(packets.bytes());
  EXPECT_EQ(story(open()), (Lines{"7 app jumps 1", "7 app jumps 1", "9 other f5 5"}));
}

TEST_F(Sidebands, WithoutTimeCodeThatChangedIsDecodedOnlyWhereItsVersionIsCertain) {
  begin({.per_cpu = false, .timed = false});
  perf.mmap(0x1000, 0x1000, 0, file(2)).mmap(0x5000, 0x1000, 0, file(5)).itrace_start();
  const std::vector<uint8_t> both = pt_visits({{1, 0x1000}, {1, 0x5000}});
  perf.trace(both).mmap(0x1000, 0x1000, 0, file(3)).trace(both).trace(both);
  EXPECT_EQ(story(open()),
            (Lines{"7 app f2 2", "7 app f5 5", "no_code [code replaced at an unknown time]",
                   "7 app f5 5", "7 app f3 3", "7 app f5 5"}));
}

TEST_F(Sidebands, WithoutTimeWhatCameBeforeTheFirstExecDoesNotCount) {
  begin({.per_cpu = false, .timed = false, .enable_on_exec = true});
  perf.mmap(0x1000, 0x1000, 0, file(2))
      .itrace_start()
      .comm("new", true)
      .mmap(0x1000, 0x1000, 0, file(3));
  perf.trace(pt_visits({{1, 0x1000}}));
  EXPECT_EQ(story(open()), (Lines{"7 new f3 3"}));
}

TEST_F(Sidebands, ThousandsOfMappingsProcessesAndReplacements) {
  constexpr int kMany = 3000;
  for (int i = 0; i < kMany; ++i) perf.mmap(0x100000 + 0x1000 * i, 0x1000, 0, file(2));
  std::vector<Visit> visits;
  Lines expected;
  for (int i = 0; i < kMany; ++i) {
    const uint64_t time = 100 + 100 * i;
    const uint64_t address = 0x100000 + 0x1000 * (i * 7 % kMany);
    perf.at(time, 0, 7, 7).mmap(address, 0x1000, 0, file(3 + i % 5)).fork(1000 + i, 1000 + i);
    perf.at(time + 10, 0, 1000 + i, 1000 + i).switch_in().mmap(0x1000, 0x1000, 0, file(9));
    visits.push_back({time + 50, address});
    expected.push_back(fmt::format("{0} app f{1} {1}", 1000 + i, 3 + i % 5));
  }
  perf.trace(pt_visits(visits));
  const Capture capture = open();
  EXPECT_EQ(story(capture), expected);
  EXPECT_EQ(capture.code().images().size(), 7);
}

TEST_F(Sidebands, TheTopOfTheTimeStampCounterComesFromTheRecording) {
  constexpr uint64_t kLate = uint64_t{5} << 56;
  perf.mmap(0x1000, 0x1000, 0, file(2)).at(kLate - 500, 0, 7, 7).itrace_start();
  perf.at(kLate, 0, 7, 7).mmap(0x1000, 0x1000, 0, file(3));
  perf.at(kLate + 900, 0, 7, 7).trace(pt_visits({{kLate - 100, 0x1000}, {kLate + 100, 0x1000}}));
  EXPECT_EQ(story(open()), (Lines{"7 app f2 2", "7 app f3 3"}));
}

class Finding : public Sidebands {
 protected:
  void record(const std::string& name, const std::string& build_id) {
    perf.mmap(0x7000, 0x1000, 0x1000, name);
    if (!build_id.empty()) perf.build_id(name, build_id);
    perf.at(100, 0, 7, 7).itrace_start().trace(pt_visits({{200, 0x7000}}));
  }
  const Lines kFound = {"7 app lib.so 4"};
  const Lines kNotFound = {"no_code lib.so"};
};

TEST_F(Finding, UnderSymfsOrAsGiven) {
  record("/opt/absent/lib.so", "");
  EXPECT_EQ(story(open()), kNotFound);
  EXPECT_EQ(image(open(), "/opt/absent/lib.so").status, ImageStatus::kMissing);
  const std::string path = elf_of_length(directory, "root/opt/absent/lib.so", 4, kId);
  EXPECT_EQ(story(open({.symfs = directory / "root"})), kFound);
  EXPECT_EQ(story(open({.symfs = directory / "root/opt/absent"})), kFound);
  EXPECT_EQ(story(open({.elfs = {{path}}})), kFound);
  EXPECT_EQ(story(open({.raws = {{file(6), 0x7000}}})), (Lines{"7 app f6 6"}));
}

TEST_F(Finding, AnotherBuildIsNotUsedAndTheCacheIs) {
  const std::string path = elf_of_length(directory, "lib/lib.so", 9, kOtherId);
  record(path, kId);
  const Capture capture = open();
  EXPECT_EQ(story(capture), kNotFound);
  EXPECT_EQ(image(capture, path).status, ImageStatus::kMismatched);
  EXPECT_PRED2(holds, problems(capture), "its build ID is " + kOtherId);

  const std::string right = elf_of_length(directory, "right", 4, kId);
  EXPECT_EQ(story(open({.elfs = {{right}}})), kFound);
  // perf itself fills the cache.
  output_of({"perf", "--buildid-dir", directory / "home/.debug", "buildid-cache", "--add", right});
  const Finished finished = run({"env", "HOME=" + directory / "home", unspool_path(), "decode",
                                 directory / "perf.data", "--format", "ranges"});
  EXPECT_EQ(finished.out, "7000 7005 4\n");
  EXPECT_EQ(finished.err, "");
}

TEST_F(Finding, AMappingCanCarryItsBuildId) {
  perf.mmap(0x9000, 0x1000, 0x1000, elf_of_length(directory, "lib/lib.so", 4, kId), kOtherId);
  perf.at(100, 0, 7, 7).itrace_start().trace(pt_visits({{200, 0x9000}}));
  EXPECT_EQ(story(open()), kNotFound);
}

TEST_F(Finding, AStrippedFileGetsItsNamesFromADebugFile) {
  const std::string path = elf_of_length(directory, "root/lib.so", 4, kId);
  const std::string debug =
      directory.write("root/usr/lib/debug/.build-id/00/" + kId.substr(2) + ".debug", "");
  output_of({"objcopy", "--only-keep-debug", path, debug});
  output_of({"strip", path});
  record("/lib.so", kId);
  EXPECT_EQ(symbol_at_end(open({.symfs = directory / "root"}), 0x7001), "work");
}

TEST_F(Finding, OnlyRegularFilesAreOpened) {
  ASSERT_EQ(mkfifo((directory / "lib.so").c_str(), 0600), 0);
  record(directory / "lib.so", "");
  EXPECT_EQ(story(open()), kNotFound);
}

TEST_F(Finding, TheVdsoComesFromTheCache) {
  record("[vdso]", kId);
  EXPECT_EQ(story(open()), (Lines{"no_code [vdso]"}));
  elf_of_length(directory, "root/.debug/.build-id/00/" + kId.substr(2) + "/vdso", 4, kId);
  EXPECT_EQ(story(open({.symfs = directory / "root"})), (Lines{"7 app [vdso] 4"}));
}

TEST_F(Finding, TheAccountPutsTheCostliestMissingImageFirst) {
  perf.mmap(0x1000, 0x1000, 0, "/absent/cheap").mmap(0x5000, 0x1000, 0, "/absent/costly");
  PtPackets packets;
  packets.psb().mode_exec(64).psbend().tsc(200).pge(0x1000).tnt("t").pgd().pge(0x5000);
  for (int i = 0; i < 50; ++i) packets.tnt("tnt");
  perf.at(100, 0, 7, 7).itrace_start().trace(packets.pgd().bytes());
  const std::string said = run_unspool({"profile", directory.write("p.data", perf.file())}).err;
  ASSERT_PRED2(holds, said, "/absent/cheap is missing");
  EXPECT_LT(said.find("/absent/costly is missing"), said.find("/absent/cheap is missing"));
}

class KernelCode : public Sidebands {
 protected:
  static constexpr uint64_t kMoved = kKernel + 0x2000000;
  static constexpr uint64_t kModule = 0xffffffffc0000000;

  void SetUp() override {
    begin({.kernel = true});
    perf.kernel_mmap(kMoved, 0x1000, kMoved, "[kernel.kallsyms]_text")
        .build_id("[kernel.kallsyms]", kId);
    perf.kernel_mmap(kModule, 0x1000, 0, file(8)).at(100, 0, 7, 7).itrace_start();
  }
};

TEST_F(KernelCode, VmlinuxIsMovedToWhereTheKernelWasAndModulesAreNotTakenFromTheirFiles) {
  perf.trace(pt_visits({{200, kMoved}, {300, kModule}}));
  EXPECT_EQ(story(open()), (Lines{"no_code [kernel.kallsyms]", "no_code f8"}));
  elf_of_length(directory, "root/boot/vmlinux-0.0-test", 4, kId, "schedule", kKernel);
  const Capture capture = open({.symfs = directory / "root"});
  EXPECT_EQ(story(capture), (Lines{"7 app [kernel.kallsyms] 4", "no_code f8"}));
  EXPECT_EQ(symbol_at_end(capture, kMoved + 1), "schedule");
}

TEST_F(KernelCode, KcoreWithItsSymbolsAndTextPokes) {
  // The copy has a byte that was poked only later.
  const std::string kcore =
      elf_of_length(directory, "recording/kcore_dir/kcore", 6, kOtherId, "none", kMoved);
  std::vector<uint8_t> bytes = read_bytes(kcore);
  bytes[0x1000] = 0xcc;
  directory.write("recording/kcore_dir/kcore", bytes);
  directory.write(
      "recording/kcore_dir/kallsyms",
      fmt::format("{0:x} T _text\n{0:x} t start\n{1:x} T later\t[module]\n", kMoved, kMoved + 2));
  const std::vector<uint8_t> nop = {0x90};
  const std::vector<uint8_t> two_nops = {0x90, 0x90};
  const std::vector<uint8_t> long_nop = {0x66, 0x90};
  perf.at(300, 1, 9, 9).text_poke(kMoved + 2, two_nops, long_nop);
  perf.at(450, 0, 5, 5).comm("next").switch_in();
  perf.at(800, 1, 9, 9).text_poke(kMoved, nop, std::vector<uint8_t>{0xcc});
  perf.at(900, 0, 7, 7).trace(pt_visits({{200, kMoved}, {400, kMoved}, {500, kMoved}}));
  directory.write("recording/data", perf.file());

  const Capture capture = Capture::open(directory / "recording");
  EXPECT_EQ(story(capture), (Lines{"7 app [kernel.kallsyms] 6", "7 app [kernel.kallsyms] 5",
                                   "5 next [kernel.kallsyms] 5"}));
  EXPECT_EQ(symbol_at_end(capture, kMoved + 2), "later");
}

class Kcore : public KernelCode {
 protected:
  Capture open_with(const std::string& kallsyms) {
    directory.write("recording/kcore_dir/kallsyms", kallsyms);
    return Capture::open(directory / "recording");
  }
  void SetUp() override {
    KernelCode::SetUp();
    directory.write("recording/data", perf.trace(pt_visits({{200, kMoved}})).file());
    std::vector<uint8_t> bytes =
        read_bytes(elf_of_length(directory, "program", 6, kOtherId, "none", kMoved));
    bytes[offsetof(Elf64_Ehdr, e_type)] = ET_CORE;
    kcore = directory.write("recording/kcore_dir/kcore", bytes);
  }

  std::string kcore;
};

TEST_F(Kcore, ReadsKallsymsAsPeopleSaveIt) {
  const std::string text =
      fmt::format("{:X} T first\r\n\r\n# mine\r{:#x} t second", kMoved, kMoved + 2);
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& saved : {"\xef\xbb\xbf" + text, utf16}) {
    const Capture capture = open_with(saved);
    EXPECT_EQ(symbol_at_end(capture, kMoved), "first");
    EXPECT_EQ(symbol_at_end(capture, kMoved + 2), "second");
    EXPECT_EQ(problems(capture), "");
  }
  EXPECT_PRED2(holds, problems(open_with("\n[ 0.1] " + text)), "kallsyms:2: this line cannot");
}

TEST_F(Kcore, SaysWhyItIsNotUsed) {
  const auto refusal_of = [&](const std::string& kallsyms) {
    const Capture capture = open_with(kallsyms);
    EXPECT_EQ(story(capture), (Lines{"no_code [kernel.kallsyms]"}));
    return problems(capture);
  };
  EXPECT_PRED2(holds, refusal_of("ffffffff81000000 T _text"), "has _text at 0xffffffff81000000");

  unsetenv("UNSPOOL_ALLOW");
  std::filesystem::rename(kcore, directory / "core");
  std::filesystem::create_symlink(directory / "core", kcore);
  EXPECT_PRED2(holds, refusal_of(""), "may be a private file");

  std::filesystem::remove(kcore);
  directory.write("recording/kcore_dir/kcore", "cut");
  EXPECT_PRED2(holds, refusal_of(""), "is not an ELF core file");
}

TEST_F(KernelCode, CodeThatTheKernelMakesHasANameAndComesFromItsPoke) {
  constexpr uint64_t kTrampoline = kModule + 0x10000;
  perf.at(150, 0, 7, 7)
      .record(PERF_RECORD_KSYMBOL, 0,
              Packed().u64(kTrampoline).u32(64).u16(2).u16(0).text("trampoline"));
  perf.at(300, 0, 7, 7).text_poke(kTrampoline, {}, code_of_length(3));
  perf.trace(pt_visits({{200, kTrampoline}, {400, kTrampoline}}));
  EXPECT_EQ(story(open()), (Lines{"no_code trampoline", "7 app [kernel.kallsyms] 3"}));
  EXPECT_EQ(symbol_at_end(open(), kTrampoline), "trampoline");
}

class Jit : public Sidebands {
 protected:
  void record(bool processor_time) {
    Packed dump;
    dump.u32(0x4a695444).u32(1).u32(40).u32(62).u32(0).u32(7).u64(0).u64(processor_time);
    const auto load = [&](uint64_t ticks, uint64_t address, size_t length, std::string_view name) {
      const std::vector<uint8_t> code = code_of_length(length);
      dump.u32(0).u32(56 + name.size() + 1 + code.size()).u64(ticks).u32(7).u32(7).u64(address);
      dump.u64(address).u64(code.size()).u64(length).text(name, 1).raw(code);
    };
    load(150, 0x9000, 2, "cold");
    load(150, 0x9100, 4, "only");
    load(300, 0x9000, 3, "hot path");
    dump.u32(1).u32(64).u64(450).u32(7).u32(7).u64(0x9200).u64(0x9100).u64(0x9200).u64(5).u64(4);
    perf.at(100, 0, 7, 7)
        .itrace_start()
        .mmap(0x20000, 0x1000, 0, directory.write("jit-7.dump", dump.bytes));
    perf.at(180, 0, 7, 7).mmap(0x9000, 0x1000, 0x9000, "//anon");
    perf.trace(pt_visits({{200, 0x9000}, {400, 0x9000}, {500, 0x9200}}));
  }
};

TEST_F(Jit, AJitdumpGivesCodeAndNamesOverTime) {
  record(true);
  EXPECT_EQ(story(open()),
            (Lines{"7 app jit-7.dump 2", "7 app jit-7.dump 3", "7 app jit-7.dump 4"}));
  EXPECT_EQ(symbol_at_end(open(), 0x9001), "hot path");
}

TEST_F(Jit, OnAnotherClockFunctionsThatShareAnAddressAreNotUsed) {
  record(false);
  EXPECT_EQ(story(open()), (Lines{"no_code nothing", "no_code nothing", "7 app jit-7.dump 4"}));
  EXPECT_PRED2(holds, problems(open()), "JITDUMP_USE_ARCH_TIMESTAMP");
}

TEST_F(Jit, AJitdumpThatCannotBeReadIsReported) {
  record(true);
  directory.write("jit-7.dump", "cut");
  EXPECT_PRED2(holds, problems(open()), "jit-7.dump: is not a little-endian jitdump");
}

TEST_F(Jit, APerfMapGivesNamesAlone) {
  directory.write("root/tmp/perf-7.map",
                  "\xef\xbb\xbf"
                  "9000 10 LazyCompile:*f a.js\r\n\r\nnonsense\n0x9010 0x20 g\n");
  perf.mmap(0x9000, 0x1000, 0x9000, "//anon")
      .at(100, 0, 7, 7)
      .itrace_start()
      .trace(pt_visits({{200, 0x9000}}));
  const Capture capture = open({.symfs = directory / "root"});
  EXPECT_EQ(story(capture), (Lines{"no_code perf-7.map"}));
  EXPECT_EQ(symbol_at_end(capture, 0x900f), "LazyCompile:*f a.js");
  EXPECT_EQ(symbol_at_end(capture, 0x9010), "g");
  EXPECT_PRED2(holds, problems(capture), "perf-7.map:3: this line cannot be read");
}

TEST_F(Sidebands, RecordsCanComeInFilesBesideABareTrace) {
  const std::string primary = directory.write(
      "primary", perf.mmap(0x1000, 0x1000, 0, file(2)).at(100, 0, 7, 7).itrace_start().sideband());
  const std::string secondary = directory.write(
      "secondary",
      PerfWriter().at(300, 1, 7, 8).switch_in().mmap(0x1000, 0x1000, 0, file(3)).sideband());
  OpenOptions options{.settings = {{"sideband", primary + "," + secondary},
                                   {"TIME_SHIFT", "1"},
                                   {"TIME_MULT", "1"},
                                   {"TIME_ZERO", std::to_string(PerfWriter::kTimeZero)}}};
  const std::vector<uint8_t> trace = pt_visits({{200, 0x1000}, {400, 0x1000}});
  EXPECT_PRED2(holds, refusal(directory, trace, options), "set SAMPLE_TYPE");
  options.settings["SAMPLE_TYPE"] = std::to_string(perf.sample_type());
  EXPECT_EQ(story(open_bytes(directory, trace, options)), (Lines{"7 app f2 2", "7 app f3 3"}));
  options.settings["TIME_SHIFT"] = "64";
  EXPECT_PRED2(holds, refusal(directory, trace, options), "TIME_SHIFT is 64");
}

// A trace and its CPU's records, opened as a directory and by naming them.
class TakenApart : public Sidebands, public testing::WithParamInterface<bool> {
 protected:
  Capture open_parts(const std::vector<Visit>& visits, bool with_clock, Bytes first = {}) {
    const std::string trace = directory.write("parts/aux-idx0.bin", pt_visits(visits));
    const std::string records = directory.write("parts/sideband-cpu0.pevent",
                                                Packed().raw(first).raw(perf.sideband()).bytes);
    OpenOptions options{.settings = {{"SAMPLE_TYPE", std::to_string(perf.sample_type())}}};
    if (with_clock) {
      options.settings.insert({{"TIME_SHIFT", "1"},
                               {"TIME_MULT", "1"},
                               {"TIME_ZERO", std::to_string(PerfWriter::kTimeZero)}});
    }
    if (GetParam()) options.settings["SIDEBAND"] = records;
    return Capture::open(GetParam() ? trace : directory / "parts", options);
  }
};

INSTANTIATE_TEST_SUITE_P(Sidebands, TakenApart, testing::Bool());

TEST_P(TakenApart, TheTracesTicksAreNotTakenForTheRecordsTime) {
  perf.mmap(0x1000, 0x1000, 0, file(2)).mmap(0x5000, 0x1000, 0, file(5));
  perf.at(100, 0, 7, 7).itrace_start().at(300, 0, 7, 7).mmap(0x1000, 0x1000, 0, file(3));
  const std::vector<Visit> visits = {{200, 0x5000}, {400, 0x1000}};
  EXPECT_EQ(story(open_parts(visits, false)),
            (Lines{"7 app f5 5", "no_code [code replaced at an unknown time]"}));
  // The settings override a record of the clock.
  const Packed clock = Packed().u32(79).u16(0).u16(32).u64(0).u64(1).u64(0);
  EXPECT_EQ(story(open_parts(visits, true, clock.bytes)), (Lines{"7 app f5 5", "7 app f3 3"}));
}

TEST_P(TakenApart, WithNoClockAThreadIsChosenOnlyIfOneProcessWasTraced) {
  perf.mmap(0x1000, 0x1000, 0, file(2))
      .at(0, 0, 9, 9)
      .comm("other")
      .mmap(0x1000, 0x1000, 0, file(3));
  perf.at(50, 0, 9, 9).switch_in().at(100, 0, 7, 7).switch_in().itrace_start();
  const Capture capture = open_parts({{200, 0x1000}}, false);
  EXPECT_EQ(story(capture), (Lines{"7 app f2 2"}));
  EXPECT_PRED2(holds, problems(capture), "all is taken to be thread 7's");

  perf.at(300, 0, 9, 9).switch_in().itrace_start();
  EXPECT_EQ(story(open_parts({{400, 0x1000}}, false)), (Lines{"no_code nothing"}));
  EXPECT_EQ(story(open_parts({{400, 0x1000}}, true)), (Lines{"9 other f3 3"}));
}

TEST_P(TakenApart, TraceThatWasLostIsReported) {
  perf.at(100, 0, 7, 7).itrace_start().aux(0, 8, PERF_AUX_FLAG_TRUNCATED);
  EXPECT_PRED2(holds, problems(open_parts({{200, 0x1000}}, true)), "says that trace was lost");
}

TEST_F(Sidebands, PerfScriptNamesCppFunctionsAsPerfDoes) {
  const std::string names[] = {"_ZN3app3runEi", "_ZNK3app1AclEPFviE", "_Z3maxIiET_S0_S0_",
                               "_Z4coldv.cold", "_Z" + ("200" + std::string(200, 'x')) + "v"};
  begin({.per_cpu = false, .timed = false});
  // perf reads the files in the mount namespace of any live process with the recorded ID.
  constexpr int32_t kNoLiveProcess = 1 << 22;
  perf.at(0, 0, kNoLiveProcess, kNoLiveProcess).comm("app");
  std::vector<Visit> visits;
  for (const std::string& name : names) {
    visits.push_back({1, 0x10000 * (visits.size() + 1)});
    const std::string id = fmt::format("{:040}", visits.size());
    perf.mmap(visits.back().address, 0x1000, 0x1000, elf_of_length(directory, id, 3, id, name));
  }
  perf.trace(pt_visits(visits)).trace(pt_visits(visits));
  const std::string ours = perf_script(open());
  EXPECT_EQ(ours, output_of({"perf", "script", "-i", directory / "perf.data", "--itrace=b"}));
}

class Selecting : public Sidebands {
 protected:
  void SetUp() override {
    begin();
    perf.mmap(0x1000, 0x1000, 0, file(2)).at(100, 0, 7, 7).itrace_start().fork(7, 8).fork(9, 9);
    perf.at(100, 1, 7, 8).switch_in().at(500, 0, 9, 9).switch_in();
    perf.at(900, 0, 9, 9).trace(pt_visits({{200, 0x1000}, {600, 0x1000}, {800, 0x5000}}));
    perf.at(900, 1, 7, 8).trace(pt_visits({{400, 0x1000}}));
    path = directory.write("selecting.data", perf.file());
  }
  std::string path;
};

TEST_F(Selecting, ByProcessThreadCpuAndTime) {
  const auto told = [&](Selection selection) {
    return story(open({.selection = std::move(selection)}));
  };
  EXPECT_EQ(told({.pid = 7}), (Lines{"7 app f2 2", "8 app f2 2"}));
  EXPECT_EQ(told({.tid = 8}), (Lines{"8 app f2 2"}));
  EXPECT_EQ(told({.cpu = 0, .pid = 9}), (Lines{"9 app f2 2", "no_code nothing"}));
  EXPECT_EQ(told({.time = TimeSpan{{5, 200}, {5, 300}}}), (Lines{"8 app f2 2", "9 app f2 2"}));
  EXPECT_EQ(difference_between_ways(open({.selection = {.pid = 9}})), "");
}

TEST_F(Selecting, CountsAndTheAccountHoldOnlyWhatIsSelected) {
  const Counts counts = open({.selection = {.pid = 7}}).count();
  uint64_t ranges = 0;
  for (const RangeCount& each : counts.ranges) ranges += each.count;
  EXPECT_EQ(ranges, 2);
  EXPECT_EQ(counts.account.faults, 0);
  EXPECT_EQ(open({.selection = {.pid = 9}}).count().account.faults, 1);
}

TEST_F(Selecting, OnTheCommandLine) {
  const auto said = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin() + 1, path);
    const Finished finished = run_unspool(arguments);
    return fmt::format("{} {}{}", finished.status, finished.out, finished.err);
  };
  EXPECT_EQ(said({"decode", "-f", "ranges", "--strict", "--time", ",5.0000002"}),
            "0 1000 1003 2\n1000 1003 2\n");
  EXPECT_PRED2(holds, said({"profile", "-f", "json", "--tid", "8"}), "\"instructions\": 2,");
  const std::string packets = said({"packets", "--time", "5.0000004,"});
  EXPECT_PRED2(holds, packets, "5000");
  EXPECT_FALSE(holds(packets, "psb")) << packets;

  EXPECT_PRED2(holds, said({"decode", "--time", "6,7"}), "--time 5.000000100,5.000000400");
  EXPECT_PRED2(holds, said({"info", "--pid", "1"}), "--pid 7 --tid 8 (app)");
  for (const char* wrong : {"5", "2,1", "1.x,2", "1.0000000001,2"})
    EXPECT_EQ(said({"decode", "--time", wrong})[0], '2') << wrong;
}

}  // namespace
}  // namespace unspool::test
