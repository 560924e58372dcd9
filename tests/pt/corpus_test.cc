// Captures from real processors against libipt's listings, and the workloads against their truth.
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "flow/outcomes.h"
#include "pt/harness.h"
#include "support/decoding.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/workload.h"

namespace unspool::test {
namespace {

// A buffer can end anywhere, and some have a stray byte after that.
constexpr uint64_t kLongestTail = 16;

struct Recorded {
  std::string name;
  std::string trace;
  std::string expected;  // the start of its listings' names
  PtSettings settings;
};

void PrintTo(const Recorded& recorded, std::ostream* out) { *out << recorded.trace; }

std::vector<Recorded> captures() {
  std::vector<Recorded> all = {
      {"DynamorioHello",
       "dynamorio-hello/pt.bin",
       "dynamorio-hello/expected/",
       {{"CPU", "6/85/4"},
        {"MTC_FREQ", "3"},
        {"NOMINAL_RATIO", "37"},
        {"CPUID_15_EAX", "2"},
        {"CPUID_15_EBX", "308"}}},
      {"KvmGuestsLarge", "kvm-guests/snapshot.pt", "kvm-guests/expected/"},
      {"LldbLoop", "lldb-loop/3842849.trace", "lldb-loop/expected/"},
      {"LldbCore45", "lldb-two-cores/cores/45.intelpt_trace", "lldb-two-cores/expected/cpu45."},
      {"LldbCore51", "lldb-two-cores/cores/51.intelpt_trace", "lldb-two-cores/expected/cpu51."},
      {"Mt19937Large", "simple-pt-mt19937/ptout.0", "simple-pt-mt19937/expected/"},
      {"UserNoretcomp", "user-noretcomp/traced_data.bin", "user-noretcomp/expected/"}};
  for (const std::string program : {"ls", "sleep"}) {
    for (int cpu = 0; cpu < 4; ++cpu) {
      all.push_back({fmt::format("{}{}{}", program, cpu, cpu == 3 ? "Large" : ""),
                     fmt::format("simple-pt-{}/ptout.{}", program, cpu),
                     fmt::format("simple-pt-{}/expected/cpu{}.", program, cpu),
                     {{"CPU", "6/94/3"},
                      {"MTC_FREQ", "0"},
                      {"NOMINAL_RATIO", "35"},
                      {"CPUID_15_EAX", "2"},
                      {"CPUID_15_EBX", "292"}}});
    }
  }
  return all;
}

// A packet as ptdump shows it, but for the columns that repeat its payload.
std::string as_ptdump(std::string_view name, std::span<const Field> fields) {
  const auto value = [&](size_t index) { return fields[index].value; };
  if (name.starts_with("tnt")) {
    std::string marks;
    for (auto left = Outcomes::from_word(value(0)); !left.empty(); left.drop(1)) {
      marks += left.front() ? '!' : '.';
    }
    return marks;
  }
  if (name.starts_with("tip") || name == "fup") {
    return value(0) == 0 ? "0:<suppressed>" : fmt::format("{}:{:016x}", value(0), value(1));
  }
  if (name == "mode.exec") return value(0) == 64 ? "cs.l" : value(0) == 32 ? "cs.d" : "";
  if (name == "mode.tsx") return value(0) != 0 ? "intx" : value(1) != 0 ? "abrt" : "";
  if (name == "pip") return fmt::format("{:x}{}", value(0), value(1) != 0 ? ",nr" : "");
  if (name == "tma") return fmt::format("{:x},{:x}", value(0), value(1));
  return fields.empty() ? "" : fmt::format("{:x}", value(0));
}

std::vector<std::string_view> words(std::string_view line) {
  std::vector<std::string_view> result;
  for (const auto word :
       absl::StrSplit(absl::string_view(line.data(), line.size()), ' ', absl::SkipEmpty())) {
    result.emplace_back(word.data(), word.size());
  }
  return result;
}

std::string without_repeats(std::string_view line) {
  const std::vector<std::string_view> all = words(line);
  std::string payload(all.size() > 2 ? all[2] : "");
  if (payload.ends_with(':')) payload += all.back();
  if (payload.ends_with(',')) payload += all[3];
  return fmt::format("{} {} {}", all[0], all[1], payload);
}

class Captures : public testing::TestWithParam<Recorded> {
 protected:
  static Capture open() {
    return pt_capture(read_bytes(corpus() / "intel-pt" / GetParam().trace), {},
                      GetParam().settings);
  }
  static std::vector<std::string> listing(const std::string& name) {
    const auto path = corpus() / "intel-pt" / (GetParam().expected + name + ".txt.zst");
    std::vector<std::string> all =
        exists(path) ? lines(read_file(path)) : std::vector<std::string>{};
    std::erase_if(all, [](const std::string& line) { return line.starts_with('['); });
    return all;
  }
};

class TimedCaptures : public Captures {};

std::vector<Recorded> timed_captures() {
  std::vector<Recorded> all = captures();
  std::erase_if(all, [](const Recorded& each) { return each.settings.empty(); });
  return all;
}

constexpr auto kByName = [](const auto& test) { return test.param.name; };
INSTANTIATE_TEST_SUITE_P(Corpus, Captures, testing::ValuesIn(captures()), kByName);
INSTANTIATE_TEST_SUITE_P(Corpus, TimedCaptures, testing::ValuesIn(timed_captures()), kByName);

TEST_P(Captures, HaveLibiptsPackets) {
  NEEDS_CORPUS();
  const std::vector<std::string> expected = listing("packets");
  size_t count = 0;
  Reader reader = open().read({.packets = true});
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() != ElementKind::kPacket) continue;
      const std::string_view name = element.packet().name;
      if (name == "pad") continue;
      ASSERT_LT(count, expected.size());
      ASSERT_EQ(fmt::format("{:016x} {} {}", element.offset(), name,
                            as_ptdump(name, batch->fields(element.packet().fields))),
                without_repeats(expected[count++]));
    }
  }
  EXPECT_EQ(count, expected.size());
}

// With no code, every fault but these would be ours.
TEST_P(Captures, AreInOrderButForTheirCode) {
  NEEDS_CORPUS();
  const Capture capture = open();
  for (const Element& element : elements(capture)) {
    if (element.kind() != ElementKind::kFault) continue;
    const FaultCause cause = element.fault().cause;
    const bool at_end = element.offset() + kLongestTail >= capture.trace_bytes();
    EXPECT_TRUE(cause == FaultCause::kNoCode || cause == FaultCause::kNoSync || at_end)
        << name(cause) << " at " << element.offset();
  }
}

// The two differ in how long they take a cycle to be, and so only between MTCs.
TEST_P(TimedCaptures, HaveLibiptsTime) {
  NEEDS_CORPUS();
  const std::vector<Element> all = elements(open());
  const PtSettings& settings = GetParam().settings;
  const uint64_t period = std::stoul(settings.at("CPUID_15_EBX")) / 2
                          << std::stoul(settings.at("MTC_FREQ"));
  auto next = all.begin();
  uint64_t now = 0;
  size_t cycs = 0;
  size_t far_off = 0;
  size_t held = 0;
  for (const std::string& line : listing("packets-time")) {
    const std::vector<std::string_view> columns = words(line);
    for (; next != all.end() && next->offset() <= std::stoull(line, nullptr, 16); ++next) {
      if (next->kind() == ElementKind::kTime && next->time().kind == TimeKind::kTimestamp) {
        now = next->time().value;
      }
    }
    if (now == 0 || columns.size() < 4 || columns.end()[-2] != "tsc") continue;
    const uint64_t theirs = std::stoull(std::string(columns.back()), nullptr, 16);
    if (columns[1] == "cyc") {
      ++cycs;
      if (std::max(now, theirs) - std::min(now, theirs) > period / 10) ++far_off;
    } else if (columns[1] != "tsc" && now > theirs) {
      // libipt steps back at a repeated MTC, and can miss a CYC between TSC and TMA.
      ASSERT_LT(now - theirs, period) << line;
      ++held;
    } else {
      ASSERT_EQ(now, theirs) << line;
    }
  }
  EXPECT_LT(far_off * 50, cycs);
  EXPECT_LE(held * 1000, cycs);
}

class Workloads : public testing::TestWithParam<std::tuple<std::string, std::string>> {};
INSTANTIATE_TEST_SUITE_P(Large, Workloads,
                         testing::Combine(testing::Values("sqlite", "lua", "zstd"),
                                          testing::Values("timed", "plain")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

TEST_P(Workloads, GiveTheTruth) {
  NEEDS_CORPUS();
  const auto& [program, trace] = GetParam();
  const std::filesystem::path folder = corpus() / "workloads" / (program + "-x86_64");
  const TempDir directory;
  const std::string path = directory.write("trace", read_file(folder / (trace + ".pt.zst")));
  const Capture capture = Capture::open(path, {.elfs = {{folder / program}}});

  const unsigned threads =
      (program == "sqlite") == (trace == "timed") ? (program == "lua" ? 1 : 7) : 2;
  EXPECT_EQ(
      difference_from_truth(capture, folder / "truth.json", {.threads = threads, .time = false}),
      "");

  const Account account = capture.count(kEverySplit).account;
  EXPECT_GT(account.segments, 10 * account.rejected_segments);
}

// With no settings a cycle's length is measured between two PSBs, so the state takes longer to
// settle.
TEST(LargeWorkload, IsSplitWhenTimeIsKept) {
  NEEDS_CORPUS();
  const std::filesystem::path folder = corpus() / "workloads/zstd-x86_64";
  const TempDir directory;
  const std::string path = directory.write("trace", read_file(folder / "timed.pt.zst"));
  const PtSettings known = {
      {"MTC_FREQ", "3"}, {"NOMINAL_RATIO", "30"}, {"CPUID_15_EAX", "2"}, {"CPUID_15_EBX", "250"}};
  for (const PtSettings& settings : {known, PtSettings{}}) {
    Reader reader =
        Capture::open(path, {.elfs = {{folder / "zstd"}}, .settings = settings}).read(kEverySplit);
    while (reader.next()) {
    }
    const Account account = reader.account();
    EXPECT_EQ(account.faults, 0U);
    EXPECT_GT(account.segments, 5 * account.rejected_segments) << settings.size();
  }
}

}  // namespace
}  // namespace unspool::test
