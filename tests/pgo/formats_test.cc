// The files themselves, the choice of an image, and what is refused.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include "pgo/harness.h"
#include "support/recording.h"
#include "unspool/compiler_profile.h"

namespace unspool::test {
namespace {

// Linked with segments from 0x400000 and code from 0x401000.
constexpr const char* kSmallLoop = R"(
  .fill 0x106, 1, 0xcc
  .globl _start
_start:
  mov $5, %ebx      # 401106
again:
  test $1, %bl      # 40110b
  jz even           # 40110e
  call leaf         # 401110
even:
  mov $39, %eax     # 401115: getpid
  syscall           # 40111a
  dec %ebx          # 40111c
  jnz again         # 40111e
  mov $60, %eax     # 401120: exit
  xor %edi, %edi    # 401125
  syscall           # 401127
leaf:
  ret               # 401129
)";

struct SmallLoop : Workshop {
  SmallLoop()
      : program(build_program(*this, Target::kX86_64, "loop.S", kSmallLoop,
                              {"-nostdlib", "-static", "-Wl,--build-id=0x12345678"})) {
    record_program(*this, {program});
  }
  std::string as(const std::string& format) const {
    return profile({"run.trace", "-f", format}).out;
  }

  std::string program;
};

TEST(LargeFormats, HaveTheirOwnBasesAndEndAtTheLastInstruction) {
  const SmallLoop loop;
  // The program's entry comes from address 1, which is below llvm-profgen's base.
  EXPECT_EQ(loop.as("llvm"),
            "7\n106-10e:1\n10b-10e:4\n110-110:3\n115-11a:5\n11c-11e:5\n120-127:1\n129-129:3\n"
            "5\n10e->115:2\n110->129:3\n11e->10b:4\n129->115:3\nffffffffffbff001->106:1\n");
  EXPECT_EQ(loop.as("autofdo"),
            "7\n1106-110e:1\n110b-110e:4\n1110-1110:3\n1115-111a:5\n111c-111e:5\n1120-1127:1\n"
            "1129-1129:3\n0\n4\n110e->1115:2\n1110->1129:3\n111e->110b:4\n1129->1115:3\n"
            "// build_id: 0x1234567800000000000000000000000000000000\n// " +
                loop.program + "\n\n");
  // Only B, F and f. Ranges pass the system call, and the exit does not run on into `leaf`.
  EXPECT_EQ(loop.as("bolt"),
            "B 40110e 401115 2 0\nB 401110 401129 3 0\nB 40111e 40110b 4 0\nB 401129 401115 3 0\n"
            "B 0 401106 1 0\n"
            "F 401106 401110 1\nF 40110b 40110e 2\nF 40110b 401110 2\nF 401115 40111e 2\n"
            "f 401115 40111e 2\nf 401115 401127 1\nF 401129 401129 3\n");
}

TEST(LargeFormats, RefuseAnImageThatIsNotWhatRan) {
  const SmallLoop loop;
  loop.write("out", "as it was");
  const auto refusal = [&] {
    const Finished finished = loop.profile({"run.trace", "-f", "llvm", "-o", "out"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_EQ(read_file(loop / "out"), "as it was");
    return finished.err;
  };
  build_program(loop, Target::kX86_64, "loop.S", kSmallLoop, {"-nostdlib", "-static"});
  EXPECT_HOLDS(refusal(), "--elf");
  std::filesystem::remove(loop.program);
  EXPECT_HOLDS(refusal(), "--elf");
}

TEST(LargeChoice, IsTheProgramOrElseAList) {
  const Workshop shop;
  shop.output({"gcc", "-g", "main.c", "work.c", "-o", "alone"});
  shop.output({"gcc", "-g", "-fPIC", "-shared", "work.c", "-o", "libwork.so",
               "-Wl,--build-id=0xabcdef0123456789"});
  shop.output({"gcc", "main.c", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "user"});
  record_program(shop, {shop / "alone"}, "alone.trace");
  record_program(shop, {shop / "user"}, "user.trace");
  const auto chosen = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"-f", "autofdo"});
    const Finished finished = shop.profile(arguments);
    if (finished.status != 0) return fmt::format("{}: {}", finished.status, finished.err);
    const size_t slash = finished.out.find_last_of("/ ");
    return finished.out.substr(slash + 1, finished.out.find('\n', slash) - slash - 1);
  };
  EXPECT_EQ(chosen({"alone.trace"}), "alone");
  EXPECT_EQ(chosen({"alone.trace", "--image", "libc.so*"}), "libc.so.6");
  EXPECT_EQ(chosen({"user.trace"}),
            fmt::format("1: unspool: user.trace: this format is for one image, and several ran; "
                        "choose with --image: {} or {}\n",
                        shop / "libwork.so", shop / "user"));
  for (const std::string name : {"libwork.so", "./libwork.so", "libw*", "abcdef01"})
    EXPECT_EQ(chosen({"user.trace", "--image", name}), "libwork.so") << name;
  EXPECT_EQ(chosen({"user.trace", "--elf", "libwork.so"}), "libwork.so");
  EXPECT_HOLDS(chosen({"user.trace", "--image", "lib*"}), "several images match");
  EXPECT_HOLDS(chosen({"user.trace", "--image", "other"}), "no image that ran matches; choose");
  EXPECT_HOLDS(shop.profile({"user.trace", "-f", "llvm", "--image", "user"}).err,
               "has no debug information");

  // With the program gone, a library of the system's is no answer.
  std::filesystem::remove(shop / "alone");
  EXPECT_EQ(chosen({"alone.trace"}).substr(0, 2), "1:");
}

TEST(Formats, NeedTheirOptions) {
  const std::string sample = source_dir() / "samples/queens";
  EXPECT_EQ(run_unspool({"profile", sample, "--image", "queens"}).status, 2);
  EXPECT_EQ(run_unspool({"profile", sample, "--annotate", "solve", "-f", "bolt"}).status, 2);
  EXPECT_EQ(run_unspool({"profile", sample, "--annotate", "solve", "--top", "3"}).status, 2);
  EXPECT_EQ(run_unspool({"profile", sample, "--annotate", ""}).status, 2);
}

// The sample is an ETMv4 trace of A64 code, so a range's length gives its instructions.
TEST(Formats, CoverEveryInstructionOnce) {
  const std::string sample = source_dir() / "samples/queens";
  const uint64_t instructions =
      run_unspool({"decode", sample, "-f", "addresses"}).out.size() / sizeof(uint64_t);
  ASSERT_GT(instructions, 0U);
  for (const std::string format : {"llvm", "autofdo", "bolt"}) {
    const std::string text = run_unspool({"profile", sample, "-f", format, "-j", "1"}).out;
    EXPECT_EQ(run_unspool({"profile", sample, "-f", format, "-j", "3"}).out, text);
    uint64_t covered = 0;
    for (const std::string& line : lines(text)) {
      const bool is_bolt = line.starts_with("F ") || line.starts_with("f ");
      if (!is_bolt && (line.find(':') == std::string::npos || line.find('>') != std::string::npos ||
                       line.starts_with("//")))
        continue;
      std::istringstream words(line.substr(is_bolt ? 2 : 0));
      uint64_t first = 0;
      uint64_t last = 0;
      uint64_t count = 0;
      ((words >> std::hex >> first).ignore() >> last).ignore() >> std::dec >> count;
      covered += count * ((last - first) / 4 + 1);
    }
    EXPECT_EQ(covered, instructions) << format;
  }
}

TEST(Formats, TakeSamplesOnlyForAutoFdo) {
  const Capture capture = Capture::open(source_dir() / "samples/queens");
  Counts counts = capture.count();
  counts.ranges.resize(1);
  RangeCount& only = counts.ranges.front();
  only.range = {.start = only.range.start, .end = only.range.start + 4, .count = 1, .sample = true};
  only.count = 9;
  CountSum sum;
  sum.add(capture, counts);
  const uint32_t image = choose_image(sum, {});
  std::string text;
  Sink sink([&](std::string_view bytes) { text += bytes; });
  EXPECT_THROW(write_compiler_profile(sum, image, CompilerFormat::kLlvm, sink), Error);
  EXPECT_THROW(write_compiler_profile(sum, image, CompilerFormat::kBolt, sink), Error);
  write_compiler_profile(sum, image, CompilerFormat::kAutoFdo, sink);
  sink.flush();
  EXPECT_EQ(text.substr(0, text.find('/')),
            fmt::format("0\n1\n{:x}:9\n0\n", sum.images()[image].ranges.front().range.start));
}

TEST(Simpleperf, WritesTheSameAutoFdoProfile) {
  NEEDS_CORPUS();
  const char* images = std::getenv("UNSPOOL_CORPUS_IMAGES");
  if (images == nullptr) GTEST_SKIP() << "UNSPOOL_CORPUS_IMAGES is not set";
  for (const std::string name : {"ete-small", "etm4-loop", "etm4-loop-v0"}) {
    const auto folder = corpus() / "perf" / ("arm-simpleperf-" + name);
    std::string ours =
        run_unspool({"profile", folder / "perf.data", "--symfs", images, "-f", "autofdo"}).out;
    // simpleperf has no target for a return. This one's is in the trace: the call is at 0x10a0.
    if (name != "ete-small") ours.replace(ours.find("1088->10a4:"), 10, "1088->0");
    EXPECT_EQ(ours, read_file(folder / "expected/autofdo.txt")) << name;
  }
}

}  // namespace
}  // namespace unspool::test
