// What the commands answer, held to QEMU's log of the sample's run and to binutils.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/sample.h"
#include "support/process.h"
#include "support/qemu.h"

namespace unspool::test {
namespace {

using nlohmann::json;

std::string program() { return sample() + "/queens"; }
std::vector<uint64_t> true_run() { return addresses_under_qemu("qemu-aarch64", program()); }

std::string result(const std::vector<std::string>& arguments, const RunOptions& options = {}) {
  const Finished finished = run_unspool(arguments, options);
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.err, "");
  return finished.out;
}

uint64_t hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

TEST(Sample, DecodesToItsRun) {
  const std::vector<uint64_t> ran = true_run();
  ASSERT_GT(ran.size(), 10000U);
  const std::string expected(reinterpret_cast<const char*>(ran.data()), 8 * ran.size());
  for (const char* threads : {"1", "2", "7"})
    EXPECT_TRUE(result({"decode", sample(), "--format", "addresses", "-j", threads}) == expected);
}

TEST(Sample, RangesAndBranchesAreThoseOfItsRun) {
  const std::vector<uint64_t> ran = true_run();
  std::vector<uint64_t> listed;
  for (const std::string& line : lines(result({"decode", sample(), "--format", "ranges"}))) {
    const uint64_t start = hex(line);
    const uint64_t end = hex(line.substr(line.find(' ')));
    ASSERT_EQ(line, fmt::format("{:x} {:x} {}", start, end, (end - start) / 4));
    for (uint64_t address = start; address < end; address += 4) listed.push_back(address);
  }
  EXPECT_TRUE(listed == ran);

  std::string branches;
  for (size_t i = 1; i < ran.size(); ++i)
    if (ran[i] != ran[i - 1] + 4) branches += fmt::format("{:x} {:x}\n", ran[i - 1], ran[i]);
  EXPECT_TRUE(result({"decode", sample(), "--format", "branches"}) == branches);
}

TEST(Sample, ProfileCountsEachFunctionOfItsRun) {
  std::map<uint64_t, std::string> symbols;
  for (const std::string& line : lines(output_of({"aarch64-linux-gnu-nm", "-S", program()})))
    if (line.size() > 36 && line[33] == ' ' && line[34] == 'T')
      symbols[hex(line)] = line.substr(36);
  const std::vector<uint64_t> ran = true_run();
  std::map<std::string, uint64_t> expected;
  for (const uint64_t address : ran) ++expected[std::prev(symbols.upper_bound(address))->second];

  const json profile = json::parse(result({"profile", sample(), "--format", "json"}));
  EXPECT_EQ(profile.at("instructions"), ran.size());
  EXPECT_EQ(profile.at("trace_bytes"), read_file(sample() + "/trace.bin").size());
  EXPECT_EQ(profile.at("faults"), 0);
  std::map<std::string, uint64_t> counted;
  uint64_t hotter = UINT64_MAX;
  for (const json& function : profile.at("functions")) {
    EXPECT_EQ(symbols[hex(function.at("address"))], function.at("name").get<std::string>());
    EXPECT_LE(function.at("instructions"), hotter);
    hotter = counted[function.at("name")] = function.at("instructions");
  }
  EXPECT_EQ(counted, expected);
}

TEST(Sample, OpensAsBareBytesAndFromStandardInput) {
  const std::string expected = result({"decode", sample(), "-f", "ranges"});
  const std::string trace = sample() + "/trace.bin";
  EXPECT_TRUE(result({"decode", trace, "--protocol", "ETM4", "--elf", program(), "-f", "RANGES"}) ==
              expected);
  EXPECT_TRUE(result({"decode", "--raw", program() + "@0x400000", "-", "--protocol=etm4", "--set",
                      "TRCCONFIGR=0x801", "--trace-id", "0x10", "-f", "ranges"},
                     {.input_file = trace}) == expected);
}

TEST(Decode, ShowsSourceAndInstructions) {
  const std::string text = result({"decode", sample(), "--source", "--disassemble"});
  EXPECT_TRUE(holds(text, "  if (apart == 0 || apart == row - earlier) return 0;\n"));
  EXPECT_TRUE(holds(text, "(distance, inlined in is_safe:19)\n"));
  EXPECT_TRUE(holds(text, "  svc #0\n"));
  EXPECT_FALSE(holds(text, "\33"));
}

TEST(Decode, JsonlAnnotatesEveryRange) {
  std::map<std::string, size_t> ranges;  // parsed once each, which is much quicker
  for (const std::string& line : lines(result({"decode", sample(), "-f", "jsonl", "-sd"})))
    if (holds(line, R"("kind":"range")")) ++ranges["{" + line.substr(line.find(R"("start")"))];
  size_t instructions = 0;
  for (const auto& [text, times] : ranges) {
    const json element = json::parse(text);
    ASSERT_EQ(element.at("instructions").size(), element.at("count"));
    ASSERT_EQ(element.at("lines").at(0).at("frames").back().at("function"), element.at("function"));
    instructions += times * element.at("instructions").size();
  }
  EXPECT_EQ(instructions, true_run().size());
}

TEST(Decode, AnswersWithMessagesWhereThereAreNoInstructions) {
  const TempDir directory;
  const std::string swo = directory.write("swo.bin", "\1h\1i\1\n");
  EXPECT_TRUE(holds(result({"decode", swo, "--protocol", "itm"}), "hi"));
  for (const char* format : {"ranges", "addresses", "branches"})
    EXPECT_EQ(run_unspool({"decode", swo, "--protocol", "itm", "-f", format}).status, 1);
  const Finished profile = run_unspool({"profile", swo, "--protocol", "itm"});
  EXPECT_EQ(profile.status, 1);
  EXPECT_EQ(profile.out, "");
  EXPECT_TRUE(holds(profile.err, "the trace holds no instructions")) << profile.err;
}

TEST(Packets, NeedNoCode) {
  const std::string trace = sample() + "/trace.bin";
  const auto packets = lines(result({"packets", trace, "--protocol", "etm4", "-f", "jsonl"}));
  EXPECT_EQ(json::parse(packets.at(0)).at("bytes"), "000000000000000000000080");
  EXPECT_EQ(lines(result({"packets", trace, "--protocol", "etm4"})).size(), packets.size() + 1);
}

TEST(Info, ListsSourcesAndImages) {
  const SampleCopy copy;
  const json found = json::parse(result({"info", copy.path(), "--format", "json"}));
  EXPECT_EQ(found.at("sources").at(0).at("protocol"), "etm4");
  EXPECT_EQ(found.at("sources").at(0).at("trace_id"), 0x10);
  EXPECT_EQ(found.at("images").at(0).at("status"), "found");

  std::filesystem::remove(copy / "queens");
  const Finished missing = run_unspool({"info", copy.path(), "--format", "json"});
  EXPECT_EQ(missing.status, 0);
  EXPECT_EQ(json::parse(missing.out).at("images").at(0).at("status"), "missing");
}

TEST(Info, WarnsOfOptionsThatDoNothing) {
  EXPECT_TRUE(holds(run_unspool({"info", sample(), "--symfs", program()}).err, "not a directory"));
  EXPECT_TRUE(holds(run_unspool({"info", sample(), "--strict"}).err, "no effect"));
  EXPECT_TRUE(holds(run_unspool({"info", sample(), "--protocol", "pt"}).err, "pt is not used"));
  EXPECT_EQ(run_unspool({"info", sample(), "--protocol", "ETM4"}).err, "");
}

TEST(Corpus, NamesTheMissingFileAndTheAddressesNeeded) {
  NEEDS_CORPUS();
  const Finished finished = run_unspool({"profile", corpus() / "coresight/juno-ret-stck"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, "");
  EXPECT_TRUE(holds(finished.err, "kernel_dump.bin is missing, and is needed for 0xffff000008"))
      << finished.err;
  EXPECT_LE(lines(finished.err).size(), 25U);
}

TEST(Corpus, EveryFormatIsTheSameOnAnyNumberOfThreads) {
  NEEDS_CORPUS();
  for (const char* format : {"text", "jsonl", "ranges", "addresses", "branches"}) {
    const auto decode = [&](const char* threads) {
      return run_unspool({"decode", corpus() / "coresight/TC2", "-f", format, "-j", threads});
    };
    const Finished one = decode("1");
    const Finished seven = decode("7");
    EXPECT_EQ(one.status, 0);
    EXPECT_TRUE(one.out == seven.out) << format;
    EXPECT_EQ(one.err, seven.err);
  }
}

TEST(Corpus, LargeWorkloadGivesItsDigestAndItsBranches) {
  NEEDS_CORPUS();
  const TempDir copy;
  copy.unpack(corpus() / "workloads/lua-aarch64");
  const json truth = json::parse(read_file(copy / "truth.json"));
  const auto piped = [&](const std::string& format, const std::string& into) {
    return output_of(
        {"sh", "-c", R"("$0" decode "$1" -f "$2" | )" + into, unspool_path(), copy.path(), format});
  };
  EXPECT_EQ(piped("addresses", "openssl sha256 -r").substr(0, 64),
            truth.at("digest").get<std::string>());
  EXPECT_EQ(std::stoull(piped("branches", "wc -l")), truth.at("taken_branches"));
}

}  // namespace
}  // namespace unspool::test
