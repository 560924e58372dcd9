// Programs recorded under QEMU, against gcov's counts for an instrumented build of the same source.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>

#include "code/code_map.h"
#include "encoders/etm4_encoder.h"
#include "encoders/pt_encoder.h"
#include "report.h"
#include "support/paths.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

using Words = std::vector<std::string>;

std::filesystem::path programs() { return source_dir() / "tests/coverage/programs"; }

struct Build : TempDir {
  Build() { unpack(programs()); }

  std::string program(Target target, const std::string& file, Words flags) const {
    if (file == "threads.c") {
      Words shared = flags;
      shared.insert(shared.end(), {"-shared", "-fPIC"});
      flags.insert(flags.end(), {"-pthread", program(target, "logic.c", shared)});
    }
    return build_program(*this, target, file, read_file(programs() / file), flags);
  }
};

Report by_gcov(Target target, const std::string& file) {
  const Build build;
  const std::string program =
      build.program(target, file, {"--coverage", "-fprofile-update=atomic", "-DFOR_GCOV"});
  const std::string name = triple(target);
  const std::string root = target == Target::kX86_64 ? "/" : "/usr/" + name;
  output_of({"qemu-" + name.substr(0, name.find('-')), "-L", root, program});
  return run_gcov(name + "-gcov", build);
}

Report by_trace(Target target, const std::string& file, const Words& flags) {
  const Build build;
  const Recorded recorded =
      file == "firmware.c"
          ? record_firmware(build, build_firmware(build, file, read_file(programs() / file), flags))
          : record_program(build, {build.program(target, file, flags)});
  EXPECT_EQ(recorded.run.status, file == "crash.c" ? 128 + SIGSEGV : 0) << recorded.run.err;
  return coverage_report({recorded.trace, "--strict"});
}

// An optimiser moves lines about and removes functions, but invents no call.
void expect_no_false_run(const Report& optimised, const Report& gcov) {
  size_t never = 0;
  size_t ran = 0;
  for (const auto& [place, calls] : gcov.functions_by_line) {
    const auto found = optimised.functions_by_line.find(place);
    if (found == optimised.functions_by_line.end()) continue;
    EXPECT_EQ(found->second != 0, calls != 0) << place.first << ":" << place.second;
    ++(calls == 0 ? never : ran);
  }
  EXPECT_GE(never, 2U);
  EXPECT_GE(ran, 3U);
}

struct Case {
  const char* name;
  Target target;
  const char* file;
};

class AgainstGcov : public testing::TestWithParam<Case> {};

TEST_P(AgainstGcov, HasItsCountsAndNoFalseRunWhenOptimised) {
  const auto& [name, target, file] = GetParam();
  const Report gcov = by_gcov(target, file);
  const Comparison plain = compare(by_trace(target, file, {"-O0"}), gcov, programs());
  EXPECT_EQ(plain.differences, "");
  EXPECT_GE(plain.lines, gcov.lines.size() * 8 / 10);
  EXPECT_GE(plain.not_run, 5U);
  expect_no_false_run(by_trace(target, file, {"-O2"}), gcov);
}

INSTANTIATE_TEST_SUITE_P(Large, AgainstGcov,
                         testing::Values(Case{"C_x86", Target::kX86_64, "plain.c"},
                                         Case{"C_AArch64", Target::kAArch64, "plain.c"},
                                         Case{"C_Thumb", Target::kThumb, "plain.c"},
                                         Case{"Cpp_x86", Target::kX86_64, "shapes.cpp"},
                                         Case{"Cpp_AArch64", Target::kAArch64, "shapes.cpp"},
                                         Case{"Cpp_Thumb", Target::kThumb, "shapes.cpp"},
                                         Case{"Threads_x86", Target::kX86_64, "threads.c"},
                                         Case{"Threads_AArch64", Target::kAArch64, "threads.c"},
                                         Case{"Crash_x86", Target::kX86_64, "crash.c"},
                                         Case{"Crash_Thumb", Target::kThumb, "crash.c"},
                                         Case{"Firmware", Target::kThumb, "firmware.c"}),
                         [](const auto& each) { return each.param.name; });

TEST(RecordedLarge, GivesTheSameForDwarf4And5) {
  const Report newer = by_trace(Target::kAArch64, "plain.c", {"-O2", "-gdwarf-5"});
  const Report older = by_trace(Target::kAArch64, "plain.c", {"-O2", "-gdwarf-4"});
  EXPECT_EQ(newer.lines, older.lines);
  EXPECT_EQ(newer.functions, older.functions);
  // It is only ever inlined.
  EXPECT_EQ(newer.functions.at({"logic.c", "step"}), 40U);
}

// objdump follows the mapping symbols too, and shows a table or a constant as data.
TEST(RecordedLarge, CountsTheInstructionsThatObjdumpShowsInThumbCode) {
  const Build build;
  const std::string program = build.program(Target::kThumb, "plain.c", {"-O0"});
  size_t instructions = 0;
  size_t data = 0;
  for (const std::string& line :
       lines(output_of({"arm-linux-gnueabihf-objdump", "--disassemble=step", program}))) {
    if (holds(line, ":\t") && !holds(line, "\tnop")) ++(holds(line, "\t.") ? data : instructions);
  }
  ASSERT_GE(data, 10U);
  for (const std::string& line :
       lines(coverage_output("json", {record_program(build, {program}).trace})))
    if (holds(line, R"("symbol": "step", "address")")) {
      EXPECT_TRUE(holds(line, fmt::format(R"("total": {}}}, "branches")", instructions)))
          << instructions << line;
      return;
    }
  FAIL() << "no function named step";
}

TEST(RecordedLarge, SumsALibraryThatTwoProgramsLoadAtDifferentAddresses) {
  const Build build;
  const std::string first =
      record_program(build, {build.program(Target::kX86_64, "threads.c", {})}, "1").trace;
  // A stripped copy of the library has the same build ID.
  output_of({"strip", build / "logic", "-o", build / "copy"});
  const std::string second = build_program(build, Target::kX86_64, "other.c",
                                           "int work(int); int main(void) { return !work(9); }",
                                           {"-Wl,--no-as-needed", "-lm", build / "copy"});
  const Words both = {record_program(build, {second}, "2").trace, first};

  EXPECT_EQ(coverage_report(both).functions.at({"logic.c", "step"}), 300U + 500 + 700 + 9);
  const std::string text = coverage_output("text", both);
  EXPECT_TRUE(holds(text, "\n  logic ") && !holds(text, "\n  copy ")) << text;
  EXPECT_TRUE(holds(text, "unless --image names them:") && !holds(text, "\n  libc.so")) << text;
  EXPECT_TRUE(holds(coverage_output("text", {first, "--image", "ld-*"}), "\n  ld-linux"));
}

TEST(RecordedLarge, SumsTheBranchesOfCodeThatTwoProgramsLink) {
  const Build build;
  const std::string library =
      build.write("sign.c", "int sign(int n) {\n  if (n IS 0)\n    return -1;\n  return 1;\n}\n");
  const auto trace = [&](const std::string& name, const std::string& calls,
                         const std::string& test = "<") {
    const std::string program =
        build_program(build, Target::kX86_64, name + ".c",
                      "int sign(int); int main(void) {" + calls + "}", {library, "-DIS=" + test});
    return record_program(build, {program}, name + ".trace").trace;
  };
  const Words both = {trace("a", "sign(-1);"), trace("b", "sign(1); sign(2);"), "--include",
                      "sign.c"};
  EXPECT_EQ(coverage_report(both).branches.at({"sign.c", 2}), (Words{"1", "2"}));
  EXPECT_TRUE(holds(coverage_output("text", both), "100% of 2 branch directions, 100% of"));

  // This copy has the same size, and the opposite branch.
  const Words unlike = {both[0], trace("c", "sign(-1);", ">="), "--include", "sign.c"};
  EXPECT_TRUE(holds(coverage_output("text", unlike), "50.0% of 4 branch directions"));
}

TEST(RecordedLarge, NamesAProgramThatIsMissingAndReportsNoLibraryInItsPlace) {
  const Build build;
  const std::string program = build.program(Target::kX86_64, "plain.c", {});
  const std::string trace = record_program(build, {program}).trace;
  std::filesystem::rename(program, build / "moved");
  const Finished refused = run_unspool({"coverage", trace});
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(holds(refused.err, program + ": is missing")) << refused.err;
  EXPECT_EQ(run_unspool({"coverage", trace, "--elf", build / "moved"}).err, "");
}

TEST(RecordedLarge, GivesLinesForRiscVWhoseInstructionsAreNotClassified) {
  const Build build;
  build.write("start.c",
              "#include \"logic.c\"\n"
              "void _start(void) { work(40); __asm__ volatile(\"li a0, 0; li a7, 93; ecall\"); }");
  const RunOptions here{.directory = build.path()};
  output_of({"clang-19", "--target=riscv64-linux-gnu", "-march=rv64gc", "-g", "-nostdlib",
             "-static", "-fuse-ld=lld", "-Wl,--no-relax", "start.c", "-o", "program"},
            here);
  output_of({"qemu-riscv64", "-d", "in_asm,exec,nochain", "-D", "log", "program"}, here);
  const Report ours = coverage_report({build / "log", "--elf", build / "program"});
  EXPECT_EQ(ours.functions.at({"logic.c", "step"}), 40U);
  EXPECT_EQ(ours.functions.at({"logic.c", "never_exported"}), 0U);
  // The two compilers give a closing brace or a `break` to different code.
  const Report gcov = by_gcov(Target::kX86_64, "plain.c");
  const std::vector<std::string> text = lines(read_file(programs() / "logic.c"));
  size_t compared = 0;
  for (const auto& [place, count] : ours.lines) {
    if (place.first != "logic.c" || !holds(text.at(place.second - 1), "= ") ||
        !gcov.lines.contains(place))
      continue;
    EXPECT_EQ(count, gcov.lines.at(place)) << place.second;
    ++compared;
  }
  EXPECT_GE(compared, 15U);
}

// Traces the run in `trace` again, as hardware would have. Returns the arguments that open it.
Words encode(const TempDir& dir, const std::string& trace, const std::string& program, Isa isa) {
  const Capture capture = Capture::open(trace, {.elfs = {{program}}});
  std::vector<uint64_t> run;
  Reader reader = capture.read();
  while (const auto batch = reader.next())
    for (const Element& element : batch->elements)
      if (element.kind() == ElementKind::kRange)
        for (const uint64_t address : capture.code().addresses(0, element.range()))
          run.push_back(address);
  run.push_back(run.back() + 4);

  constexpr uint64_t kKernel = 0xffffffff81000000;
  const auto& code = CodeMap::of(capture.code());
  Etm4Encoder etm4({});
  PtEncoder pt({.untraced_from = kKernel});
  for (size_t i = 0; i + 1 < run.size(); ++i) {
    if (isa == Isa::kA64) {
      etm4.add(arm_step(code, 0, isa, run[i], run[i + 1], isa));
      continue;
    }
    const Instruction each = code.instruction(0, isa, run[i]);
    pt.add({run[i], each.kind == InstructionKind::kFarCall ? kKernel : run[i + 1], each.size,
            each.kind, each.conditional, !each.conditional || run[i + 1] != run[i] + each.size});
  }
  if (isa != Isa::kA64) {
    pt.stop();
    return {dir.write("run.pt", pt.bytes()), "--elf", program};
  }
  Words arguments = {dir.write("run.etm4", etm4.finish()), "--elf", program, "--protocol", "etm4"};
  for (const auto& [name, value] : Etm4Options().registers())
    arguments.insert(arguments.end(), {"--set", fmt::format("{}={}", name, value)});
  return arguments;
}

TEST(SameRun, HasTheSameCoverageAsIntelPtAndEtm4Large) {
  for (const Isa isa : {Isa::kX86_64, Isa::kA64}) {
    const Build build;
    const std::string program = build.program(isa == Isa::kA64 ? Target::kAArch64 : Target::kX86_64,
                                              "plain.c", {"-O2", "-static"});
    const std::string trace = record_program(build, {program}).trace;
    const std::string expected = coverage_output("json", {trace});
    EXPECT_TRUE(holds(expected, R"("complete": true)") && holds(expected, "__libc_start_main"));
    EXPECT_TRUE(coverage_output("json", encode(build, trace, program, isa)) == expected)
        << name(isa);
  }
}

TEST(SameRun, HasTheSameCoverageAsEtraceAndEtm4) {
  NEEDS_CORPUS();
  const TempDir dir;
  const std::string trace = corpus() / "etrace/ledger-aarch64/ledger.etrace";
  const std::string program = corpus() / "etrace/ledger-aarch64/ledger.elf";
  EXPECT_EQ(coverage_output("json", encode(dir, trace, program, Isa::kA64)),
            coverage_output("json", {trace, "--elf", program}));
}

}  // namespace
}  // namespace unspool::test
