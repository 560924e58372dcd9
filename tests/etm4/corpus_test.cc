// Every ETMv4 and ETE source of the corpus against OpenCSD 1.8.0, and the workloads against QEMU.
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "etm4/comparison.h"
#include "support/decoding.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/workload.h"

namespace unspool::test {
namespace {

std::vector<ReferenceRun> runs() {
  std::vector<ReferenceRun> all = reference_runs("ETMv4");
  for (const ReferenceRun& run : reference_runs("ETE")) all.push_back(run);
  return all;
}

// Without the variants that only change what the reference does.
std::vector<ReferenceRun> distinct_runs() {
  std::vector<ReferenceRun> all = runs();
  std::erase_if(all, [](const ReferenceRun& run) {
    return run.variant != "default" && run.variant != "src_addr_n";
  });
  return all;
}

Capture open(const ReferenceRun& run, std::optional<uint32_t> trace_id = std::nullopt) {
  OpenOptions options{.selection = {.trace_id = trace_id}};
  if (run.buffer != "all") options.selection.buffer = run.buffer;
  if (run.variant == "src_addr_n") options.settings["SPLIT_SOURCE_RANGES"] = "1";
  return Capture::open(run.directory(), options);
}

Capture open(const std::string& snapshot, const std::string& buffer, uint32_t trace_id) {
  return open({snapshot, buffer}, trace_id);
}

bool has_wrong_image(const ReferenceRun& run) {
  return run.snapshot == "juno_r1_1" || run.snapshot == "infrastructure";
}

// Where the reference goes on from a branch whose target was not traced, as if it were not taken.
bool is_fiction(const ReferenceRun& run, const ReferenceRecord& record) {
  return (run.snapshot == "ete_ip" && record.has("range=0x1aa948:[0x1b37f4]")) ||
         (run.snapshot == "q_elem" && record.has("first 0x6960c:"));
}

std::vector<Fault> faults(const Capture& capture, FaultCause cause) {
  std::vector<Fault> found;
  for (const Element& element : elements(capture)) {
    if (element.kind() == ElementKind::kFault && element.fault().cause == cause) {
      found.push_back(element.fault());
    }
  }
  return found;
}

// Compares packets and elements with one buffer's listing, and adds our ranges to those of each ID.
void compare_buffer(const ReferenceRun& run, std::string_view listing,
                    std::map<uint32_t, std::string>& ranges) {
  std::vector<ReferenceRecord> records = parse_reference_listing(listing);
  std::erase_if(records, [&](const ReferenceRecord& record) { return is_fiction(run, record); });
  const bool framed = std::ranges::any_of(records, [](const ReferenceRecord& record) {
    return record.is_packet && record.trace_id != 0;
  });
  const bool decoded = run.variant != "raw_frames" && run.variant != "pkt_mon";

  const Capture whole = open(run);
  size_t compared = 0;
  for (const SourceInfo& source : whole.sources()) {
    if (source.protocol != "etm4" && source.protocol != "ete") continue;
    ++compared;
    SCOPED_TRACE(source.name);
    const uint32_t id = source.trace_id.value();
    const Capture capture = open(run, id);
    // In frames, the reference gives the offset of a run of bytes and not of the packet.
    const Comparison comparison{capture, records, id, !framed};
    EXPECT_EQ(comparison.packets(), "");
    if (!decoded || has_wrong_image(run)) continue;
    EXPECT_EQ(comparison.elements(), "");
    ranges[id] += canonical_ranges(elements(capture));
    for (const Loss& loss : capture.count().account.losses) {
      EXPECT_TRUE(!is_mismatch(loss.first.cause)) << explain(loss.first);
    }
  }
  EXPECT_GT(compared, 0U);
}

class Corpus : public testing::TestWithParam<ReferenceRun> {};

TEST_P(Corpus, AgreesWithTheReference) {
  const std::string listing = GetParam().listing();
  std::map<uint32_t, std::string> ranges;
  // Each buffer's part starts with its name.
  const std::vector<absl::string_view> parts =
      absl::StrSplit(listing, GetParam().buffer == "all" ? "Source name = " : "Using ");
  ASSERT_GT(parts.size(), 1U);
  for (const absl::string_view part : std::span(parts).subspan(1)) {
    ReferenceRun run = GetParam();
    run.buffer = std::string(part.substr(0, part.find_first_of(" .")));
    compare_buffer(run, {part.data(), part.size()}, ranges);
  }

  for (const auto& [id, actual] : ranges) {
    std::string expected = GetParam().canonical_ranges(id);
    if (constexpr std::string_view kFalse = "1aa948 1b37f4 9131\n";
        GetParam().snapshot == "ete_ip") {
      expected.erase(expected.find(kFalse), kFalse.size());
    }
    EXPECT_TRUE(actual == expected) << "the ranges of ID " << id;
  }
}

class Captures : public Corpus {};

TEST_P(Captures, DecodeTheSameInEveryWay) {
  const Capture capture = open(GetParam());
  EXPECT_EQ(difference_between_ways(capture), "");
  if (capture.trace_bytes() < 10'000) {
    EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");
  }
}

std::string run_name(const testing::TestParamInfo<ReferenceRun>& info) {
  const ReferenceRun& run = info.param;
  std::string name = fmt::format("{}_{}_{}{}", run.snapshot, run.buffer, run.variant,
                                 run.ranges > 100'000 ? "_Large" : "");
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, Corpus, testing::ValuesIn(runs()), run_name);
INSTANTIATE_TEST_SUITE_P(, Captures, testing::ValuesIn(distinct_runs()), run_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Corpus);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Captures);

TEST(CorpusIndex, HasRowsOfBothProtocols) {
  NEEDS_CORPUS();
  EXPECT_GE(reference_runs("ETMv4").size(), 13U);
  EXPECT_GE(reference_runs("ETE").size(), 40U);
}

TEST(CorpusFaults, AnExceptionAfterAReturnWithNoTargetIsAGap) {
  NEEDS_CORPUS();
  const std::vector<Fault> gaps = faults(open("ete_ip", "ETB_1", 2), FaultCause::kUnknownAddress);
  EXPECT_EQ(std::ranges::count(gaps, 0x1aa948U, &Fault::address), 1);
}

// Twice, a Q element ends at the target of a branch that the exception after it shows was not
// taken.
TEST(CorpusFaults, ATraceThatContradictsItselfDoesNotBlameTheImage) {
  NEEDS_CORPUS();
  const auto is_contradiction = [](const Fault& fault) {
    return explain(fault).starts_with("the trace contradicts itself");
  };
  EXPECT_EQ(std::ranges::count_if(faults(open("q_elem", "ETB_2", 1), FaultCause::kUnknownAddress),
                                  is_contradiction),
            2);
}

TEST(CorpusFaults, AWrongImageIsReportedAndNothingImpossibleIsListed) {
  NEEDS_CORPUS();
  for (const char* snapshot : {"juno_r1_1", "infrastructure"}) {
    const Capture capture = open(snapshot, "ETB_0", 0x10);
    EXPECT_FALSE(faults(capture, FaultCause::kUndefinedInstruction).empty());
    EXPECT_FALSE(faults(capture, FaultCause::kImpossibleOutcome).empty());
    const Counts counts = capture.count();
    EXPECT_GT(counts.ranges.size(), 100U);
    for (const auto& [range, space, count] : counts.ranges) {
      EXPECT_TRUE(range.taken || range.conditional || !is_branch(range.last));
      for (const uint64_t address : capture.code().addresses(space, range)) {
        ASSERT_NE(load<uint32_t>(capture.code().bytes(space, address).data()), 0U);
      }
    }
  }
}

TEST(CorpusFaults, AMissingImageIsNamedWithTheAddressesItWasNeededFor) {
  NEEDS_CORPUS();
  const Capture capture = open({"juno-ret-stck", "ETB_0"});
  const Loss loss = capture.count().account.losses.at(0);
  EXPECT_EQ(loss.first.cause, FaultCause::kNoCode);
  EXPECT_TRUE(capture.code().images().at(loss.image.value()).name.ends_with("kernel_dump.bin"));
  EXPECT_GE(loss.lowest_address, 0xffff000008080000);
  EXPECT_GT(loss.highest_address, loss.lowest_address);
}

class Workload : public testing::TestWithParam<const char*> {};

TEST_P(Workload, LargeTraceGivesTheTruthOnAnyNumberOfThreads) {
  NEEDS_CORPUS();
  const TempDir directory;
  directory.unpack(corpus() / "workloads" / fmt::format("{}-aarch64", GetParam()));
  const Capture capture = Capture::open(directory.path());
  EXPECT_EQ(difference_from_truth(capture, directory / "truth.json", {.threads = 1}, {2, 7}), "");
  const Account account = capture.count(kEverySplit).account;
  EXPECT_GT(account.segments, 10U);
  EXPECT_EQ(account.rejected_segments, 0U);
}

INSTANTIATE_TEST_SUITE_P(, Workload, testing::Values("sqlite", "lua", "zstd"),
                         [](const auto& each) { return std::string(each.param); });

}  // namespace
}  // namespace unspool::test
