#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <random>

#include "protocol/etrace/record_format.h"
#include "qemu/harness.h"
#include "support/paths.h"
#include "support/qemu.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

// What a run did, by name.
struct Summary {
  std::map<std::string, uint64_t> entries;  // how often each function's first instruction ran
  std::map<std::string, uint64_t> exceptions;
  std::vector<std::string> fatal;  // the signal and the line of each thread that ends in one
  std::string faults;
  unsigned without_return_address = 0;

  explicit Summary(const Capture& capture) : faults(complaints(capture)) {
    const Code& code = capture.code();
    for (const auto& [range, space, count] : capture.count().ranges) {
      const std::optional<Symbol> symbol = code.symbol(space, range.start);
      if (symbol && symbol->start == range.start) entries[std::string(symbol->name)] += count;
    }
    SpaceId space = 0;
    std::optional<Exception> latest;
    for (const Element& element : elements(capture)) {
      if (element.kind() == ElementKind::kContext) space = element.context().space;
      if (element.kind() == ElementKind::kRange) latest.reset();
      if (element.kind() == ElementKind::kException) {
        latest = element.exception();
        without_return_address += !latest->has_return_address;
        ++exceptions[latest->name != nullptr ? latest->name : "unnamed"];
      }
      if (element.kind() == ElementKind::kBoundary &&
          element.boundary().kind == BoundaryKind::kEnd && latest && latest->name != nullptr &&
          std::string(latest->name) != "Call") {
        const auto frames = code.frames(space, latest->return_address);
        fatal.push_back(latest->name + (":" + std::to_string(frames.empty() ? 0 : frames[0].line)));
      }
    }
  }
};

class Record : public testing::TestWithParam<Target> {
 protected:
  std::string build(const std::string& source, const std::vector<std::string>& flags = {}) {
    return build_program(dir, GetParam(), "program.c", source, flags);
  }
  TempDir dir;
};

constexpr const char* kQemuNames[] = {"x86_64", "aarch64", "arm"};

INSTANTIATE_TEST_SUITE_P(, Record,
                         testing::Values(Target::kX86_64, Target::kAArch64, Target::kThumb),
                         [](const auto& each) { return kQemuNames[each.index]; });

// A stripped C library has both A32 and T32, string instructions, and blocks at the ends of pages.
TEST_P(Record, GivesWhatQemuRunsAnInstructionAtATime) {
  const std::string program = build(R"(
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    int main(void) {
      char text[3000];
      memset(text, 0, sizeof text - rand() % 2);
      snprintf(text, 99, "%g %s", strtod("1.234e55", 0), "text");
      return strlen(text) != 14;
    })",
                                    {"-static", "-s"});
  const std::string emulator = std::string("qemu-") + kQemuNames[static_cast<int>(GetParam())];
  std::vector<uint64_t> truth = addresses_under_qemu(emulator, program);
  truth.erase(std::unique(truth.begin(), truth.end()), truth.end());  // the rounds of a REP
  const Recorded recorded = record_program(dir, {program});
  EXPECT_EQ(recorded.run.status, 0);
  const Capture capture = Capture::open(recorded.trace);
  EXPECT_GT(truth.size(), 5000U);
  EXPECT_TRUE(addresses(capture) == truth);
  EXPECT_EQ(Summary(capture).exceptions.count("unnamed"), 0U);
  EXPECT_EQ(difference_between_ways(capture), "");
  EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");

  // Without the file there are no names, but the code is in the recording.
  std::filesystem::remove(program);
  const Capture bare = Capture::open(recorded.trace);
  EXPECT_TRUE(addresses(bare) == truth);
  EXPECT_EQ(bare.code().images()[0].status, ImageStatus::kMissing);
  EXPECT_EQ(bare.code().images()[0].build_id.size(), 40U);
}

TEST_P(Record, FollowsThreadsLibrariesSignalsAndForks) {
  for (const std::string name : {"first", "other"}) {
    build_program(dir, GetParam(), name + ".c", "int " + name + "(int n) { return n + 1; }",
                  {"-shared", "-fPIC", "-nostartfiles"});
  }
  const std::string program = build(R"(
    #include <dlfcn.h>
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <sys/wait.h>
    #include <unistd.h>
    sigjmp_buf back;
    void step(void) {}
    void in_child(void) {}
    void on_user(int number) {}
    void on_fault(int number) { siglongjmp(back, 1); }
    void* work(void* unused) { for (int i = 0; i < 3000; ++i) step(); return 0; }
    void call(const char* file, int times) {
      void* library = dlopen(file, RTLD_NOW);
      while (times--) ((int (*)(int))dlsym(library, file + 2))(1);
      dlclose(library);
    }
    int main(void) {
      pthread_t threads[3];
      for (int i = 0; i < 3; ++i) pthread_create(&threads[i], 0, work, 0);
      for (int i = 0; i < 3; ++i) pthread_join(threads[i], 0);
      call("./first", 2), call("./other", 3), call("./first", 4);
      signal(SIGUSR1, on_user), signal(SIGSEGV, on_fault);
      raise(SIGUSR1), raise(SIGUSR1);
      if (!sigsetjmp(back, 1)) *(volatile int*)0 = 1, step();
      if (fork() == 0) in_child(), call("./other", 5), execl("/bin/true", "true", (char*)0);
      wait(0);
      return 7;
    })");
  const Recorded recorded = record_program(dir, {program});
  EXPECT_EQ(recorded.run.status, 7);
  EXPECT_HAS(recorded.run.err, "a process went on to another program");
  const Capture capture = Capture::open(recorded.trace);
  Summary run(capture);
  EXPECT_EQ(run.faults, "");
  for (const auto& [name, count] : std::map<std::string, uint64_t>{{"main", 1},
                                                                   {"work", 3},
                                                                   {"step", 9000},
                                                                   {"first", 6},
                                                                   {"other", 8},
                                                                   {"in_child", 1},
                                                                   {"on_user", 2},
                                                                   {"on_fault", 1}})
    EXPECT_EQ(run.entries[name], count) << name;
  run.exceptions.erase("Call");
  EXPECT_EQ(run.exceptions, (std::map<std::string, uint64_t>{{"SIGSEGV", 1}, {"SIGUSR1", 2}}));
  EXPECT_EQ(capture.problems().size(), 1U);
  ASSERT_EQ(capture.sources().size(), 5U);
  const Thread child = capture.thread(capture.sources()[4].thread);
  EXPECT_EQ(child.name, "program");
  Summary of_child(Capture::open(recorded.trace, {.selection = {.pid = child.pid}}));
  EXPECT_EQ(of_child.entries["other"], 5U);
  EXPECT_EQ(of_child.entries["step"], 0U);
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST_P(Record, EndsAtTheFaultingInstruction) {
  const std::string program = build(R"(volatile int before, after;
    int main(int count, char** words) {
      before = 1;
      if (count > 1) __builtin_trap();
      *(volatile int*)0 = 1;
      after = 1;
    })",
                                    {"-static"});
  const auto crash = [&](const std::vector<std::string>& command, uint32_t line) {
    const Recorded recorded = record_program(dir, command);
    EXPECT_GT(recorded.run.status, 128);
    const Capture capture = Capture::open(recorded.trace);
    EXPECT_EQ(difference_between_ways(capture), "");
    for (const auto& [range, space, count] : capture.count().ranges) {
      if (capture.code().symbol(space, range.start).value_or(Symbol{}).name != "main") continue;
      EXPECT_LE(capture.code().frames(space, range.last_address()).at(0).line, line);
    }
    return Summary(capture).fatal;
  };
  EXPECT_EQ(crash({program}, 5), std::vector<std::string>{"SIGSEGV:5"});
  EXPECT_EQ(crash({program, "trap"}, 4),
            std::vector<std::string>{GetParam() == Target::kAArch64 ? "SIGTRAP:4" : "SIGILL:4"});
}

// Wherever the signals happen to fall, each branch must keep its outcome.
TEST_P(Record, KnowsWhereATimerInterruptedIt) {
  const std::string program = build(R"(
    #include <signal.h>
    #include <sys/time.h>
    volatile int ticks, sum;
    void count(void) { ++ticks; }
    void on_alarm(int number) { count(); }
    void step(void) { if (++sum & 1) ++sum; }
    int main(void) {
      signal(SIGALRM, on_alarm);
      for (int i = 0; i < 20; ++i) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, 0);
        while (ticks == i) step();
      }
    })",
                                    {"-static"});
  Summary run(Capture::open(record_program(dir, {program}).trace));
  EXPECT_EQ(run.entries["on_alarm"], 20U);
  EXPECT_EQ(run.exceptions["SIGALRM"], 20U);
  EXPECT_EQ(run.without_return_address, 0U);
}

TEST(RecordX86, FollowsCodeThatIsRewritten) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "jit.c", R"(
    #include <string.h>
    #include <sys/mman.h>
    int main(void) {
      char* code = mmap((void*)0x70000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
      memcpy(code, "\x90\x90\x90\xc3", 4), ((void (*)(void))code)();
      memcpy(code, "\x48\xff\xc0\xc3", 4), ((void (*)(void))code)();
    })",
                                            {"-static"});
  const Capture capture = Capture::open(record_program(dir, {program}).trace);
  std::vector<uint64_t> ran = addresses(capture);
  std::erase_if(ran, [](uint64_t address) { return address >> 12 != 0x70000; });
  EXPECT_EQ(ran, (std::vector<uint64_t>{0x70000000, 0x70000001, 0x70000002, 0x70000003, 0x70000000,
                                        0x70000003}));
  EXPECT_TRUE(capture.problems().empty());
}

// QEMU 7.2 gives a plugin wrong instructions there: T32 ones with two bytes too many, and for x86
// the start of one that it then leaves to the next block.
TEST(RecordPages, AreExactAtTheirEnds) {
  const TempDir dir;
  const auto check = [&](Target target, const std::string& source) {
    const std::string program =
        build_program(dir, target, "edge.S", source, {"-static", "-nostdlib"});
    const Capture capture = Capture::open(record_program(dir, {program}).trace);
    EXPECT_EQ(
        addresses(capture),
        addresses_under_qemu(std::string("qemu-") + kQemuNames[static_cast<int>(target)], program));
    EXPECT_TRUE(capture.problems().empty());
    EXPECT_EQ(Summary(capture).exceptions.count("unnamed"), 0U);
    EXPECT_EQ(difference_between_ways(capture), "");
  };
  check(Target::kThumb, R"(
    .syntax unified; .thumb; .globl _start; .balign 4096; .thumb_func
    _start: b.w 1f
    .org 0x0ffc; 1: nop; nop.w; b.w 2f
    .org 0x1ffa; 2: nop.w; nop.w; b.w 3f
    .org 0x2ffa; 3: nop; nop; nop; nop; blx 4f
    .arm; .org 0x3ff8; 4: nop; push {r0, r1}; mov r0, #0; mov r7, #1; svc 0
  )");
  check(Target::kX86_64, R"(
    .globl _start; .balign 4096
    _start: jmp 1f
    .org 0x0ffc; 1: nop; nop; mov $1, %eax; jmp 2f
    .org 0x1ffe; 2: nop; jmp 3f
    .org 0x2ffe; 3: nop; nop; xor %edi, %edi; mov $60, %eax; syscall
  )");
}

TEST(RecordFirmware, NamesItsInterrupts) {
  const TempDir dir;
  const std::string firmware = build_firmware(dir, "firmware.c", R"(
    #define REGISTER(address) (*(volatile unsigned*)(address))
    volatile unsigned ticks, sum;
    void on_tick(void) { if (++ticks == 40) REGISTER(0xe000e010) = 0; }
    void on_call(void) {}
    void on_line(void) {}
    void step(unsigned n) { if (n % 3) sum += n; }
    void reset(void) {
      REGISTER(0xe000e014) = 211, REGISTER(0xe000e010) = 7;
      for (unsigned n = 0; n < 1000; ++n) step(n);
      __asm__ volatile("svc 0");
      REGISTER(0xe000e100) = 1 << 9, REGISTER(0xe000e200) = 1 << 9;
      while (ticks < 40) {}
      stop();
    }
    __attribute__((section(".vectors"))) void* const vectors[26] =
        {(void*)0x20010000, reset, [11] = on_call, [15] = on_tick, [25] = on_line};
  )");
  const Recorded recorded = record_firmware(dir, firmware);
  EXPECT_EQ(recorded.run.status, 0) << recorded.run.err;
  const Capture capture = Capture::open(recorded.trace);
  const Summary run(capture);
  EXPECT_EQ(run.faults, "");
  EXPECT_EQ(run.entries,
            (std::map<std::string, uint64_t>{
                {"reset", 1}, {"step", 1000}, {"on_tick", 40}, {"on_call", 1}, {"on_line", 1}}));
  EXPECT_EQ(run.exceptions,
            (std::map<std::string, uint64_t>{{"SysTick", 40}, {"SVC", 1}, {"IRQ9", 1}}));
  EXPECT_EQ(run.without_return_address, 0U);
  std::map<bool, uint64_t> outcomes;
  for (const auto& [range, space, count] : capture.count().ranges) {
    if (range.conditional && is_branch(range.last) &&
        capture.code().symbol(space, range.start)->name == "step")
      outcomes[range.taken] += count;
  }
  EXPECT_EQ(outcomes, (std::map<bool, uint64_t>{{false, 666}, {true, 334}}));
  EXPECT_EQ(capture.sources()[0].cpu, 0U);
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(RecordCommand, PassesArgumentsOnAndKeepsTheOldTraceIfItFails) {
  const TempDir dir;
  const Recorded echoed =
      record_program(dir, {"printf", "%s|", "[a,b]", "", "--", "-o", "info"}, "a,b");
  EXPECT_EQ(echoed.run.out, "[a,b]||--|-o|info|");
  EXPECT_EQ(run_unspool({"profile", echoed.trace, "--strict"}).status, 0);

  const std::string old = dir.write("old", "old");
  const auto failure = [&](const std::vector<std::string>& command) {
    const Finished finished = record_program(dir, command, "old").run;
    EXPECT_NE(finished.status, 0);
    EXPECT_EQ(read_file(old), "old");
    return finished.err;
  };
  EXPECT_HAS(failure({"no-such-program"}), "is not on the PATH");
  EXPECT_HAS(failure({dir.write("script", "#!/bin/sh\n")}), "is a script");
  EXPECT_HAS(failure({"qemu-arm", "missing"}), "QEMU ran no instruction");
  EXPECT_HAS(failure({"cat", old}), "is part of the command");
  EXPECT_EQ(run_unspool({"record", "-o", "/dev/null", "--", "true"}).status, 2);
}

TEST(RecordCommand, KeepsTheTraceWhenKilledOrOutOfRoom) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "spin.c", R"(
    #include <signal.h>
    #include <sys/resource.h>
    #include <unistd.h>
    void step(void) {}
    int main(int count, char** words) {
      if (count > 2) setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
      for (int i = 0; i < 20000; ++i) step();
      if (count == 1) raise(SIGKILL);
      if (count == 2) kill(getppid(), SIGTERM), pause();
    })",
                                            {"-static"});
  for (const auto& [command, signal] :
       {std::pair(std::vector{program}, SIGKILL), {{program, "terminate"}, SIGTERM}}) {
    const Recorded recorded = record_program(dir, command);
    EXPECT_EQ(recorded.run.status, 128 + signal);
    EXPECT_EQ(Summary(Capture::open(recorded.trace)).entries["step"], 20000U);
  }
  const std::string older = read_file(dir / "run.trace");
  EXPECT_HAS(record_program(dir, {program, "no", "room"}).run.err, "is left as it was");
  EXPECT_TRUE(read_file(dir / "run.trace") == older);

  const Recorded limited = record_program(dir, {program, "no", "room"}, "new.trace");
  EXPECT_EQ(limited.run.status, 0);
  EXPECT_HAS(limited.run.err, "recording stopped early");
  Summary run(Capture::open(limited.trace));
  EXPECT_HAS(run.faults, "is missing");
  EXPECT_GT(run.entries["step"], 0U);
  EXPECT_LT(run.entries["step"], 20000U);
}

// Version 0.2.0 recorded these from the sources beside them. Users keep such files, so they must go
// on opening, and are never to be recorded again.
std::vector<uint8_t> of_version_1(const std::string& name) {
  return read_bytes(source_dir() / "tests/qemu/version1" / name);
}

TEST(RecordFile, OfAProgramInVersion1StillOpens) {
  const TempDir dir;
  const Capture capture = open_trace(dir, of_version_1("program.trace"));
  std::vector<uint64_t> truth;
  const auto ran = [&](std::initializer_list<uint64_t> offsets, int times = 1) {
    for (; times != 0; --times)
      for (const uint64_t offset : offsets) truth.push_back(0x401000 + offset);
  };
  ran({0x00, 0x05, 0x0a, 0x0f, 0x11, 0x17, 0x19});
  ran({0x1e, 0x73, 0x23, 0x25}, 4);
  ran({0x27, 0x73, 0x2c, 0x73, 0x31, 0x73, 0x36});
  ran({0x3b, 0x3d}, 3);
  ran({0x3f, 0x44, 0x46, 0x48, 0x58, 0x5d, 0x62, 0x64, 0x67, 0x69, 0x74});
  ran({0x46, 0x48, 0x4a, 0x4f, 0x54, 0x56});  // the child
  EXPECT_EQ(addresses(capture), truth);

  const Summary run(capture);
  EXPECT_EQ(run.faults, "");
  EXPECT_EQ(run.exceptions, (std::map<std::string, uint64_t>{{"SIGILL", 1}, {"SIGSEGV", 1}}));
  EXPECT_EQ(std::ranges::count(story(capture), "event system_call number=57"), 1);
  ASSERT_EQ(capture.sources().size(), 2U);
  const Thread child = capture.thread(capture.sources()[1].thread);
  EXPECT_EQ(child.name, "program");
  EXPECT_EQ(child.pid, 9523);
  EXPECT_EQ(capture.code().images().at(0).name, "/tmp/version1/program");
  EXPECT_EQ(capture.code().images().at(0).build_id, "2952ae4fa13af3371696b547d3d6cf08fe652301");
  ASSERT_FALSE(capture.problems().empty());
  EXPECT_HAS(capture.problems()[0].cause, "with exec");
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(RecordFile, OfFirmwareInVersion1StillOpens) {
  const TempDir dir;
  const Capture capture = open_trace(dir, of_version_1("firmware.trace"));
  EXPECT_EQ(addresses(capture), (std::vector<uint64_t>{8, 10, 12, 10, 12, 10, 12, 14, 16, 20, 24}));
  EXPECT_EQ(complaints(capture), "");
  EXPECT_EQ(capture.sources()[0].cpu, 0U);
}

// As a crash of the host can leave them. The choices after them would lead through other blocks.
TEST(RecordFile, ZerosInsideAFlowAreDamage) {
  const TempDir dir;
  std::vector<uint8_t> bytes = of_version_1("program.trace");
  const OpenOptions parent{.selection = {.pid = 9520}};
  const std::vector<uint64_t> truth = addresses(open_trace(dir, bytes, parent));
  bytes.at(as_text(bytes).find(RECORD_SYNC) + 0x11) = 0;
  const Capture capture = open_trace(dir, bytes, parent);
  const std::vector<uint64_t> ran = addresses(capture);
  ASSERT_EQ(ran.size(), 13U);
  EXPECT_TRUE(std::equal(ran.begin(), ran.end(), truth.begin()));
  EXPECT_HAS(complaints(capture), "is damaged");
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(RecordFile, IsReadAsFarAsItIsSound) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kAArch64, "fib.c", R"(
    int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    void _start(void) { fib(9); __asm__ volatile("mov x8, 93; svc 0"); })",
                                            {"-static", "-nostdlib"});
  const std::vector<uint8_t> whole = read_bytes(record_program(dir, {program}).trace);
  const std::vector<uint64_t> truth = addresses(open_trace(dir, whole));

  std::vector<uint8_t> newer = whole;
  newer[offsetof(RecordHeader, version)] = kRecordVersion + 1;
  EXPECT_HAS(refusal([&] { open_trace(dir, newer); }), "version 2 of the format");

  const size_t flow = as_text(whole).find(RECORD_SYNC);
  const Capture cut = open_trace(dir, Bytes(whole).first(flow + 40));
  EXPECT_HAS(cut.problems()[0].message(), "is cut short");
  const std::vector<uint64_t> start = addresses(cut);
  ASSERT_FALSE(start.empty());
  EXPECT_TRUE(std::equal(start.begin(), start.end(), truth.begin()));

  std::mt19937 random(1);
  unsigned opened = 0;
  for (int round = 0; round < 120; ++round) {
    std::vector<uint8_t> damaged = whole;
    const size_t at = round % 2 == 0 ? flow - 32 + random() % 140 : 4096 + random() % 900;
    damaged[at] ^= static_cast<uint8_t>(1 + random() % 255);
    std::string difference;
    opened += refusal([&] { difference = difference_between_ways(open_trace(dir, damaged)); }) ==
              "no error";
    EXPECT_EQ(difference, "") << "round " << round;
  }
  EXPECT_GT(opened, 100U);
}

}  // namespace
}  // namespace unspool::test
