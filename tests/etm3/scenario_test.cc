// Synthetic traces, each written by hand from the specification.
#include "scenario.h"

#include <gtest/gtest.h>

namespace unspool::test {
namespace {

const std::string kASync = "000000000080 ";
const Registers kCortexM = {{"CORE", "Cortex-M4"}};

std::string etm3(const std::string& hex, Registers registers = {},
                 const ReadOptions& options = {}) {
  if (!registers.contains("ETMIDR")) registers.emplace("CORE", "Cortex-A7");
  return story("etm3", registers, from_hex(kASync + hex), options);
}

std::string ptm(const std::string& hex, const Registers& registers = {}) {
  return story("ptm", registers, from_hex(kASync + hex));
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(Etm3, GivesARangeForEachAtom) {
  EXPECT_EQ(etm3("08 21 00100000 c8 8a"),
            "1000-1004; 1004-1008; 1008-100c N; fault impossible_outcome address=100c");
  EXPECT_EQ(etm3("08 21 00100000 8a 86"), "1000-1004 N; 1004-1008; 1008-100c; 1000-1004 N");
}

TEST(Etm3, ReadsTheContextIdOfASyncOnce) {
  EXPECT_EQ(etm3("08 3412 21 00100000 84 08 7856 09 04100000 84", {{"ETMCR", "0x8000"}}),
            "1000-1004; context non_secure width=32 id=5678; 1004-1008");
}

TEST(Etm3, DoesNotReadCycleAccurateAtomsAsPlainOnes) {
  const std::string trace = "70 05 21 00100000 84";
  EXPECT_EQ(etm3(trace, {{"ETMCR", "0x1000"}}, {.time = false}), "1000-1004");
  EXPECT_EQ(etm3(trace), "fault bad_packet");
}

TEST(Etm3, ChangesInstructionSetAtTheTarget) {
  EXPECT_EQ(etm3("08 21 10100000 84 84"), "1010-1014; 1040-1042");
  EXPECT_EQ(etm3("08 21 30100000 84 c1a0808010 84"), "1030-1034; 1040-1042");
}

// Arm IHI 0014Q, 7.3.5. It is no sign of a wrong image.
TEST(Etm3, TakesTheLastOfSeveralBranchPacketsForOneInstruction) {
  const std::string trace = "08 21 30100000 84 09 01 84 84 84";
  const std::string ran = "1030-1034; 1000-1004; 1004-1008; 1008-100c";
  EXPECT_EQ(etm3(trace), ran);
  EXPECT_EQ(etm3(trace, {{"ETMCR", "0x1000"}}, {.time = false}), ran);
  // The next instruction's packet is checked again.
  EXPECT_EQ(etm3("08 21 30100000 84 09 01 84 09 84"),
            "1030-1034; 1000-1004; fault impossible_outcome address=1004; 1010-1014");
}

// The fast way takes 64 bytes at once, and story() holds it to the careful way.
TEST(Etm3, ReadsLongStallsAndEveryHeaderInCycleAccurateTrace) {
  const std::string loop = "8c 84 a4 88 82 e8 92 bc bc 92 92 80 8c 98 ";
  for (const int stall : {0, 1, 62, 63, 64, 65, 200}) {
    const std::string told =
        etm3("08 21 00100000" + repeated(loop + repeated("a0", stall), 8), {{"ETMCR", "0x1000"}});
    EXPECT_TRUE(told.starts_with("1000-1004; time cycles")) << told;
    EXPECT_EQ(told.find("fault"), std::string::npos) << told;
  }
}

TEST(Etm3, ChoosesTheBranchEncodingByTheIdRegister) {
  // Bit 6 of the second byte is an address bit in one, and announces an exception in the other.
  const std::string trace = "08 21 51100000 84 c1 60 1e 84";
  EXPECT_EQ(etm3(trace, {{"ETMIDR", "0x4114f250"}}), "1050-1052; exception number=f; 1040-1042");
  EXPECT_EQ(etm3(trace, {{"ETMIDR", "0x4104f250"}}), "1050-1052; fault bad_packet");
}

TEST(Etm3, TakesABareTraceForThatOfACortexMUntilItSeesA32) {
  EXPECT_EQ(story("etm3", {}, from_hex(kASync + "08 21 51100000 84 c160 1e 84 8190808008 84")),
            "1050-1052; exception number=f; 1040-1042; fault bad_packet");
}

TEST(Etm3, DoesNotReportACancelledInstruction) {
  EXPECT_EQ(etm3("08 21 00100000 88 8d90808048 3c 84"),
            "1000-1004; exception number=e return=1004; 1018-101c");
  EXPECT_EQ(etm3("08 21 00100000 88 8d90808048 1c 84"),
            "1000-1004; 1004-1008; exception number=e return=1008; 1018-101c");
}

// OpenCSD commits the instruction at the first packet of any other kind.
TEST(Etm3, CancelsAcrossCyclesTimestampsAndBranches) {
  EXPECT_EQ(etm3("08 21 00100000 84" + repeated("bc", 2000) + "0c 8d90808048 3c",
                 {{"ETMCR", "0x1000"}}, {.time = false}),
            "event trigger; exception number=e return=1000");
  EXPECT_EQ(etm3("08 21 30100000 84 09 4205 8d90808048 3c"),
            "time timestamp value=5 estimated; exception number=e return=1030");
}

TEST(Etm3, CancelsAnExceptionReturnAsItsProfileSays) {
  EXPECT_EQ(etm3("08 21 18100000 84 76 8d90808048 3c"), "exception number=e return=1018");
  EXPECT_EQ(etm3("08 21 51100000 84 76 c1603e", kCortexM),
            "1050-1052; exception number=f tail_chained");
  EXPECT_EQ(etm3("08 21 51100000 84 76 c1601e", kCortexM),
            "1050-1052; exception_return; exception number=f tail_chained");
  EXPECT_EQ(etm3("08 21 51100000 84 76 41 c1601e", kCortexM),
            "1050-1052; exception_return; exception number=f return=1040");
}

TEST(Etm3, TakesAnUndefinedInstructionBeforeItsExceptionForNoMismatch) {
  EXPECT_EQ(etm3("08 21 14100000 84 8d90808048 12"), "exception number=9 return=1014");
}

TEST(Etm3, ReadsExceptionsInTheFifthAddressByte) {
  const Registers early = {{"ETMIDR", "0x4100f210"}};
  EXPECT_EQ(etm3("08 21 00100000 88 8d908080c8", early),
            "1000-1004; exception number=e return=1004");
  EXPECT_EQ(etm3("08 21 00100000 84 8590808080", early),
            "1000-1004; exception number=a return=1004");
}

TEST(Etm3, NamesExceptions) {
  const auto name_of = [](const std::string& information, const Registers& registers) {
    const auto trace = from_hex(kASync + "08 21 41100000 c1a0808050" + information);
    for (const Element& element : elements(make_capture(make_protocol("etm3", registers), trace))) {
      if (element.kind() == ElementKind::kException) return std::string(element.exception().name);
    }
    return std::string();
  };
  EXPECT_EQ(name_of("1e", {{"PROFILE", "A"}}), "FIQ");
  EXPECT_EQ(name_of("1e", kCortexM), "SysTick");
  EXPECT_EQ(name_of("1e", {{"CORE", "Cortex-M4"}, {"PROFILE", "r"}}), "FIQ");
  EXPECT_EQ(name_of("10", kCortexM), "IRQ0");
  EXPECT_EQ(name_of("8601", kCortexM), "HardFault");
  EXPECT_EQ(name_of("9001", kCortexM), "IRQ8");
  EXPECT_EQ(name_of("9e1f", kCortexM), "IRQ495");
}

TEST(Etm3, ReportsStateAndContinuationInExceptionBytes) {
  EXPECT_EQ(etm3("08 21 00100000 8d90808048 87 20"),
            "context el=2 non_secure width=32; exception number=3 return=1000");
  EXPECT_EQ(etm3("08 21 43100000 84 c160 be 43", kCortexM),
            "exception number=f return=1042; event continuation resume=3");
}

TEST(Etm3, SharesOutCycles) {
  EXPECT_EQ(etm3("08 21 00100000 a4 e8 86 92 80 0400", {{"ETMCR", "0x1000"}}),
            "time cycles cycles=2; 1000-1004; time cycles cycles=3 attached; "
            "1004-1008; time cycles cycles=1 attached; 1008-100c N; time cycles cycles=0 attached; "
            "100c-1010; time cycles cycles=0 attached; time cycles cycles=1; time cycles");
}

TEST(Etm3, KeepsAllBitsOfATimestamp) {
  EXPECT_EQ(etm3("08 21 00100000 42 808080808080808080 84"),
            "time timestamp value=8000000000000000; 1000-1004");
}

TEST(Etm3, ImpliesTheLoadOrStoreInProgress) {
  EXPECT_EQ(etm3("08 a1 20100000 15 84"), "1020-1024; 1028-102c");
}

TEST(Etm3, ResumesAtTheNextAddressAfterMissingCode) {
  EXPECT_EQ(etm3("08 21 00200000 8c 8c 8110 84"),
            "fault no_code address=2000; event address_unknown; 1000-1004");
}

TEST(Etm3, NoticesAWrongImage) {
  EXPECT_EQ(etm3("08 21 00100000 84 19 84"),
            "1000-1004; fault impossible_outcome address=1004; 1030-1034");
  EXPECT_EQ(etm3("08 21 30100000 88"), "1030-1034; fault unknown_address address=1034");
}

TEST(Etm3, RecoversFromDamage) {
  EXPECT_EQ(etm3("08 21 00100000 84 5a 84" + kASync + "84 08 01 04100000 84 08 21"),
            "1000-1004; fault bad_packet; boundary on filter address=1004; "
            "context secure width=32; 1004-1008; fault cut_packet");
  EXPECT_EQ(etm3("08 21 00100000 84 0000" + kASync + "08 41 00100000 0000"),
            "1000-1004; fault overflow; boundary on overflow address=1000; "
            "context secure width=32");
  EXPECT_EQ(story("etm3", {}, from_hex("08 21 00100000 84")), "fault no_sync");
  EXPECT_EQ(etm3("84 84"), "fault no_sync");
}

TEST(Etm3, RefusesWhatItCannotFollow) {
  EXPECT_NE(refusal("etm3", {{"ETMIDR", "0x411cf312"}}).find("ETMv3.0 to 3.5"), std::string::npos);
  EXPECT_NE(refusal("ptm", {{"ETMIDR", "0x410cf250"}}).find("PTM 1.0"), std::string::npos);
  EXPECT_NE(refusal("etm3", {{"PROFILE", "X"}}), "");
  EXPECT_NE(refusal("etm3", {{"CORE", "STM32F407"}}), "");
  EXPECT_NE(refusal("etm3", {{"ETMIDR", "0x4101f200"}, {"ETMCR", "8"}}).find("PC first"),
            std::string::npos);
  EXPECT_EQ(etm3("08 21 45100000 c0 88", {{"ETMIDR", "0x4100f210"}}),
            "1044-1046 N; fault unsupported address=1046; event address_unknown");
}

const Registers kData = {{"ETMCR", "0xe"}};

TEST(Etm3Data, FollowsItsInstructionEvenIfOthersAreTracedFirst) {
  EXPECT_EQ(etm3("08 21 04100000 84 88 2a 8080808002 3412 84 26 04 07", kData),
            "1004-1008; data read address=20000000 value=1234 size=4 instruction=0; "
            "1008-100c; 1000-1004; "
            "1004-1008; data read address=20000004 value=7 size=4 instruction=0");
}

TEST(Etm3Data, CountsOnThroughAMultipleAndMarksAFailedStore) {
  EXPECT_EQ(etm3("08 21 20100000 84 26 8080808002 01 6a 84 22 10 50", kData),
            "1020-1024; data write address=20000000 value=1 size=4 instruction=0; "
            "data write address=20000004 size=4 instruction=0; "
            "1024-1028; data write address=20000010 size=4 instruction=0 failed");
}

TEST(Etm3Data, JoinsOutOfOrderValuesToTheirPlaceholders) {
  EXPECT_EQ(etm3("08 21 3c100000 84 74 8080808002 54 24 01 24 02 44 03", kData),
            "103c-1040; data read address=20000000 value=1 size=4 instruction=0; "
            "data read address=20000004 value=2 size=4 instruction=0; data unknown value=3");
  EXPECT_EQ(etm3("08 21 04100000 84 74 8080808002 8c 78 08 44 02 24 01", kData),
            "1004-1008; data read address=20000000 value=1 size=4 instruction=0; "
            "1008-100c; 1000-1004; "
            "1004-1008; data read address=20000008 value=2 size=4 instruction=0");
}

// An ARM11 sends the address again when it goes back from the PC's word to the first.
TEST(Etm3Data, FollowsACoreThatLoadsThePcFirst) {
  const std::string trace = "08 21 3c100000 84 26 8880808002 01 26 00 02 06 03";
  const std::string told = etm3(trace, {{"ETMIDR", "0x41013211"}, {"ETMCR", "0xe"}});
  const size_t pc = told.find("address=20000008");
  const size_t first = told.find("address=20000000");
  const size_t second = told.find("address=20000004");
  EXPECT_TRUE(pc < first && first < second && second != std::string::npos) << told;
}

TEST(Etm3Data, KnowsSwapsAndRegisterTransfers) {
  EXPECT_EQ(etm3("08 21 34100000 84 26 8080808002 01 06 02 84 06 03", kData),
            "1034-1038; data read address=20000000 value=1 size=4 instruction=0; "
            "data write address=20000000 value=2 size=4 instruction=0; "
            "1038-103c; data read value=3 size=4 instruction=0");
}

TEST(Etm3Data, DropsThatOfACancelledInstruction) {
  EXPECT_EQ(etm3("08 21 04100000 84 26 8080808002 01 8d90808048 38", kData),
            "exception number=c return=1004");
}

TEST(Etm3Data, ReportsSuppressionByteOrderAndAnAddressWithNoBase) {
  EXPECT_EQ(etm3("08 21 04100000 84 26 10 01 8c 62 8c 22 8080808012", kData),
            "1004-1008; data read value=1 size=4 instruction=0; 1008-100c; 1000-1004; "
            "1004-1008; event data_suppressed; 1008-100c; 1000-1004; 1004-1008; "
            "event data_byte_order big_endian=1; "
            "data read address=20000000 value=0 size=4 instruction=0");
}

TEST(Etm3Data, DecodesWithoutInstructions) {
  EXPECT_EQ(etm3("08 21 26 8080808002 01 06 02", {{"ETMCR", "0x10000c"}}),
            "data unknown address=20000000 value=1; data unknown address=20000004 value=2");
  EXPECT_EQ(etm3("08 21 22 8080808002", {{"ETMCR", "0x100008"}}), "data unknown address=20000000");
  EXPECT_EQ(etm3("08 21 00100000 22"), "fault bad_packet");
}

const Registers kReturnStack = {{"ETMCR", "0x20000000"}};

TEST(Ptm, GivesARangeForEachWaypoint) {
  EXPECT_EQ(ptm("08 00100000 21 94 19 09 84 86"),
            "1000-100c; 1000-100c N; 100c-1010; 1020-1030; 1030-1034; 1010-1014; 1040-1046 N");
}

TEST(Ptm, MakesWaypointsOfBarriersAsConfigured) {
  EXPECT_EQ(ptm("08 1c100000 21 84 19"), "101c-1020; 1020-1030");
  EXPECT_EQ(ptm("08 1c100000 21 88 19", {{"ETMCCER", "0x35c01ac2"}}),
            "101c-1020; 1020-102c; 102c-1030");
}

TEST(Ptm, PopsTheReturnStackForAnAtomAndNotForAnAddress) {
  EXPECT_EQ(ptm("08 0c100000 21 84 19 90 84", kReturnStack),
            "100c-1010; 1020-1030; 1030-1034; 1030-1034; 1010-1014; 1040-1046");
  // The BLX pops before it pushes.
  EXPECT_EQ(ptm("08 0c100000 21 90", kReturnStack), "100c-1010; 1020-1030; 1010-1014");
}

TEST(Ptm, EmptiesTheReturnStackAtASync) {
  EXPECT_EQ(ptm("08 47100000 21 84 08 51100000 01 84", kReturnStack),
            "1046-104a; 1050-1052; fault return_stack_empty address=1052");
  EXPECT_EQ(ptm("08 47100000 21 88"), "1046-104a; 1050-1052; fault unknown_address address=1052");
}

TEST(Ptm, RunsUpToAWaypointUpdate) {
  EXPECT_EQ(ptm("08 00100000 21 7203 8d50 1c 03 76"),
            "1000-1008; exception number=e return=1008; 1018-101c; exception_return");
  EXPECT_EQ(ptm("08 00100000 21 7207"), "fault untraced_branch address=1008");
  EXPECT_EQ(ptm("08 14100000 21 720b 8d50 12"), "exception number=9 return=1014");
}

// OpenCSD reports exception 0 here, and loses the range.
TEST(Ptm, TakesExceptionBytesWithNoExceptionForAChangeOfState) {
  EXPECT_EQ(ptm("08 18100000 21 8150 01 84"), "1018-101c; context non_secure width=32; 1000-100c");
}

TEST(Ptm, ResumesAtTheNextAddressAfterMissingCode) {
  EXPECT_EQ(ptm("08 00200000 21 84 84 8110 84"), "fault no_code address=2000; 1000-100c");
}

TEST(Ptm, ChecksTheTargetOfABroadcastBranch) {
  EXPECT_EQ(ptm("08 00100000 21 01 19"), "1000-100c; fault impossible_outcome address=1008");
}

TEST(Ptm, ReadsCycleCountsContextAndTime) {
  EXPECT_EQ(
      ptm("08 00100000 21 08 aa c402 6ebb 3c07 46 ffffffffffffffffff 04 0c", {{"ETMCR", "0x5000"}}),
      "time cycles cycles=2 attached; context secure width=32 id=aa; "
      "1000-100c; time cycles cycles=33 attached; context secure width=32 id=bb; "
      "context secure width=32 id=bb vmid=7; "
      "time timestamp value=ffffffffffffffff cycles=1 frequency_changed; event trigger");
}

TEST(Ptm, ConvertsGrayTimestamps) {
  EXPECT_EQ(ptm("08 00100000 21 42 84808080808000 420c", {{"ETMIDR", "0x411cf301"}}),
            "time timestamp value=7; time timestamp value=8");
}

TEST(Ptm, NamesAnInstructionSetThatItCannotFollow) {
  EXPECT_EQ(ptm("08 41100000 25 84 8190808008 84"), "fault unsupported address=1040; 1000-100c");
}

// Pairs of source and destination, with the A and S bits in bit 0.
std::string mtb(const std::vector<uint32_t>& words, const Registers& registers = {},
                const ReadOptions& options = {}) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  return story("mtb", registers, {bytes, bytes + 4 * words.size()}, options);
}

TEST(Mtb, PassesBranchesThatWereNotRecorded) {
  EXPECT_EQ(mtb({0x104c, 0x1041, 0x1046, 0x1050, 0x1050, 0x104a}, {{"PC", "0x104d"}}),
            "104c-104e; 1040-1046 N; 1046-104a; 1050-1052; 104a-104c");
}

TEST(Mtb, FollowsAnExceptionAndItsReturn) {
  EXPECT_EQ(
      mtb({0x104c, 0x1041, 0x1043, 0x104e, 0x1050, 0xfffffff8, 0xfffffff9, 0x1042, 0x1044, 0x1040}),
      "104c-104e; 1040-1042; exception return=1042; 104e-1052; exception_return; 1042-1046");
}

TEST(Mtb, DoesNotWalkAcrossARestart) {
  EXPECT_EQ(mtb({0x104c, 0x1041, 0x1044, 0x1041}),
            "104c-104e; boundary on filter address=1044; 1044-1046");
}

TEST(Mtb, OrdersTheRingByItsPosition) {
  const std::vector<uint32_t> ring = {0x1050, 0x104a, 0x104c, 0x1040,
                                      0x1044, 0x1040, 0x1046, 0x1050};
  EXPECT_EQ(mtb(ring, {{"POSITION", "0x20000114"}}),
            "1044-1046; 1040-1046 N; 1046-104a; 1050-1052; 104a-104e");
  EXPECT_EQ(mtb(ring, {{"MTB_POSITION", "0x110"}}), "1050-1052; 104a-104e");
  EXPECT_EQ(mtb(ring, {{"POSITION", "0xc"}, {"MASTER", "0x80000000"}}),
            "104c-104e; fault untraced_branch address=1046; 1050-1052");
  EXPECT_EQ(mtb(ring, {{"POSITION", "4"}, {"MASTER", "2"}}), "fault lost_data");
  // Either nothing was written, or the dump is just the part that was.
  EXPECT_EQ(mtb(ring, {{"POSITION", "0x20000020"}}), "fault lost_data");
  EXPECT_EQ(mtb(ring, {{"POSITION", "0x20000020"}, {"MASTER", "4"}}), mtb(ring));
  EXPECT_NE(refusal("mtb", {{"MASTER", "31"}}), "");
}

TEST(Mtb, ReportsNothingThatTheCodeContradicts) {
  EXPECT_EQ(mtb({0x1050, 0x104b, 0x1044, 0x1040}),
            "1050-1052; fault untraced_branch address=104a; 1044-1046");
  EXPECT_EQ(mtb({0x104c, 0x1051}), "fault impossible_outcome address=104c");
  EXPECT_EQ(mtb({0x2000, 0x104b, 0x104c, 0x1040, 0, 0, 0x1044}),
            "fault no_code address=2000; 104a-104e; fault cut_packet");
}

TEST(Mtb, ListsPackets) {
  EXPECT_EQ(mtb({0x1043, 0x104f}, {}, {.packets = true}),
            "packet BRANCH source=1042 destination=104e exception=1 start=1");
}

}  // namespace
}  // namespace unspool::test
