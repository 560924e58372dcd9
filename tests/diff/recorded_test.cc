// The command, on programs that really ran, under QEMU.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cli/sample.h"
#include "encoders/etm4_encoder.h"
#include "encoders/perf_run.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr int kDecidingLine = 7;
constexpr const char* kChooser = R"(#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
volatile int sum;
static void spin(void) { for (int i = 0; i < 500; i++) sum += i; }
static void* choose(void* byte) {
  if (*(char*)byte == 'x')
    spin();
  else
    sum = 1;
  return 0;
}
int main(int argc, char** argv) {
  char bytes[4];
  pthread_t thread;
  read(open("input", O_RDONLY), bytes, 4);
  if (argc == 1) choose(bytes + 2);
  else pthread_create(&thread, 0, choose, bytes + 2), pthread_join(thread, 0);
  *(int*)((long)&sum * (bytes[3] - 'c')) = 0;
#ifdef MORE
  sum = 2;
#endif
  return 0;
})";

Json diff_of(Words arguments) {
  arguments.insert(arguments.begin(), {unspool_path(), "diff", "--format", "json"});
  return Json::parse(output_of(arguments));
}

std::string record_with(const TempDir& dir, const Words& command, const std::string& input,
                        const std::string& name) {
  dir.write("input", input);
  return record_program(dir, command, name).trace;
}

int line_of(const Json& place) { return place.at("frames").at(0).at("line"); }

TEST(DiffLarge, NamesTheLineThatOneInputByteDecides) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "choose.c", kChooser);
  const std::string a = record_with(dir, {program}, "abxd", "a");
  const std::string b = record_with(dir, {program}, "abcd", "b");
  const Json diff = diff_of({a, b});
  ASSERT_EQ(diff["verdict"], "different");
  const Json& parting = diff["threads"][0]["parting"];
  EXPECT_EQ(line_of(parting["a"]["stack"][0]), kDecidingLine);
  EXPECT_EQ(parting["a"]["stack"][1]["function"], "main");
  EXPECT_EQ(line_of(parting["a"]["stack"][1]), 17);
  EXPECT_EQ(line_of(parting["a"]["onward"][0]), kDecidingLine + 1);
  EXPECT_EQ(line_of(parting["b"]["onward"][0]), kDecidingLine + 3);
  EXPECT_EQ(diff["functions"][0]["name"], "spin");
  EXPECT_EQ(diff["functions"][0]["b"], 0);
  EXPECT_EQ(std::stoull(parting["b"]["stack"][0]["address"].get<std::string>(), nullptr, 16),
            addresses(Capture::open(b)).at(parting["b"]["last"]));
  const std::string last = parting["b"]["last"].dump();
  EXPECT_EQ(addresses(Capture::open(
                          b, {.selection = {.instructions = InstructionSpan{std::stoull(last)}}}))
                .at(0),
            addresses(Capture::open(b)).at(parting["b"]["last"]));
  const Json late = diff_of({a, b, "--from-b", "50000"})["threads"][0]["parting"];
  EXPECT_EQ(late["b"]["last"].dump(), last);

  const Finished text = run_unspool({"diff", a, b});
  EXPECT_EQ(text.status, 0);
  EXPECT_TRUE(holds(text.out, "choose.c:7  | if (*(char*)byte == 'x')")) << text.out;
  EXPECT_TRUE(holds(run_unspool({"diff", a, b, "--last-b", "900"}).out,
                    "the last 900 instructions, numbered from 0"));
  EXPECT_EQ(run_unspool({"diff", a, b, "--exit-code"}).status, 5);
  EXPECT_EQ(run_unspool({"diff", a, a, "--exit-code"}).status, 0);
  EXPECT_EQ(run_unspool({"diff", a}).status, 2);
  EXPECT_EQ(run_unspool({"diff", a, b, "-o", b}).status, 2);
  EXPECT_EQ(run_unspool({"diff", a, dir / "absent"}).status, 1);
  EXPECT_EQ(run_unspool({"diff", a, b, "--image", "absent"}).status, 1);
  EXPECT_EQ(diff_of({a, b, "--image", "libc*"})["verdict"], "same");
  // The loader lies in a directory that fits, but its own name does not.
  EXPECT_EQ(diff_of({a, b, "--image", "lib*"})["threads"][0]["compared"],
            diff_of({a, b, "--image", "libc.so.6"})["threads"][0]["compared"]);

  // A crash takes no branch.
  const Json crash = diff_of({b, record_with(dir, {program}, "abcc", "crash")});
  ASSERT_EQ(crash["verdict"], "different");
  EXPECT_EQ(crash["threads"][0]["parting"]["b"]["exception"], "SIGSEGV");
  EXPECT_FALSE(crash["threads"][0]["parting"]["b"].contains("next"));
  EXPECT_EQ(line_of(crash["threads"][0]["parting"]["a"]["onward"][0]), 19);

  // A larger stack moves the loader and the libraries.
  const std::string moved =
      record_with(dir, {"qemu-x86_64", "-s", "0x4000000", program}, "abcd", "moved");
  const std::string unmoved = record_with(dir, {"qemu-x86_64", program}, "abcd", "unmoved");
  ASSERT_NE(addresses(Capture::open(moved)).front(), addresses(Capture::open(unmoved)).front());
  const Json same = diff_of({moved, unmoved});
  EXPECT_EQ(same["verdict"], "same") << same.dump(1);
  EXPECT_EQ(same["complete"], true);

  // Run as a command, the loader puts the program elsewhere, and takes another path itself.
  const std::string loaded =
      record_with(dir, {"/lib64/ld-linux-x86-64.so.2", program}, "abxd", "l");
  EXPECT_EQ(diff_of({a, loaded, "--image", "choose"})["verdict"], "same");
  EXPECT_EQ(diff_of({a, b, "--image", dir / "./choose"})["verdict"], "different");
  const Json elsewhere = diff_of({b, loaded, "--image", "choose"})["threads"][0]["parting"];
  EXPECT_EQ(line_of(elsewhere["b"]["stack"][0]), kDecidingLine);
  EXPECT_NE(elsewhere["a"]["stack"][0]["address"], elsewhere["b"]["stack"][0]["address"]);

  // The C library's part in joining depends on which thread is quicker.
  const Json threads = diff_of({record_with(dir, {program, "thread"}, "abxd", "a2"),
                                record_with(dir, {program, "thread"}, "abcd", "b2"), "--image",
                                "choose"})["threads"];
  ASSERT_EQ(threads.size(), 2U);
  EXPECT_EQ(line_of(threads[0]["parting"]["b"]["stack"][0]), kDecidingLine);
  EXPECT_FALSE(threads[1].contains("parting"));
  EXPECT_GT(threads[1]["compared"], 20);

  const std::string rebuilt = build_program(dir, Target::kX86_64, "chooz2.c", kChooser, {"-DMORE"});
  const Words builds = {b, record_with(dir, {rebuilt}, "abcd", "c"), "--image", "choose"};
  const Json changed = diff_of(builds);
  EXPECT_EQ(changed["different_builds"].size(), 1U);
  ASSERT_EQ(changed["verdict"], "different");
  EXPECT_EQ(changed["threads"][0]["parting"]["a"]["stack"][0]["function"], "main");
  EXPECT_TRUE(holds(run_unspool({"diff", builds[0], builds[1]}).out, "are different builds"));
}

TEST(DiffLarge, FindsNoneBetweenARecordingAndItsEtm4Encoding) {
  const TempDir dir;
  const std::string program =
      build_program(dir, Target::kAArch64, "choose.c", kChooser, {"-static"});
  const std::string recorded = record_with(dir, {program}, "abxd", "run");
  const std::vector<uint64_t> path = addresses(Capture::open(recorded));
  CodeMap code;
  code.map_elf(0, code.add_image({program, program}, Buffer::map(program)));
  const Etm4Options options{.return_stack = true};
  Etm4Encoder encoder(options);
  for (size_t i = 0; i < path.size(); ++i) {
    const uint64_t next = i + 1 < path.size() ? path[i + 1] : path[i] + 4;
    encoder.add(arm_step(code, 0, Isa::kA64, path[i], next, Isa::kA64));
  }
  Words arguments = {
      recorded, dir.write("etm", encoder.finish()), "--elf-b", program, "--protocol-b", "etm4"};
  for (const auto& [name, value] : options.registers())
    arguments.insert(arguments.end(), {"--set-b", name + "=" + std::to_string(value)});
  const Json diff = diff_of(arguments);
  EXPECT_EQ(diff["verdict"], "same");
  EXPECT_EQ(diff["complete"], true);
  EXPECT_EQ(diff["threads"][0]["compared"], path.size());
  EXPECT_TRUE(diff["functions"].empty());
}

// The CPUs and their switches are invented; see record_run().
TEST(DiffLarge, FollowsThreadsFromCpuToCpu) {
  const TempDir dir;
  const auto scenario = run_scenario(Isa::kA64, dir);
  const Json diff = diff_of({dir.write("etm", record_run(scenario, RunTrace::kEtm4Framed).file()),
                             dir.write("ete", record_run(scenario, RunTrace::kEteRaw).file())});
  EXPECT_EQ(diff["verdict"], "same");
  ASSERT_EQ(diff["threads"].size(), scenario.tasks.size());
  for (size_t i = 0; i < scenario.tasks.size(); ++i)
    EXPECT_EQ(diff["threads"][i]["compared"], scenario.tasks[i].steps.size()) << diff.dump(1);
}

TEST(DiffLarge, ATimerThatTicksAtAnotherRateIsNoDifference) {
  const TempDir dir;
  const std::string firmware = build_firmware(dir, "timer.c", R"(
volatile unsigned ticks, sum;
static __attribute__((noinline)) void count(void) { ticks++; }
void SysTick_Handler(void) { count(); count(); }
static __attribute__((noinline)) void add(unsigned i) { if (i % 3) sum += i; }
void reset(void) {
  volatile unsigned* timer = (unsigned*)0xe000e010;
  timer[1] = *(volatile unsigned*)0x20008000;
  timer[0] = 7;
  for (unsigned i = 0; i < 2000; i++) add(i);
  stop();
}
__attribute__((section(".vectors"))) void* const vectors[16] = {
    (void*)0x20010000, reset, [15] = SysTick_Handler};
)",
                                              {"-O1"});
  const auto run_at = [&](const std::string& period) {
    return record_program(dir,
                          {"qemu-system-arm", "-M", "mps2-an385", "-nodefaults", "-display", "none",
                           "-semihosting", "-icount", "shift=5", "-kernel", firmware, "-device",
                           "loader,addr=0x20008000,data-len=4,data=" + period},
                          period)
        .trace;
  };
  const Words runs = {run_at("211"), run_at("307")};
  const Json diff = diff_of(runs);
  EXPECT_EQ(diff["verdict"], "same") << diff.dump(1);
  EXPECT_GT(diff["threads"][0]["compared"], 20'000);
  EXPECT_GT(diff["threads"][0]["a"]["left_out"], diff["threads"][0]["b"]["left_out"]);
  EXPECT_EQ(diff_of({runs[0], runs[1], "--handlers"})["verdict"], "different");
}

}  // namespace
}  // namespace unspool::test
