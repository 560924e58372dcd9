// CallStack, when execution leaves the flow of instructions: exceptions, and code out of sight.
#include "analysis/calls/call_stack.h"

namespace unspool {

constexpr Exception kSystemCall{.name = "system call"};

void CallStack::take_exception(const Exception& exception) {
  if (exception.data_marker) return;
  const FunctionId function = functions_.exception(exception);
  notice_exception_return();
  const bool in_line = next_ == Next::kOnward || next_ == Next::kSystemCall;
  uint64_t return_address = in_line ? after_ : Frame::kNoReturn;
  if (exception.tail_chained) {
    // One handler ends and the next begins, to return where the first would have.
    if (next_ != Next::kUntraced) return_address = end_exception();
  } else if (exception.has_return_address) {
    return_address = exception.return_address;
    const Site site = functions_.site(space(), return_address);
    if (next_ == Next::kUntraced && !site.named() && !track.frames.empty()) {
      // It may be in the same unseen code as ever, which is no handler of its own.
      if (!return_to_exception(return_address, site)) unwind_to_return(return_address, site);
    } else if (!in_line) {  // else the address can be the start of whatever lies next
      arrive(return_address);
    }
  } else if (next_ == Next::kLost) {
    suspend();
  } else if (next_ == Next::kExceptionReturn) {
    return_address = end_exception();
  } else if (!in_line) {
    if (next_ == Next::kReturn && !track.frames.empty()) return_address = top().return_address;
    branch_unseen();
  }
  show_stub();

  // Where only entries and exits are traced, an exit may be missed; no exception interrupts itself.
  if (return_address == Frame::kNoReturn) {
    const auto same = index_.innermost(By::kFamily, function);
    if (same && track.frames[*same].return_address == Frame::kNoReturn)
      pop_to(*same, Left::kUnwound);
  } else if (const size_t depth = track.frames.size();
             depth >= 2 && track.frames[depth - 1].entered == Entered::kException &&
             track.frames[depth - 2].entered == Entered::kException) {
    return_from(depth - 1);  // the same for handlers whose code is missing
  }
  push_exception(function, return_address);
}

void CallStack::return_from_exception() {
  show_stub();
  // One that is known to return somewhere stays, until the address shows which stack goes on.
  const auto exception = index_.innermost(By::kException, 0);
  if (exception && track.frames[*exception].return_address == Frame::kNoReturn) {
    return_from(*exception);
    next_ = Next::kUntraced;
  } else if (next_ != Next::kLost) {
    next_ = Next::kExceptionReturn;
  }
}

void CallStack::interrupt(std::optional<uint64_t> address, bool lost) {
  const Next how = next_;
  const bool branched = how >= Next::kJump && how <= Next::kCall;
  if (how == Next::kSystemCall) {
    push_system_call();
  } else if (address && (branched || (in_stub_ && how == Next::kReturn))) {
    arrive(*address);
    after_ = *address;
  } else if (how == Next::kExceptionReturn) {
    end_exception();
  } else if (how == Next::kReturn || !lost) {
    branch_unseen();
  }
  show_stub();
  if (branched && !lost && !track.frames.empty()) top().away = true;
  next_ = lost || how == Next::kLost ? Next::kLost : Next::kUntraced;
}

// A Cortex-M's handler returns like any function, and not every trace says that it was more. Where
// threads are known, that is a signal's handler.
void CallStack::notice_exception_return() {
  if (!thumb_ || next_ != Next::kReturn || in_stub_ || track.context.thread != 0 ||
      track.frames.empty())
    return;
  const size_t index = host();
  if (track.frames[index].entered == Entered::kHandler && index != 0 &&
      track.frames[index - 1].entered == Entered::kException)
    next_ = Next::kExceptionReturn;
}

// The last branch was taken, but the trace does not say where to.
void CallStack::branch_unseen() {
  if (in_stub_) return;
  if (next_ == Next::kCall) push_call(functions_.untraced(), Role::kNone, after_);
  if (next_ == Next::kReturn && !track.frames.empty()) return_from(host());
}

void CallStack::pause() {
  if (next_ == Next::kSystemCall) push_system_call();
  if (in_stub_ || (next_ > Next::kIndirectJump && next_ != Next::kHandler)) return;
  next_ = Next::kUntraced;
}

void CallStack::push_exception(FunctionId function, uint64_t return_address) {
  push({.function = function, .entered = Entered::kException, .return_address = return_address});
  exception_space_ = space();
  next_ = Next::kHandler;
}

void CallStack::push_system_call() {
  show_stub();
  push_exception(functions_.exception(kSystemCall), after_);
}

// Ends the innermost exception, or the handler that the trace began in. Gives its return address.
uint64_t CallStack::end_exception() {
  const auto exception = index_.innermost(By::kException, 0);
  const uint64_t address = exception ? track.frames[*exception].return_address : Frame::kNoReturn;
  return_from(exception.value_or(0));
  return address;
}

void CallStack::leave_exception(uint64_t address, const Site& site) {
  if (return_to_exception(address, site)) return;
  const auto exception = index_.innermost(By::kException, 0);
  if (!exception) {
    if (site.named() && runs_in(top(), site)) return;  // only to change mode, or to serialise
    return_from(0);
  } else {
    return_from(*exception + 1);
    if (start_process(*exception, address, site)) return;
    // Where threads are known, none begins on another's track, so this is a signal's handler.
    const bool signal = track.context.thread != 0 && (site.is_entry() || !site.named());
    const bool chained = site.is_entry() && site.role == Role::kVectorTarget;
    if (signal || chained) return push_handler(address, site);
    if (resume(address, 1) || return_to_interrupted(*exception, site)) return;
  }
  if (!resume(address, SuspendedStacks::kReach)) start_anew(address);
}

// Execution comes into view again: in a handler, or after code that was not traced.
void CallStack::reappear(uint64_t address, const Site& site) {
  const size_t index = host();
  Frame& frame = track.frames[index];
  const bool exception = frame.entered == Entered::kException;
  if (address == frame.return_address && (exception || !site.is_entry())) return return_from(index);
  if (address == after_ && runs_in(frame, site)) {
    frame.away = false;
    return;
  }
  if (next_ == Next::kLost) {
    // Even in the same function it may be another call. A return will show what still holds.
    if (!resume(address, 1)) start_anew(address);
    return;
  }
  if (exception) return reappear_in_exception(address, site);
  if (site.named() && !site.is_entry() && runs_in(frame, site)) {
    frame.away = false;
    return;
  }

  if (return_to_exception(address, site) || unwind_to_landing(address) ||
      unwind_to_return(address, site))
    return;
  if (site.is_entry() || (!site.named() && frame.away)) {
    // A callback that left by a jump has returned out of sight.
    if (frame.away && frame.entered == Entered::kHandler) return_from(index);
    return push_handler(address, site);
  }
  if (!runs_in(frame, site)) repair(address, site);
}

void CallStack::reappear_in_exception(uint64_t address, const Site& site) {
  const size_t index = host();
  if (start_process(index, address, site)) return;
  if (return_to_exception(address, site) || return_from_signal(index, address, site)) return;
  if (site.is_entry()) return push_handler(address, site);
  if (return_to_interrupted(index, site) || resume(address, 1)) return;
  if (next_ == Next::kHandler) return push_handler(address, site);
  if (unwind_to_return(address, site)) return;
  site.named() ? repair(address, site) : push_handler(address, site);
}

bool CallStack::return_to_exception(uint64_t address, const Site& site) {
  auto exception = index_.innermost(By::kExceptionAddress, address);
  // A system call may be started again, and an instruction that faulted may be skipped.
  for (const int distance : {2, 4, -2, -4}) {
    if (exception || site.is_entry()) break;
    exception = index_.innermost(By::kExceptionAddress, address + distance);
    // With no symbol to say otherwise, what runs straight after an interrupt is its handler.
    if (exception && next_ == Next::kHandler && !site.named() &&
        track.frames[*exception].function != functions_.exception(kSystemCall))
      exception.reset();
  }
  if (!exception) return false;
  // Its handler ends with it. So does a signal's, from inside the system call that it makes for
  // that.
  const size_t callee = *exception + 2;
  if (callee < track.frames.size() && track.frames[callee].entered != Entered::kException &&
      track.frames[callee].entered != Entered::kInlined)
    pop_to(callee, Left::kUnwound);
  return_from(*exception);
  return true;
}

// For a trace that does not say exactly where the signal was taken.
bool CallStack::return_from_signal(size_t system_call, uint64_t address, const Site& site) {
  if (system_call < 2 || next_ != Next::kUntraced) return false;
  const Frame& restorer = track.frames[system_call - 1];
  const Frame& signal = track.frames[system_call - 2];
  const bool seen = restorer.entered == Entered::kHandler;
  if (restorer.role != Role::kRestorer ||
      (seen && (system_call == 2 || signal.entered != Entered::kException)))
    return false;
  if (resume(address, 1)) return true;  // the handler switched threads
  return_from(seen ? system_call - 2 : system_call);
  if (!site.is_entry() && !runs_in(top(), site)) repair(address, site);
  return true;
}

// A handler may send the function that it interrupted elsewhere, to recover from a fault.
bool CallStack::return_to_interrupted(size_t exception, const Site& site) {
  if (exception == 0 || !site.named() || !runs_in(track.frames[host_under(exception)], site))
    return false;
  return_from(exception);
  return true;
}

// An exec leaves the process's old frames with no code under them.
bool CallStack::start_process(size_t exception, uint64_t address, const Site& site) {
  const uint64_t from = track.frames[exception].return_address;
  const bool replaced = next_ != Next::kHandler && from != Frame::kNoReturn &&
                        track.context.thread != 0 &&
                        !functions_.same_code(exception_space_, space(), from - 1);
  if (!replaced && !(site.is_entry() && site.role == Role::kStart)) return false;
  pop_to(0, Left::kUnwound);
  start_anew(address);
  return true;
}

void CallStack::push_handler(uint64_t address, const Site& site) {
  push({.function = called_at(address, site), .entered = Entered::kHandler, .role = site.role});
}

}  // namespace unspool
