// Real recordings against OpenCSD's, libipt's and perf's results, and the workloads against truth.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "perf/harness.h"
#include "support/decoding.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/reference_listing.h"
#include "support/workload.h"

namespace unspool::test {
namespace {

// Calls `visit` with each packet's source, element and bytes.
template <typename Visit>
void for_each_packet(const Capture& capture, const Visit& visit) {
  Reader reader = capture.read({.packets = true});
  while (const std::optional<Batch> batch = reader.next())
    for (const Element& element : batch->elements)
      if (element.kind() == ElementKind::kPacket)
        visit(capture.sources()[batch->source], element, batch->bytes(element.packet().bytes));
}

bool is_whole(std::string_view packet) {
  return packet != "I_NOT_SYNC" && packet != "I_INCOMPLETE_EOT";
}

// The traced programs may not be stored, so they are used only if this names their directory.
const char* images() { return std::getenv("UNSPOOL_CORPUS_IMAGES"); }

class Simpleperf : public testing::TestWithParam<std::string> {
 protected:
  static std::filesystem::path folder() {
    return corpus() / "perf" / ("arm-simpleperf-" + GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(Corpus, Simpleperf,
                         testing::Values("ete-small", "etm4-kernel", "etm4-loop", "etm4-loop-v0",
                                         "etm4-two-cpus-v0"));

TEST_P(Simpleperf, HasOpenCsdsPackets) {
  NEEDS_CORPUS();
  const Capture capture = Capture::open(folder() / "perf.data");
  EXPECT_EQ(capture.kind(), "simpleperf recording");
  std::map<uint32_t, std::vector<std::vector<uint8_t>>> ours;
  for_each_packet(capture, [&](const SourceInfo& source, const Element& element, Bytes bytes) {
    if (!is_whole(element.packet().name)) return;
    ours[source.protocol == "ete" ? 0 : *source.trace_id].emplace_back(bytes.begin(), bytes.end());
  });

  const std::string listing = read_file(folder() / "expected/aux.listing.zst");
  decltype(ours) theirs;
  for (const ReferenceRecord& record : parse_reference_listing(listing)) {
    if (record.is_packet && is_whole(record.name))
      theirs[record.trace_id].push_back(record.packet_bytes());
  }
  ASSERT_FALSE(theirs.empty());
  EXPECT_EQ(ours.size(), theirs.size());
  for (const auto& [id, packets] : theirs) {
    const auto same = std::ranges::mismatch(packets, ours[id]).in1 - packets.begin();
    EXPECT_EQ(same, packets.size()) << id;
    EXPECT_EQ(same, ours[id].size()) << id;
  }

  const std::string records = read_file(folder() / "expected/aux-records.tsv");
  const auto truncated = std::ranges::count_if(
      lines(records), [](const std::string& line) { return holds(line, "\t0x1\t"); });
  EXPECT_EQ(std::ranges::count(story(capture), "lost_data"), truncated);
  EXPECT_EQ(difference_between_ways(capture), "");
}

TEST(SimpleperfPrograms, GiveOpenCsdsRanges) {
  NEEDS_CORPUS();
  if (images() == nullptr) GTEST_SKIP() << "UNSPOOL_CORPUS_IMAGES is not set";
  for (const auto& [name, id] :
       {std::pair("ete-small", "10"), {"etm4-loop", "1e"}, {"etm4-loop-v0", "1a"}}) {
    const auto folder = corpus() / "perf" / fmt::format("arm-simpleperf-{}", name);
    const Capture capture = Capture::open(folder / "perf.data", {.symfs = images()});
    EXPECT_EQ(canonical_ranges(elements(capture)),
              read_file(folder / fmt::format("expected/with_image/aux.{}.ranges.zst", id)))
        << name;
  }
}

TEST(SimpleperfMissingTrace, IsAFaultForEachRecord) {
  NEEDS_CORPUS();
  const std::string path = corpus() / "perf/arm-simpleperf-missing-aux/perf.data";
  EXPECT_EQ(story(Capture::open(path)), Lines(6, "lost_data"));
  const Finished finished = run_unspool({"profile", path});
  EXPECT_EQ(finished.status, 1);
  EXPECT_PRED2(holds, finished.err, "did not save");
}

class Quipper : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Corpus, Quipper,
                         testing::Values("x86-quipper-pt/perf.data.intel_pt-4.14",
                                         "x86-quipper-pt-pipe/perf.data.piped.intel_pt-4.14"));

TEST_P(Quipper, HasLibiptsPackets) {
  NEEDS_CORPUS();
  const auto path = corpus() / "perf" / GetParam();
  std::map<uint32_t, Lines> ours;
  for_each_packet(Capture::open(path),
                  [&](const SourceInfo& source, const Element& element, Bytes) {
                    if (std::string_view(element.packet().name) != "pad")
                      ours[*source.cpu].push_back(
                          fmt::format("{:016x}  {}", element.offset(), element.packet().name));
                  });
  EXPECT_EQ(ours.size(), 2);
  for (const uint32_t cpu : {0, 3}) {
    Lines theirs =
        lines(read_file(path.parent_path() / fmt::format("expected/cpu{}.packets.txt.zst", cpu)));
    for (std::string& line : theirs) line.erase(std::min(line.find(' ', 18), line.size()));
    EXPECT_TRUE(ours[cpu] == theirs) << ours[cpu].size() << " against " << theirs.size();
  }
}

// With no images, the listing is only where tracing starts. perf also lists where it gets back in
// step, and the samples of another event.
TEST_P(Quipper, StartsWherePerfSays) {
  NEEDS_CORPUS();
  const std::string path = corpus() / "perf" / GetParam();
  const TempDir nothing;
  const Capture capture = Capture::open(path, {.symfs = nothing.path()});
  EXPECT_EQ(difference_between_ways(capture), "");
  const Lines ours = lines(perf_script(capture));
  const std::string theirs =
      output_of({"sh", "-c", R"(cat "$0" | perf script -i "$1" --itrace=b --symfs "$2")", path,
                 holds(GetParam(), "piped") ? "-" : path, nothing.path()});
  EXPECT_GE(ours.size(), 8);
  // A pipe this old has no names for its events, and perf pads to one that it makes up.
  const auto unpadded = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  for (const std::string& line : ours) EXPECT_TRUE(holds(unpadded(theirs), unpadded(line))) << line;
}

TEST(Dynamorio, SidebandFilesNameTheProgram) {
  NEEDS_CORPUS();
  const std::string folder = corpus() / "intel-pt/dynamorio-hello/";
  const TempDir root;
  OpenOptions options{.symfs = root.path(),
                      .settings = {{"SIDEBAND", folder + "primary.sideband.pevent," + folder +
                                                    "secondary.sideband.pevent"},
                                   {"SAMPLE_TYPE", "0x10086"},
                                   {"TIME_SHIFT", "31"},
                                   {"TIME_MULT", "581029125"},
                                   {"TIME_ZERO", "18444502336406842448"},
                                   {"CPU", "6/85/4"},
                                   {"MTC_FREQ", "3"},
                                   {"NOMINAL_RATIO", "37"},
                                   {"CPUID_15_EAX", "2"},
                                   {"CPUID_15_EBX", "308"}}};
  const Lines told = story(Capture::open(folder + "pt.bin", options));
  ASSERT_FALSE(told.empty());
  EXPECT_EQ(told, Lines(told.size(), "no_code hello"));

  if (images() == nullptr) return;
  options.symfs = images();
  Lines ran;
  for (const uint64_t address : addresses(Capture::open(folder + "pt.bin", options)))
    ran.push_back(fmt::format("{:x}", address));
  EXPECT_EQ(ran, lines(read_file(folder + "expected/insns.txt.zst")));
}

class Workloads : public testing::TestWithParam<std::string> {
 protected:
  static std::filesystem::path folder() {
    return corpus() / "workloads" / (GetParam() + "-x86_64");
  }
};

INSTANTIATE_TEST_SUITE_P(Corpus, Workloads, testing::Values("sqlite", "lua", "zstd"));

TEST_P(Workloads, GiveTheTruthLarge) {
  NEEDS_CORPUS();
  const TempDir directory;
  const Capture capture =
      open_bytes(directory, read_bytes(folder() / "perf.data.zst"), {.symfs = folder()});
  EXPECT_EQ(difference_from_truth(capture, folder() / "truth.json", {.time = false}), "");
}

TEST_P(Workloads, BeginWithPerfsOwnLinesLarge) {
  NEEDS_CORPUS();
  const std::vector<uint8_t> trace = read_bytes(folder() / "timed.pt.zst");
  const size_t size = as_text(trace).find("\x02\x82\x02\x82\x02\x82\x02\x82", 80'000);
  PerfWriter perf({.per_cpu = false, .timed = false});
  perf.intel_pt()
      .at(0, 0, 42, 42)
      .comm(GetParam(), true)
      .mmap(0x401000, 0x200000, 0x1000, "/" + GetParam());
  const TempDir directory;
  const Capture capture =
      open_bytes(directory, perf.trace(Bytes(trace).first(size)).file(), {.symfs = folder()});

  Lines ours = lines(perf_script(capture));
  Lines theirs = lines(output_of(
      {"perf", "script", "-i", directory / "perf.data", "--symfs", folder(), "--itrace=b"}));
  EXPECT_GT(theirs.size(), 20'000);
  ASSERT_EQ(ours.size(), theirs.size());
  // Nothing runs at the target of the last branch, so we show the trace as ending there.
  ours.pop_back();
  theirs.pop_back();
  const auto [a, b] = std::ranges::mismatch(ours, theirs);
  if (a != ours.end() && b != theirs.end()) ADD_FAILURE() << *a << "\n" << *b;
}

}  // namespace
}  // namespace unspool::test
