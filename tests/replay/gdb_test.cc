// Drives Debian's GDB. It is slow to start, so each trace has one run with many questions.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <regex>

#include "code/code_map.h"
#include "code/elf_file.h"
#include "encoders/etm4_encoder.h"
#include "encoders/perf_run.h"
#include "encoders/pt_encoder.h"
#include "support/paths.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

// A command, and what its output has, as a regular expression in which "~" is any text at all.
struct Exchange {
  std::string command;
  std::string expected;
  std::string forbidden = "Python Exception|[Cc]annot |rror|warning";
};
using Dialogue = std::vector<Exchange>;

Dialogue operator+(Dialogue first, const Dialogue& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool has(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(std::regex_replace(pattern, std::regex("~"), "[^]*?")));
}

// `start` is a shell command that runs GDB with the arguments that follow it.
void converse(const TempDir& dir, const std::string& start, const Dialogue& dialogue) {
  const std::string divider = "--next--\n";
  std::string commands = "python\nfor command in [\n";
  for (const Exchange& exchange : dialogue) commands += "  r'''" + exchange.command + "''',\n";
  dir.write("commands", commands + R"(]:
  print("--next--")
  try: gdb.execute(command)
  except gdb.error as error: print("refused:", error)
print("--next--")
end
)");
  const Finished gdb = run({"sh", "-c", start + " 2>&1"}, {.directory = dir.path()});
  EXPECT_EQ(gdb.status, 0) << gdb.out;
  size_t at = gdb.out.find(divider);
  EXPECT_FALSE(has(gdb.out.substr(0, at), "Python Exception")) << gdb.out.substr(0, at);
  for (const Exchange& exchange : dialogue) {
    const size_t end = gdb.out.find(divider, at + 1);
    ASSERT_NE(end, std::string::npos) << exchange.command << "\n" << gdb.out;
    const std::string said = gdb.out.substr(at + divider.size(), end - at - divider.size());
    EXPECT_TRUE(has(said, exchange.expected) && !has(said, exchange.forbidden))
        << "(gdb) " << exchange.command << "\n"
        << said << "expected: " << exchange.expected;
    at = end;
  }
}

// GDB 13 steps back to each row of the line table, even where two are of one line.
constexpr const char* kWholeLines = "-gno-column-info";
constexpr const char* kGdb = "gdb-multiarch -nx -batch";

std::string started_by_unspool(const std::string& arguments) {
  return fmt::format("{} replay {} --gdb '{} -x commands'", unspool_path(), arguments, kGdb);
}

std::string through_a_pipe(const std::string& arguments) {
  return fmt::format(
      "{0} replay --script > script.py && {1} -x script.py "
      "-ex 'target remote | {0} replay {2}' -x commands",
      unspool_path(), kGdb, arguments);
}

std::string program_source(const std::string& name) {
  return read_file(source_dir() / "tests/replay/programs" / name);
}

// From the instruction that faulted back to the call that caused it, as docs/replay.md has it.
Dialogue from_the_crash() {
  return {
      {"bt", R"(#0 ~price_of \(item=<unavailable>\)~#1 ~ in add \(code=<unavailable>\)~#2 ~main)"},
      {"frame", "int price = item->price"},
      {"reverse-finish", R"(add \(~total \+= price_of)"},
      {"reverse-next", "total \\+= price_of|= find"},
      {"break find", "Breakpoint 1"},
      {"reverse-continue", "Breakpoint 1, find"},
      {"bt", R"(#0 +find~#1 ~add~#2 ~main \(\) at \S*shop.c:38)"},
      {"delete", ""},
      {"finish", "add \\(~= find", "Value returned"},
      {"reverse-step", "find \\(~\\}"},
      {"reverse-step", "return NULL"},
      {"up 2", "add\\(4\\)"},
  };
}

Dialogue what_is_known() {
  return {
      {"print total", "= <unavailable>"},
      {"print catalogue[2].price", "= 999"},
      {"print $sp", "<not saved>|<unavailable>"},
      {"frame 0", "find"},
      {"print $sp", "<unavailable>"},
      {"print code", "<unavailable>"},
      {"print &code", "= <unavailable>"},
      {"print $pc", "<find\\+\\d+>"},
      {"info registers", "<unavailable>~<find\\+\\d+>"},
      {"x/2i $pc", "=> 0x\\w+ <find\\+\\d+>:\t\\w+"},
      {"set var total = 1", "refused", "Python Exception"},
      {"set var $pc = 0", "refused", "Python Exception"},
  };
}

Dialogue both_ways() {
  return {
      {"reverse-continue", "No more reverse-execution history"},
      {"tbreak main", "Temporary breakpoint"},
      {"continue", "main \\(\\)~add\\(1\\)"},
      {"set $before = $pc", ""},
      {"stepi", ""},
      {"print $pc == $before", "= 0"},
      {"reverse-stepi", "add\\(1\\)"},
      {"print $pc == $before", "= 1"},
      {"next", "total \\+= tax\\(3\\)"},
      {"next", "add\\(3\\)"},
      {"reverse-next", "total \\+= tax\\(3\\)"},
      {"step", "tax \\(depth=<unavailable>\\)~if \\(depth == 0\\)"},
      {"next", "int inner = tax"},
      // The recursion passes the same addresses in other frames.
      {"next", "return inner \\+ 1"},
      {"bt", "#0 +tax~#1 ~main", "#2"},
      {"reverse-next", "int inner = tax"},
      {"bt", "#0 +tax~#1 ~main", "#2"},
      {"step", "if \\(depth == 0\\)"},
      {"step 2", "if \\(depth == 0\\)"},
      {"bt", "#0 +tax~#1 ~tax~#2 ~tax~#3 ~main"},
      {"finish", "int inner = tax|return inner", "Value returned"},
      {"bt", "#0 ~tax~#1 ~tax~#2 ~main", "#3"},
      {"reverse-finish", "int inner = tax"},
      {"bt", "#0 ~tax~#1 ~main", "#2"},
      {"monitor goto start", "#0 "},
      {"break price_of", "Breakpoint"},
      {"continue", "price_of"},
      {"continue", "price_of"},
      {"frame 2", "add\\(3\\)"},
      {"delete", ""},
      {"continue", "No more reverse-execution history"},
  };
}

// At the end of the trace.
Dialogue histories() {
  return {
      {"record function-call-history /c",
       "\t  +add\n\\d+\t +find\n\\d+\t +add\n\\d+\t +price_of\n$"},
      {"record instruction-history", "call +0x\\w+ <price_of>\n~<price_of\\+0>:\tpush"},
      {"reverse-finish", "add \\("},
      {"info record", "No recording"},
      {"monitor history 20", ""},
      {"record btrace", ""},
      {"info record", "Branch Trace Store~Recorded 2\\d instructions~\\(0 gaps\\)"},
      {"reverse-stepi", "total \\+= price_of"},
      {"bt", "#0 ~add"},
      {"record stop", ""},
      // In GDB's own replay too, finish has no value to give.
      {"monitor history 1000", ""},
      {"record btrace", ""},
      {"tbreak tax", ""},
      {"reverse-continue", "tax"},
      {"print 1234", "1234"},
      {"finish", "int inner = tax", "Value returned|rror"},
      {"bt", "#0 ~tax~#2 ~tax~#3 ~main", "#4"},
      {"up", ""},
      {"finish", "int inner = tax", "Value returned|rror"},
      {"bt", "#0 ~tax~#1 ~main", "#2 .*tax"},
      {"reverse-stepi", "\\}"},
      {"finish", "int inner = tax", "Value returned|rror"},
      {"bt", "#0 ~tax~#1 ~main", "#2 .*tax"},
      {"print $", "= 1234"},
      {"record stop", ""},
  };
}

// The instructions of a program that crashes, and then the address of the one that did not
// complete.
std::vector<uint64_t> run_to_crash(const TempDir& dir, const std::string& program) {
  const Capture capture = Capture::open(record_program(dir, {program}).trace);
  std::vector<uint64_t> ran = addresses(capture);
  for (const Element& element : elements(capture))
    if (element.kind() == ElementKind::kException)
      ran.push_back(element.exception().return_address);
  return ran;
}

std::string bare_shop(const TempDir& dir, Target target) {
  return build_program(dir, target, "shop.c",
                       program_source("shop.c") + "void _start(void) { main(); }\n",
                       {"-static", "-nostdlib", kWholeLines});
}

void load(CodeMap& code, const std::string& program) {
  code.map_elf(0, code.add_image({program, program}, Buffer::map(program)));
}

// Where a dump by objcopy begins.
uint64_t lowest_section(const std::string& program) {
  const std::optional<ElfFile> file = ElfFile::open(Buffer::map(program));
  return file.value().sections().at(1).address;
}

TEST(Gdb, LargeValuesAreNeverInvented) {
  const TempDir dir;
  record_program(dir, {build_program(dir, Target::kX86_64, "kept.c", R"(
    volatile int sink;
    __attribute__((noipa)) int inner(int n) { sink = n; return n + 1; }
    __attribute__((noipa)) int outer(int kept) { int got = inner(sink); return got * kept; }
    void _start(void) { sink = outer(sink); __builtin_trap(); })",
                                     {"-static", "-nostdlib", "-O2"})});
  converse(dir, through_a_pipe("run.trace"),
           {
               {"tbreak inner", ""},
               {"reverse-continue", "inner"},
               {"bt full", R"(#1 ~outer \(kept=<unavailable>\))", "optimized|rror"},
               // A move that is refused leaves nothing behind.
               {"up 2", "_start"},
               {"reverse-finish", "refused", "Python Exception"},
               {"frame 0", ""},
               {"finish", "outer", "Value returned"},
           });
}

TEST(Gdb, LargeRecordingGoesFromASegmentationFaultBackToItsCause) {
  const TempDir dir;
  record_program(dir, {build_program(dir, Target::kX86_64, "shop.c", program_source("shop.c"),
                                     {kWholeLines})});
  converse(
      dir, started_by_unspool("run.trace"),
      from_the_crash() + what_is_known() + both_ways() +
          Dialogue{{"continue", "ends here, with SIGSEGV"}, {"info sharedlibrary", "libc\\.so"}} +
          histories());
}

// The run is real, and its encoding synthetic.
TEST(Gdb, LargeIntelPt) {
  const TempDir dir;
  const std::string program = bare_shop(dir, Target::kX86_64);
  const std::vector<uint64_t> ran = run_to_crash(dir, program);
  CodeMap code;
  load(code, program);
  PtEncoder encoder({.psb_period = 32});
  for (size_t i = 0; i + 1 < ran.size(); ++i) {
    const Instruction one = code.instruction(0, Isa::kX86_64, ran[i]);
    encoder.add({ran[i], ran[i + 1], one.size, one.kind, one.conditional,
                 !one.conditional || ran[i + 1] != ran[i] + one.size});
  }
  encoder.stop();
  dir.write("trace.pt", encoder.bytes());
  converse(dir, through_a_pipe("trace.pt --elf shop"),
           from_the_crash() + what_is_known() + both_ways() + histories());

  // A dump of the same program, in which nothing says that `total` is data.
  output_of({"objcopy", "-O", "binary", program, dir / "dump"});
  const std::string total = output_of({"sh", "-c", "nm " + program + " | grep ' total$'"});
  const std::string print_total = "print *(int*)0x" + total.substr(0, total.find(' '));
  converse(dir, through_a_pipe(fmt::format("trace.pt --raw dump@{:#x}", lowest_section(program))),
           {
               {print_total, "= <unavailable>"},
               {"x/i $pc", "mov"},
               {"reverse-stepi 9", ""},
               {"x/2i $pc", "=> 0x\\w+:\t\\w+"},
               {"record instruction-history", "jle~pop"},
               {"monitor dumps all", ""},
               {print_total, "= 7"},
           });
}

// Likewise. It is served on a port.
TEST(Gdb, LargeEtm4) {
  const TempDir dir;
  const std::string program = bare_shop(dir, Target::kAArch64);
  const std::vector<uint64_t> ran = run_to_crash(dir, program);
  CodeMap code;
  load(code, program);
  ArmPath path;
  for (size_t i = 0; i + 1 < ran.size(); ++i)
    path.push_back(arm_step(code, 0, Isa::kA64, ran[i], ran[i + 1], Isa::kA64));
  const Etm4Options options{.sync_period = 64};
  dir.write("trace.bin", encode_etm4(path, options));
  std::string settings;
  for (const auto& [name, value] : options.registers())
    settings += fmt::format(" --set {}={}", name, value);

  // The stub's first line says where it listens. The script is loaded after connecting.
  const std::string start = fmt::format(
      "{0} replay --script > script.py && "
      "{0} replay trace.bin --protocol etm4 --elf shop {1} --listen 0 2>&1 | "
      "{{ read -r said; echo \"$said\" > said; "
      "{2} -ex \"${{said#*GDB: }}\" -x script.py -x commands; }}",
      unspool_path(), settings, kGdb);
  converse(dir, start, from_the_crash() + what_is_known() + both_ways());
  EXPECT_TRUE(has(read_file(dir / "said"), "target remote 127\\.0\\.0\\.1:\\d+\n"));
}

TEST(Gdb, LargeCortexM) {
  const TempDir dir;
  dir.write("shop.c", program_source("shop.c"));
  record_firmware(dir,
                  build_firmware(dir, "firmware.c", program_source("firmware.c"), {kWholeLines}));
  const Dialogue to_the_fault = {
      {"bt", R"(#0 ~on_fault~#2 ~price_of \[interrupted by HardFault\]~shop.c:19~add~main)"},
      {"up", ""},
      {"reverse-finish", "price_of"},
  };
  const Dialogue interrupts = {
      {"tbreak on_service", ""},
      {"reverse-continue", "on_service"},
      {"bt", R"(#0 +on_service~#1 ~pend \[interrupted by PendSV\]~#2 ~reset)"},
      {"finish", "pend \\("},
      {"reverse-finish", "reset \\(\\)~pend\\(\\)"},
      {"next", "main\\(\\)"},
  };
  converse(dir, through_a_pipe("run.trace"),
           to_the_fault + from_the_crash() + what_is_known() + both_ways() + interrupts);
}

TEST(Gdb, LargeLibrariesSignalsAndThreads) {
  const TempDir dir;
  record_program(dir, {build_program(dir, Target::kAArch64, "busy.c", program_source("busy.c"),
                                     {kWholeLines})});
  converse(dir, through_a_pipe("run.trace"),
           {
               {"info threads", R"(\* 1 +Thread \d+ "busy"~  2 +Thread \d+ "busy")"},
               {"tbreak main", ""},
               {"reverse-continue", "main \\("},
               {"next", "signal\\(SIGUSR1"},
               {"next", "survive\\(\\)"},
               {"next", "raise\\(SIGUSR1"},
               {"next", "qsort"},
               {"next", "pthread_create"},
               {"reverse-next", "qsort"},
               {"reverse-next", "raise\\(SIGUSR1"},
               {"reverse-next", "survive\\(\\)"},
               {"tbreak touch", ""},
               {"continue", "// inlined"},
               {"bt", "#0 +touch~#1 +on_signal~raise~main"},
               {"tbreak compare", ""},
               {"continue", "compare"},
               {"bt", "#0 +compare~qsort~libc\\.so~main"},
               {"thread 2", "Switching to thread 2"},
               {"break worker", ""},
               {"reverse-continue", "Thread 2~// in the thread"},
               {"thread 1", "compare"},
               {"continue", "Only this thread has moved"},
               {"thread 2", "// in the thread"},
           });
}

TEST(Gdb, LargePerfRecordingWithAnUnloadedLibrary) {
  const TempDir dir;
  dir.write("perf.data", record_run(run_scenario(Isa::kX86_64, dir), RunTrace::kPt).file());
  converse(dir, started_by_unspool("perf.data"),
           {
               {"info threads", "\\* 1 ~  2 ", "  3 "},
               {"thread 2", ""},
               {"break work", "Breakpoint 1"},
               {"reverse-continue", "work"},
               {"bt", "#0 ~work~new\\.so~use_library~main"},
               {"delete", ""},
               {"break mark", ""},
               {"reverse-continue", "mark"},
               {"delete", ""},
               // The library before it was at the same address.
               {"reverse-finish", "main"},
               {"tbreak dlclose", ""},
               {"reverse-continue", "dlclose"},
               {"info sharedlibrary", "old\\.so", "new\\.so"},
           });
}

}  // namespace
}  // namespace unspool::test
