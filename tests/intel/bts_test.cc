// All of these traces are synthetic.
#include <elf.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "encoders/linux_run.h"
#include "intel/harness.h"
#include "support/paths.h"
#include "support/workload.h"

namespace unspool::test {
namespace {

constexpr uint64_t kKernel = LinuxRun::kKernel;

const std::vector<CodeAt> kCode = {{0x1000,
                                    {
                                        0x90,                          // 1000 nop
                                        0x75, 0x05,                    // 1001 jne 1008
                                        0xe8, 0x06, 0x00, 0x00, 0x00,  // 1003 call 100e
                                        0x0f, 0x05,                    // 1008 syscall
                                        0x66, 0x90,                    // 100a nop
                                        0xeb, 0xf2,                    // 100c jmp 1000
                                        0x90,                          // 100e nop
                                        0xc3,                          // 100f ret
                                        0x0f, 0x0b,                    // 1010 ud2
                                    }},
                                   {kKernel, {0x90, 0x48, 0xcf}}};  // nop; iretq

Capture bts_capture(std::vector<uint8_t> trace, const std::vector<CodeAt>& code,
                    const std::map<std::string, std::string>& values = {}) {
  Settings settings;
  for (const auto& [name, value] : values) settings.set(name, value);
  return make_capture(bts::make_protocol(settings, nullptr), std::move(trace), code);
}

// Without the contexts and the end.
Lines decode(const BtsRecords& records, const std::map<std::string, std::string>& settings = {}) {
  const Capture capture = bts_capture(records.bytes(), kCode, settings);
  EXPECT_EQ(difference_between_ways(capture), "");
  Lines all = described(capture);
  std::erase_if(all, [](const std::string& line) {
    return line.starts_with("context") || line.starts_with("boundary end");
  });
  return all;
}

TEST(Bts, FollowsRecordsThroughBranchesNotTaken) {
  EXPECT_EQ(
      decode(BtsRecords().start(0x1000).branch(0x1003, 0x100e).filler().branch(0x100f, 0x1008)),
      (Lines{"boundary on filter address=1000",
             "range 1000-1003 2 x86-64 jump conditional not_taken",
             "range 1003-1008 1 x86-64 call taken", "range 100e-1010 2 x86-64 return taken"}));
}

TEST(Bts, StartsAtTheOldestBranchAndEndsAtTheGivenPc) {
  EXPECT_EQ(decode(BtsRecords().branch(0x1003, 0x100e), {{"PC", "0x100f"}}),
            (Lines{"boundary on filter address=1003", "range 1003-1008 1 x86-64 call taken",
                   "range 100e-100f 1 x86-64 other"}));
}

TEST(Bts, AnEndRecordIncludesOnlyAnIndirectBranch) {
  EXPECT_EQ(decode(BtsRecords().start(0x1008).end(0x1008).start(0x100a).end(0x100c)),
            (Lines{"boundary on filter address=1008", "range 1008-100a 1 x86-64 far_call taken",
                   "boundary off filter", "boundary on filter address=100a",
                   "range 100a-100c 1 x86-64 other", "boundary off filter"}));
}

TEST(Bts, AnInterruptedInstructionHasNotRun) {
  // No branch; a branch to elsewhere; a return, which cannot enter the kernel.
  for (const auto& [start, at] :
       {std::pair{0x100aU, 0x100aU}, {0x100a, 0x100c}, {0x100e, 0x100f}}) {
    const Capture capture = bts_capture(
        BtsRecords().start(start).branch(at, kKernel).branch(kKernel + 1, at).bytes(), kCode);
    std::vector<uint64_t> expected = {kKernel, kKernel + 1};
    if (start != at) expected.insert(expected.begin(), start);
    EXPECT_EQ(addresses(capture), expected);
    const std::vector<Element> all = elements(capture);
    const auto found = std::ranges::find(all, ElementKind::kException, &Element::kind);
    ASSERT_NE(found, all.end());
    EXPECT_EQ(found->exception().return_address, at);
  }
  EXPECT_EQ(decode(BtsRecords().start(0x1010).branch(0x1010, kKernel)),
            (Lines{"boundary on filter address=1010", "exception return=1010"}));
}

TEST(Bts, AnInterruptAtLowAddressesNeedsAnImageThatHasAgreed) {
  EXPECT_EQ(decode(BtsRecords().branch(0x100c, 0x1000).branch(0x1001, 0x100e)).back(),
            "exception return=1001");
  EXPECT_EQ(decode(BtsRecords().start(0x1000).branch(0x1001, 0x100e)),
            (Lines{"boundary on filter address=1000", "fault impossible_outcome address=1001"}));
}

TEST(Bts, WithTheKernelFilteredOutOnlyTheWayBackIsRecorded) {
  const uint64_t sysret = kKernel + 0x5000;
  EXPECT_EQ(
      addresses(bts_capture(
          BtsRecords().branch(sysret, 0x1008).branch(sysret, 0x100a).branch(0x100c, 0x1000).bytes(),
          kCode)),
      (std::vector<uint64_t>{0x1008, 0x100a, 0x100c}));
  // A signal handler: nothing says how much ran before it.
  EXPECT_EQ(decode(BtsRecords().start(0x100a).branch(sysret, 0x100e).branch(0x100f, 0x1008)),
            (Lines{"boundary on filter address=100a", "fault unknown_address address=100a",
                   "boundary off filter", "boundary on filter address=100e",
                   "range 100e-1010 2 x86-64 return taken"}));
}

TEST(Bts, ResumesAtTheFirstBranchThatIsInTheImages) {
  EXPECT_EQ(
      decode(BtsRecords().branch(0x100f, 0x9000).branch(0x9004, 0x100a).branch(0x100c, 0x1000)),
      (Lines{"boundary on filter address=100f", "range 100f-1010 1 x86-64 return taken",
             "fault no_code address=9004", "range 100a-100e 2 x86-64 jump taken"}));
}

TEST(Bts, ALostRecordIsAFault) {
  EXPECT_EQ(decode(BtsRecords().start(0x1000).branch(0x100f, 0x100a).branch(0x100c, 0x1000)),
            (Lines{"boundary on filter address=1000", "fault untraced_branch address=1003",
                   "range 100a-100e 2 x86-64 jump taken"}));
}

TEST(Bts, ListsRecordsAndReportsACutOne) {
  std::vector<uint8_t> trace =
      BtsRecords(32).start(0x1000).branch(0x1001, 0x1008, true).filler().end(0x1008).bytes();
  trace.resize(trace.size() + 5);
  const Capture capture = bts_capture(trace, kCode, {{"BITS", "32"}});
  EXPECT_EQ(described(capture, {.packets = true}),
            (Lines{"packet START to=1000", "packet BRANCH from=1001 to=1008 predicted=1",
                   "packet FILLER", "packet END from=1008", "fault cut_packet"}));
  EXPECT_EQ(capture.count().account.faults, 1);
}

TEST(Bts, GivesBackRandomRuns) {
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    const LinuxRun run(seed);
    std::vector<uint64_t> expected = addresses_of(run.steps);
    const Capture whole = bts_capture(encode_bts(run.steps), run.code);
    ASSERT_EQ(addresses(whole), expected) << seed;
    ASSERT_EQ(difference_between_ways(whole), "") << seed;

    std::erase_if(expected, [](uint64_t address) { return address >= kKernel; });
    const Capture user = bts_capture(encode_bts(run.steps, 64, kKernel), {run.code[0]});
    ASSERT_EQ(addresses(user), expected) << seed;
    ASSERT_EQ(user.count().account.faults, 0) << seed;
    ASSERT_EQ(difference_between_ways(user), "") << seed;
  }
}

TEST(Bts, DamageGivesOneResultHoweverItIsSplit) {
  std::mt19937_64 random(1);
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    const LinuxRun run(seed, 1500);
    std::vector<uint8_t> trace = encode_bts(run.steps);
    for (int i = 0; i < 30; ++i) trace[random() % trace.size()] ^= 1 << random() % 8;
    if (seed % 3 == 0) trace.erase(trace.end() - 500);
    const Capture capture = bts_capture(trace, run.code);
    ASSERT_GT(capture.count().account.faults, 0);
    ASSERT_EQ(difference_between_ways(capture), "") << seed;
  }
}

TEST(Bts, AWrongProgramGivesAFaultAndNothingThatDidNotRun) {
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    const LinuxRun run(seed);
    const Capture capture =
        bts_capture(encode_bts(run.steps, 64, kKernel), {LinuxRun(seed + 100, 100).code[0]});
    // Two programs can agree until their first branch.
    const std::vector<uint64_t> listed = addresses(capture);
    std::vector<uint64_t> ran = addresses_of(run.steps);
    ran.resize(listed.size());
    EXPECT_EQ(listed, ran) << seed;
    const Account account = capture.count().account;
    EXPECT_TRUE(std::ranges::any_of(
        account.losses, [](const Loss& loss) { return is_mismatch(loss.first.cause); }));
  }
}

TEST(Bts, SplitsOnRecords) {
  const LinuxRun run(1, 20000);
  const Account account = bts_capture(encode_bts(run.steps), run.code)
                              .count({.threads = 2, .tuning = {.segment_bytes = 1000}})
                              .account;
  EXPECT_GT(account.segments, 50);
  EXPECT_EQ(account.rejected_segments, 0);
}

TEST(Bts, ARingStartsAtItsHeadAndRecordsShowTheirWidth) {
  const X86Program program(3);
  std::vector<X86Step> steps = program.run(3, 2000, 0);
  while (steps.back().kind != InstructionKind::kOther) steps.pop_back();
  steps.pop_back();
  const TempDir dir;
  OpenOptions options{.elfs = {{dir.write("program", elf_of(program.code(), program.base()))}},
                      .protocol = "bts"};
  for (const unsigned bits : {32, 64}) {
    std::vector<uint8_t> ring = encode_bts(steps, bits);
    const size_t head = 7 * 3 * bits / 8;
    std::ranges::rotate(ring, ring.end() - static_cast<ptrdiff_t>(head));
    ring.resize(ring.size() + 8);  // a page does not hold a whole number of records
    options.settings = {{"HEAD", std::to_string(head)}};
    const Capture capture = Capture::open(dir.write("ring", ring), options);
    EXPECT_EQ(addresses(capture), addresses_of(steps));
    EXPECT_EQ(capture.count().account.faults, 0);
  }
  options.settings = {{"HEAD", "25"}};
  EXPECT_NE(refusal(dir / "ring", options).find("not at a record"), std::string::npos);
  options.settings = {{"BITS", "16"}};
  EXPECT_NE(refusal(dir / "ring", options).find("BITS is 16"), std::string::npos);
  options.settings = {{"ISA", "z80"}};
  EXPECT_NE(refusal(dir / "ring", options).find("x86-32"), std::string::npos);
}

TEST(Bts, TheInstructionSetComesFromTheElfFileOrASetting) {
  // In 32-bit code 0x40 is an instruction, and in 64-bit code a prefix.
  const std::vector<uint8_t> code = {0x40, 0x90, 0xeb, 0xfc};
  const TempDir dir;
  const std::string trace =
      dir.write("trace", BtsRecords().start(0x1000).branch(0x1002, 0x1000).bytes());
  const auto count = [&](uint16_t machine, std::map<std::string, std::string> settings) {
    return addresses(
               Capture::open(trace, {.elfs = {{dir.write("elf", elf_of(code, 0x1000, machine))}},
                                     .protocol = "bts",
                                     .settings = std::move(settings)}))
        .size();
  };
  EXPECT_EQ(count(EM_X86_64, {}), 2);
  EXPECT_EQ(count(EM_386, {}), 3);
  EXPECT_EQ(count(EM_X86_64, {{"isa", "X86-32"}}), 3);
}

// As perf would record user code: a system call shows only by the way back from it. The run comes
// from the PT trace, and truth.json, which QEMU made, vouches for both.
void write_as_bts(const Capture& pt, const std::string& path) {
  std::ofstream out(path, std::ios::binary);
  BtsRecords records;
  std::optional<Range> last;
  Reader reader = pt.read({.time = false});
  while (const std::optional<Batch> batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() != ElementKind::kRange) continue;
      const Range& range = element.range();
      if (!last) {
        records.start(range.start);
      } else if (last->last == InstructionKind::kFarCall || !is_branch(last->last)) {
        records.branch(kKernel, range.start);
      } else if (last->taken) {
        records.branch(last->last_address(), range.start);
      }
      last = range;
    }
    out << as_text(records.bytes());
    records.clear();
  }
  out << as_text(records.end(last->last_address()).bytes());
}

// The workload's PT trace, or its first `bytes`, and the same as BTS.
std::pair<Capture, Capture> workload_as_bts(const std::string& name, const TempDir& dir,
                                            size_t bytes = SIZE_MAX) {
  const std::filesystem::path folder = corpus() / "workloads" / (name + "-x86_64");
  OpenOptions options{.elfs = {{folder / name}}, .protocol = "pt"};
  const Capture pt =
      Capture::open(dir.write("pt", read_file(folder / "plain.pt.zst").substr(0, bytes)), options);
  write_as_bts(pt, dir / "bts");
  options.protocol = "bts";
  return {pt, Capture::open(dir / "bts", options)};
}

TEST(BtsWorkloadLarge, GivesTheTruth) {
  NEEDS_CORPUS();
  const TempDir dir;
  EXPECT_EQ(
      difference_from_truth(workload_as_bts("zstd", dir).second,
                            corpus() / "workloads/zstd-x86_64/truth.json", {.threads = 2}, {1, 7}),
      "");
}

// The whole of either would be half a gigabyte of records.
TEST(BtsWorkloadLarge, GivesTheInstructionsOfAPtTracesStart) {
  NEEDS_CORPUS();
  for (const char* name : {"sqlite", "lua"}) {
    const TempDir dir;
    const auto [pt, bts] = workload_as_bts(name, dir, 500'000);
    std::vector<uint64_t> expected = addresses(pt);
    std::vector<uint64_t> found = addresses(bts, {.threads = 2});
    // The end record is at the last branch, and need not say that it ran.
    ASSERT_GT(expected.size(), 1'000'000U) << name;
    expected.pop_back();
    if (found.size() == expected.size() + 1) found.pop_back();
    EXPECT_TRUE(found == expected) << name;
    EXPECT_EQ(bts.count().account.faults, 0U) << name;
  }
}

}  // namespace
}  // namespace unspool::test
