// The real consumers read our files. What they should see is known from the program's source, and
// from QEMU's own log of each instruction.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "pgo/harness.h"
#include "support/qemu.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

using Tallies = std::map<std::string, uint64_t>;

// From llvm-profgen's text or dump_gcov's: "work" is its calls, "work+3" the count of a line, and
// "work+3>rare" the calls from there.
Tallies read_source_profile(const std::string& text) {
  Tallies result;
  std::string function;
  for (const std::string& line : lines(text)) {
    if (line.empty()) continue;
    const auto count_in = [](const std::string& word) {
      return std::stoull(word.substr(word.rfind(':') + 1));
    };
    if (line[0] != ' ') {
      function = line.substr(0, line.find_first_of(": "));
      result[function] = count_in(line);
      continue;
    }
    std::istringstream words(line);
    std::string word;
    uint64_t count = 0;
    words >> word >> count;
    const std::string key = function + "+" + word.substr(0, word.find_first_of(".:"));
    result[key] = std::max(result[key], count);
    while (words >> word) result[key + ">" + word.substr(0, word.find(':'))] += count_in(word);
  }
  return result;
}

// Of work(1000), called seven times.
void expect_source_counts(const std::string& text, uint64_t runs = 1) {
  Tallies seen = read_source_profile(text);
  const Tallies expected = {{"work+1", 7000},      {"work+2", 7000},       {"work+3", 700},
                            {"work+3>rare", 700},  {"work+5", 6300},       {"work+7", 7000},
                            {"work+7>rare", 1750}, {"work+7>often", 5250}, {"work+8", 7000},
                            {"often", 5250},       {"often+0", 5250},      {"rare", 2450}};
  for (const auto& [key, count] : expected)
    EXPECT_EQ(seen[key], count * runs) << key << " in\n" << text;
}

std::string through_profgen(const Workshop& shop, const std::string& image) {
  return shop.output({"llvm-profgen-19", "--binary", image, "--unsymbolized-profile", "out",
                      "--format=text", "--output", "-"});
}

std::string through_autofdo(const Workshop& shop, const std::string& image) {
  shop.output(
      {"create_gcov", "--binary", image, "--profile=out", "--profiler=text", "--gcov=afdo"});
  return shop.output({"dump_gcov", "afdo"});
}

struct BoltView {
  Tallies calls;                          // "work>rare"
  std::map<uint64_t, uint64_t> arrivals;  // in work, from within it, by offset
};

BoltView through_bolt(const Workshop& shop, const std::string& image) {
  shop.output({"perf2bolt-19", "--aggregate-only", image, "--pa", "-p", "out", "-o", "fdata"});
  BoltView view;
  for (const std::string& line : lines(read_file(shop / "fdata"))) {
    std::string ignored;
    std::string from;
    std::string to;
    uint64_t offset = 0;
    uint64_t count = 0;
    std::istringstream(line) >> ignored >> from >> ignored >> ignored >> to >> std::hex >> offset >>
        ignored >> std::dec >> count;
    if (from == "work" && to == "work") view.arrivals[offset] += count;
    if (offset != 0) continue;
    view.calls[from.substr(0, from.find('/')) + ">" + to.substr(0, to.find('/'))] += count;
    view.calls[">" + to] += count;
  }
  return view;
}

// How often each instruction of work ran, by offset, with no part of ours involved.
std::map<uint64_t, uint64_t> work_under_qemu(const Workshop& shop, const std::string& triple) {
  shop.output({"clang-19", "--target=" + triple, "-fuse-ld=lld", "-static", "main.o", "work.o",
               "-o", "static"});
  uint64_t start = 0;
  uint64_t size = 0;
  for (const std::string& line : lines(shop.output({"llvm-nm-19", "-S", "static"})))
    if (line.ends_with(" work")) std::istringstream(line) >> std::hex >> start >> size;
  std::map<uint64_t, uint64_t> counts;
  for (const uint64_t address :
       addresses_under_qemu("qemu-" + triple.substr(0, triple.find('-')), shop / "static"))
    if (address - start < size) ++counts[address - start];
  return counts;
}

struct Machine {
  std::string name;
  Target target;
  std::string mode;
  bool has_llvm;
  bool has_bolt;
};

void PrintTo(const Machine& machine, std::ostream* out) { *out << machine.name; }

class LargeConsumers : public testing::TestWithParam<Machine> {
 protected:
  void clang(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"clang-19", "--target=" + triple(GetParam().target)});
    shop_.output(arguments);
  }

  Finished write(const std::string& format, const std::string& image) const {
    const Finished finished =
        shop_.profile({"run.trace", "-f", format, "--image", image, "-o", "out"});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished;
  }

  void check_llvm(const std::string& image) const {
    const std::string warnings = write("llvm", image).err;
    if (!GetParam().has_llvm) {
      EXPECT_HOLDS(warnings, "llvm-profgen 19 reads as A32");
      return;
    }
    EXPECT_EQ(warnings, "");
    const std::string text = through_profgen(shop_, image);
    expect_source_counts(text);
    EXPECT_EQ(read_source_profile(text)["work"], 7U) << "also when called from another image";
  }

  // Version 0.19 takes offsets in the file for distances from the first segment, which in lld's
  // layout they are not.
  void check_autofdo(const std::string& image, bool by_lld) const {
    EXPECT_EQ(write("autofdo-0.19", image).err, "");
    expect_source_counts(through_autofdo(shop_, image));
    const std::string for_old = read_file(shop_ / "out");
    const std::string warnings = write("autofdo", image).err;
    EXPECT_EQ(read_file(shop_ / "out") != for_old, by_lld);
    EXPECT_EQ(warnings.find("--format autofdo-0.19") != std::string::npos, by_lld) << warnings;
  }

  void check_bolt(const std::string& image, const std::map<uint64_t, uint64_t>& truth) const {
    if (!GetParam().has_bolt) {
      const Finished refused = shop_.profile({"run.trace", "-f", "bolt", "--image", image});
      EXPECT_EQ(refused.status, 1);
      EXPECT_HOLDS(refused.err, "needs x86-64 or AArch64");
      return;
    }
    EXPECT_EQ(write("bolt", image).err, "");
    BoltView view = through_bolt(shop_, image);
    EXPECT_EQ(view.calls[">work"], 7U);
    EXPECT_EQ(view.calls["work>often"], 5250U);
    EXPECT_EQ(view.calls["work>rare"], 2450U);
    // Every way into a block is among them: taken, not taken, and back from a call.
    std::set<uint64_t> counts;
    for (const auto& [offset, count] : view.arrivals) {
      EXPECT_EQ(count, truth.at(offset)) << "at work+" << offset;
      counts.insert(count);
    }
    for (const uint64_t count : {700, 6300, 7000}) EXPECT_TRUE(counts.contains(count)) << count;
  }

  Workshop shop_;
};

INSTANTIATE_TEST_SUITE_P(Each, LargeConsumers,
                         testing::Values(Machine{"x86_64", Target::kX86_64, "-m64", true, true},
                                         Machine{"A64", Target::kAArch64, "-g", true, true},
                                         Machine{"A32", Target::kThumb, "-marm", true, false},
                                         Machine{"T32", Target::kThumb, "-mthumb", false, false}),
                         [](const auto& each) { return each.param.name; });

TEST_P(LargeConsumers, SeeTheTrueCountsInEveryLayout) {
  clang({GetParam().mode, "-O1", "-gdwarf-4", "-fPIC", "-c", "main.c", "work.c"});
  std::map<uint64_t, uint64_t> truth;
  if (GetParam().has_bolt) truth = work_under_qemu(shop_, triple(GetParam().target));
  for (const std::string linker : {"bfd", "lld"}) {
    const std::string use = "-fuse-ld=" + linker;
    clang({use, "-no-pie", "main.o", "work.o", "-o", "fixed"});
    clang({use, "-pie", "main.o", "work.o", "-o", "movable"});
    clang({use, "-shared", "work.o", "-o", "libwork.so"});
    clang({use, "main.o", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "user"});
    for (const auto& [program, image] : std::map<std::string, std::string>{
             {"fixed", "fixed"}, {"movable", "movable"}, {"user", "libwork.so"}}) {
      SCOPED_TRACE(fmt::format("{}, linked by {}", image, linker));
      ASSERT_EQ(record_program(shop_, {shop_ / program}).run.status, 0);
      check_llvm(image);
      check_autofdo(image, linker == "lld");
      check_bolt(image, truth);
    }
  }
}

TEST(LargeInputs, AreSummedWhereverTheImageWasLoaded) {
  const Workshop shop;
  shop.output({"clang-19", "-O1", "-gdwarf-4", "-fPIC", "-shared", "work.c", "-o", "libwork.so"});
  for (const std::string kind : {"pie", "no-pie"}) {
    shop.output(
        {"clang-19", "-" + kind, "main.c", "-L.", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", kind});
    record_program(shop, {shop / kind}, kind + ".trace");
  }
  const auto write = [&](const std::string& format) {
    return shop.profile({"pie.trace", "no-pie.trace", "-f", format, "--image=libwork.so", "-oout"});
  };
  ASSERT_EQ(write("llvm").status, 0);
  expect_source_counts(through_profgen(shop, "libwork.so"), 2);
  ASSERT_EQ(write("autofdo").status, 0);
  expect_source_counts(through_autofdo(shop, "libwork.so"), 2);
  ASSERT_EQ(write("bolt").status, 0);
  EXPECT_EQ(through_bolt(shop, "libwork.so").calls["work>often"], 2 * 5250U);
}

// Its code is at address 0, and is all T32, which llvm-profgen does expect of a Cortex-M.
TEST(LargeFirmware, IsReadByLlvmAndAutoFdo) {
  const Workshop shop;
  const std::string firmware = build_firmware(shop, "firmware.c", R"(
void work(int n);
void reset(void) {
  for (int i = 0; i < 7; ++i) work(1000);
  stop();
}
__attribute__((section(".vectors"))) const void* const vectors[] = {(void*)0x20010000, reset};
)",
                                              {"work.c", "-O1", "-gdwarf-4"});
  record_firmware(shop, firmware);
  EXPECT_EQ(shop.profile({"run.trace", "-f", "llvm", "-o", "out"}).err, "");
  expect_source_counts(through_profgen(shop, firmware));
  EXPECT_EQ(shop.profile({"run.trace", "-f", "autofdo-0.19", "-o", "out"}).err, "");
  expect_source_counts(through_autofdo(shop, firmware));
}

TEST(LargeAutoFdo, WarnsOfDwarf5ForWhichItWritesNothing) {
  const Workshop shop;
  shop.output({"gcc", "-O1", "-gdwarf-5", "main.c", "work.c", "-o", "program"});
  record_program(shop, {shop / "program"});
  EXPECT_HOLDS(shop.profile({"run.trace", "-f", "autofdo", "-o", "out"}).err, "-gdwarf-4");
  EXPECT_EQ(read_source_profile(through_autofdo(shop, "program"))["work+3"], 0U);
}

// The indented lines of one section of the page.
std::vector<std::string> documented_commands(const std::string& heading) {
  std::vector<std::string> commands;
  bool inside = false;
  for (const std::string& line : lines(read_file(source_dir() / "docs/pgo.md"))) {
    if (line.starts_with("#")) inside = line.ends_with("# " + heading);
    if (inside && line.starts_with("    ")) commands.push_back(line.substr(4));
  }
  return commands;
}

TEST(LargeRecipe, GivesAnOptimisedProgramWithTheSameOutput) {
  const Workshop shop;
  const auto shell = [&](const std::string& command) {
    const std::string path = fmt::format("PATH={}:{}", build_dir().string(), std::getenv("PATH"));
    return shop.output({"env", path, "sh", "-ec", command});
  };
  std::string rebuild;
  std::string said;
  for (const std::string& command : documented_commands("Recipe")) {
    said += shell(command);
    if (command.find("-fprofile-sample-use") != std::string::npos) rebuild = command;
  }
  const std::string answer = shell("./app");
  EXPECT_NE(answer, "");
  EXPECT_EQ(shell("./app.pgo"), answer);
  EXPECT_EQ(shell("./app.bolt"), answer);

  // Only the profile can tell clang where the indirect call goes, and how often.
  ASSERT_NE(rebuild, "");
  shell(rebuild.substr(0, rebuild.find(" -o ")) + " -S -emit-llvm");
  EXPECT_HOLDS(read_file(shop / "work.ll"), "\"function_entry_count\", i64 8}");
  EXPECT_HOLDS(read_file(shop / "work.ll"), "\"branch_weights\", i32 5250, i32 1750}");
  EXPECT_EQ(shell("llvm-objdump-19 -d app | grep -c 'call.*<often>' || true"), "0\n");
  EXPECT_NE(shell("llvm-objdump-19 -d app.pgo | grep -c 'call.*<often>' || true"), "0\n");

  // BOLT moves the functions that the profile has to a new section, and leaves the others.
  EXPECT_HOLDS(said, "have non-empty execution profile");
  const std::string symbols = shell("llvm-objdump-19 -t app.bolt");
  std::map<std::string, std::string> sections;
  for (const std::string& line : lines(symbols))
    if (const size_t at = line.find(" F "); at != std::string::npos)
      sections[line.substr(line.rfind(' ') + 1)] = line.substr(at + 3, line.find('\t') - at - 3);
  EXPECT_EQ(sections["work"], ".text") << symbols;
  EXPECT_EQ(sections["unused"], ".bolt.org.text") << symbols;
}

}  // namespace
}  // namespace unspool::test
