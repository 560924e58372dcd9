// What ran just before a handler did, and code that takes the place of other code.
#include <gtest/gtest.h>

#include <algorithm>

#include "qemu/harness.h"
#include "support/recording.h"
#include "unspool/record.h"

namespace unspool::test {
namespace {

// How often each instruction of a function ran, leaving out those that never did.
std::vector<uint64_t> counts_in(const Capture& capture, const std::string& function) {
  std::vector<uint64_t> ran = addresses(capture);
  const SpaceId space = capture.count().ranges.back().space;
  std::erase_if(ran, [&](uint64_t address) {
    return capture.code().symbol(space, address).value_or(Symbol{}).name != function;
  });
  std::ranges::sort(ran);
  std::vector<uint64_t> counts;
  for (size_t i = 0; i < ran.size(); ++i) {
    if (i == 0 || ran[i] != ran[i - 1]) counts.push_back(0);
    ++counts.back();
  }
  return counts;
}

// The function and offset that each exception of that name returns to.
std::vector<std::string> places_of(const Capture& capture, const std::string& name) {
  std::vector<std::string> places;
  SpaceId space = 0;
  for (const Element& element : elements(capture)) {
    if (element.kind() == ElementKind::kContext) space = element.context().space;
    if (element.kind() != ElementKind::kException) continue;
    const Exception exception = element.exception();
    if (exception.name == nullptr || exception.name != name) continue;
    const Symbol symbol = capture.code().symbol(space, exception.return_address).value_or(Symbol{});
    places.push_back(std::string(symbol.name) + "+" +
                     std::to_string(exception.return_address - symbol.start));
  }
  return places;
}

using Counts = std::vector<uint64_t>;
using Places = std::vector<std::string>;

TEST(Handlers, AFaultInABlocksLastInstructionDoesNotCountIt) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "faults.c", R"(
    #include <setjmp.h>
    #include <signal.h>
    #include <sys/mman.h>
    #define FUNCTION(name, code) \
      void name(void*); \
      __asm__(".type " #name ", @function; " #name ": " code "; .size " #name ", . - " #name);
    __asm__(".text; .balign 4096; .skip 4093");
    FUNCTION(at_page_end, "nop; mov (%rdi), %eax; ret")
    FUNCTION(calls, "nop; call *(%rdi); ret")
    FUNCTION(jumps, "nop; jmp *(%rdi);")
    FUNCTION(overflows, "xor %esp, %esp; call jumps; ret")
    FUNCTION(retries, "nop; call *(%rdi); ret")
    sigjmp_buf back;
    void (**page)(void);
    void callee(void) {}
    void on_fault(int number) {
      if (page == 0) siglongjmp(back, 1);
      mprotect(page, 4096, PROT_READ);
    }
    int main(void) {
      static char stack[65536];
      sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
      sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, 0);
      if (!sigsetjmp(back, 1)) at_page_end(0);
      if (!sigsetjmp(back, 1)) calls(0);
      if (!sigsetjmp(back, 1)) jumps(0);
      if (!sigsetjmp(back, 1)) overflows(0);
      page = mmap(0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      *page = callee;
      mprotect(page, 4096, PROT_NONE);
      retries(page);
      void (*volatile by_hand)(int) = on_fault;
      by_hand(0);
    })",
                                            {"-static"});
  const Capture capture = Capture::open(record_program(dir, {program}).trace);
  EXPECT_EQ(places_of(capture, "SIGSEGV"),
            (Places{"at_page_end+1", "calls+1", "jumps+1", "overflows+2", "retries+1"}));
  for (const char* function : {"at_page_end", "calls", "jumps", "overflows"})
    EXPECT_EQ(counts_in(capture, function), Counts{1}) << function;
  EXPECT_EQ(counts_in(capture, "retries"), (Counts{1, 1, 1}));
  EXPECT_EQ(difference_between_ways(capture), "");
}

// QEMU's time is counted in instructions, so the ticks fall all over the loop.
TEST(Handlers, InterruptsFollowTheStoreOrTheCallThatRan) {
  const TempDir dir;
  const std::string firmware = build_firmware(dir, "firmware.c", R"(
    #define REGISTER(address) (*(volatile unsigned*)(address))
    volatile unsigned ticks;
    void on_tick(void) { REGISTER(0xe000e014) = 97 + ticks; if (++ticks == 60) REGISTER(0xe000e010) = 0; }
    void on_pend(void) {}
    void on_fault(void) { stop(); }
    __attribute__((naked)) void yield(unsigned address, unsigned value) {
      __asm__ volatile("movs r2, r2; str r1, [r0]; movs r2, r2; bx lr");
    }
    __attribute__((naked)) void jumps(unsigned address) { __asm__ volatile("movs r2, r2; ldr pc, [r0]"); }
    __attribute__((naked)) void callee(void) { __asm__ volatile("bx lr"); }
    void reset(void) {
      void (*volatile pointer)(void) = callee;
      REGISTER(0xe000e014) = 97, REGISTER(0xe000e010) = 7;
      while (ticks < 60) pointer();
      yield(0xe000ed04, 1 << 28);
      jumps(0x70000000);
    }
    __attribute__((section(".vectors"))) void* const vectors[16] =
        {(void*)0x20010000, reset, [3] = on_fault, [14] = on_pend, on_tick};
  )");
  const Capture capture = Capture::open(record_firmware(dir, firmware).trace);
  EXPECT_EQ(counts_in(capture, "yield"), (Counts{1, 1, 1, 1}));
  EXPECT_EQ(places_of(capture, "PendSV"), Places{"yield+4"});
  const Places ticks = places_of(capture, "SysTick");
  EXPECT_EQ(ticks.size(), 60U);
  EXPECT_GT(std::ranges::count(ticks, "callee+0"), 0);
  EXPECT_EQ(counts_in(capture, "jumps"), Counts{1});
  EXPECT_EQ(places_of(capture, "HardFault"), Places{"jumps+2"});
  EXPECT_EQ(difference_between_ways(capture), "");

  // QEMU's log has the whole of a block that it leaves at a device, and then a line that says so.
  output_of({"qemu-system-arm", "-M", "mps2-an385", "-nodefaults", "-display", "none",
             "-semihosting", "-icount", "shift=5", "-kernel", firmware, "-d", "in_asm,exec,nochain",
             "-D", dir / "log"});
  const Capture log = Capture::open(dir / "log", {.elfs = {{firmware}}});
  EXPECT_EQ(counts_in(log, "yield"), (Counts{1, 1, 1, 1}));
  EXPECT_EQ(places_of(log, "PendSV"), Places{"yield+4"});
  EXPECT_EQ(counts_in(log, "on_tick"), counts_in(capture, "on_tick"));
  EXPECT_EQ(difference_between_ways(log), "");
}

TEST(Handlers, LargeCoverageOfALogSaysThatAFaultsBlockCountsAsRun) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kX86_64, "crash.S", R"(
    .globl _start; .type _start, @function
    _start: nop; mov 0, %eax; nop; ret
    .size _start, . - _start)",
                                            {"-static", "-nostdlib"});
  const std::string trace =
      record_program(dir, {"qemu-x86_64", "-d", "in_asm,exec,nochain", "-D", dir / "log", program})
          .trace;
  EXPECT_EQ(addresses(Capture::open(trace)).size(), 1U);
  EXPECT_EQ(addresses(Capture::open(dir / "log")).size(), 4U);

  const std::string note = "the rest of such a block counts as run";
  EXPECT_HAS(run_unspool({"coverage", dir / "log", "--elf", program}).err, note);
  EXPECT_HAS(run_unspool({"compat", "qemu-etrace", "-t", dir / "log", "--trace-in-format",
                          "qemu-log", "-e", program, "--coverage-format", "lcov", "-c", "-"})
                 .err,
             note);
  const Finished exact = run_unspool({"coverage", trace});
  EXPECT_EQ(exact.status, 0);
  EXPECT_EQ(exact.err.find(note), std::string::npos);
}

TEST(Handlers, LargeFirmwareThatFaultsRunsNoMoreOfItsBlock) {
  const TempDir dir;
  const auto build = [&](const std::string& vectors) {
    return build_firmware(dir, "firmware.c",
                          R"(
      __attribute__((naked)) void peek(unsigned address) {
        __asm__ volatile("movs r2, r2; ldr r0, [r0]; movs r2, r2; bx lr");
      }
      void reset(void) { peek(0x70000000); }
      void on_fault(void) { stop(); }
      __attribute__((section(".vectors"))) void* const vectors[16] = {(void*)0x20010000, reset, )" +
                              vectors + "};");
  };
  for (const char* shared : {"on_fault, on_fault", "0, on_fault, on_fault"}) {
    const Capture capture = Capture::open(record_firmware(dir, build(shared)).trace);
    EXPECT_EQ(counts_in(capture, "peek"), Counts{1});
    EXPECT_EQ(places_of(capture, "Fault"), Places{"peek+2"});
    EXPECT_EQ(difference_between_ways(capture), "");
  }

  // A log does not say which instruction it was.
  const std::string firmware = build("0, on_fault");
  output_of({"qemu-system-arm", "-M", "mps2-an385", "-nodefaults", "-display", "none",
             "-semihosting", "-kernel", firmware, "-d", "in_asm,exec,nochain", "-D", dir / "log"});
  const Capture log = Capture::open(dir / "log", {.elfs = {{firmware}}});
  EXPECT_EQ(counts_in(log, "peek"), Counts{});
  EXPECT_FALSE(counts_in(log, "reset").empty());
  EXPECT_FALSE(counts_in(log, "on_fault").empty());
  EXPECT_EQ(places_of(log, "HardFault").size(), 1U);
  EXPECT_HAS(complaints(log), "does not say how much of it ran");
  EXPECT_EQ(difference_between_ways(log), "");
}

TEST(ReplacedCode, KeepsItsOwnArmState) {
  const TempDir dir;
  const std::string program = build_program(dir, Target::kThumb, "jit.c", R"(
    #include <string.h>
    #include <sys/mman.h>
    void run(char* code, const char* bytes, int thumb) {
      memcpy(code, bytes, 8);
      __builtin___clear_cache(code, code + 8);
      ((void (*)(void))(code + thumb))();
    }
    int main(void) {
      char* code = mmap((void*)0x30000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
      for (int i = 0; i < 2; ++i) {
        run(code, "\x00\xbf\x00\xbf\x00\xbf\x70\x47", 1);  // nop; nop; nop; bx lr
        run(code, "\x00\x00\xa0\xe1\x1e\xff\x2f\xe1", 0);  // mov r0, r0; bx lr
      }
    })",
                                            {"-static"});
  const Capture capture = Capture::open(record_program(dir, {program}).trace);
  std::vector<uint64_t> offsets;
  for (const uint64_t address : addresses(capture))
    if (address >> 12 == 0x30000) offsets.push_back(address & 0xfff);
  EXPECT_EQ(offsets, (std::vector<uint64_t>{0, 2, 4, 6, 0, 4, 0, 2, 4, 6, 0, 4}));
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(Mistakes, AMissingLibraryLeavesTheOldTrace) {
  const TempDir dir;
  const std::string library =
      build_program(dir, Target::kX86_64, "gone.c", "int gone(void) { return 0; }", {"-shared"});
  const std::string program =
      build_program(dir, Target::kX86_64, "needs.c",
                    "int gone(void); int main(void) { return gone(); }", {library});
  std::filesystem::remove(library);
  const std::string old = dir.write("old", "old");
  const Finished finished = record_program(dir, {program}, "old").run;
  EXPECT_EQ(finished.status, 1);
  EXPECT_HAS(finished.err, "the loader did not start the program");
  EXPECT_EQ(read_file(old), "old");
}

TEST(Mistakes, AreNamed) {
  const TempDir dir;
  const std::string old = dir.write("old", "old");
  const Finished recorded =
      run_unspool({"record", "-o", old, "--sysroot", dir / "no", "--", "true"});
  EXPECT_EQ(recorded.status, 1);
  EXPECT_HAS(recorded.err, "is not a directory");
  EXPECT_EQ(read_file(old), "old");
  const auto with_sysroot = [&](const std::string& qemu) {
    return recording_command({.command = {qemu}, .sysroot = dir.path()});
  };
  EXPECT_EQ(with_sysroot("qemu-arm").back(), dir.path());
  EXPECT_HAS(refusal([&] { with_sysroot("qemu-system-arm"); }), "leave --sysroot out");
  EXPECT_HAS(run_unspool({"decode", old, "--protocol", "qemu"}).err, "etrace, qemu-log");
}

}  // namespace
}  // namespace unspool::test
