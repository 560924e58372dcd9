// What every command owes to the user's files and terminal.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "encoders/itm_encoder.h"
#include "safety/harness.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words words_of(const char* line) { return absl::StrSplit(line, ' '); }

Words with(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Each is followed by its last input.
constexpr const char* kCommands[] = {"info",  "packets",  "decode", "profile", "coverage",
                                     "calls", "timeline", "report", "diff .",  "doctor"};

TEST(EveryCommand, KeepsTheOldFileIfTheDiskFills) {
  const SampleCopy copy;
  copy.write("out", "old");
  const size_t files = files_in(copy);
  for (const char* command : kCommands) {
    EXPECT_EQ(run_after("ulimit -f 0", copy, with(words_of(command), {".", "-o", "out"})).status, 1)
        << command;
    EXPECT_EQ(read_file(copy / "out"), "old") << command;
    EXPECT_EQ(files_in(copy), files) << command;
  }
}

TEST(EveryCommand, RefusesToWriteOverAnInputUnderAnyName) {
  const SampleCopy copy;
  fs::create_symlink("queens", copy / "link");
  fs::create_hard_link(copy / "trace.bin", copy / "alias");
  for (const char* command : kCommands) {
    for (const char* name : {"link", "alias", "etm_0.ini"}) {
      const std::string before = read_file(copy / name);
      const Finished finished = run_after("", copy, with(words_of(command), {".", "-o", name}));
      EXPECT_EQ(finished.status, 2) << command << " " << name;
      EXPECT_TRUE(read_file(copy / name) == before) << command << " " << name;
    }
  }
}

void expect_kept(const SampleCopy& copy, const Words& command, const std::string& file) {
  const std::string before = read_file(copy / file);
  EXPECT_NE(run_after("", copy, with(command, {"-o", file})).status, 0)
      << command[0] << " " << file;
  EXPECT_TRUE(read_file(copy / file) == before) << command[0] << " " << file;
}

TEST(EveryCommand, KeepsADebugFileThatItMayNotNeed) {
  const SampleCopy copy;
  output_of({"bash", "-c",
             "aarch64-linux-gnu-objcopy --only-keep-debug queens queens.debug && "
             "aarch64-linux-gnu-objcopy -g --add-gnu-debuglink=queens.debug queens"},
            {.directory = copy.path()});
  for (const char* command : kCommands)
    expect_kept(copy, with(words_of(command), {"."}), "queens.debug");
  const Words reads_it = words_of("decode . --source");
  expect_kept(copy, reads_it, "queens.debug");
  EXPECT_TRUE(holds(run_after("", copy, with(reads_it, {"-o", "queens.debug"})).err,
                    "is a program or a debug file"));
}

TEST(BrokenCapture, KeepsTheFilesOfWhatIsLeftOut) {
  for (const auto& [from, to] : {std::pair("address=", "address=z"), {"class=", "kind="}}) {
    const SampleCopy copy;
    copy.write("dump", "code");
    copy.write("cpu_0.ini", read_file(copy / "cpu_0.ini") + "[dump9]\nfile=dump\naddress=0\n");
    replace_in(copy, "cpu_0.ini", from, to);
    ASSERT_EQ(run_after("", copy, {"info", "."}).status, 0);
    for (const char* command : {"info", "packets", "doctor"})
      for (const char* file : {"dump", "cpu_0.ini"}) expect_kept(copy, {command, "."}, file);
  }
}

TEST(BrokenCapture, KeepsItsFilesFromTheDoctor) {
  const SampleCopy copy;
  expect_kept(copy, words_of("doctor . --trace-id 5"), "trace.bin");
  copy.write("trace.ini", "junk");
  for (const char* input : {".", "snapshot.ini"})
    for (const char* file : {"snapshot.ini", "trace.ini", "etm_0.ini", "trace.bin"})
      expect_kept(copy, {"doctor", input}, file);
  copy.write("bundle/trace.json", R"({"type": "intel-pt", "iptTrace": "traces/0" typo)");
  copy.write("bundle/traces/0", "trace");
  expect_kept(copy, {"doctor", "bundle/trace.json"}, "bundle/traces/0");

  // A new file is safe, and so is one beside a capture that has no other files.
  for (const char* input : {".", "queens.c"}) {
    EXPECT_EQ(run_after("", copy, {"doctor", input, "-o", "diagnosis"}).status, 1);
    EXPECT_TRUE(read_file(copy / "diagnosis").starts_with(input));
  }
}

TEST(OtherInputs, AreNotWrittenOverEither) {
  const SampleCopy copy;
  const SampleCopy second;
  copy.write("excludes", "queens.c:1\n");
  for (const Words& command :
       {words_of("coverage . --exclude-from excludes -o excludes"),
        words_of("decode . --source -o queens.c"),
        words_of("profile . --annotate solve -o queens.c"),
        words_of("profile . --annotate solve -f json -o queens.c"),
        words_of("report . -o queens.c"), words_of("compat trc_pkt_lister -logfilename trace.ini"),
        Words{"diff", ".", second.path(), "-o", second / "trace.bin"},
        Words{"profile", ".", second.path(), "-o", second / "cpu_0.ini"}}) {
    const std::string before = read_file(copy / command.back());
    const Finished finished = run_after("", copy, command);
    EXPECT_TRUE(holds(finished.err, "is one of the inputs")) << command[0] << finished.err;
    EXPECT_TRUE(read_file(copy / command.back()) == before) << command[0];
  }
}

TEST(OtherInputs, AreNotAppendedToThroughStandardOutput) {
  const SampleCopy copy;
  const std::string before = read_file(copy / "trace.bin");
  EXPECT_EQ(run_after("exec >>trace.bin", copy, {"profile", "."}).status, 2);
  EXPECT_TRUE(read_file(copy / "trace.bin") == before);
}

TEST(Recording, DoesNotReplaceWhatTheProgramReads) {
  const SampleCopy copy;
  copy.write("data", "old");
  copy.write("library.so", read_file(copy / "queens"));
  const auto expect_refusal = [&](const char* setup, const char* command, const char* cause) {
    const Finished finished = run_after(setup, copy, words_of(command));
    EXPECT_EQ(finished.status, 2) << command;
    EXPECT_TRUE(holds(finished.err, cause)) << finished.err;
  };
  expect_refusal("", "record -o data -- true -drive file=data,if=none", "part of the command");
  expect_refusal("exec <data", "record -o data -- true", "the program's input");
  expect_refusal("", "record -o library.so -- true", "a library");
  copy.write("out", "old");  // as the plugin's own option is named
  EXPECT_TRUE(holds(run_after("", copy, words_of("record -o out -- true")).err, "wrote out"));
}

TEST(QemuEtracesFiles, AreTwoAndAreWholeOrAsTheyWere) {
  const SampleCopy copy;
  std::string addresses;
  for (int i = 0; i < 2000; ++i) addresses += "400264\n";
  copy.write("pcs", addresses);
  const Words tool = words_of("compat qemu-etrace -t pcs --trace-in-format ascii-hex -e queens");
  const Finished same =
      run_after("", copy, with(tool, words_of("-o out --coverage-format lcov -c ./out")));
  EXPECT_TRUE(holds(same.err, "the same file")) << same.err;

  copy.write("queens.c.qcov", "old");
  const Finished full =
      run_after("ulimit -f 1", copy, with(tool, words_of("-o none --coverage-format qcov")));
  EXPECT_EQ(full.status, 1);
  EXPECT_TRUE(holds(full.err, "make room")) << full.err;
  EXPECT_EQ(read_file(copy / "queens.c.qcov"), "old");
}

TEST(ListersLog, GetsAllOfARunOrNothing) {
  const SampleCopy copy;
  const Words lister = words_of("compat trc_pkt_lister -decode -no_time_print -logfilename log");
  EXPECT_EQ(run_after("ulimit -f 8", copy, lister).status, 1);
  EXPECT_FALSE(fs::exists(copy / "log"));

  ASSERT_EQ(run_after("", copy, lister).status, 0);
  const std::string once = read_file(copy / "log");
  // There is room for the text, but not after what the log holds.
  const std::string room = std::to_string(once.size() * 3 / 2 / 1024);
  EXPECT_EQ(run_after("ulimit -f " + room, copy, lister).status, 1);
  EXPECT_EQ(run_after("exec > >(head -c 1 >/dev/null)", copy, with(lister, {"-logstdout"})).status,
            0);
  EXPECT_TRUE(read_file(copy / "log") == once);
  EXPECT_EQ(run_after("", copy, lister).status, 0);
  EXPECT_TRUE(read_file(copy / "log") == once + once);
}

// The command waits for the reader of a FIFO, with the trace mapped and nearly all of it unread.
template <typename Meanwhile>
Finished run_stalled(const SampleCopy& copy, const Words& arguments, const Meanwhile& meanwhile) {
  const std::string once = read_file(copy / "trace.bin");
  copy.write("trace.bin", absl::StrJoin(Words(500, once), ""));
  EXPECT_EQ(mkfifo((copy / "fifo").c_str(), 0600), 0);
  const auto started = [&](int pid) {
    std::ifstream fifo(copy / "fifo");
    fifo.get();
    meanwhile(pid);
    fifo.ignore(std::numeric_limits<std::streamsize>::max());
  };
  return run(
      with({"env", "--default-signal=INT", "bash", "-c", R"(exec "$0" "$@" >fifo)", unspool_path()},
           arguments),
      {.directory = copy.path(), .started = started});
}

TEST(ListersLog, IsAsItWasAfterCtrlC) {
  const SampleCopy copy;
  copy.write("log", "old");
  const Finished finished =
      run_stalled(copy, words_of("compat trc_pkt_lister -decode -logstdout -logfilename log"),
                  [](int pid) { kill(pid, SIGINT); });
  EXPECT_EQ(finished.status, 128 + SIGINT);
  EXPECT_EQ(read_file(copy / "log"), "old");
}

TEST(MappedFile, ThatShrinksGivesAMessage) {
  const SampleCopy copy;
  const Finished finished = run_stalled(copy, words_of("decode . -j 2"),
                                        [&](int) { fs::resize_file(copy / "trace.bin", 0); });
  EXPECT_EQ(finished.status, 1);
  EXPECT_TRUE(holds(finished.err, "trace.bin: the file became shorter")) << finished.err;
}

bool could_drive_a_terminal(const std::string& text) {
  return holds(text, "\xc2\x9b") || std::ranges::any_of(text, [](unsigned char each) {
           return (each < ' ' && each != '\n' && each != '\t') || each == 0x7f;
         });
}

TEST(EveryTextFormat, ShowsControlCharactersAsText) {
  const std::string evil = "\33\a\xc2\x9b\x7f\b";
  const SampleCopy copy;
  replace_in(copy, "queens", "is_safe", "i" + evil);
  replace_in(copy, "queens", "queens.c", evil + ".c");
  replace_in(copy, "queens.c", ";", ";" + evil);
  fs::rename(copy / "queens.c", copy / (evil + ".c"));
  const std::string program = "é " + evil + "q";
  fs::rename(copy / "queens", copy / program);
  replace_in(copy, "cpu_0.ini", "queens", program);
  for (const char* file : {"trace.ini", "etm_0.ini", "cpu_0.ini"})
    replace_in(copy, file, "_0", "_" + evil + "0");
  copy.cut_start();
  copy.write(evil, ItmEncoder().sync().text(0, "a" + evil + "\r\n").bytes());
  const TempDir links;
  const std::string input = links / ("ünï code" + evil);
  fs::create_symlink(copy.path(), input);

  const auto expect_text = [&](const Words& command) {
    const Finished finished = run_after("", copy, command);
    SCOPED_TRACE(command[0] + " " + command[1] + " " + command[2]);
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_FALSE(finished.out.empty());
    EXPECT_FALSE(could_drive_a_terminal(finished.out));
    EXPECT_FALSE(could_drive_a_terminal(finished.err));
  };
  for (const char* command : {"info -f text",
                              "info -f json",
                              "packets -f text",
                              "packets -f jsonl",
                              "decode -f text -s",
                              "decode -f jsonl -s",
                              "decode -f perf-script",
                              "decode --around solve",
                              "profile -f text",
                              "profile -f json",
                              "profile -f folded",
                              "profile -f callgrind",
                              "profile --annotate solve",
                              "profile --annotate solve -f json",
                              "profile -f bolt",
                              "profile -f autofdo",
                              "coverage --functions",
                              "coverage -f json",
                              "coverage -f lcov",
                              "coverage -f cobertura",
                              "calls -f text",
                              "calls -f jsonl",
                              "timeline -f chrome",
                              "timeline -f vcd",
                              "report -j 1",
                              "doctor -f text",
                              "doctor -f json",
                              "compat trc_pkt_lister -decode -logstdout -ss_dir"})
    expect_text(with(words_of(command), {input}));
  for (const char* format : {"text", "json"}) expect_text({"diff", "-f", format, input, sample()});
  for (const char* command : {"decode -f text", "decode -f jsonl", "packets -f text",
                              "timeline -f chrome", "timeline -f vcd", "doctor -f text"})
    expect_text(with(words_of(command), {"--protocol", "itm", evil}));
}

}  // namespace
}  // namespace unspool::test
