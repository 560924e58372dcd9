// The stack, on hand-made traces.
#include <gtest/gtest.h>

#include <random>

#include "analysis/calls/call_tracker.h"
#include "calls/script.h"

namespace unspool::test {
namespace {

// "f(" is a call, with a mark before it if it is no ordinary one: ? already running, > tail call,
// ! handler, * resumed. ")" is a return, or with a mark after it: ^ unwound, ~ suspended, . at the
// end.
class History final : public CallObserver {
 public:
  explicit History(const Script& script, size_t batch = SIZE_MAX, SharedFrames shared = {}) {
    CallTracker tracker(capture_, functions_, *this, false, shared);
    script.play([&](const Batch& each) { tracker.add(each); }, batch);
    tracker.finish();
  }

  std::string text;
  size_t deepest = 0;
  size_t entered = 0;
  size_t left = 0;
  size_t most_open = 0;  // on all tracks

 private:
  void enter(const Track& track) override {
    constexpr const char* kMarks[] = {"", ">", "", "", "!", "?"};
    const Frame& frame = track.frames.back();
    text += frame.resumed ? "*" : kMarks[static_cast<size_t>(frame.entered)];
    text += functions_[frame.function].name + "(";
    deepest = std::max(deepest, track.frames.size());
    most_open = std::max(most_open, ++entered - left);
  }
  void leave(const Track& /*track*/, Left how) override {
    constexpr const char* kMarks[] = {")", ")", ")^", ")~", ")."};
    text += kMarks[static_cast<size_t>(how)];
    ++left;
  }

  const Capture capture_ = script_capture();
  Functions functions_{capture_.code()};
};

std::string history(const Script& script) {
  std::string whole = History(script).text;
  EXPECT_EQ(History(script, 1).text, whole);
  return whole;
}

// main has made a call, which returns to kBack.
Script from_main() { return Script().call(at("main")); }
const uint64_t kBack = at("main", 0x10);

TEST(Stack, TailCallsReplaceTheirFrame) {
  EXPECT_EQ(history(from_main().jump(at("f")).indirect(at("g")).ret(at("h")).run(kBack)),
            "?main(f()>g()>h()).");
}

TEST(Stack, LoopsJumpTablesAndColdPartsStayInTheirFrame) {
  Script s = from_main().jump(at("f")).indirect(at("f")).indirect(at("f", 0x40));
  s.call(at("f.cold")).ret(at("g")).jump(at("f.cold", 0x10)).ret(at("f", 0x80)).run(kBack);
  EXPECT_EQ(history(s), "?main(f(g())).");
}

TEST(Stack, ReadingTheProgramCounterIsNoCall) {
  EXPECT_EQ(history(from_main().call(at("f")).ret(at("f", 0x10)).run(kBack)), "?main(f()).");
}

TEST(Stack, StubsAndThunksAreNotShown) {
  EXPECT_EQ(history(from_main().indirect(at("g@plt")).ret(at("g")).run(kBack)), "?main(g()).");
  const uint64_t thunk = at("__x86_indirect_thunk_rax");
  Script s = from_main().call(thunk).ret(thunk + 0x20).call(at("f")).jump(at("f"));
  s.ret(at("__x86_return_thunk")).jump(at("f", 0x10)).call(thunk).ret(thunk + 0x20);
  s.jump(at("g")).ret(at("__x86_return_thunk")).run(kBack);
  EXPECT_EQ(history(s), "?main(f(f())>g()).");
}

TEST(Stack, AMissingLibraryIsNamedByItsStubAndMayCallBack) {
  Script s = from_main().indirect(at("g@plt")).no_code(0xa000).no_code(0xa100);
  s.ret(at("h")).no_code(0xa200).ret(kStripped).no_code(0xa200);
  s.indirect(at("h")).no_code(0xa300).ret(at("h")).no_code(0xa200).run(kBack);
  EXPECT_EQ(history(s), "?main(g@plt(!h()![app+0x8000]()!h()![0xa300]()!h())).");
}

TEST(Stack, AFilteredCallStillHasAFrame) {
  EXPECT_EQ(history(from_main().off().on().run(kBack)), "?main([unknown]()).");
}

TEST(Stack, ATraceMayStartMidStack) {
  EXPECT_EQ(history(Script()
                        .ret(at("g", 0x20))
                        .call(at("f", 0x20))
                        .ret(at("h"))
                        .ret(at("f", 0x30))
                        .run(kBack)),
            "?g()?f(h())?main().");
}

TEST(Stack, InterruptsWithAndWithoutTheirHandlers) {
  EXPECT_EQ(history(from_main().exception("IRQ", at("f")).on().ret(at("f")).run(kBack)),
            "?main(f([IRQ]())).");
  Script s = from_main().run(at("f")).exception("IRQ", at("f", 0x10)).jump(at("vectors", 0x80));
  s.call(at("g")).ret(at("h")).eret(at("g", 0x10)).ret(at("f", 0x10)).run(kBack);
  EXPECT_EQ(history(s), "?main(f([IRQ](!vectors()!g(h())))).");
}

TEST(Stack, AnUnnamedHandlerNextToTheInterruptedAddressIsNoReturn) {
  const auto deepest = [](uint64_t handler) {
    Script s = Script().run(kStripped).exception("IRQ", kStripped + 0x10).eret(handler);
    return History(s.run(kStripped + 0x10)).deepest;
  };
  for (const int distance : {-4, -2, 2, 4, 0x40})
    EXPECT_EQ(deepest(kStripped + 0x10 + distance), 3) << distance;
}

TEST(Stack, AnInterruptInAStubLeavesTheCallWhole) {
  Script s = from_main().exception("IRQ", at("g@plt")).on().indirect(at("g@plt"));
  EXPECT_EQ(history(s.ret(at("g")).run(kBack)), "?main(g@plt([IRQ]())>g()).");
}

TEST(Stack, HandlersWithNoCodeDoNotPileUp) {
  Script s = Script().run(at("main")).exception("Call", kBack);
  for (int i = 0; i < 100; ++i) s.no_code(0xa000).exception("IRQ", 0xa100 + 8 * i);
  const History result(s.run(kBack));
  EXPECT_EQ(result.deepest, 3);
  EXPECT_TRUE(result.text.ends_with("[IRQ]()))."));
}

TEST(Stack, ASignalRunsInsideTheSystemCallThatItRestarts) {
  Script s = from_main().syscall(at("f")).ret(at("on_signal")).syscall(at("__restore_rt"));
  s.syscall(at("f", 0xe)).ret(at("f", 0x1e)).run(kBack);
  EXPECT_EQ(history(s),
            "?main(f([system call](!on_signal()!__restore_rt([system call]()))[system call]())).");
}

TEST(Stack, ASignalWhosePlaceTheTraceDoesNotGive) {
  const auto handle = [](Script s) { return s.ret(at("on_signal")).syscall(at("__restore_rt")); };
  const std::string handled = "on_signal()!__restore_rt([system call]()))";
  EXPECT_EQ(
      history(handle(from_main().jump(at("f")).add(Exception{})).ret(at("f", 0x40)).run(kBack)),
      "?main(f([interrupt](!" + handled + ")).");
  EXPECT_EQ(history(handle(from_main()).ret(at("f")).run(kBack)),
            "?main(on_signal()>__restore_rt([system call]())>f()).");
}

TEST(Stack, ASignalWithTheKernelTraced) {
  Script s = Script().thread(1).run(at("main")).exception("Call", kBack).eret(at("vectors", 0x80));
  s.ret(at("on_signal")).run(at("__restore_rt")).exception("Call", at("__restore_rt", 0x10));
  EXPECT_EQ(history(s.eret(at("vectors", 0x80)).run(kBack)),
            "?main([Call](!vectors()!on_signal()!__restore_rt([Call](!vectors())))).");
}

TEST(Stack, AnExecEndsTheOldProgram) {
  EXPECT_EQ(history(Script().thread(1).call(at("main")).syscall(at("f")).thread(1, 1).run(0xa000)),
            "?main(f([system call]()^)^)^?[0xa000]().");
}

TEST(Stack, CortexMTailChains) {
  Script s = Script().run(at("main")).exception("SysTick", kBack).eret(at("SysTick_Handler"));
  s.add(Exception{.name = "PendSV", .tail_chained = true}).eret(at("PendSV_Handler")).run(kBack);
  EXPECT_EQ(history(s), "?main([SysTick](!SysTick_Handler())[PendSV](!PendSV_Handler())).");
  // The MTB records no exception between the two.
  s = Script().run(at("main")).exception("IRQ", kBack).eret(at("SysTick_Handler"));
  EXPECT_EQ(history(s.eret(at("PendSV_Handler")).run(kBack)),
            "?main([IRQ](!SysTick_Handler()!PendSV_Handler())).");
}

TEST(Stack, PendSVSwitchesTasks) {
  const auto pend = [](Script& s, uint64_t from) {
    s.run(from).exception("PendSV", from + 0x10).eret(at("PendSV_Handler"));
  };
  Script s = from_main();
  pend(s, at("f"));
  pend(s.call(at("g")), at("h"));
  pend(s, at("f", 0x10));
  s.ret(at("h", 0x10)).run(at("g", 0x10));
  const std::string pended = "[PendSV](!PendSV_Handler()))~)~";
  EXPECT_EQ(history(s),
            "?main(f(" + pended + "?g(h(" + pended + "*main(*f(" + pended + "*g(*h()).");
}

TEST(Stack, ExceptionsAloneNestAndSurviveALostExit) {
  const Exception tick{.name = "SysTick"};
  const Exception uart{.number = 21, .has_number = true};
  Script s = Script().add(tick).add(uart).add(ExceptionReturn{}).add(ExceptionReturn{});
  EXPECT_EQ(history(s.add(ExceptionReturn{}).add(tick).add(tick).add(ExceptionReturn{})),
            "[SysTick]([exception 21]())[SysTick]()^[SysTick]()");
}

TEST(Stack, LongjmpGoesToTheRecursiveCallThatSetIt) {
  Script s = from_main().call(at("f")).ret(at("setjmp")).call(at("f", 0x10)).jump(at("f"));
  s.call(at("f", 0x40)).indirect(at("longjmp")).ret(at("f", 0x10)).run(kBack);
  EXPECT_EQ(history(s), "?main(f(setjmp()f(longjmp()^)^)).");
}

TEST(Stack, AThrowVisitsEachRecursiveFrame) {
  Script s = from_main().call(at("f")).jump(at("f")).call(at("f", 0x20));
  s.indirect(at("_Unwind_RaiseException")).call(at("f", 0x30)).indirect(at("_Unwind_Resume"));
  s.call(at("f", 0x30)).indirect(at("_Unwind_Resume")).run(at("main", 0x80));
  EXPECT_EQ(history(s),
            "?main(f(f(_Unwind_RaiseException()^_Unwind_Resume()^)^_Unwind_Resume()^)^).");
}

TEST(Stack, CoroutinesKeepTheirStacks) {
  Script s = from_main().ret(at("swapcontext")).call(at("f")).call(at("g")).ret(at("swapcontext"));
  s.call(kBack).ret(at("swapcontext")).ret(at("g", 0x10)).run(at("f", 0x10));
  EXPECT_EQ(history(s),
            "?main(swapcontext()~)~?f(g(swapcontext()~)~)~*main(swapcontext()~)~*f(*g()).");
}

TEST(Stack, ASwitchInSharedCodeShowsAtTheFirstReturnThatDiffers) {
  Script s = from_main().call(at("yield")).ret(at("h")).call(at("f")).call(at("yield"));
  s.ret(at("h")).ret(at("yield", 0x10)).run(kBack);
  EXPECT_EQ(history(s), "?main(yield(h()~)~)~?f(yield(h())~)~*main().");
}

TEST(Stack, AfterAGapOnlyAReturnBringsFramesBack) {
  Script s = from_main().call(at("f")).run(at("g")).overflow().ret(at("h", 0x20));
  EXPECT_EQ(history(s.ret(at("f", 0x40)).run(kBack)), "?main(f(g()~)~)~?h()?f()*main().");
  // A recording that ends, and goes on from the same place, has lost nothing.
  s = from_main().run(at("f")).add(Boundary{BoundaryKind::kEnd, BoundaryReason::kEndOfData});
  EXPECT_EQ(history(s.on().ret(at("f", 0x10)).run(kBack)), "?main(f()).");
}

TEST(Stack, StrippedCodeIsKnownByItsCalls) {
  const uint64_t a = kStripped;
  const uint64_t b = kStripped + 0x100;
  Script s = from_main().call(a).ret(b).indirect(a + 0x10).jump(a + 0x40).ret(b).run(kBack);
  EXPECT_EQ(history(s), "?main([app+0x8000]([app+0x8100]())>[app+0x8100]()).");
}

TEST(Stack, AStrippedJumpTableIsNoLongjmp) {
  // `a` jumps to `b` before any call has shown that a function begins there.
  const uint64_t a = kStripped;
  const uint64_t b = kStripped + 0x100;
  Script s = from_main().jump(a).call(b).ret(at("h")).ret(b + 0x10);
  s.call(kBack).call(a).indirect(b).ret(b + 0x10).run(a + 0x10);
  EXPECT_EQ(history(s), "?main([app+0x8000](h())[app+0x8000]([app+0x8100]()).).");
}

TEST(Stack, StrippedCodeThatThrowsInALoopDoesNotGrow) {
  const uint64_t loop = kStripped;
  Script s = from_main().jump(loop);
  for (int i = 0; i < 100; ++i)
    s.call(loop + 0x20).call(loop + 0x100).indirect(loop + 0x200).jump(loop + 0x80);
  EXPECT_EQ(History(s).deepest, 4);
}

TEST(Stack, AThreadTakesItsStackToAnotherCore) {
  Script s = Script().thread(1).call(at("main")).syscall(at("f"));
  s.cpu(1).thread(1).call(at("f", 0x10));
  s.cpu(0).on().overflow().thread(2).run(at("h"));  // none of this is about the first thread
  s.cpu(1).ret(at("g")).syscall(at("f", 0x20)).cpu(0).thread(1).syscall(at("f", 0x30));
  s.cpu(1).ret(at("f", 0x40)).run(kBack);
  EXPECT_EQ(history(s), "?main(f([system call]()?h(g()[system call]()[system call]())).).");
}

TEST(Stack, EndlessRecursionIsBoundedLarge) {
  Script s;
  for (size_t i = 0; i < FrameRoom::kMost + 10; ++i) s.call(at("f"));
  EXPECT_EQ(History(s).deepest, FrameRoom::kMost);
}

TEST(Stack, DeepStacksOfManyThreadsAreBoundedTogether) {
  constexpr size_t kThreads = 10;
  constexpr size_t kDepth = 1024;
  Script s;
  for (uint64_t id = 1; id <= kThreads; ++id) {
    s.add(Context{.context_id = id, .has_context_id = true});
    for (size_t i = 0; i < kDepth; ++i) s.call(at("f"));
  }
  EXPECT_EQ(History(s).most_open, kThreads * kDepth);
  const History bounded(s, SIZE_MAX, {.running = kDepth - FrameRoom::kLeast});
  EXPECT_EQ(bounded.most_open, kDepth + (kThreads - 1) * FrameRoom::kLeast);
  EXPECT_EQ(bounded.entered, bounded.left);
}

TEST(Stack, SuspendedStacksOfManyThreadsAreBoundedTogether) {
  Script s;
  for (uint64_t id = 1; id <= 2; ++id) {
    s.add(Context{.context_id = id, .has_context_id = true});
    for (size_t i = 0; i < 2 * FrameRoom::kLeast; ++i) s.call(at("f"));
    s.overflow().ret(at("g", 0x20)).run(at("f", 0x10));
  }
  const auto resumed = [&](SharedFrames shared) {
    return std::ranges::count(History(s, SIZE_MAX, shared).text, '*');
  };
  EXPECT_GT(resumed({}), 0);
  EXPECT_EQ(2 * resumed({.suspended = FrameRoom::kLeast}), resumed({}));
}

TEST(Stack, SwitchesBetweenDeepStacksCostNoMoreThanTheTraceIsLong) {
  constexpr size_t kCount = 4000;
  Script s;
  for (const char* name : {"f", "g"}) {
    for (size_t i = 0; i < kCount; ++i) s.call(at(name));
    s.ret(at("swapcontext"));
  }
  for (size_t i = 0; i < kCount; ++i) s.call(at(i % 2 ? "g" : "f", 0x10)).ret(at("swapcontext"));
  EXPECT_LT(History(s).entered, 300 * kCount);
}

TEST(Stack, AnySequenceGivesBalancedCallsWhateverTheBatches) {
  std::mt19937 random(7);
  const auto address = [&] {
    const uint64_t start = random() % 5 == 0 ? kStripped + 0x100 * (random() % 4)
                                             : at(kFunctions[random() % std::size(kFunctions)]);
    return start + 0x10 * (random() % 3);
  };
  for (int round = 0; round < 200; ++round) {
    Script s;
    for (int i = 0; i < 300; ++i) {
      const uint32_t choice = random() % 24;
      const bool coin = random() % 2;
      if (choice < 12) s.run(address(), static_cast<InstructionKind>(choice % 9));
      if (choice >= 12 && choice < 16) s.call(address());
      if (choice == 16) s.exception("IRQ", address());
      if (choice == 17) s.add(Exception{.tail_chained = coin});
      if (choice == 18) s.add(ExceptionReturn{});
      if (choice == 19) coin ? s.overflow() : s.off();
      if (choice == 20) s.no_code(address());
      if (choice == 21) s.thread(random() % 3, coin && random() % 4 == 0);
      if (choice == 22) s.cpu(coin);
      if (choice == 23)
        s.add(Range{.start = address(), .count = 9, .no_path = coin, .sample = !coin});
    }
    const History whole(s);
    ASSERT_EQ(whole.entered, whole.left);
    ASSERT_EQ(History(s, 1).text, whole.text);
  }
}

}  // namespace
}  // namespace unspool::test
