// One track's call stack, from its ranges.
//
// A trace has no stack pointer, so calls and returns are only a guess at the stack, and programs
// break it: longjmp, thrown exceptions, coroutines, signals. Each frame therefore keeps its return
// address, and whenever execution turns up somewhere unexpected, the stack is repaired from the
// evidence: a frame that returns there, a frame whose function holds that address, or a stack that
// was suspended earlier. Failing all, it starts anew. So an error lasts only until the next return.
//
// call_stack.cc follows branches, call_exceptions.cc what happens out of line or out of sight, and
// call_repair.cc the unexpected.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/calls/frame_search.h"
#include "analysis/calls/track.h"

namespace unspool {

class CallStack {
 public:
  // `shared` must outlive it.
  CallStack(Functions& functions, CallObserver& observer, bool inlined,
            SharedFrames* shared = nullptr)
      : functions_(functions),
        observer_(observer),
        inlined_(inlined),
        room_(shared != nullptr ? &shared->running : nullptr),
        suspended_(FrameRoom(shared != nullptr ? &shared->suspended : nullptr)) {}
  CallStack(const CallStack&) = delete;
  CallStack& operator=(const CallStack&) = delete;

  Track track;

  // Follows the ranges from `first`, which is one. Gives the first other element, or `end`.
  const Element* run(const Element* first, const Element* end);

  void take_exception(const Exception& exception);
  void return_from_exception();
  // Execution goes on out of sight, at `address` if that is known. With `lost`, it did so in code
  // that would have been traced, so anything may have happened.
  void interrupt(std::optional<uint64_t> address, bool lost);
  // Its source goes on with another track.
  void pause();
  void set_context(const Context& context);
  void finish();

  // The rest is for a caller that remembers what ranges did to a stack, in place of running them
  // again. From a settled stack that depends on the frames and the context alone, unless it adds to
  // surprises().
  [[nodiscard]] bool is_settled() const;
  [[nodiscard]] uint64_t surprises() const { return surprises_; }
  [[nodiscard]] uint64_t credit() const { return credit_; }
  // It is settled at `address`, with its first `kept` frames. The caller then adds any others.
  void skip_to(uint64_t address, size_t kept, uint64_t instructions, uint64_t credit);
  // Joins the ranges that only branch within one function, which run() need not tell apart. Where
  // it can, it settles them with an empty range at `next`, which must run next, and says so.
  static bool abridge(std::vector<Element>& ranges, uint64_t next, Functions& functions,
                      SpaceId space);

 private:
  // How execution gets to the next range.
  enum class Next : uint8_t {
    kOnward,
    kJump,
    kIndirectJump,
    kCall,
    kReturn,
    kSystemCall,
    kExceptionReturn,
    kHandler,
    kUntraced,
    kLost,
  };
  // By InstructionKind.
  static constexpr std::array<Next, 256> kNextAfter = {
      Next::kOnward,          Next::kJump,         Next::kCall,
      Next::kIndirectJump,    Next::kCall,         Next::kReturn,
      Next::kExceptionReturn, Next::kIndirectJump, Next::kSystemCall};

  // Execution is in a stub, which gets no frame unless the trace stops there.
  struct StubVisit {
    FunctionId stub;
    uint64_t return_address;  // Frame::kNoReturn if it was jumped to
  };
  using By = FrameIndex::By;

  bool call_plainly(const Element& element);
  bool return_plainly(const Element& element);
  bool run_carefully(const Element& element);
  void arrive(uint64_t address);
  void branch(uint64_t address, const Site& site);
  bool enters_stub(const Site& site);
  void leave_stub(uint64_t address, const Site& site);
  void show_stub();
  void call(uint64_t address, const Site& site);
  void jump(uint64_t address, const Site& site);
  void jump_indirectly(uint64_t address, const Site& site);
  void go_back(uint64_t address, const Site& site);
  void set_inlined(const std::vector<FunctionId>& chain);

  void notice_exception_return();
  void branch_unseen();
  void push_exception(FunctionId function, uint64_t return_address);
  void push_system_call();
  uint64_t end_exception();
  void leave_exception(uint64_t address, const Site& site);
  void reappear(uint64_t address, const Site& site);
  void reappear_in_exception(uint64_t address, const Site& site);
  bool return_to_exception(uint64_t address, const Site& site);
  bool return_from_signal(size_t system_call, uint64_t address, const Site& site);
  bool return_to_interrupted(size_t exception, const Site& site);
  bool start_process(size_t exception, uint64_t address, const Site& site);
  void push_handler(uint64_t address, const Site& site);

  void repair(uint64_t address, const Site& site);
  void land_in_image(uint64_t address);
  bool unwind_to_landing(uint64_t address);
  bool unwind_to_return(uint64_t address, const Site& site);
  bool unwind_to_function(FunctionId function);
  bool resume(uint64_t address, size_t reach);
  void start_anew(uint64_t address);
  void suspend();

  // The index of the innermost frame under `below` that is not inlined. There must be one.
  [[nodiscard]] size_t host_under(size_t below) const {
    while (track.frames[--below].entered == Entered::kInlined) continue;
    return below;
  }
  [[nodiscard]] size_t host() const { return host_under(track.frames.size()); }
  [[nodiscard]] Frame& top() { return track.frames[host()]; }
  [[nodiscard]] SpaceId space() const { return track.context.space; }
  [[nodiscard]] bool runs_in(const Frame& frame, const Site& site) const;
  [[nodiscard]] FunctionId called_at(uint64_t address, const Site& site);
  void push(const Frame& frame);
  void push_call(FunctionId function, Role role, uint64_t return_address);
  void mark_landing(uint64_t address);
  void pop_to(size_t depth, Left how);
  void return_from(size_t index);
  void tail_call(FunctionId function);

  Functions& functions_;
  CallObserver& observer_;
  bool inlined_;
  FrameRoom room_;  // a stack that outgrows it is dropped, and one is started anew

  Next next_ = Next::kLost;
  uint64_t after_ = 0;  // the end of the last range
  // The symbol that is running. Empty sends every range the careful way.
  uint64_t start_ = 0;
  uint64_t size_ = 0;
  bool thumb_ = false;  // when execution last came the careful way
  bool named_ = true;   // the code that is running has a symbol
  // The innermost frame called into its own middle, as a retpoline does.
  bool called_itself_ = false;
  std::optional<StubVisit> in_stub_;
  SpaceId exception_space_ = 0;  // when the latest exception was taken
  uint64_t credit_ = 0;          // frames that may be resumed: see resume()
  uint64_t surprises_ = 0;
  FrameIndex index_{track.frames, functions_};
  SuspendedStacks suspended_;
};

}  // namespace unspool
