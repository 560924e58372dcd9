// Every run of OpenCSD 1.8.0 that the corpus records, against ours with the same flags.
#include <absl/strings/match.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/bytes.h"
#include "compat/listing.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/reference_listing.h"
#include "unspool/capture.h"

namespace unspool::test {
namespace {

bool is_one_of(const std::string& name, const Lines& names) {
  return std::ranges::count(names, name) != 0;
}

bool has_wrong_image(const ReferenceRun& run) {
  return is_one_of(run.snapshot, {"juno_r1_1", "infrastructure"}) && run.protocols != "STM";
}

// Changes the reference's lines in the ways that docs/compat.md lists. Returns how many it changed.
size_t apply_differences(const ReferenceRun& run, Lines& expected, const Lines& ours) {
  size_t changed = 0;
  // It gives up at stale memory, and never reaches the end.
  if (!expected.back().starts_with("EO_TRACE")) {
    expected.emplace_back("EO_TRACE( [end-of-trace])");
    ++changed;
  }
  // It walks on from a return whose target was not traced.
  changed += std::erase_if(expected, [](const std::string& line) {
    return absl::StrContains(line, "range=0x1aa948:[0x1b37f4] num_i(9131)") ||
           absl::StrContains(line, "(first 0x6960c:");
  });
  for (size_t i = 0; i + 1 < expected.size() && i < ours.size(); ++i) {
    if (expected[i] == ours[i]) continue;
    if (is_one_of(run.snapshot, {"feat_cmpbr", "armv8_1m_branches"}) &&
        expected[i].ends_with(" BR  )")) {
      // It does not know that these branches are conditional.
      expected[i].insert(expected[i].size() - 1, " <cond>");
      ++changed;
    } else if (run.protocols == "ETMv3" && expected[i + 1] == "EXCEPTION(excep num (0x01) )") {
      // It lists an instruction that the exception cancelled.
      expected.erase(expected.begin() + static_cast<ptrdiff_t>(i));
      ++changed;
    }
  }
  return changed;
}

size_t known_differences(const ReferenceRun& run) {
  static const std::map<std::string, size_t> kCounts = {
      {"stm_only-juno ETB_1 default", 1},
      {"juno_r1_1 ETB_1 default", 1},
      {"infrastructure ETB_1 default", 1},
      {"q_elem ETB_2 default", 1},
      {"q_elem all multi_session", 1},
      {"ete_ip ETB_1 default", 1},
      {"ete_ip ETB_1 src_addr_n", 1},
      {"armv8_1m_branches etr_0 default", 6},
      {"feat_cmpbr ETB_1 default", 1},
      {"feat_cmpbr ETB_2 default", 1},
      {"feat_cmpbr ETB_3 default", 2},
      {"feat_cmpbr ETB_4 default", 1},
      {"feat_cmpbr ETB_5 default", 1},
      {"feat_cmpbr ETB_6 default", 2},
      {"am243x-r5-freertos ETB_0 with_image", 1},
      {"am243x-r5-threadx ETB_0 default", 1},
  };
  const auto found = kCounts.find(run.snapshot + " " + run.buffer + " " + run.variant);
  return found == kCounts.end() ? 0 : found->second;
}

// Without the environment variable that one row sets.
std::string flags_of(const ReferenceRun& run) { return run.options.substr(run.options.find('-')); }

// By trace ID. Bytes that are no packet are left out, as each program groups them in its own way.
std::map<uint32_t, Lines> packet_names(std::string_view listing) {
  std::map<uint32_t, Lines> names;
  for (const ReferenceRecord& record : parse_reference_listing(listing)) {
    std::string name(record.name);
    if (!record.is_packet || absl::StrContains(name, "NOTSYNC") ||
        absl::StrContains(name, "NOT_SYNC"))
      continue;
    if (name == "I_SCR_ADDR_L_32IS0") name = "I_SRC_ADDR_L_32IS0";  // its spelling mistake
    if (!absl::StrContains(name, "INCOMPLETE")) names[record.trace_id].push_back(name);
  }
  return names;
}

void check(const ReferenceRun& run) {
  SCOPED_TRACE(run.snapshot + " " + run.buffer + " " + run.variant);
  const Finished ours = lister(run.directory(), flags_of(run));
  ASSERT_EQ(ours.status, 0) << ours.err;
  const std::string reference = run.listing();

  auto our_packets = packet_names(ours.out);
  for (auto& [id, names] : packet_names(reference)) {
    // It names a last packet that is cut short as if it were whole.
    if (run.snapshot == "am243x-r5-freertos") names.pop_back();
    EXPECT_EQ(first_difference(names, our_packets[id]), "") << "packets of ID " << id;
  }
  if (has_wrong_image(run)) return;

  auto actual = element_lines(ours.out);
  auto expected = element_lines(reference);
  size_t changed = 0;
  for (auto& [id, wanted] : expected) {
    changed += apply_differences(run, wanted, actual[id]);
    EXPECT_EQ(first_difference(wanted, actual[id]), "") << "elements of ID " << id;
  }
  EXPECT_EQ(actual.size(), expected.size());
  EXPECT_EQ(changed, known_differences(run));
  const Lines remarks = {"Using ", "ID:", "####"};
  if (!absl::StrContains(reference, "fatal error")) {
    EXPECT_EQ(starting_with(ours.out, remarks), starting_with(reference, remarks));
  }
}

std::vector<ReferenceRun> runs_of(std::string_view protocol) {
  std::vector<ReferenceRun> runs = reference_runs(protocol);
  std::erase_if(runs, [&](const ReferenceRun& run) {
    return !run.protocols.starts_with(protocol) || run.variant == "with_image" ||
           run.snapshot == "bugfix-exact-match";
  });
  return runs;
}

class ListerCorpus : public testing::TestWithParam<const char*> {};

TEST_P(ListerCorpus, LargeOrSmallEachRunGivesTheReferenceLines) {
  NEEDS_CORPUS();
  const std::vector<ReferenceRun> runs = runs_of(GetParam());
  ASSERT_FALSE(runs.empty());
  for (const ReferenceRun& run : runs) check(run);
}

INSTANTIATE_TEST_SUITE_P(, ListerCorpus,
                         testing::Values("ETMv4", "ETE", "ETMv3", "PTM", "STM", "ITM"),
                         [](const auto& each) { return std::string(each.param); });

TEST(ListerLarge, AMegabyteOfTraceGivesTheReferenceLines) {
  NEEDS_CORPUS();
  const std::filesystem::path snapshot = corpus() / "coresight/bugfix-exact-match";
  const Lines expected = element_lines(read_file(snapshot / "expected/etr_0.listing.zst"))[0x12];
  EXPECT_GT(expected.size(), 1'740'344U);
  EXPECT_EQ(first_difference(expected, element_lines(lister(snapshot, "-decode_only").out)[0x12]),
            "");
}

TEST(ListerLarge, TheCortexR5RunsGiveTheReferenceLinesWithTheirFirmware) {
  NEEDS_CORPUS();
  for (const ReferenceRun& run : reference_runs("ETMv3")) {
    if (run.variant != "with_image") continue;
    const std::string firmware = run.snapshot.substr(run.snapshot.rfind('-') + 1) + ".out";
    if (!exists(run.directory() / firmware)) GTEST_SKIP() << "the corpus lacks " << firmware;
    check(run);
  }
}

// A range that cannot have run: it ends in an unconditional branch that is not taken, or it walks
// through zeroed code.
bool is_impossible(const ReferenceRecord& record, const Code& code, SpaceId space) {
  if (record.has(") N ") && !record.has("<cond>")) return true;
  const Range range = record.element().value().range();
  for (uint64_t address = range.start; address < range.end; address += 4) {
    const Bytes bytes = code.bytes(space, address);
    if (bytes.size() >= 4 && load<uint32_t>(bytes.data()) == 0) return true;
  }
  return false;
}

// A reference's element lines, less what it makes of the code from each impossible range to the
// next traced address.
std::map<uint32_t, Lines> without_false_ranges(const std::filesystem::path& snapshot,
                                               const std::string& variant) {
  const std::string listing = read_file(snapshot / "expected" / variant / "ETB_0.listing.zst");
  const Capture capture = Capture::open(snapshot.string());
  const SpaceId space = capture.count().ranges.at(0).space;  // every core has the same dump
  struct Source {
    size_t elements = 0;
    bool astray = false;
    bool in_exception = false;  // its address says where a walk ends, not where one starts
  };
  std::map<uint32_t, Source> sources;
  std::map<uint32_t, Lines> all = element_lines(listing);
  std::map<uint32_t, Lines> kept;
  for (const ReferenceRecord& record : parse_reference_listing(listing)) {
    Source& source = sources[record.trace_id];
    if (record.is_packet) {
      if (record.name == "I_EXCEPT") source.in_exception = true;
      if (record.name.starts_with("I_ADDR") && !std::exchange(source.in_exception, false))
        source.astray = false;
      continue;
    }
    const std::string& line = all[record.trace_id].at(source.elements++);
    const bool is_range = record.name == "INSTR_RANGE";
    if (is_range && is_impossible(record, capture.code(), space)) source.astray = true;
    if (record.name == "EXCEPTION") source.astray = false;
    if (!source.astray || !(is_range || record.name == "ADDR_NACC"))
      kept[record.trace_id].push_back(line);
  }
  return kept;
}

bool is_complaint(const std::string& line) { return line.starts_with("NO_SYNC( [bad-"); }

// The kernel dump of these is not the code that ran. OpenCSD walks it regardless.
TEST(ListerLarge, WithAWrongImageOursAreTheReferenceLinesLessItsFalseRanges) {
  NEEDS_CORPUS();
  for (const char* name : {"juno_r1_1", "infrastructure"}) {
    const std::filesystem::path snapshot = corpus() / "coresight" / name;
    const std::string listing = lister(snapshot, "-decode_only").out;
    auto ours = element_lines(listing);
    EXPECT_GT(ours[0x10].size(), 2000U) << name;
    for (auto& [id, expected] : without_false_ranges(snapshot, ".")) {
      std::erase_if(expected, is_complaint);
      std::erase_if(ours[id], is_complaint);
      EXPECT_EQ(first_difference(expected, ours[id]), "") << name << ", ID " << id;
    }
    EXPECT_TRUE(absl::StrContains(listing, "NO_SYNC( [bad-program-image])"));
    const std::string checks =
        "-decode_only -aa64_opcode_chk -direct_br_cond -strict_br_cond -range_cont";
    EXPECT_TRUE(element_lines(lister(snapshot, checks).out) == element_lines(listing));
  }
}

// With a check on, OpenCSD stops at zeroed code and waits for a sync point, where we go on at the
// next address. It still lists the other false ranges.
TEST(ListerLarge, WithItsChecksOnTheReferenceLacksOnlyWhatItSkipsAfterAnError) {
  NEEDS_CORPUS();
  const std::filesystem::path snapshot = corpus() / "coresight/juno_r1_1";
  auto ours = element_lines(lister(snapshot, "-decode_only -aa64_opcode_chk").out);
  const auto is_range = [](const std::string& line) { return line.starts_with("INSTR_RANGE"); };
  for (auto& [id, each] : ours) std::erase_if(each, std::not_fn(is_range));
  for (const char* variant : {"aa64_opcode_chk", "range_limit_100"}) {
    size_t errors = 0;
    for (auto& [id, expected] : without_false_ranges(snapshot, variant)) {
      std::erase_if(expected,
                    [&](const auto& line) { return !is_range(line) && !is_complaint(line); });
      // From one error to the next, its ranges are consecutive ones of ours.
      auto next = ours[id].begin();
      for (auto from = expected.begin();; ++errors) {
        const auto to = std::find_if(from, expected.end(), is_complaint);
        const auto found =
            from == expected.begin() ? next : std::search(next, ours[id].end(), from, to);
        ASSERT_TRUE(ours[id].end() - found >= to - from && std::equal(from, to, found))
            << variant << ", ID " << id << ", after error " << errors;
        next = found + (to - from);
        if (to == expected.end()) {
          EXPECT_TRUE(from == to || next == ours[id].end()) << variant << ", ID " << id;
          break;
        }
        from = to + 1;
      }
    }
    EXPECT_EQ(errors, 19U) << variant;
  }
}

// OpenCSD reads ITM only from a synchronisation packet to the first bad one.
TEST(ListerLarge, SwoCapturesGiveTheReferenceLinesAndMore) {
  NEEDS_CORPUS();
  const std::pair<const char*, const char*> captures[] = {
      {"stm32h747-dwt-watch", "SWO.listing.zst"},
      {"stm32h7b3-reset", "from_byte_128/SWO.listing.zst"}};
  for (const auto& [name, file] : captures) {
    const std::filesystem::path snapshot = corpus() / "swo" / name;
    Lines reference = element_lines(read_file(snapshot / "expected" / file)).begin()->second;
    std::erase_if(reference, [](const std::string& line) { return !line.starts_with("ITMTRACE"); });
    const Lines ours = element_lines(lister(snapshot, "-decode_only").out).begin()->second;
    EXPECT_GT(reference.size(), 1000U);
    EXPECT_GT(ours.size(), reference.size());
    EXPECT_FALSE(std::ranges::search(ours, reference).empty()) << name;
  }
}

}  // namespace
}  // namespace unspool::test
