// The corpus's etraces, against gcov and against qemu-etrace's own outputs.
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "report.h"
#include "support/paths.h"
#include "support/process.h"

namespace unspool::test {
namespace {

using Words = std::vector<std::string>;

constexpr size_t kInfoAndArch = 40;

struct Ledger : TempDir {
  explicit Ledger(const std::string& guest = "aarch64")
      : home(corpus() / ("etrace/ledger-" + guest)) {
    unpack(home);
  }

  [[nodiscard]] Finished unspool(const Words& arguments, RunOptions options = {}) const {
    options.directory = path();
    return run_unspool(arguments, options);
  }
  [[nodiscard]] Finished compat(Words arguments, const RunOptions& options = {}) const {
    arguments.insert(arguments.begin(), {"compat", "qemu-etrace", "-t", "ledger.etrace"});
    return unspool(arguments, options);
  }
  [[nodiscard]] std::string covered(const std::string& format, Words arguments = {}) const {
    arguments.insert(arguments.begin(),
                     {"-e", "ledger.elf", "-o", "none", "--coverage-format", format, "-c", "-"});
    const Finished finished = compat(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }
  [[nodiscard]] std::string original(const std::string& name) const {
    return read_file(home / "original" / name);
  }
  [[nodiscard]] std::string trace() const { return read_file(home / "ledger.etrace"); }

  std::filesystem::path home;
};

void expect_counts_of_gcov(const Report& ours) {
  const std::filesystem::path home = corpus() / "etrace/ledger-aarch64";
  Report gcov;
  for (const std::string name : {"ledger.c", "main.c", "print.c", "rt.h"})
    add_annotated(name, read_file(home / "gcov" / (name + ".gcov")), gcov);
  const Comparison comparison = compare(ours, gcov, home / "src");
  EXPECT_EQ(comparison.differences, "");
  EXPECT_GE(comparison.lines, 75U);
  EXPECT_GE(comparison.not_run, 14U);
}

// Each line up to the first of `separator`.
Words heads(const std::string& text, std::string_view separator) {
  Words result = lines(text);
  for (std::string& line : result) line = line.substr(0, line.find(separator));
  return result;
}

TEST(Ledger, HasTheCountsOfGcovInEveryForm) {
  NEEDS_CORPUS();
  for (const std::string guest : {"aarch64", "arm32"}) {
    const Ledger ledger(guest);
    const auto arguments = [&](const std::string& trace) {
      return Words{ledger / trace, "--elf", ledger / "ledger.elf"};
    };
    const Report report = coverage_report(arguments("ledger.etrace"));
    expect_counts_of_gcov(report);
    EXPECT_EQ(report.functions.size(), 15U);
    EXPECT_EQ(report.functions.at({"rt.h", "clamp"}), 268U);
    EXPECT_EQ(report.functions.at({"ledger.c", "helper"}), 173U);
    EXPECT_EQ(report.functions.at({"main.c", "helper"}), 600U);
    EXPECT_EQ(report.functions.at({"print.c", "put_hex"}), 0U);
    EXPECT_EQ(report.lines.at({"print.c", 32}), 0U);  // where the unit's last sequence ends
    EXPECT_EQ(report.branches.at({"print.c", 30}), (Words{"-", "-"}));

    const std::string expected = coverage_output("json", arguments("ledger.etrace"));
    for (const std::string form : {"ledger.pcs.txt", "qemu.log", "ledger.simpletrace"}) {
      if (guest == "arm32" && form == "ledger.simpletrace") continue;  // the corpus has none
      EXPECT_EQ(coverage_output("json", arguments(form)), expected) << guest << " " << form;
    }
  }
  const Ledger ledger;
  EXPECT_EQ(ledger.covered("lcov", {"-e", "ledger-dwarf4.elf"}), ledger.covered("lcov"));
}

TEST(Ledger, IsRefusedWithTheRemedyIfChainedOrWithoutItsProgram) {
  NEEDS_CORPUS();
  const Ledger ledger;
  std::string chained = ledger.trace();
  chained[8] = 1;
  ledger.write("chained", ledger.trace() + chained);
  ledger.write("out", "as it was");
  const std::pair<Words, const char*> cases[] = {
      {{"chained", "--elf", "ledger.elf"},
       "coverage cannot be had from a trace of chained blocks; run QEMU with -d nochain"},
      {{"ledger.etrace"},
       "no ELF file to tell what did not run; give the program that ran with --elf"},
      {{"ledger.pcs.txt"}, "with --elf"},
      {{"ledger.etrace", "--elf", "ledger.elf@0x9000000"}, "nothing that ran is in ledger.elf"}};
  for (auto [arguments, message] : cases) {
    arguments.insert(arguments.begin(), {"coverage", "-o", "out"});
    const Finished finished = ledger.unspool(arguments);
    EXPECT_EQ(finished.status, 1);
    EXPECT_TRUE(holds(finished.err, message)) << finished.err;
    EXPECT_EQ(read_file(ledger / "out"), "as it was");
  }
}

TEST(QemuEtrace, ListsAsTheOriginalDoes) {
  NEEDS_CORPUS();
  for (const std::string guest : {"aarch64", "arm32"}) {
    const Ledger ledger(guest);
    EXPECT_TRUE(ledger.compat({"--elf=ledger.elf"}).out == ledger.original("listing.txt"));
    EXPECT_TRUE(ledger.compat({}).out == ledger.original("listing-no-elf.txt.zst"));
    const std::string code =
        ledger.compat({"-e", "ledger.elf", "-g", guest == "arm32" ? "arm" : guest}).out;
    EXPECT_TRUE(heads(code, "\t") == heads(ledger.original("listing-disassembly.txt.zst"), "\t"));
    EXPECT_TRUE(holds(code, "\tbl\t0x"));
    EXPECT_TRUE(ledger.compat({"--trace-out-format", "etrace"}).out == ledger.trace());
  }
  const Ledger ledger;
  EXPECT_TRUE(holds(ledger.compat({"-m", "i386:x86-64"}).out, "\nhost\n"));
  EXPECT_TRUE(ledger.compat({"-t", "ledger.pcs.txt", "--trace-in", "ascii-hex", "-e", "ledger.elf"})
                  .out.starts_with("Trace 0 4009ec - 4009f0 _start\n"));
}

TEST(QemuEtrace, WritesTheOriginalsTimes) {
  NEEDS_CORPUS();
  for (const std::string guest : {"aarch64", "arm32"}) {
    const Ledger ledger(guest);
    EXPECT_EQ(ledger.covered("cachegrind"), ledger.original("coverage.cachegrind"));
    EXPECT_EQ(
        ledger.covered("cachegrind", {"-t", "ledger.pcs.txt", "--trace-in-format", "ascii-hex"}),
        ledger.original("coverage.cachegrind"));
    // The original puts the header's function, and the first of each unit, in the wrong file.
    const std::string times = ledger.covered("etrace");
    EXPECT_TRUE(heads(times, " ./") == heads(ledger.original("coverage.etrace"), " ./"));
    EXPECT_TRUE(holds(times, " clamp ./src/rt.h:9\n") &&
                holds(times, " put_text ./src/print.c:4\n"));
  }
}

TEST(QemuEtrace, WritesLcovAndQcovWithTheCountsOfGcov) {
  NEEDS_CORPUS();
  const Ledger ledger;
  const std::string lcov = ledger.covered("lcov");
  expect_counts_of_gcov(parse_lcov(lcov));
  for (const char* record : {"SF:./src/print.c\nFN:4,put_text\n", "FN:14,helper\n"}) {
    EXPECT_TRUE(holds(lcov, record) && holds(ledger.original("coverage-dwarf4.lcov"), record))
        << record;
  }
  EXPECT_EQ(
      ledger.covered("lcov", {"-t", "ledger.simpletrace", "--trace-in-format", "qemu-simple"}),
      lcov);
  const Report fewer =
      parse_lcov(ledger.covered("lcov", {"-l", ledger.write("list", "# no\n./src/print.c:17\n")}));
  EXPECT_EQ(fewer.lines.size(), parse_lcov(lcov).lines.size() - 1);

  const TempDir moved;
  moved.unpack(ledger.home / "src");
  static_cast<void>(
      ledger.covered("qcov", {"--gcov-strip", "./src", "--gcov-prefix", moved.path()}));
  Report qcov;
  for (const std::string name : {"ledger.c", "main.c", "print.c", "rt.h"})
    add_annotated(name, read_file(moved / (name + ".qcov")), qcov);
  expect_counts_of_gcov(qcov);
  EXPECT_TRUE(read_file(moved / "rt.h.qcov").ends_with("\n       -:   16:#endif\n"));
}

TEST(QemuEtrace, SaysWhatIsWrongOnStandardError) {
  NEEDS_CORPUS();
  const Ledger ledger;
  std::string chained = ledger.trace();
  chained[8] = 1;
  ledger.write("chained", chained);
  ledger.write("cut", ledger.trace().substr(0, 70'001));
  const Words lcov = {"--coverage-format", "lcov", "-e", "ledger.elf", "-c", "out"};
  const std::tuple<Words, int, const char*> cases[] = {
      {{"--coverage-format", "gcov-bad"}, 2, "--coverage-format lcov"},
      {{"-e", ""}, 2, "with --elf"},
      {{"-c", ""}, 2, "with --coverage-output"},
      {{"-c", "ledger.etrace"}, 2, "one of the inputs"},
      {{"-c", "absent/out"}, 1, "cannot be written"},
      {{"--frobnicate"}, 2, "--frobnicate"},
      {{"-t", "chained"}, 1, "-d nochain"},
      {{"--trace-out-format", "etrace", "-o", "/dev/full"}, 1, "cannot be written"},
      {{"--coverage-format", "qcov", "--gcov-prefix", "absent/"}, 1, "--gcov-strip"},
      {{"-t", "cut"}, 3, "cut short"}};
  for (auto [arguments, status, message] : cases) {
    EXPECT_FALSE(std::filesystem::exists(ledger / "out"));
    arguments.insert(arguments.begin(), lcov.begin(), lcov.end());
    const Finished finished = ledger.compat(arguments);
    EXPECT_EQ(finished.status, status) << message;
    EXPECT_TRUE(holds(finished.err, message) && !holds(finished.out, message)) << finished.err;
  }
  EXPECT_TRUE(holds(read_file(ledger / "out"), "not_seen"));
}

// One copy of the command sends, in place of QEMU, and another receives.
TEST(QemuEtrace, SumsRunsOnASocketWhicheverSideStartsFirst) {
  NEEDS_CORPUS();
  const Ledger ledger;
  const Words send = {"--trace-out-format", "etrace", "-o", "unix:socket"};
  Words receive = {"-t",   "unix:socket",       "-e",   "ledger.elf", "-o",
                   "none", "--coverage-format", "lcov", "-c",         "-"};
  const auto await_socket = [&] {
    for (int i = 0; i < 2000 && !std::filesystem::exists(ledger / "socket"); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  };
  const auto runs = [](const Finished& finished) {
    EXPECT_EQ(finished.err, "");
    return parse_lcov(finished.out).functions[{"main.c", "main"}];
  };

  auto first = std::async(std::launch::async, [&] { return ledger.compat(send); });
  await_socket();
  const auto send_more = [&](int pid) {
    EXPECT_EQ(first.get().status, 0);
    await_socket();
    for (int i = 0; i < 2; ++i) EXPECT_EQ(ledger.compat(send).status, 0);
    kill(pid, SIGTERM);
  };
  EXPECT_EQ(runs(ledger.compat(receive, {.started = send_more})), 3U);

  receive.insert(receive.end(), {"--server", "0"});
  const auto send_one = [&](int) {
    await_socket();
    EXPECT_EQ(ledger.compat(send).status, 0);
  };
  EXPECT_EQ(runs(ledger.compat(receive, {.started = send_one})), 1U);

  ledger.write("socket", "no socket");
  for (const Words& arguments : {send, receive}) {
    EXPECT_TRUE(holds(ledger.compat(arguments).err, "is not a socket"));
    EXPECT_EQ(read_file(ledger / "socket"), "no socket");
  }
}

TEST(QemuEtrace, KeepsCoverageWhenTheListingIsInterrupted) {
  NEEDS_CORPUS();
  const Ledger ledger;
  std::string trace = ledger.trace();
  for (int i = 1; i < 40; ++i) trace += ledger.trace().substr(kInfoAndArch);
  ledger.write("ledger.etrace", trace);
  output_of({"mkfifo", ledger / "pipe"});
  // The listing is more than a pipe holds, so it cannot end before the signal.
  const auto interrupt = [&](int pid) {
    std::ifstream pipe(ledger / "pipe");
    pipe.get();
    kill(pid, SIGTERM);
    pipe.ignore(std::numeric_limits<std::streamsize>::max());
  };
  const Finished finished =
      ledger.compat({"-e", "ledger.elf", "-o", "pipe", "--coverage-format", "lcov", "-c", "out"},
                    {.started = interrupt});
  EXPECT_TRUE(holds(finished.err, "interrupted")) << finished.err;
  EXPECT_EQ(parse_lcov(read_file(ledger / "out")).functions.at({"main.c", "main"}), 40U);
}

}  // namespace
}  // namespace unspool::test
