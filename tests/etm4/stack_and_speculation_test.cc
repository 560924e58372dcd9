// The two things that make an element depend on much earlier or later ones: the return stack, and
// speculation.
#include <gtest/gtest.h>

#include <algorithm>

#include "etm4/scenario.h"

namespace unspool::test {
namespace {

TEST(ReturnStack, AReturnWithNoAddressGoesToTheLatestCall) {
  EXPECT_EQ(decode(start(0x1000).atoms("EEE"), kReturnStack), (Lines{kCall, kReturn, kLoop}));
}

TEST(ReturnStack, AnAddressCancelsThePop) {
  EXPECT_EQ(decode(start(0x1000).atoms("EE").address(0x1020).atoms("EE"), kReturnStack),
            (Lines{kCall, kReturn, kReturn, kLoop}));
}

// Only damage can do this: the return stack leads into A64 while the context says AArch32.
TEST(ReturnStack, AnAddressIsInTheContextsInstructionSetWhereverAReturnLed) {
  Etm4Writer trace = start(0x1000);
  trace.atoms("EE").context(kAarch32).atoms("E").atoms("EE");
  for (int i = 0; i < 40; ++i) trace.address(0x3000).atoms("E");
  EXPECT_EQ(decode(trace, kReturnStack).back(), "range 3000-3008 2 a32 return taken");
}

// OpenCSD pops the address that the branch itself has just pushed.
TEST(ReturnStack, ABranchThatLinksIsComparedBeforeItPushes) {
  const Etm4Writer trace = start(0x1000).atoms("EE").address(0x1028).atoms("EE");
  EXPECT_EQ(decode(trace, kReturnStack),
            (Lines{kCall, kReturn, "range 1028-102c 1 a64 indirect_call taken", kLoop}));
}

TEST(ReturnStack, ItHoldsSixteenEntriesAndUnderflowIsAFault) {
  std::string atoms;
  for (int call = 0; call < 20; ++call) atoms += "NE";
  const Lines lines = decode(start(0x1034).atoms(atoms + std::string(21, 'E')), kReturnStack);
  EXPECT_EQ(std::ranges::count(lines, "range 103c-1040 1 a64 return taken"), 17);
  EXPECT_EQ(lines.back(), "fault return_stack_empty address=1040");
}

TEST(ReturnStack, TraceOnAndTraceInfoEmptyIt) {
  const std::string empty = "fault return_stack_empty address=1028";
  EXPECT_EQ(
      decode(start(0x1000).atoms("E").trace_on().address(0x1020).atoms("EE"), kReturnStack).back(),
      empty);
  EXPECT_EQ(
      decode(start(0x1000).atoms("E").sync().address(0x1020).atoms("EE"), kReturnStack).back(),
      empty);
  // A call between a Trace Info and its address is not pushed.
  EXPECT_EQ(
      decode(start(0x1000).sync().atoms("E").address(0x1020).atoms("EE"), kReturnStack).back(),
      empty);
}

TEST(ReturnStack, AReturnJustBeforeATraceInfoStillFindsItsTarget) {
  EXPECT_EQ(decode(start(0x1000).atoms("EE").sync().atoms("E").address(0x1000), kReturnStack),
            (Lines{kCall, kReturn, kLoop}));
}

TEST(ReturnStack, ItOutlastsAQElement) {
  EXPECT_EQ(decode(start(0x1000).atoms("E").q(1, 0x1024).atoms("EE"), kReturnStack).back(), kLoop);
}

TEST(ReturnStack, AnExceptionAfterAReturnPopsIt) {
  EXPECT_EQ(
      decode(start(0x1000).atoms("EE").exception(kIrq).address(0x100c), kReturnStack),
      (Lines{kCall, kReturn, "range 1008-100c 1 a64 other", "exception number=e return=100c"}));
}

// OpenCSD 1.8.0 pops here, and reports an overflow of the stack.
TEST(ReturnStack, AnExceptionStraightAfterAnExceptionReturnLeavesItAlone) {
  Etm4Writer trace = start(0x1000).atoms("E").exception(kIrq).address(0x1020).address(0x102c);
  trace.atoms("E").exception_return().exception(kIrq).address(0x1020).address(0x102c);
  trace.atoms("E").exception_return().address(0x1020).atoms("EE");
  const std::string irq = "exception number=e return=1020";
  EXPECT_EQ(decode(trace, kReturnStack), (Lines{kCall, irq, kEret, "exception_return", irq, kEret,
                                                "exception_return", kReturn, kLoop}));
  EXPECT_EQ(decode(start(0x102c).atoms("E").exception_return().exception(kIrq).address(0x1020),
                   kReturnStack),
            (Lines{kEret, "exception_return", irq}));
}

TEST(Speculation, OnlyWhatIsCommittedRan) {
  EXPECT_EQ(decode(start(0x1008).atoms("EEE").commit(2), kSpeculating), (Lines{kLoop, kCall}));
}

TEST(Speculation, WhatExceedsTheDepthIsCommitted) {
  EXPECT_EQ(decode(start(0x1008).atoms("EEEEEEEEEE"), kSpeculating), (Lines{kLoop, kCall}));
}

TEST(Speculation, ACancelTakesAddressesAndExceptionsWithItButNotTime) {
  Etm4Writer trace = start(0x1008).atoms("EN").address(0x9000).timestamp(9);
  trace.exception(kIrq).address(0x9004).cancel(2).atoms("E").commit(2);
  EXPECT_EQ(decode(trace, kSpeculating), (Lines{kLoop, "time timestamp value=9", kCall}));
}

TEST(Speculation, AMispredictTurnsTheNewestAtomAndDropsItsTarget) {
  EXPECT_EQ(decode(start(0x1008).atoms("N").address(0x1010).cancel(0, true).atoms("E").commit(2),
                   kSpeculating),
            (Lines{kLoop, kCall}));
  // Atoms inside a Mispredict or a Cancel packet come first.
  EXPECT_EQ(decode(start(0x1008).raw({0x33}).commit(1), kSpeculating), Lines{kLoop});
  EXPECT_EQ(decode(start(0x1008).raw({0x36}).commit(1), kSpeculating), Lines{kLeave});
  EXPECT_EQ(decode(start(0x1008).atoms("NN").raw({0x39}).commit(1), kSpeculating), Lines{kLoop});
}

TEST(Speculation, ACycleCountCanCommit) {
  Etm4Writer trace = Etm4Writer().sync({.cycle_threshold = 4}).address(0x1008, {}).atoms("EE");
  EXPECT_EQ(decode(trace.cycle_count(5, 2), kSpeculating),
            (Lines{kLoop, kCall, "time cycles cycles=5"}));
}

TEST(Speculation, ElementsFromBeforeTheFirstTraceInfoAreCountedToo) {
  const Etm4Writer trace = Etm4Writer().sync({.uncommitted = 3}).address(0x1008, {}).atoms("EE");
  EXPECT_EQ(decode(Etm4Writer(trace).commit(2).commit(2), kSpeculating), Lines{kLoop});
  // The address followed an element that is cancelled.
  EXPECT_EQ(
      decode(Etm4Writer(trace).cancel(3).address(0x1000, {}).atoms("E").commit(3), kSpeculating),
      Lines{kCall});
}

TEST(Speculation, ItCarriesOnAcrossASyncPointWhereWorkIsSplit) {
  Etm4Writer trace = start(0x1008).atoms("EE").sync({.uncommitted = 2}).address(0x1020, {});
  trace.atoms("E").cancel(2, true).address(0x1010, {}).atoms("E").commit(2);
  EXPECT_EQ(decode(trace, kSpeculating), (Lines{kLeave, "context el=0 non_secure width=64",
                                                "range 1010-1018 2 a64 instruction_barrier"}));
}

TEST(Speculation, ATraceInfoActsOnTheReturnStackInItsTurn) {
  const TraceUnit unit = {"etm4", {{"TRCIDR8", "8"}, {"TRCCONFIGR", "0x1001"}}};
  // The address that is queued before it does not empty the stack,
  Etm4Writer before = start(0x1000).atoms("E").address(0x1020).atoms("E").sync({.uncommitted = 2});
  EXPECT_EQ(decode(before.atoms("E").address(0x1000).commit(3), unit),
            (Lines{kCall, kReturn, kLoop}));
  // and does not let a call after it be pushed.
  Etm4Writer after = start(0x1008).atoms("E").address(0x1000).sync({.uncommitted = 1});
  EXPECT_EQ(decode(after.atoms("E").address(0x1020).atoms("EE").commit(4), unit),
            (Lines{kLoop, kCall, kReturn, "fault return_stack_empty address=1028"}));
}

// OpenCSD 1.8.0 counts it on Armv7-M alone.
TEST(Speculation, AnExceptionReturnIsAP0ElementOnEveryMProfile) {
  const Etm4Writer trace =
      start(0x2009, kAarch32).atoms("E").exception_return().address(0x2009).atoms("E").commit(2);
  for (const char* core : {"ARMv6-M", "Cortex-M7", "ARMv8-M", "Cortex-M55"}) {
    EXPECT_EQ(decode(trace, {"etm4", {{"CORE", core}, {"TRCIDR8", "8"}}}),
              (Lines{kThumbReturn, "exception_return"}));
  }
  EXPECT_EQ(decode(trace, kSpeculating), (Lines{kThumbReturn, "exception_return", kThumbReturn}));
}

TEST(Speculation, ADiscardDropsWhatIsUncommitted) {
  Etm4Writer trace = start(0x1008).atoms("EE").commit(1).raw({0x72}).discard();
  EXPECT_EQ(decode(trace.trace_on().address(0x1020).atoms("E").commit(1), kSpeculating),
            (Lines{kLoop, "event trace_event events=2", "boundary off discard address=1000",
                   "boundary on filter", kReturn}));
}

TEST(Speculation, CountsThatDoNotAddUpAreFaults) {
  const Lines fault = {"fault bad_packet"};
  EXPECT_EQ(decode(start(0x1008).atoms("E").commit(2), kSpeculating), fault);
  EXPECT_EQ(decode(start(0x1008).atoms("E").cancel(2), kSpeculating), fault);
  EXPECT_EQ(decode(start(0x1008).cancel(0, true), kSpeculating), fault);
  EXPECT_EQ(decode(start(0x1008).atoms("E").sync({.uncommitted = 2}).commit(2), kSpeculating),
            fault);
  EXPECT_EQ(decode(Etm4Writer().sync({.uncommitted = 1})), fault);
}

TEST(Speculation, TheQueueHasALimit) {
  Etm4Writer trace = start(0x1008).atoms("E");
  for (int i = 0; i < 5000; ++i) trace.address(0x1000);
  EXPECT_EQ(decode(trace.commit(1), kSpeculating), Lines{"fault bad_packet"});
}

}  // namespace
}  // namespace unspool::test
