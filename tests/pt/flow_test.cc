// One kind of behaviour at a time, in synthetic traces. Each states what ran, and most hold libipt
// to the same words.
#include <gtest/gtest.h>

#include "encoders/pt_packets.h"
#include "peers/libipt.h"
#include "pt/harness.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;
using Assembly = std::vector<uint8_t>;

constexpr uint64_t kBase = 0x10;
constexpr uint8_t kNop = 0x90;
constexpr uint8_t kRet = 0xc3;
constexpr uint8_t kHlt = 0xf4;

// Short branches take the distance from their end.
#define JMP(distance) 0xeb, static_cast<uint8_t>(distance)
#define JZ(distance) 0x74, static_cast<uint8_t>(distance)
#define CALL(distance) 0xe8, distance, 0, 0, 0
#define JMP_RAX 0xff, 0xe0
#define CALL_RAX 0xff, 0xd0
#define CALL_FAR 0xff, 0x18
#define SYSCALL 0x0f, 0x05
#define IRET 0x48, 0xcf
#define MOV_CR3 0x0f, 0x22, 0xd8
#define VMLAUNCH 0x0f, 0x01, 0xc2
#define VMPTRLD 0x0f, 0xc7, 0x30
#define PTWRITE 0xf3, 0x0f, 0xae, 0xe0

PtPackets off() { return PtPackets().psb().psbend(); }
PtPackets on(unsigned width = 64) { return off().mode_exec(width).pge(kBase); }
PtPackets& end_at(PtPackets& trace, uint64_t ip) { return trace.fup(ip).pgd(); }

Capture capture_of(const Assembly& code, const PtPackets& trace, const PtSettings& settings = {}) {
  return pt_capture(trace.bytes(), {{kBase, code}}, settings);
}

// For what Debian's libipt does not know, or does otherwise.
void expect_ours(const Assembly& code, const PtPackets& trace, const std::string& expected,
                 const PtSettings& settings = {}) {
  const Capture capture = capture_of(code, trace, settings);
  EXPECT_EQ(story(capture), expected);
  EXPECT_EQ(difference_between_ways(capture), "");
}

void expect_both(const Assembly& code, const PtPackets& trace, const std::string& expected,
                 uint8_t model = 0) {
  expect_ours(code, trace, expected,
              model == 0 ? PtSettings{} : PtSettings{{"CPU", "6/" + std::to_string(model)}});
  const LibiptFlow peer =
      libipt_flow(trace.bytes(), kBase, code,
                  {.family = model == 0 ? uint16_t{0} : uint16_t{6}, .model = model});
  EXPECT_EQ(peer.story, expected);
  EXPECT_EQ(peer.errors, 0U);
}

constexpr uint8_t kBroadwell = 0x3d;
constexpr uint8_t kSkylake = 0x5e;
constexpr uint8_t kGoldmont = 0x5c;

TEST(Branches, ShortAndLongTnt) {
  const Assembly loop = {kNop, JZ(-3), kHlt};
  expect_both(loop, end_at(on().tnt("t").tnt("tn"), 0x13), "on 10 11 10 11 10 11 interrupt off");
  expect_both({JZ(-2), kHlt}, end_at(on().tnt("tttttttn"), 0x12),
              "on 10 10 10 10 10 10 10 10 interrupt off");
}

TEST(Branches, NothingIsListedPastTheLastPacket) {
  expect_both({JZ(1), kHlt, kNop, kNop}, on().tnt("t"), "on 10");
  expect_both({JMP_RAX, kNop, kNop}, on().tip(0x12), "on 10");
}

TEST(Branches, ReturnsWithAndWithoutCompression) {
  const Assembly code = {CALL(2), kNop, kHlt, kRet};
  expect_both(code, end_at(on().tnt("t"), 0x16), "on 10 17 15 interrupt off");
  expect_both(code, end_at(on().tip(0x15), 0x16), "on 10 17 15 interrupt off");
}

TEST(Branches, DeferredTips) {
  const Assembly code = {CALL_RAX, JZ(3), JMP_RAX, kRet, kHlt};
  expect_both(code, end_at(on().tnt("tt").tip(0x14).tip(0x16), 0x17),
              "on 10 14 16 12 interrupt off");
}

TEST(Branches, ACallToTheNextInstructionIsNotPushed) {
  expect_both({CALL(1), kHlt, CALL(0), kRet}, end_at(on().tnt("t"), 0x15),
              "on 10 16 1b interrupt off");
}

TEST(Branches, FarCallsAndReturnsLeaveTheStackAlone) {
  expect_both({CALL(1), kHlt, CALL_FAR, kRet, 0xcb},
              end_at(on().tip(0x19).tip(0x18).tnt("t"), 0x15), "on 10 16 19 18 interrupt off");
  // Each alone too, as a push by one and a pop by the other would cancel out.
  expect_both({CALL(1), kHlt, CALL_FAR, kHlt, kRet}, end_at(on().tip(0x19).tnt("t"), 0x15),
              "on 10 16 19 interrupt off");
  expect_both({CALL(1), kHlt, 0xcb, kRet}, end_at(on().tip(0x17).tnt("t"), 0x15),
              "on 10 16 17 interrupt off");
}

// The manual has every near return pop, and so does perf. libipt pops only for a compressed one.
TEST(Branches, AnUncompressedReturnPops) {
  expect_ours({CALL(2), kNop, kHlt, CALL(1), kHlt, kRet, kRet},
              end_at(on().tip(0x1e).tnt("t"), 0x16), "on 10 17 1d 1e 15 interrupt off");
}

TEST(Branches, SixtyFourReturnsAreRemembered) {
  const Assembly code = {JZ(5), 0xe8, 0xf9, 0xff, 0xff, 0xff, kRet};
  PtPackets trace = on().tnt(std::string(40, 'n')).tnt(std::string(30, 'n') + "t");
  trace.tnt(std::string(32, 't')).tnt(std::string(32, 't'));
  const Capture full = capture_of(code, trace);
  EXPECT_EQ(addresses(full), libipt_flow(trace.bytes(), kBase, code).addresses);
  EXPECT_EQ(described_as(full, "fault"), Lines{});
  EXPECT_EQ(described_as(capture_of(code, trace.tnt("t")), "fault"),
            Lines{"fault return_stack_empty address=18"});
}

TEST(Branches, Interrupts) {
  const Assembly code = {kNop, kNop, kHlt, IRET};
  PtPackets trace = end_at(on().fup(0x11).tip(0x13).tip(0x11), 0x12);
  expect_both(code, trace, "on 10 interrupt 13 11 interrupt off");
  EXPECT_EQ(described_as(capture_of(code, trace), "exception"),
            (Lines{"exception return=11", "exception return=12"}));
}

TEST(Modes, TheWidthChangesAtTheBranchTarget) {
  // 48 is an instruction in 32-bit mode, and a prefix in 64-bit mode.
  const Assembly code = {0x48, CALL_FAR, 0x48, kNop, kHlt};
  const PtPackets trace = end_at(on(32).mode_exec(64).tip(0x13), 0x15);
  expect_both(code, trace, "on 10 11 13 interrupt off");
  EXPECT_EQ(described_as(capture_of(code, trace), "context"),
            (Lines{"context width=32", "context width=64"}));
  PtPackets real_mode = on(16);
  expect_both({0xb8, 0, 0, kNop, kHlt}, end_at(real_mode, 0x14), "on 10 13 interrupt off");
}

TEST(Enabling, TipPgdReplacesTheBranchesOwnPacket) {
  expect_both({JMP(1), kHlt, SYSCALL}, on().pgd(), "on 10 13 off");
  expect_both({JMP(0), JMP_RAX}, on().pgd(0x900), "on 10 12 off");
  expect_both({JMP(0), CALL(1), kHlt, kHlt}, on().pgd(0x18), "on 10 12 off");
  expect_both({kNop, MOV_CR3, SYSCALL}, on().pgd(), "on 10 11 off");
}

TEST(Enabling, TipPgdGivesAConditionalBranchItsOutcome) {
  const Assembly code = {JZ(0), JZ(1), kHlt, kHlt};
  expect_both(code, on().tnt("t").pgd(0x14), "on 10 12 off");
  EXPECT_EQ(described(capture_of(code, on().tnt("t").pgd(0x14))).end()[-2],
            "range 12-14 1 x86-64 jump conditional not_taken");
  EXPECT_EQ(described(capture_of(code, on().tnt("t").pgd(0x15))).back(),
            "boundary off filter address=15");
  expect_ours(code, on().pgd(0x99), "on !impossible_outcome off");
}

TEST(Enabling, NoOutcomeOutlastsATipPgdWithNoAddress) {
  const Assembly code = {JZ(0), JZ(0), SYSCALL, JZ(1), kNop, kHlt};
  expect_both(code, end_at(on().tnt("tt").pgd().pge(0x16).tnt("n"), 0x19),
              "on 10 12 14 off on 16 18 interrupt off");
  // This outcome waits for a TIP that never comes, and must not be given to the JZ.
  expect_ours({JMP_RAX, JMP_RAX, JZ(0), kHlt}, on().tnt("t").pgd().pge(0x12).tip(0x14),
              "on 10 !untraced_branch off on 12");
}

TEST(Enabling, TheReturnStackOutlastsASystemCall) {
  expect_both({CALL(1), kHlt, SYSCALL, kRet}, end_at(on().pgd().pge(0x18).tnt("t"), 0x15),
              "on 10 16 off on 18 interrupt off");
}

// The filter range ends after the code. libipt keeps the call that has returned.
TEST(Enabling, ACallCanReturnOutsideTheFilter) {
  const Assembly code = {CALL(1), kHlt, CALL(1), kRet, JMP_RAX, kRet};
  expect_ours(code, end_at(on().pgd(0x900).pge(0x1b).tnt("t"), 0x15),
              "on 10 16 1c off on 1b interrupt off");
  PtPackets callbacks = on().pgd(0x900).pge(0x1e).pgd(0x910).pge(0x1e).pgd(0x910).pge(0x1b);
  expect_ours(code, end_at(callbacks.tnt("t"), 0x15),
              "on 10 16 1c off on 1e off on 1e off on 1b interrupt off");
  EXPECT_EQ(described_as(capture_of(code, callbacks), "range").size(), 6U);
}

TEST(Enabling, TraceStop) { expect_both({SYSCALL}, on().pgd().stop(), "on 10 off trace_stop"); }

TEST(Psb, CodeBetweenTwoIsListedOnce) {
  PtPackets trace = on().psb().mode_exec(64).fup(0x11).psbend();
  expect_both({kNop, kNop, kHlt}, end_at(trace, 0x12), "on 10 11 interrupt off");
}

TEST(Psb, TracingCanBeOnAtTheFirst) {
  PtPackets trace = PtPackets().psb().mode_tsx(true).fup(kBase).mode_exec(64).psbend();
  expect_ours({kNop, kHlt}, end_at(trace, 0x11), "already_open on 10 interrupt off");
}

TEST(Psb, OneThatContradictsTheTraceIsAFault) {
  expect_ours({kNop, kNop}, on().psb().psbend(), "on !lost_data off");
  PtPackets trace = on(32).psb().mode_exec(64).fup(0x11).psbend();
  expect_ours({kNop, kNop, kHlt}, end_at(trace, 0x12), "on !lost_data 11 interrupt off");
}

TEST(Paging, PipBindsToMovCr3OrAFarBranch) {
  expect_both({kNop, MOV_CR3, MOV_CR3, kNop, kHlt}, end_at(on().pip(0xa000).pip(0xb000), 0x18),
              "on 10 11 cr3=a000 14 cr3=b000 17 interrupt off");
  expect_both({kNop, CALL_FAR, kNop, kHlt}, end_at(on().pip(0xa000).tip(0x13), 0x14),
              "on 10 11 cr3=a000 13 interrupt off");
  expect_both({kNop, kNop, kHlt}, end_at(on().fup(0x11).pip(0xa000).tip(0x11), 0x12),
              "on 10 interrupt cr3=a000 11 interrupt off");
  expect_both({SYSCALL}, on().pgd().pip(0xa000), "on 10 off cr3=a000");
}

TEST(Paging, AGuestHasItsVmcsForAVmid) {
  const Assembly code = {VMPTRLD, VMLAUNCH, kNop, kHlt};
  const PtPackets trace = end_at(on().vmcs(0x7000).pip(0xa000, true).tip(0x16), 0x17);
  expect_ours(code, trace, "on 10 vmcs 13 cr3=a000 16 interrupt off");
  EXPECT_EQ(described_as(capture_of(code, trace), "context").back(),
            "context width=64 id=a000 vmid=7");
}

TEST(Paging, VmcsBindsToAFarBranch) {
  expect_both({kNop, CALL_FAR, kNop, kHlt}, end_at(on().vmcs(0x7000).tip(0x13), 0x14),
              "on 10 11 vmcs 13 interrupt off");
  expect_both({kNop, kNop}, on().fup(0x11).pip(0xa000).pgd(), "on 10 interrupt off cr3=a000");
}

TEST(Paging, ChangesComeBeforeTheEndOfTracingUnlessAnInterruptEndsIt) {
  expect_both({VMLAUNCH}, on().pip(0xa000).vmcs(0x7000).pgd(0x900), "on 10 cr3=a000 vmcs off");
  expect_ours({kNop, kNop}, on().fup(0x11).pip(0xa000).vmcs(0x7000).pgd(0x900),
              "on 10 interrupt off vmcs cr3=a000");
}

TEST(Paging, APipProvesTheWayIntoMissingCode) {
  expect_ours({MOV_CR3, kNop}, on().pip(0xa000).pip(0xb000), "on 10 cr3=a000 13 !no_code");
}

TEST(Transactions, CommitAndAbort) {
  const Assembly code = {kNop, kNop, kNop, kNop, kHlt};
  expect_both(code, end_at(on().mode_tsx(true).fup(0x11).mode_tsx(false).fup(0x12), 0x13),
              "on 10 start 11 commit 12 interrupt off");
  expect_both(code,
              end_at(on().mode_tsx(true).fup(0x11).mode_tsx(false, true).fup(0x12).tip(0x13), 0x14),
              "on 10 start 11 abort interrupt 13 interrupt off");
  expect_both(code, on().mode_tsx(true).fup(0x11).mode_tsx(false, true).fup(0x11).pgd(),
              "on 10 start abort interrupt off");
}

TEST(Overflow, ResumesAtAFupOrATipPge) {
  const Assembly code = {kNop, kNop, kHlt};
  expect_both(code, end_at(on().ovf().fup(0x11), 0x12), "on overflow 11 interrupt off");
  expect_both(code, end_at(on().ovf().tsc(9).cyc(3).mode_exec(64).pge(0x11), 0x12),
              "on overflow on 11 interrupt off");
  expect_both(code, end_at(on().psb().mode_exec(64).fup(kBase).ovf().fup(0x11), 0x12),
              "on overflow 11 interrupt off");
}

TEST(Overflow, EmptiesTheReturnStack) {
  expect_ours({CALL(1), kHlt, JZ(0), kRet}, on().tnt("t").ovf().fup(0x18).tnt("t"),
              "on 10 16 overflow 18 !return_stack_empty");
}

TEST(Errata, Bdm70PutsAFupInPsbBeforeTipPge) {
  PtPackets trace = PtPackets().psb().mode_exec(64).fup(kBase).psbend().pge(kBase);
  expect_both({kNop, kHlt}, end_at(trace, 0x11), "on 10 interrupt off", kBroadwell);
  expect_ours({kNop, kHlt}, trace, "on 10 interrupt off");
}

TEST(Errata, Bdm64GivesAWrongOutcomeBeforeAnAbort) {
  const Assembly code = {JZ(2), JZ(0), kNop, kHlt};
  PtPackets trace = on().mode_tsx(true).fup(kBase).tnt("n");
  end_at(trace.mode_tsx(false, true).fup(0x14).tip(0x14), 0x15);
  expect_both(code, trace, "on start 10 abort interrupt 14 interrupt off", kBroadwell);
  expect_ours(code, trace, "on start 10 !untraced_branch abort interrupt 14 interrupt off");
}

TEST(Errata, Skd007PutsAnOvfInsideACyc) {
  PtPackets trace = on().pad().pad().raw({0xf7}).ovf().fup(0x11);
  end_at(trace, 0x12).raw({0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  expect_both({kNop, kNop, kHlt}, trace, "on overflow 11 interrupt off", kSkylake);
}

TEST(Errata, Skd010DropsTheFupAfterAnOvf) {
  const Assembly code = {kNop, kNop, kHlt};
  expect_both(code, end_at(on().ovf().tip(0x11), 0x12), "on overflow 11 interrupt off", kSkylake);
  expect_both(code, end_at(on().ovf().mode_tsx(true).fup(0x11), 0x12),
              "on overflow start 11 interrupt off", kSkylake);
  expect_both(code, end_at(on().ovf().psb().mode_exec(64).fup(0x11).psbend(), 0x12),
              "on overflow 11 interrupt off", kSkylake);
  // This TIP may have been deferred, so it is no place to resume.
  expect_ours(code, end_at(on().ovf().tnt("t").tip(0x11), 0x12),
              "on overflow !unknown_address interrupt off");
}

TEST(Errata, Skd022PutsAFupBeforeAVmEntry) {
  PtPackets trace = on();
  expect_both({VMLAUNCH}, end_at(trace, kBase), "on 10 off", kSkylake);
  expect_both({VMLAUNCH}, trace, "on interrupt off");
}

TEST(Errata, Skl014LeavesOutTheTargetOfADirectBranch) {
  const Assembly code = {JZ(0), JMP(0), JMP(2), kHlt, kHlt, kNop, SYSCALL};
  const PtPackets trace = on().tnt("t").pgd();
  expect_ours(code, trace, "on 10 12 14 off", {{"ADDR0_A", "0x10"}, {"ADDR0_B", "0x17"}});
  EXPECT_EQ(libipt_flow(trace.bytes(), kBase, code,
                        {.family = 6, .model = kSkylake, .filter_first = 0x10, .filter_last = 0x17})
                .story,
            "on 10 12 14 off");
}

TEST(Errata, Apl11AndApl12FollowAnOvfWithStrayPackets) {
  const Assembly code = {kNop, kNop, kHlt};
  expect_both(code, end_at(on().ovf().pgd(0x10).pge(0x11), 0x12), "on overflow on 11 interrupt off",
              kGoldmont);
  expect_both(code, end_at(on().ovf().fup(0x10).pge(0x11), 0x12), "on overflow on 11 interrupt off",
              kGoldmont);
  expect_both(code, end_at(on().ovf().fup(0x11), 0x12), "on overflow 11 interrupt off", kGoldmont);
}

TEST(Errata, Skz84LengthensACorruptTma) {
  PtPackets trace = on().raw({0x02, 0x73, 1, 1, 1, 1, 0, 0xc9});
  expect_ours({kNop, kHlt}, end_at(trace, 0x11), "on 10 interrupt off", {{"CPU", "6/85/4"}});
  expect_ours({kNop, kHlt}, trace, "on !bad_packet");
}

TEST(Ptwrite, FollowsItsInstruction) {
  const Assembly code = {kNop, PTWRITE, PTWRITE, kNop, kHlt};
  const std::string expected = "on 10 11 message=ab 15 message=123456789a 19 interrupt off";
  expect_both(code, end_at(on().ptw(0xab, 4).ptw(0x123456789a, 8), 0x1a), expected);
  expect_both(code,
              end_at(on().ptw(0xab, 4, true).fup(0x11).ptw(0x123456789a, 8, true).fup(0x15), 0x1a),
              expected);
  expect_ours({kNop, kRet}, on().ptw(1, 4), "on !untraced_branch message=1");
}

TEST(Ptwrite, KeepsItsAddressWhenBranchesAreNotTraced) {
  EXPECT_EQ(described(capture_of({kNop}, off().ptw(7, 4, true).fup(0x123).ptw(8, 8))),
            (Lines{"event ptwrite ip=123", "message channel=0 bits=32 payload=7",
                   "message channel=0 bits=64 payload=8"}));
}

TEST(Power, EventsBindToTheAddressOfTheStop) {
  const Assembly code = {kNop, kNop, kHlt};
  expect_both(code, end_at(on().exstop(true).fup(0x11), 0x12),
              "on 10 execution_stop 11 interrupt off");
  PtPackets trace = on().mwait(0x20, 1).pwre(6, 1).exstop(true).fup(0x11).pwre(7, 1).pwrx(6, 7, 1);
  const Capture capture = capture_of(code, end_at(trace, 0x12));
  // libipt 2.0 reports the first PWRE before the instructions that led to it.
  expect_ours(code, trace,
              "on 10 mwait execution_stop power_entry power_entry power_exit 11 interrupt off");
  EXPECT_EQ(described_as(capture, "event"),
            (Lines{"event mwait hints=20 extensions=1 ip=11", "event execution_stop ip=11",
                   "event power_entry state=6 sub_state=1 hardware=0 ip=11",
                   "event power_entry state=7 sub_state=1 hardware=0",
                   ("event power_exit last_state=6 deepest_state=7 interrupt=1 timer=0 store=0 "
                    "hardware=0")}));
}

TEST(Power, AnOverflowDropsNoEvent) {
  expect_ours({kNop}, off().mwait(7, 0).ovf(), "mwait overflow");
  expect_both({kNop}, off().mnt(5), "maintenance");
}

TEST(EventTrace, NamesTheInterrupt) {
  const Assembly code = {kNop, kNop, kHlt, IRET};
  PtPackets trace = on().evd(0, 0xf00).cfe(1, 14).fup(0x11).tip(0x13).cfe(2, 0, true).fup(0x13);
  expect_ours(code, end_at(trace.tip(0x11), 0x12),
              "on 10 interrupt interrupt 13 iret 11 interrupt off");
  const Capture capture = capture_of(code, trace);
  EXPECT_EQ(described_as(capture, "event")[0],
            "event interrupt cr2=f00 type=interrupt vector=14 ip=11");
  EXPECT_EQ(described_as(capture, "exception")[0], "exception number=e return=11");
}

TEST(EventTrace, WorksWithoutBranches) {
  const PtPackets trace = off().evd(1, 2).evd(2, 10).cfe(8, 0, true).fup(0x77).cfe(5, 0x9a);
  EXPECT_EQ(described(capture_of({kNop}, trace)),
            (Lines{"event vm_exit exit_qualification=2 exit_reason=a type=vm_exit ip=77",
                   "event sipi type=sipi vector=154"}));
}

TEST(EventTrace, DataOfAnotherKindOfEventIsDamage) {
  expect_ours({kNop}, off().evd(0, 0xf00).cfe(2, 0), "!bad_packet");
  expect_ours({kNop}, off().evd(2, 0).evd(0, 0xf00).cfe(8, 0), "!bad_packet");
  // A later processor may have more of either.
  expect_ours({kNop}, off().evd(31, 0).cfe(2, 0).evd(0, 1).cfe(31, 0), "iret unknown_event");
}

TEST(EventTrace, TheInterruptFlagHasItsOwnFup) {
  expect_ours({0xfb, kNop, kHlt}, end_at(on().mode_exec(64, true).fup(0x11), 0x12),
              "on 10 interrupt_flag 11 interrupt off");
}

TEST(Pebs, ItemsAreNotTakenForOutcomes) {
  const Assembly code = {kNop, JZ(0), kHlt};
  PtPackets trace = on().bbp(4, 8).bip(0, 0x11).cyc(2).bip(2, 0x999).bbp(1, 4).bip(2, 5);
  end_at(trace.bep(true).fup(0x11).tnt("n"), 0x13);
  expect_ours(code, trace, "on 10 pebs pebs 11 interrupt off");
  EXPECT_EQ(described_as(capture_of(code, trace), "event"),
            (Lines{"event pebs type=basic item_size=8 event_ip=11 timestamp=999 ip=11",
                   "event pebs type=registers item_size=4 rax=5 ip=11"}));
}

TEST(Triggers, CountInstructionsFromTheLastAnchor) {
  const Assembly code = {kNop, JMP(0), PTWRITE, kNop, JZ(0), kNop, kNop, kHlt};
  PtPackets trace =
      on().trig(1, 2).ptw(9, 4).trig(2, 2).tnt("t").trig(4).trig(8, 1, true).fup(0x1a);
  expect_ours(code, end_at(trace, 0x1c),
              "on 10 11 trigger 13 message=9 17 trigger 18 trigger 1a trigger 1b interrupt off");
}

TEST(MissingCode, ResumesAtTheFirstCertainAddress) {
  const Assembly code = {JMP_RAX, JZ(0), kNop, kHlt};
  expect_ours(code, end_at(on().tip(0x900).tip(0x14), 0x15), "on 10 !no_code 14 interrupt off");
  expect_ours(code, end_at(on().tip(0x900).tnt("t").fup(0x950).tip(0x14), 0x15),
              "on 10 !no_code interrupt 14 interrupt off");
  expect_ours(code, end_at(on().tip(0x900).tnt("t").pgd().pge(0x14), 0x15),
              "on 10 !no_code off on 14 interrupt off");
}

TEST(MissingCode, ATipAfterLostOutcomesIsNotCertain) {
  const Assembly code = {JMP_RAX, JZ(2), JZ(0), JZ(0), kHlt};
  const PtPackets trace = on().tip(0x900).tnt("nt").cyc(1).tip(0x920).tip(0x12).tnt("n");
  expect_ours(code, trace, "on 10 !no_code !no_code !unknown_address");
  EXPECT_EQ(described_as(capture_of(code, trace), "fault"),
            (Lines{"fault no_code address=900", "fault no_code address=920",
                   "fault unknown_address address=12"}));
  expect_ours(code, trace, "on 10 !no_code !no_code 12", {{"DEFERRED_TIPS", "0"}});
}

TEST(MissingCode, BranchesWithinItAreOneGap) {
  PtPackets trace = on().tip(0x900);
  for (const uint64_t ip : {0x910UL, 0x920UL, 0x930UL, 0x7000'0000'0000UL, 0x7000'0000'0010UL})
    trace.tnt("t").tip(ip);
  for (const char* cpu : {"6/94/3", "6/92/0"}) {
    EXPECT_EQ(described_as(capture_of({JMP_RAX}, trace, {{"CPU", cpu}}), "fault"),
              (Lines{"fault no_code address=900", "fault no_code address=910",
                     "fault no_code address=700000000000"}));
  }
}

TEST(MissingCode, AnyTipIsCertainOnACoreThatDefersNone) {
  const Assembly code = {JMP_RAX, JZ(0), kHlt};
  const PtPackets trace = on().tip(0x900).tnt("nt").tip(0x12).tnt("n");
  for (const char* cpu : {"6/79/1", "6/94/3", "6/85/4"})
    expect_ours(code, trace, "on 10 !no_code 12", {{"CPU", cpu}});
  for (const char* cpu : {"6/92/0", "6/151/2"})
    expect_ours(code, trace, "on 10 !no_code !unknown_address", {{"CPU", cpu}});
  expect_ours(code, trace, "on 10 !no_code !unknown_address",
              {{"CPU", "6/94/3"}, {"DEFERRED_TIPS", "1"}});
}

TEST(WrongCode, IsAFaultAndListsNothingOfTheDoubtfulStretch) {
  expect_ours({kNop, JZ(0), kNop}, on().tip(0x13), "on !untraced_branch");
  expect_ours({kNop, JZ(0), kNop}, on().fup(0x14).pgd(), "on !untraced_branch interrupt off");
  expect_ours({kNop, kRet}, on().tnt("n"), "on !impossible_outcome");
  expect_ours({kNop, JMP(-3)}, on().tnt("t"), "on !endless_walk");
  expect_ours({kNop, JMP(-3)}, on().pgd(), "on !endless_walk off");
  expect_ours({kNop, 0x0f, 0x0b}, on().tnt("t"), "on !undefined_instruction");
}

TEST(Damage, BytesBeforeTheFirstPsb) {
  expect_ours({kNop}, PtPackets().tnt("t").tip(kBase), "!no_sync");
  expect_ours({kNop}, PtPackets().pad().pad(), "!no_sync");
  expect_ours({kNop}, PtPackets().pad().pad().psb().psbend(), "");
  expect_ours({kNop}, PtPackets().raw({0x02, 0x82}).psb().psbend(), "!no_sync");
}

TEST(Damage, ResumesAtTheNextPsb) {
  const auto then_psb = [](PtPackets trace) {
    return end_at(trace.psb().mode_exec(64).fup(0x12).psbend(), 0x13);
  };
  const Assembly code = {JMP_RAX, kNop, kHlt};
  expect_ours(code, then_psb(on().raw({0xc9}).tip(0x12)), "on !bad_packet on 12 interrupt off");
  expect_ours(code, then_psb(off().tnt("t")), "!bad_packet on 12 interrupt off");
  expect_ours(code, then_psb(PtPackets().psb().fup(kBase)), "!cut_packet on 12 interrupt off");
  expect_ours(code, then_psb(PtPackets().psb().tnt("t")), "!bad_packet on 12 interrupt off");
  // The PSB's first bytes would complete this TIP.
  expect_ours(code, then_psb(on().raw({0x4d, 0x12})), "on !cut_packet on 12 interrupt off");
}

TEST(Damage, ATipCanEndLikeAPsb) {
  PtPackets trace = on().tip(0x8202).psb().mode_exec(64).fup(0x8202).psbend();
  expect_ours({JMP_RAX}, end_at(trace, 0x8202), "on 10 interrupt off");
}

TEST(Damage, TheDataEnds) {
  expect_ours({JMP_RAX}, on().raw({0x4d, 0x12}), "on !cut_packet");
  expect_ours({JMP_RAX}, PtPackets().psb().fup(kBase), "!cut_packet");
  expect_ours({JMP_RAX, JZ(0)}, on().tnt("t"), "on 10 !cut_packet");
}

TEST(Limits, EventsWithNoInstructionBetweenThem) {
  PtPackets trace = on();
  for (int i = 0; i < 30'000; ++i) trace.mwait(1, 0);
  EXPECT_EQ(elements(capture_of({kNop}, trace)).size(), 30'002U);
}

}  // namespace
}  // namespace unspool::test
