// Packets, staying in step with them, and the configuration.
#include <gtest/gtest.h>

#include "etm4/scenario.h"
#include "unspool/error.h"

namespace unspool::test {
namespace {

const std::string kContext = "context el=0 non_secure width=64";

// The packets after an A-sync and a Trace Info.
Lines list(std::initializer_list<uint8_t> bytes, const TraceUnit& unit = {}) {
  const Capture capture = scenario(Etm4Writer().sync({.cycle_threshold = 100}).raw(bytes), unit);
  EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "");
  Lines lines = described(capture, {.packets = true});
  for (std::string& line : lines) {
    if (line.starts_with("packet ")) line.erase(0, 7);
  }
  return {lines.begin() + 2, lines.end()};
}

std::string refusal(const TraceUnit& unit) {
  try {
    std::ignore = unit.make();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Packets, AddressesAreRelativeToTheLastThree) {
  EXPECT_EQ(list({0x9d, 0x01, 0x01, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x9b, 0x01,
                  0xff, 0x11, 0x22, 0x96, 0x02, 0x95, 0x83, 0x80, 0x92, 0x91}),
            (Lines{"I_ADDR_L_64IS0 address=8877665544330204",
                   "I_ADDR_L_32IS1 address=887766552211ff02 thumb=1",
                   "I_ADDR_S_IS1 address=887766552211ff04 thumb=1",
                   "I_ADDR_S_IS0 address=887766552211000c",
                   "I_ADDR_MATCH address=887766552211ff02 thumb=1 match=2",
                   "I_ADDR_MATCH address=887766552211000c match=1"}));
}

TEST(Packets, InAarch32AnAddressHasNoUpperHalf) {
  EXPECT_EQ(list({0x9d, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x82, 0x01, 0, 0, 0, 0x20}).back(),
            "I_ADDR_CTXT_L_32IS0 address=4 el=0 security=non_secure width=32");
}

TEST(Packets, AnyTraceInfoZeroesTheAddressesAndTheTime) {
  EXPECT_EQ(list({0x9a, 1, 2, 3, 4, 0x02, 0x81, 0x01, 0x01, 0x00, 0x90, 0x95, 0x01, 0x02, 0x05}),
            (Lines{"I_ADDR_L_32IS0 address=4030404", "I_TIMESTAMP timestamp=81",
                   "I_TRACE_INFO info=0", "I_ADDR_MATCH address=0 match=0",
                   "I_ADDR_S_IS0 address=4", "I_TIMESTAMP timestamp=5"}));
}

TEST(Packets, TraceInfoHasFourOptionalSections) {
  EXPECT_EQ(list({0x01, 0x0f, 0x01, 0x05, 0x81, 0x01, 0x10}),
            Lines{"I_TRACE_INFO info=1 key=5 uncommitted=129 threshold=16"});
}

TEST(Packets, ContextsHaveTheSizesThatTrcidr2Gives) {
  EXPECT_EQ(list({0x81, 0xfa, 1, 2, 3, 4, 5, 6, 7, 8, 0x81, 0x1b, 0x80}, kEte),
            (Lines{"I_CTXT el=2 security=realm width=64 context_id=8070605 vmid=4030201",
                   "I_CTXT el=3 security=root width=64", "I_CTXT"}));
  EXPECT_EQ(list({0x81, 0x41, 1, 2}, {"etm4", {{"TRCIDR2", "0x888"}}}),
            Lines{"I_CTXT el=1 security=secure width=32 vmid=201"});
}

TEST(Packets, CycleCountsHaveThreeFormats) {
  EXPECT_EQ(
      list({0x1e, 0x0c, 0x35, 0x0e, 0x81, 0x01, 0x0f}),
      (Lines{"I_CCNT_F3 cycles=102", "I_CCNT_F2 cycles=105", "I_CCNT_F1 cycles=229", "I_CCNT_F1"}));
  EXPECT_EQ(list({0x1e, 0x0c, 0x35, 0x0d, 0xe0, 0x0e, 0x02, 0x01, 0x0f, 0x03}, kSpeculating),
            (Lines{"I_CCNT_F3 cycles=102 commit=4", "I_CCNT_F2 cycles=105 commit=4",
                   "I_CCNT_F2 cycles=100 commit=7", "I_CCNT_F1 cycles=101 commit=2",
                   "I_CCNT_F1 commit=3"}));
}

TEST(Packets, CancelsCanCarryAtoms) {
  EXPECT_EQ(
      list({0x2e, 0x09, 0x2f, 0x01, 0x32, 0x37, 0x3f}),
      (Lines{"I_CANCEL_F1 cancel=9", "I_CANCEL_F1_MISPRED cancel=1 mispredict=1",
             "I_MISPREDICT atoms=EE mispredict=1", "I_CANCEL_F2 atoms=N cancel=1 mispredict=1",
             "I_CANCEL_F3 atoms=E cancel=5 mispredict=1"}));
}

TEST(Packets, TheVersionDecidesWhichHeadersExist) {
  const TraceUnit old = {"etm4", {{"TRCIDR1", "0x4100f400"}}};
  EXPECT_EQ(list({0x70, 0x88}), (Lines{"I_IGNORE", "I_TS_MARKER"}));
  EXPECT_EQ(list({0x70}, old), (Lines{"I_RESERVED header=I_IGNORE", "fault bad_packet"}));
  EXPECT_EQ(list({0x0a}).front(), "I_RESERVED header=I_TRANS_ST");
  EXPECT_EQ(list({0x07}, kEte).front(), "I_RESERVED_CFG header=I_EXCEPT_RTN");
  EXPECT_EQ(list({0x43}).front(), "I_RESERVED_CFG header=I_COND_FLUSH");
}

TEST(Packets, ConditionalInstructionsHaveThreeFormatsAndTheirResultsFour) {
  const TraceUnit unit = {"etm4", {{"TRCCONFIGR", "0x701"}}};
  EXPECT_EQ(
      list({0x6c, 0x81, 0x01, 0x42, 0x6d, 0x0b, 0x43}, unit),
      (Lines{"I_COND_I_F1 key=129", "I_COND_I_F2 ci=2", "I_COND_I_F3 num=5 z=1", "I_COND_FLUSH"}));
  EXPECT_EQ(list({0x6f, 0x59, 0x6a, 0xa1, 0x02, 0x36, 0x4d, 0x48, 0x5a, 0xbc, 0x46}, unit),
            (Lines{"I_COND_RES_F1 key=5 result=9 ci=1",
                   "I_COND_RES_F1 key=18 result=1 ci=0 key2=3 result2=6 ci2=1",
                   "I_COND_RES_F2 key_step=2 token=1", "I_COND_RES_F2 key_step=1 token=0",
                   "I_COND_RES_F3 tokens=abc", "I_COND_RES_F4 token=2"}));
  EXPECT_EQ(list({0x43}, {"ete", unit.settings}).front(), "I_RESERVED_CFG header=I_COND_FLUSH");
}

TEST(Packets, DataSynchronizationMarksNeedDataTrace) {
  EXPECT_EQ(list({0x25, 0x28, 0x2c}, {"etm4", {{"TRCCONFIGR", "0x30007"}}}),
            (Lines{"I_NUM_DS_MKR number=5", "I_UNNUM_DS_MKR a=0", "I_UNNUM_DS_MKR a=4"}));
  EXPECT_EQ(list({0x25}).front(), "I_RESERVED_CFG header=I_NUM_DS_MKR");
}

TEST(ConditionalTrace, ItsPacketsAreEventsAndNeedNoRegisterToBeRead) {
  Etm4Writer trace = Etm4Writer().sync({.conditionals = true}).address(0x1008, {});
  trace.conditional_instruction(300).atoms("E").conditional_result(300, 1).raw({0x43}).atoms("E");
  const Lines expected = {"event conditional_instruction key=300", kLoop,
                          "event conditional_result key=300 result=1 ci=0",
                          "event conditional_flush", kCall};
  EXPECT_EQ(decode(trace), expected);
  EXPECT_EQ(decode(trace.cancel(2).commit(0), kSpeculating),
            (Lines{expected[0], expected[2], expected[3]}));
}

TEST(DataTrace, MarksAreEventsUnlessTheyMayHoldAtoms) {
  EXPECT_EQ(decode(start(0x1008).raw({0x23}).atoms("E").raw({0x28, 0x29}).atoms("E"),
                   {"etm4", {{"TRCCONFIGR", "0x10001"}}}),
            (Lines{"event data_sync_mark number=3", kLoop, "event data_sync_mark a=0",
                   "fault unsupported"}));
}

TEST(DataTrace, WithLoadsAndStoresAsP0ElementsAllButTheInstructionsIsDecoded) {
  for (const bool announced : {false, true}) {
    Etm4Writer trace = Etm4Writer().sync({.load_store_p0 = announced}).address(0x1000, {});
    trace.atoms("EEN").raw({0x2a}).exception(kIrq).address(0x1004).address(0x102c).timestamp(5);
    const TraceUnit unit = {"etm4", {{"TRCCONFIGR", announced ? "1" : "7"}}};
    EXPECT_EQ(decode(trace.atoms("E"), unit),
              (Lines{"fault unsupported", kContext, "event data_sync_mark a=2",
                     "exception number=e return=1004", "time timestamp value=5"}));
    EXPECT_NE(explain(elements(scenario(trace, unit))[0].fault()).find("INSTP0"),
              std::string::npos);
  }
}

TEST(DataTrace, AnEteExceptionDoesNotStartTheInstructionsAgain) {
  Etm4Writer trace = Etm4Writer().sync({.load_store_p0 = true}).address(0x1000, {});
  trace.exception(kIrq).address(0x1008).atoms("E");
  EXPECT_EQ(decode(trace, {"ete"}),
            (Lines{"fault unsupported", kContext, "exception number=e return=1008"}));
}

TEST(Packets, TheListingShowsWhatIsBadOrCut) {
  EXPECT_EQ(list({0x00, 0x07, 0x2d, 0x80, 0x80, 0x80, 0x80, 0x80, 0x9a, 0x01}),
            (Lines{"I_BAD_SEQUENCE header=I_EXTENSION", "fault bad_packet",
                   "I_BAD_SEQUENCE header=I_COMMIT", "fault bad_packet",
                   "I_INCOMPLETE_EOT header=I_ADDR_L_32IS0", "fault cut_packet"}));
}

TEST(Time, ATimestampKeepsAllSixtyFourBits) {
  const Etm4Writer trace =
      start(0x1000).timestamp(0xfedc'ba98'7654'3210).timestamp(0xfedc'ba98'7654'3299, 300);
  EXPECT_EQ(decode(trace), (Lines{"time timestamp value=fedcba9876543210",
                                  "time timestamp value=fedcba9876543299 cycles=300"}));
}

TEST(Time, ItCanBeLeftOut) {
  const Etm4Writer trace = start(0x1000).raw({0x88}).timestamp(7).cycle_count(2).raw({0x0f});
  EXPECT_EQ(decode(trace), (Lines{"time marker", "time timestamp value=7", "time cycles cycles=2",
                                  "time cycles"}));
  EXPECT_EQ(described(scenario(trace), {.time = false}).size(), 2U);
}

TEST(Messages, InstrumentationHasItsExceptionLevelAsItsChannel) {
  EXPECT_EQ(decode(start(0x1000).raw({0x09, 0x02, 1, 2, 3, 4, 5, 6, 7, 0x88}), kEte),
            Lines{"message channel=2 bits=64 payload=8807060504030201"});
}

TEST(Messages, TensOfThousandsOfEventsNeedNoInstructionBetweenThem) {
  Etm4Writer trace = start(0x1000);
  for (int i = 0; i < 50'000; ++i) trace.raw({0x71});
  EXPECT_EQ(elements(scenario(trace)).size(), 50'002U);
}

TEST(Sync, BytesBeforeTheFirstAsyncAreAGap) {
  const Etm4Writer trace = Etm4Writer().raw({0xf7, 0, 0, 0}).sync().address(0x1000, {}).atoms("E");
  EXPECT_EQ(decode(trace), (Lines{"fault no_sync", kContext, kCall}));
  EXPECT_EQ(scenario(trace).count().account.lost_bytes, 4U);
}

TEST(Sync, ATraceWithNoAsyncSaysSo) {
  const Capture capture = scenario(Etm4Writer().address(0x1000, {}).atoms("EEN").raw({0, 0}));
  for (const bool packets : {false, true}) {
    const Element last = elements(capture, {.packets = packets}).back();
    ASSERT_EQ(last.kind(), ElementKind::kFault);
    EXPECT_EQ(last.offset(), 0U);
    EXPECT_TRUE(explain(last.fault()).starts_with("there is no A-sync"));
  }
  EXPECT_EQ(capture.count().account.lost_bytes, capture.trace_bytes());
}

TEST(Sync, AnAsyncIsNotEnoughWithoutATraceInfo) {
  Etm4Writer trace;
  trace.raw({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80}).address(0x1000, {}).atoms("EE");
  EXPECT_EQ(decode(trace), Lines{"fault no_sync"});
}

TEST(Sync, AfterABadPacketNothingIsBelievedUntilTheNextAsync) {
  Etm4Writer trace = start(0x1000).raw({0x08}).address(0x1020, {}).atoms("E");
  const Lines expected = {"fault bad_packet", kContext, kCall};
  EXPECT_EQ(decode(trace.sync().address(0x1000, {}).atoms("E")), expected);
  EXPECT_EQ(scenario(trace).count().account.lost_bytes, 8U);
  // Padding does not hide the A-sync that follows it, nor does an exception with no address.
  EXPECT_EQ(decode(start(0x1000).raw({0, 0, 0}).sync().address(0x1000, {}).atoms("E")), expected);
  EXPECT_EQ(decode(start(0x1000).exception(2).sync().address(0x1000, {}).atoms("E")), expected);
}

TEST(Sync, AnOverflowIsAGapUntilTheNextTraceInfo) {
  Etm4Writer trace = start(0x1000).atoms("E").overflow().address(0x1008).atoms("E");
  EXPECT_EQ(decode(trace.sync().trace_on().address(0x1000, {}).atoms("E")),
            (Lines{kCall, "boundary off overflow address=1020", "fault overflow",
                   "boundary on overflow", kContext, kCall}));
}

TEST(Sync, TheDataCanEndInsideAPacket) {
  const Lines expected = {kCall, "fault cut_packet"};
  EXPECT_EQ(decode(start(0x1000).atoms("E").raw({0x9d, 0x01})), expected);
  EXPECT_EQ(decode(start(0x1000).atoms("E").exception(2)), expected);
}

TEST(Config, TheProfileComesFromProfileThenCoreThenTrcidr2) {
  const auto profile = [](std::map<std::string, std::string> settings) {
    return TraceUnit{"etm4", std::move(settings)}.make()->details().at(1).second;
  };
  EXPECT_EQ(profile({}), "A");
  EXPECT_EQ(profile({{"TRCIDR2", "4"}}), "M");
  EXPECT_EQ(profile({{"TRCIDR2", "4"}, {"core", "armv8-r"}}), "R");
  EXPECT_EQ(profile({{"CORE", "Cortex-A53"}, {"profile", "m"}}), "M");
  EXPECT_EQ(profile({{"CORE", "Kryo"}, {"PROFILE", "R"}}), "R");
  for (const char* core : {"cortexm7", "Arm Cortex M55", "M33", "ARMv8.1-M.main", "STAR-MC1"})
    EXPECT_EQ(profile({{"CORE", core}}), "M") << core;
  for (const char* core : {"Cortex-A78AE", "Cortex-X3", "Neoverse V2", "ARM-AA64", "ARM1176JZF-S"})
    EXPECT_EQ(profile({{"CORE", core}, {"TRCIDR2", "4"}}), "A") << core;
}

TEST(Config, RegistersThatSayEteAreBelieved) {
  const TraceUnit unit = {"etm4", {{"TRCIDR1", "0x4100fff0"}, {"TRCDEVARCH", "0x47715a13"}}};
  EXPECT_EQ(unit.make()->details().at(0).second, "ETE 1.1");
  const TraceUnit alone = {"etm4", {{"TRCDEVARCH", "0x47725a13"}}};
  EXPECT_EQ(alone.make()->details().at(0).second, "ETE 1.2");
}

TEST(Config, WhatCannotBeDecodedIsRefusedByName) {
  for (const auto& [name, value, words] :
       std::vector<std::array<std::string, 3>>{{"TRCIDR1", "0x4100f350", "not that of an ETMv4"},
                                               {"TRCIDR2", "0x68", "CIDSIZE"},
                                               {"TRCIDR8", "0xffffffff", "the limit is 1024"},
                                               {"CORE", "STM32H7", "name the core"},
                                               {"CORE", "", "name the core"},
                                               {"PROFILE", "", "A, R or M"},
                                               {"PROFILE", "Z", "A, R or M"}}) {
    const std::string message = refusal({"etm4", {{name, value}}});
    EXPECT_TRUE(message.starts_with("etm.ini: ") && message.find(words) != message.npos) << message;
  }
}

}  // namespace
}  // namespace unspool::test
