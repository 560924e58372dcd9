// The options and the formats of `unspool coverage`, on the sample.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <pugixml.hpp>
#include <set>

#include "cli/sample.h"
#include "code/elf_file.h"
#include "report.h"
#include "support/process.h"
#include "support/qemu.h"

namespace unspool::test {
namespace {

using Words = std::vector<std::string>;

Finished coverage(Words arguments) {
  arguments.insert(arguments.begin(), "coverage");
  return run_unspool(arguments);
}

void expect_failure(const Words& arguments, int status, std::string_view message) {
  const Finished finished = coverage(arguments);
  EXPECT_EQ(finished.status, status) << finished.err;
  EXPECT_TRUE(holds(finished.err, message)) << finished.err;
  EXPECT_EQ(finished.out, "");
}

std::vector<uint64_t> true_run() {
  return addresses_under_qemu("qemu-aarch64", sample() + "/queens");
}

TEST(Coverage, CountsBothDirectionsOfEachBranchAsQemuRanThem) {
  const std::vector<uint64_t> run = true_run();
  const std::string json = coverage_output("json", {sample()});
  size_t branches = 0;
  for (const std::string& line :
       lines(output_of({"aarch64-linux-gnu-objdump", "-d", sample() + "/queens"}))) {
    if (!holds(line, "\tb.") && !holds(line, "\tcb") && !holds(line, "\ttb")) continue;
    const uint64_t address = std::stoull(line, nullptr, 16);
    uint64_t ways[2] = {};
    for (size_t i = 0; i + 1 < run.size(); ++i)
      ways[run[i + 1] == address + 4] += run[i] == address;
    EXPECT_TRUE(holds(
        json, fmt::format(R"("{:#x}", "taken": {}, "not_taken": {}}})", address, ways[0], ways[1])))
        << line;
    ++branches;
  }
  EXPECT_EQ(branches, 9U);
  EXPECT_TRUE(holds(json, R"("branches": {"run": 18, "total": 18})"));
}

TEST(Coverage, CountsNeitherDirectionOfABranchThatEndsTheTrace) {
  const std::vector<uint64_t> run = true_run();
  const std::string json = coverage_output("json", {sample()});
  std::string list;
  auto last = run.begin();
  for (; !holds(json, fmt::format(R"("{:#x}", "taken")", *last)); ++last)
    list += fmt::format("{:x}\n", *last);
  const TempDir dir;
  EXPECT_TRUE(
      holds(coverage_output("json", {dir.write("list", fmt::format("{}{:x}\n", list, *last)),
                                     "--elf", sample() + "/queens"}),
            R"("branches": {"run": 0, "total": 18})"));
}

TEST(Coverage, WritesDrcovBlocksThatHoldJustWhatRan) {
  const std::string file = coverage_output("drcov", {sample()});
  ASSERT_TRUE(file.starts_with("DRCOV VERSION: 2\n"));
  const uint64_t base = std::stoull(file.substr(file.find("  0, 0x") + 5), nullptr, 16);
  const size_t count = std::stoul(file.substr(file.find("BB Table: ") + 10));
  const Bytes table = as_bytes(file).subspan(file.find(" bbs\n") + 5);
  ASSERT_EQ(table.size(), 8 * count);
  std::set<uint64_t> covered;
  for (size_t at = 0; at < table.size(); at += 8)
    for (unsigned i = 0; i < load<uint16_t>(&table[at + 4]); i += 4)
      covered.insert(base + load<uint32_t>(&table[at]) + i);
  const std::vector<uint64_t> run = true_run();
  EXPECT_EQ(covered, std::set(run.begin(), run.end()));
}

TEST(Coverage, SumsInputsAndKnowsACopyOfAnImage) {
  const SampleCopy copy;
  const Report once = coverage_report({sample()});
  Report thrice = coverage_report({sample(), copy.path(), sample()});
  for (auto& [place, count] : thrice.lines) EXPECT_EQ(count, 3 * once.lines.at(place));
  EXPECT_EQ(thrice.branches.at({"queens.c", 27}), (Words{"12", "60"}));
  expect_failure({"-", "-"}, 2, "only once");
  expect_failure({sample(), copy.path(), "-o", copy / "trace.bin"}, 2, "one of the inputs");
}

TEST(Coverage, SaysInEachFormatThatNotRunIsOnlyNotSeenAfterAGap) {
  const SampleCopy cut;
  cut.cut_start();
  for (const std::string format : {"text", "json", "lcov", "cobertura", "drcov"}) {
    const Finished finished = coverage({cut.path(), sample(), "-f", format});
    EXPECT_EQ(finished.status, 0);
    EXPECT_TRUE(holds(finished.err, "has gaps") && holds(finished.err, "not seen")) << finished.err;
    const char* words = format == "lcov" ? "not_seen" : "not seen";
    EXPECT_EQ(holds(finished.out, words), format != "drcov") << format;
    EXPECT_FALSE(holds(coverage_output(format, {sample()}), words)) << format;
  }
  EXPECT_EQ(coverage({cut.path(), sample(), "--strict"}).status, 3);
}

TEST(Coverage, LargeTakesASampleAsProofOfItsInstructionAlone) {
  const TempDir dir;
  output_of(
      {"arm-linux-gnueabihf-gcc", "-g", "-mthumb", "-nostdlib", "-static",
       "-Wl,-Ttext=0x8000,-e0x8001", "-o", dir / "program",
       dir.write("a.s", ".syntax unified\n.thumb\n.thumb_func\nf: movs r0, 1\nbeq f\nbx lr\n")});
  const std::string swo("\0\0\0\0\0\x80\x17\x02\x80\0\0", 11);  // a sync, and a sample of 0x8002
  const std::string json = coverage_output(
      "json", {dir.write("swo", swo), "--protocol", "itm", "--elf", dir / "program"});
  EXPECT_TRUE(holds(json, R"("complete": false)"));
  EXPECT_TRUE(
      holds(json, R"("branches": {"run": 0, "total": 2}, "instructions": {"run": 1, "total": 3})"))
      << json;
}

TEST(Coverage, ReadsExcludesAsPeopleSaveThem) {
  const TempDir dir;
  const std::string expected =
      coverage_output("lcov", {sample(), "--exclude", "queens.c:50", "--exclude", "*.c:7-9"});
  const Report report = parse_lcov(expected);
  EXPECT_EQ(report.lines.size(), coverage_report({sample()}).lines.size() - 4);
  EXPECT_FALSE(report.lines.contains({"queens.c", 8}));
  for (const std::string text :
       {"queens.c:50\nqueens.c:7-9", "\xef\xbb\xbfqueens.c:50\r\n\r\n# why\r\n  queens.c:7-9\r\n",
        ".\\queens.c : 50 \t# never returns\n\"./src/../queens.c:7 - 9\"\n",
        "queens.c:50\rqueens.c:7-9\r", "queens.c:50\rqueens.c:7-9\n",
        "\33[35mqueens.c\33[m\33[K:50\u00a0# pasted\nqueens.c:7-9"})
    EXPECT_EQ(coverage_output("lcov", {sample(), "--exclude-from", dir.write("list", text)}),
              expected)
        << text;

  std::string wide = "\xff\xfe";
  for (const char each : std::string("queens.c:50\r\nqueens.c:7-9\r\n")) wide += {each, '\0'};
  EXPECT_EQ(coverage_output("lcov", {sample(), "--exclude-from", dir.write("list", wide)}),
            expected);

  expect_failure({sample(), "--exclude-from", dir.write("list", wide.substr(2))}, 1, "UTF-16");
  expect_failure({sample(), "--exclude-from", dir.write("list", "\nqueens.c:x\n")}, 1, "list:2");
  expect_failure({sample(), "--exclude-from", dir / "absent"}, 1, "cannot be read");
  expect_failure({sample(), "--exclude", "queens.c:9-7"}, 2, "FIRST-LAST");
  expect_failure({sample(), "--exclude", "*.c"}, 1, "excluded");
  EXPECT_TRUE(holds(coverage({sample(), "--exclude-from", dir.write("list", "\nQueens.c:7\n")}).err,
                    "list:2: no source file matches Queens.c"));
}

TEST(Coverage, RemapsAndIncludesByDirectory) {
  const std::string moved = coverage_output(
      "lcov", {sample(), "--remap", "/other=/x", "--remap", ".=/project/src/", "--include", "src"});
  EXPECT_TRUE(holds(moved, "SF:/project/src/queens.c\n"));
  EXPECT_EQ(coverage_report({sample(), "--include", "queens.c:25-30"}).functions.size(), 1U);
  expect_failure({sample(), "--remap", ".=/project/src", "--include", "rc"}, 1,
                 "no source file matches rc");
  EXPECT_EQ(coverage({sample(), "--image", sample() + "/../queens/queens"}).status, 0);
  expect_failure({sample(), "--image", "kings"}, 1, "no image matches");
}

TEST(Coverage, FailsUnderAThresholdAndStillWritesItsResult) {
  const TempDir dir;
  EXPECT_EQ(coverage({sample(), "--fail-under", "96.7", "--fail-under", "branches=100%"}).status,
            0);
  const Finished under =
      coverage({sample(), "--fail-under", "96.8", "-f", "lcov", "-o", dir / "out"});
  EXPECT_EQ(under.status, 4);
  EXPECT_TRUE(holds(under.err, "30 of 31 lines")) << under.err;
  EXPECT_EQ(read_file(dir / "out"), coverage_output("lcov", {sample()}));
  for (const char* wrong : {"101", "nan", "files=3", "8o", ""})
    expect_failure({sample(), "--fail-under", wrong}, 2, "--fail-under");
}

TEST(Coverage, GivesFunctionsWithoutDebugInformationAndExplainsTheRest) {
  const SampleCopy copy;
  output_of({"aarch64-linux-gnu-strip", "--strip-debug", copy / "queens"});
  const Finished text = coverage({copy.path(), "--functions"});
  EXPECT_TRUE(holds(text.out, "100% of 4 functions") && holds(text.out, "is_safe")) << text.out;
  EXPECT_TRUE(holds(text.err, "no debug information"));
  expect_failure({copy.path(), "-f", "lcov"}, 1,
                 "no debug information, and so no lines; build it with -g");
  expect_failure({copy.path(), "--fail-under", "50"}, 1, "the number of lines is not known");
}

TEST(Coverage, IsRenderedByGenhtmlWithBranches) {
  const SampleCopy cut;
  cut.cut_start();
  const Finished finished =
      run({"genhtml", "--branch-coverage", "-o", cut / "html",
           cut.write("info",
                     coverage_output("lcov", {cut.path(), sample(), "--remap", ".=" + sample()}))});
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(finished.err, "");
  for (const char* total : {"(30 of 31 lines)", "(6 of 6 functions)", "(18 of 18 branches)"})
    EXPECT_TRUE(holds(finished.out, total)) << finished.out;
  EXPECT_TRUE(holds(read_file(cut / "html/queens/queens.c.gcov.html"), "Branch 1 was taken"));
}

// The attributes and the children that coverage-04.dtd gives each element.
void expect_cobertura(pugi::xml_node node) {
  const std::string rates = "branch-rate complexity ";
  const std::map<std::string, std::pair<std::string, std::set<std::string>>> kElements = {
      {"coverage",
       {"branch-rate branches-covered branches-valid complexity line-rate lines-covered "
        "lines-valid timestamp version ",
        {"sources", "packages"}}},
      {"sources", {"", {"source"}}},
      {"source", {"", {""}}},
      {"packages", {"", {"package"}}},
      {"package", {rates + "line-rate name ", {"classes"}}},
      {"classes", {"", {"class"}}},
      {"class", {rates + "filename line-rate name ", {"methods", "lines"}}},
      {"methods", {"", {"method"}}},
      {"method", {rates + "line-rate name signature ", {"lines"}}},
      {"lines", {"", {"line"}}},
      {"line",
       {node.first_child() ? "branch condition-coverage hits number " : "branch hits number ",
        {"conditions"}}},
      {"conditions", {"", {"condition"}}},
      {"condition", {"coverage number type ", {}}}};
  const auto& [attributes, children] = kElements.at(node.name());
  std::set<std::string> names;
  for (const pugi::xml_attribute attribute : node.attributes()) names.insert(attribute.name());
  std::string present;
  for (const std::string& each : names) present += each + " ";
  EXPECT_EQ(present, attributes) << node.name();
  for (const pugi::xml_node child : node.children()) {
    ASSERT_TRUE(children.contains(child.name())) << child.name();
    if (child.type() == pugi::node_element) expect_cobertura(child);
  }
}

TEST(Coverage, WritesCoberturaWithTheCountsOfLcovAndAnyPathAsText) {
  const TempDir dir;
  const Words arguments = {sample(), "--remap", ".=a<&\"\x1b\xff\n"};
  const std::string xml = dir.write("xml", coverage_output("cobertura", arguments));
  // Python's parsers are strict, where pugixml is not.
  output_of(
      {"python3", "-c",
       "import sys, json, xml.dom.minidom as x; x.parse(sys.argv[1]); json.load(open(sys.argv[2]))",
       xml, dir.write("json", coverage_output("json", arguments))});
  pugi::xml_document document;
  ASSERT_TRUE(document.load_file(xml.c_str()));
  expect_cobertura(document.document_element());
  Report report;
  for (const pugi::xpath_node& line : document.select_nodes("//class/lines/line"))
    report.lines[{"queens.c", line.node().attribute("number").as_uint()}] =
        line.node().attribute("hits").as_ullong();
  EXPECT_EQ(report.lines, coverage_report(arguments).lines);
  EXPECT_STREQ(document.document_element().attribute("line-rate").value(), "0.9677");
}

}  // namespace
}  // namespace unspool::test
