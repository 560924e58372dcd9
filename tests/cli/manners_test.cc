// Exit statuses, messages, and care for the user's files and terminal.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "cli/sample.h"
#include "support/process.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// In `script`, $0 is the command and $1 the sample.
Finished shell(const std::string& script, const RunOptions& options = {}) {
  return run({"bash", "-o", "pipefail", "-c", script, unspool_path(), sample()}, options);
}

// What a short run writes to a terminal is its `out`.
Finished on_terminal(const std::string& script) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  EXPECT_EQ(unlockpt(terminal), 0);
  Finished finished =
      shell("unset NO_COLOR; export TERM=xterm; " + script, {.output_file = ptsname(terminal)});
  char byte = 0;
  while (read(terminal, &byte, 1) == 1) finished.out += byte;
  close(terminal);
  return finished;
}

TEST(Usage, MistakesAreStatusTwoAndNameTheirCause) {
  const std::string trace = sample() + "/trace.bin";
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{}, "the commands are info"},
      {{"decoed", sample()}, "decoed is not a command"},
      {{"decode"}, "INPUT"},
      {{"decode", sample(), "--frobnicate"}, "--frobnicate"},
      {{"decode", sample(), "--format", "json"}, "jsonl"},
      {{"decode", sample(), "-j", "0"}, "from 1 to"},
      {{"decode", sample(), "-j", "-1"}, "from 1 to"},
      {{"decode", sample(), "--trace-id", "1f"}, "after 0x"},
      {{"decode", sample(), "--raw", trace}, "@0x"},
      {{"decode", sample(), "--elf", trace + "@fff"}, "after 0x"},
      {{"decode", sample(), "--set", "TRCIDR0"}, "NAME=VALUE"},
      {{"decode", sample(), "--set", "TRCIRD0=1"}, "TRCIRD0"},
      {{"decode", sample(), "-f", "ranges", "--source"}, "--format text"},
      {{"decode", trace, "--protocol", "etm9"}, "etm4"},
      {{"decode", trace, "--protocol", "etm4", "--set", "TRCIRD0=1"}, "TRCIDR0"},
      {{"decode", sample(), "--protocol", "etm9"}, "etm4"},
      {{"record", "ls", "-d"}, "record -- PROGRAM"},
  };
  for (const auto& [arguments, cause] : mistakes) {
    const Finished finished = run_unspool(arguments);
    EXPECT_EQ(finished.status, 2) << cause;
    EXPECT_EQ(finished.out, "");
    EXPECT_TRUE(holds(finished.err, cause)) << finished.err;
  }
}

TEST(Usage, EveryCommandHasAnExample) {
  for (const std::string command : {"info", "packets", "decode", "profile"}) {
    EXPECT_TRUE(holds(run_unspool({"--help"}).out, "\n  " + command));
    const Finished help = run_unspool({command, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(holds(help.out, "Examples:\n  unspool " + command));
  }
}

TEST(Status, NothingToAnswerWithIsAFailureWithItsReason) {
  const auto expect_failure = [](const std::string& input, std::string_view reason) {
    for (const char* command : {"decode", "profile"}) {
      const Finished finished = run_unspool({command, input});
      EXPECT_EQ(finished.status, 1);
      EXPECT_TRUE(holds(finished.err, reason)) << finished.err;
    }
  };
  const SampleCopy copy;
  expect_failure(copy / "absent\33", "absent\\x1b");
  fs::remove(copy / "queens");
  expect_failure(copy.path(), "queens is missing, and is needed for 0x400");
  copy.write("trace.bin", "");
  expect_failure(copy.path(), "the trace is empty");
}

TEST(Status, GapsAreToldAndFailOnlyUnderStrict) {
  const SampleCopy copy;
  EXPECT_EQ(run_unspool({"profile", copy.path(), "--strict"}).status, 0);
  copy.cut_start();
  for (const char* command : {"packets", "decode", "profile"}) {
    const Finished lenient = run_unspool({command, copy.path()});
    const Finished strict = run_unspool({command, copy.path(), "--strict"});
    EXPECT_EQ(lenient.status, 0);
    EXPECT_EQ(strict.status, 3);
    EXPECT_TRUE(lenient.out == strict.out);
    for (const char* part : {"% of it was not decoded", "trace.bin+0x", "remedy: "})
      EXPECT_TRUE(holds(lenient.err, part)) << lenient.err;
  }
}

TEST(Output, ReplacesAFileThroughALinkAndKeepsItsMode) {
  const TempDir directory;
  const std::string file = directory.write("file", "old");
  chmod(file.c_str(), 0640);
  fs::create_symlink("file", directory / "link");
  const Finished finished = run_unspool({"profile", sample(), "-o", directory / "link"});
  EXPECT_EQ(finished.out + finished.err, "");
  EXPECT_EQ(read_file(file), run_unspool({"profile", sample()}).out);
  EXPECT_EQ(fs::status(file).permissions(), static_cast<fs::perms>(0640));
  EXPECT_TRUE(fs::is_symlink(directory / "link"));
  EXPECT_EQ(files_in(directory), 2U);
}

TEST(Output, AFailedRunLeavesTheFileAsItWas) {
  const TempDir directory;
  const std::string file = directory.write("file", "old");
  const SampleCopy copy;
  copy.cut_start();
  EXPECT_EQ(run_unspool({"decode", copy.path(), "--strict", "-o", file}).status, 3);
  fs::remove(copy / "queens");
  EXPECT_EQ(run_unspool({"decode", copy.path(), "-o", file}).status, 1);
  const Finished full =
      shell(R"(ulimit -f 8; "$0" decode "$1" -o file)", {.directory = directory.path()});
  EXPECT_EQ(full.status, 1);
  EXPECT_TRUE(holds(full.err, "file: cannot be written: File too large; make room")) << full.err;
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(files_in(directory), 1U);
}

TEST(Output, AKilledRunLeavesNothingBehind) {
  const SampleCopy copy;
  const std::string once = read_file(copy / "trace.bin");
  std::string long_trace;
  for (int i = 0; i < 2000; ++i) long_trace += once;
  copy.write("trace.bin", long_trace);
  const TempDir directory;
  const auto kill_once_writing = [&](int pid) {
    const auto writing = [&] {
      const fs::directory_iterator entry(directory.path());
      return entry != fs::directory_iterator() && entry->file_size() > 0;
    };
    for (int tries = 0; tries < 30000 && !writing(); ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    kill(pid, SIGTERM);
  };
  const Finished finished = run_unspool({"decode", copy.path(), "-o", directory / "file"},
                                        {.started = kill_once_writing});
  EXPECT_EQ(finished.status, 128 + SIGTERM);
  EXPECT_EQ(files_in(directory), 0U);
}

TEST(Output, NeverOverwritesAnInput) {
  const SampleCopy copy;
  fs::create_hard_link(copy / "trace.bin", copy / "alias");
  for (const char* name :
       {"trace.bin", "alias", "queens", "snapshot.ini", "trace.ini", "etm_0.ini", "cpu_0.ini"}) {
    const std::string before = read_file(copy / name);
    const Finished finished = run_unspool({"info", ".", "-o", name}, {.directory = copy.path()});
    EXPECT_EQ(finished.status, 2) << name;
    EXPECT_TRUE(read_file(copy / name) == before);
  }
  EXPECT_EQ(run_unspool({"packets", "-", "--protocol", "etm4", "-o", copy / "alias"},
                        {.input_file = copy / "trace.bin"})
                .status,
            2);
}

TEST(Output, WritesStraightToAFifo) {
  const TempDir directory;
  ASSERT_EQ(mkfifo((directory / "fifo").c_str(), 0600), 0);
  const Finished finished = shell(R"(timeout 60 cat fifo & "$0" profile "$1" -o fifo; wait)",
                                  {.directory = directory.path()});
  EXPECT_EQ(finished.out, run_unspool({"profile", sample()}).out);
  EXPECT_TRUE(fs::is_fifo(directory / "fifo"));
}

TEST(Output, ReportsAFullDiskAndAMissingDirectory) {
  const Finished full = run_unspool({"profile", sample()}, {.output_file = "/dev/full"});
  EXPECT_EQ(full.status, 1);
  EXPECT_TRUE(holds(full.err, "No space left on device")) << full.err;
  EXPECT_EQ(run_unspool({"--help"}, {.output_file = "/dev/full"}).status, 1);
  const TempDir directory;
  const Finished lost = run_unspool({"profile", sample(), "-o", directory / "absent/file"});
  EXPECT_EQ(lost.status, 1);
  EXPECT_TRUE(holds(lost.err, "absent/file: cannot be written")) << lost.err;
}

TEST(Output, AClosedPipeEndsQuietly) {
  const Finished finished = shell(R"("$0" decode "$1" -f jsonl -s | head -c 8)");
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.out + finished.err, R"({"kind":)");
}

TEST(Output, AClosedPipeDoesNotChangeAVerdict) {
  const SampleCopy copy;
  copy.cut_start();
  const auto status = [&](const std::string& arguments) {
    return shell(R"(exec 3> >(:); wait $!; "$0" )" + arguments + " >&3", {.directory = copy.path()})
        .status;
  };
  EXPECT_EQ(status("decode ."), 0);
  EXPECT_EQ(status("decode . --strict"), 3);
  EXPECT_EQ(status("doctor . --strict"), 3);
  EXPECT_EQ(status("coverage . --fail-under 100"), 4);
  EXPECT_EQ(status(R"(diff "$1" "$1" --to-a 3 --from-b 38000 --exit-code)"), 5);
}

TEST(Output, WaitsForAPipeThatDoesNotBlock) {
  const std::string decode = R"("$0" decode "$1" -f jsonl -s)";
  const Finished finished = shell(R"({ python3 -c 'import os; os.set_blocking(1, False)'; )" +
                                  decode + "; } | dd bs=512 status=none | wc -c");
  EXPECT_EQ(finished.err, "");
  EXPECT_EQ(finished.out, shell(decode + " | wc -c").out);
}

TEST(Output, GetsNoMessageWhenStandardErrorIsClosed) {
  const SampleCopy copy;
  copy.cut_start();
  shell(R"("$0" profile . -o file 2>&-)", {.directory = copy.path()});
  EXPECT_EQ(read_file(copy / "file"), run_unspool({"profile", copy.path()}).out);
}

TEST(Output, IsTriedBeforeAStreamIsRead) {
  const Finished finished =
      shell(R"(cat "$1/trace.bin" | { "$0" calls - --protocol etm4 -o /dev/null/file; wc -c; })");
  EXPECT_TRUE(holds(finished.err, "cannot be written")) << finished.err;
  EXPECT_EQ(std::stoull(finished.out), fs::file_size(sample() + "/trace.bin"));
}

TEST(Terminal, RefusesBinaryOutput) {
  const Finished finished = on_terminal(R"("$0" decode "$1" -f addresses)");
  EXPECT_EQ(finished.status, 2);
  EXPECT_EQ(finished.out, "");
}

TEST(Terminal, ColourFollowsTheTerminalAndTheEnvironment) {
  const auto coloured = [](const Finished& finished) {
    EXPECT_TRUE(holds(finished.out, "is_safe"));
    return holds(finished.out, "\33[");
  };
  EXPECT_TRUE(coloured(on_terminal(R"("$0" profile "$1")")));
  EXPECT_TRUE(coloured(on_terminal(R"(NO_COLOR= "$0" profile "$1")")));
  EXPECT_FALSE(coloured(on_terminal(R"(NO_COLOR=1 "$0" profile "$1")")));
  EXPECT_FALSE(coloured(on_terminal(R"(TERM=dumb "$0" profile "$1")")));
  EXPECT_FALSE(coloured(on_terminal(R"("$0" profile "$1" --color never)")));
  EXPECT_FALSE(coloured(run_unspool({"profile", sample()})));
  EXPECT_TRUE(coloured(run_unspool({"profile", sample(), "--color", "always"})));
}

}  // namespace
}  // namespace unspool::test
