#include "unspool/annotate.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "pgo/harness.h"
#include "support/qemu.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

CountSum sum_of(const std::string& trace) {
  const Capture capture = Capture::open(trace);
  CountSum sum;
  sum.add(capture, capture.count({.targets = true}));
  return sum;
}

class LargeAnnotation : public testing::TestWithParam<Target> {};

INSTANTIATE_TEST_SUITE_P(Each, LargeAnnotation,
                         testing::Values(Target::kX86_64, Target::kAArch64, Target::kThumb));

TEST_P(LargeAnnotation, AgreesWithQemusLog) {
  const Workshop shop;
  const std::string program =
      build_program(shop, GetParam(), "work.c", pgo_source("work.c"), {"main.c", "-O1", "-static"});
  const AnnotatedFunction work =
      annotate_function(sum_of(record_program(shop, {program}).trace), "work");
  const std::string machine = triple(GetParam());
  const std::vector<uint64_t> ran =
      addresses_under_qemu("qemu-" + machine.substr(0, machine.find('-')), program);
  std::map<uint64_t, std::map<uint64_t, uint64_t>> followers;
  for (size_t i = 1; i < ran.size(); ++i) ++followers[ran[i - 1]][ran[i]];

  int decisions = 0;
  for (size_t i = 0; i < work.code.size(); ++i) {
    const AnnotatedInstruction& instruction = work.code[i];
    std::map<uint64_t, uint64_t> next;
    for (const auto& [address, name, count] : instruction.targets)
      if (count != 0) next[address.value()] += count;
    const uint64_t onwards =
        is_branch(instruction.kind) ? instruction.not_taken : instruction.count;
    if (onwards != 0) next[work.code.at(i + 1).address] += onwards;
    EXPECT_EQ(next, followers[instruction.address]) << instruction.text;
    EXPECT_EQ(instruction.count,
              static_cast<uint64_t>(std::ranges::count(ran, instruction.address)));
    decisions += instruction.conditional && instruction.taken != 0 && instruction.not_taken != 0;
  }
  EXPECT_GE(decisions, 2);
  std::map<uint32_t, uint64_t> by_line;
  for (const AnnotatedLine& line : work.lines) by_line[line.line] = line.count;
  EXPECT_EQ(by_line[14], 700U);
  EXPECT_EQ(by_line[16], 6300U);
  EXPECT_EQ(by_line[19], 7000U);
}

TEST(LargeAnnotate, ShowsWhatThereIsOfSourceAndSymbols) {
  const Workshop shop;
  std::string source = pgo_source("work.c");
  source.replace(source.find("sink ^= i;"), 10, "sink ^= i;  // \33[2J\"");
  const std::string program =
      build_program(shop, Target::kX86_64, "work.c", source, {"main.c", "-O1"});
  record_program(shop, {program});
  const auto annotate = [&](const std::string& name, const std::string& format = "text") {
    const Finished finished = shop.profile({"run.trace", "--annotate", name, "-f", format});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  };
  const auto expect_branches = [](const std::string& text) {
    EXPECT_HOLDS(text, "-> often  5,250 (75.0%)\n");
    EXPECT_HOLDS(text, "-> rare  1,750 (25.0%)\n");
    EXPECT_TRUE(text.find("taken 700 (10.0%), not taken 6,300\n") != std::string::npos ||
                text.find("taken 6,300 (90.0%), not taken 700\n") != std::string::npos)
        << text;
  };
  expect_branches(annotate("work"));
  EXPECT_HOLDS(annotate("work"), "16        sink ^= i;  // \\x1b[2J\"\n");
  EXPECT_HOLDS(shop.profile({"run.trace", "run.trace", "--annotate", "work"}).out, "often  10,500");

  shop.write("work.json", annotate("work", "json"));
  EXPECT_EQ(shop.output({"python3", "-c", R"(
import json
work = json.load(open("work.json"))
print(work["name"], work["instructions"] == sum(each["count"] for each in work["code"]))
print([(line["count"], line["text"][-5:]) for line in work["lines"] if line["line"] == 16])
for each in work["code"]:
    if each.get("branch") == "indirect_call":
        print(each["frames"][0]["line"], [(to["name"], to["count"]) for to in each["targets"]])
)"}),
            "work True\n[(6300, '\\x1b[2J\"')]\n18 [('often', 5250), ('rare', 1750)]\n");

  std::filesystem::remove(shop / "work.c");
  expect_branches(annotate("work"));
  EXPECT_HOLDS(annotate("work"), "work.c (not found)\n");
  EXPECT_HOLDS(annotate("work"), " work.c:16\n");

  shop.output({"strip", "--strip-debug", program});
  expect_branches(annotate("work"));
  EXPECT_HOLDS(annotate("work"), "no source lines");

  const uint64_t address = annotate_function(sum_of(shop / "run.trace"), "rare").address;
  shop.output({"strip", program});
  const std::string stretch = annotate(fmt::format("{:#x}", address));
  EXPECT_HOLDS(stretch, fmt::format("2,450  {:x}", address));
  EXPECT_EQ(annotate(stretch.substr(0, stretch.find(' '))), stretch);
}

TEST(LargeAnnotate, CountsCodeThatIsNotClassified) {
  const Workshop shop;
  shop.write("loop.s", R"(
  .globl _start
_start:
  li a0, 5
1:
  addi a0, a0, -1
  bnez a0, 1b
  li a7, 93
  ecall
)");
  shop.output({"clang-19", "--target=riscv64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
               "loop.s", "-o", "loop"});
  const AnnotatedFunction start =
      annotate_function(sum_of(record_program(shop, {shop / "loop"}).trace), "_start");
  ASSERT_EQ(start.code.size(), 5U);
  EXPECT_EQ(start.instructions, 13U);
  EXPECT_EQ(start.code[4].text, ".byte 0x73, 0x00, 0x00, 0x00");
  EXPECT_EQ(start.code[2].taken, 4U);
  EXPECT_EQ(start.code[2].not_taken, 1U);
  EXPECT_EQ(start.code[2].targets.at(0).address, start.code[1].address);
}

TEST(Annotate, ShowsSamplesApartFromCounts) {
  const Capture capture = Capture::open(source_dir() / "samples/queens");
  const auto sampled = [&](uint64_t address) {
    return RangeCount{
        {.start = address, .end = address + 4, .count = 1, .isa = Isa::kA64, .sample = true},
        capture.sources().front().space,
        9};
  };
  const AnnotatedFunction exact =
      annotate_function(sum_of(source_dir() / "samples/queens"), "is_safe");
  CountSum sum;
  sum.add(capture, {.ranges = {sampled(exact.address + 8)}});
  const AnnotatedFunction function = annotate_function(sum, "is_safe");
  EXPECT_EQ(function.instructions, 0U);
  EXPECT_EQ(function.code.size(), exact.code.size());
  EXPECT_EQ(function.code.at(2).samples, 9U);
  std::string text;
  Sink sink([&](std::string_view bytes) { text += bytes; });
  write_annotated_text(function, sink);
  sink.flush();
  EXPECT_HOLDS(text, ": 9 samples\n");
  EXPECT_HOLDS(text, fmt::format("9   {:x}", exact.address + 8));
}

TEST(LargeAnnotate, FindsANameOrSaysWhyNot) {
  const Workshop shop;
  const std::string program =
      build_program(shop, Target::kX86_64, "names.cpp", pgo_source("names.cpp"), {"-O1"});
  const CountSum sum = sum_of(record_program(shop, {program}).trace);
  const auto found = [&](const std::string& name, const std::string& image = "") -> std::string {
    try {
      return annotate_function(sum, name, image).name;
    } catch (const Error& error) {
      return error.what();
    }
  };
  for (const std::string name : {"_ZN6shapes4areaEi", "shapes::area(int)", "area(int)"})
    EXPECT_EQ(found(name), "shapes::area(int)");
  for (const std::string name : {"perimeter", "Circle::perimeter", "shapes::Circle::perimeter"})
    EXPECT_EQ(found(name), "shapes::Circle::perimeter() const");
  for (const std::string name : {"larger", "shapes::larger<int>"})
    EXPECT_EQ(found(name), "int shapes::larger<int>(int, int)");

  const std::string several = found("area");
  EXPECT_HOLDS(several, "several functions that ran fit");
  EXPECT_HOLDS(several, "(shapes::area(int) in names)");
  EXPECT_HOLDS(several, "(shapes::area(int, int) in names)");
  const size_t first = several.find("0x");
  EXPECT_EQ(found(several.substr(first, several.find(' ', first) - first)).substr(0, 13),
            "shapes::area(");

  EXPECT_HOLDS(found("perimter"), "did you mean shapes::Circle::perimeter() const?");
  EXPECT_HOLDS(found("never_called"), "was not seen to run");
  EXPECT_HOLDS(found("folded_in"),
               "was inlined, and did not run as a function of its own; annotate main");
  EXPECT_HOLDS(found("qqqqqq", "names"), "`unspool profile` lists them, such as");
  EXPECT_HOLDS(found("0x1"), "no function that ran has this name or address");
  EXPECT_HOLDS(found("perimeter", "libc.so.6"), "no function that ran");
  EXPECT_EQ(shop.profile({"run.trace", "--annotate", "area"}).status, 1);
}

}  // namespace
}  // namespace unspool::test
