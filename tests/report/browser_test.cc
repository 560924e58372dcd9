// Makes reports, for scenarios.js to use in headless Chromium.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "cli/sample.h"
#include "report/made.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

class Browser : public testing::Test {
 protected:
  // The scenario of that name is to be run on a report of `arguments`.
  void add(const std::string& scenario, std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"-o", dir_ / (scenario + ".html")});
    const Finished report = make_report(arguments);
    ASSERT_EQ(report.status, 0) << report.err;
    command_.push_back(arguments.back());
  }

  void browse() {
    const Finished finished = run(command_);
    EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  }

  std::string record(const std::string& file, const std::string& source) {
    return record_program(dir_, {build(file, source)}).trace;
  }
  std::string build(const std::string& file, const std::string& source) {
    return build_program(dir_, Target::kAArch64, file, source, {"-nostdlib", "-static"});
  }

  TempDir dir_;
  std::vector<std::string> command_ = {
      "env", "NODE_PATH=" + (build_dir() / "npm/tools/node_modules").string(), "node",
      source_dir() / "tests/report/scenarios.js"};
};

TEST_F(Browser, LargeThePageWorksByMouseAndByKeyboard) {
  for (const char* scenario : {"mouse", "keyboard", "narrow"}) add(scenario, {sample()});
  browse();
}

TEST_F(Browser, LargeMarkupShowsAsTextAndEveryKindOfTraceMakesSense) {
  const std::string program = build("markup.c", R"(
const char* work(void) { return "</script><!--<script>alert(1)</script>"; }
void _start(void) { work(); __asm__("mov x8, 93; mov x0, 0; svc 0"); }
)");
  output_of(
      {"aarch64-linux-gnu-objcopy", "--redefine-sym", "work=</script><!--<b>{a|b}&amp;", program});
  add("markup", {record_program(dir_, {program}).trace, "--title", "</title><i>"});

  add("samples", {write_samples(dir_), "--protocol", "itm", "--elf", sample() + "/queens"});
  add("messages", {write_messages(dir_), "--protocol", "itm"});
  const SampleCopy copy;
  output_of({"aarch64-linux-gnu-strip", "--strip-debug", copy / "queens"});
  add("no_lines", {copy.path()});
  output_of({"aarch64-linux-gnu-strip", copy / "queens"});
  copy.cut_start();
  add("damaged_and_stripped", {copy.path()});
  browse();
}

TEST_F(Browser, LargeSeventyThousandFunctionsAreFewElements) {
  constexpr int kGroups = 100;
  constexpr int kMembers = 700;
  const auto function = [](const std::string& name, const std::string& body) {
    return fmt::format(".type {0}, %function\n{0}:\n{1}.size {0}, . - {0}\n", name, body);
  };
  std::string source = ".globl _start\n";
  std::string groups;
  for (int group = 0; group < kGroups; ++group) {
    std::string calls;
    for (int leaf = group * kMembers; leaf < (group + 1) * kMembers; ++leaf) {
      source += function(fmt::format("leaf_{}", leaf), "ret\n");
      calls += fmt::format("bl leaf_{}\n", leaf);
    }
    source +=
        function(fmt::format("group_{}", group), "mov x19, x30\n" + calls + "mov x30, x19\nret\n");
    groups += fmt::format("bl group_{}\n", group);
  }
  source += function("_start", groups + "mov x8, 93\nmov x0, 0\nsvc 0\n");
  add("many", {record("many.S", source)});
  browse();
}

}  // namespace
}  // namespace unspool::test
