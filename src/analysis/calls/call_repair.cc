// CallStack, when execution turns up where the innermost frame does not lead.
#include <algorithm>
#include <vector>

#include "analysis/calls/call_stack.h"

namespace unspool {

// The strongest evidence first.
void CallStack::repair(uint64_t address, const Site& site) {
  const Frame frame = top();
  FunctionId function =
      site.named() ? site.function : functions_.other_caller(space(), address, frame.function);
  if (frame.role == Role::kThrow || frame.role == Role::kResumeThrow) {
    // A landing pad often follows a call that does not return, so a return address means nothing.
    if (!site.named()) function = functions_.last_called_before(space(), address);
    if (unwind_to_function(function)) return;
    if (!site.named()) return land_in_image(address);
  }
  if (unwind_to_landing(address) || resume(address, 1) || unwind_to_return(address, site)) return;
  if (next_ != Next::kIndirectJump && return_to_exception(address, site)) return;
  // What looked like a tail call was a call that set its own return address.
  if (site.named() && frame.replaced == site.function && frame.role != Role::kSwitch)
    return tail_call(site.function);
  if (resume(address, SuspendedStacks::kReach)) return;
  if (site.is_entry() || !unwind_to_function(function)) start_anew(address);
}

// With no symbols, the best guess at who caught an exception is the innermost frame of the same
// image. Any others that were passed over go when the catcher calls again, or returns.
void CallStack::land_in_image(uint64_t address) {
  const FunctionId pad = functions_.entered_at(space(), address);
  size_t depth = host();
  if (top().role == Role::kResumeThrow && depth != 0) --depth;
  const auto fits = [&](const Frame& frame) {
    const Function& function = functions_[frame.function];
    return function.kind == FunctionKind::kUnnamed && function.image == functions_[pad].image;
  };
  const size_t lowest = depth - std::min(depth, SuspendedStacks::kReach);
  while (depth > lowest && !fits(track.frames[depth - 1])) --depth;
  if (depth > lowest)
    pop_to(depth, Left::kUnwound);
  else
    tail_call(pad);
  top().adrift = true;
}

bool CallStack::unwind_to_landing(uint64_t address) {
  const auto found = index_.innermost(By::kLanding, address);
  if (found) pop_to(*found + 1, Left::kUnwound);
  return found.has_value();
}

bool CallStack::unwind_to_return(uint64_t address, const Site& site) {
  // After a call that does not return comes the next function.
  if (site.is_entry()) return false;
  const auto found = index_.innermost(By::kReturnAddress, address);
  if (!found) return false;
  // Code that is not traced may well have returned in the usual way.
  const bool out_of_sight = top().away && host() == *found + 1;
  if (!out_of_sight) pop_to(*found + 1, Left::kUnwound);
  return_from(*found);
  return true;
}

bool CallStack::unwind_to_function(FunctionId function) {
  if (function == Site::kNoSymbol) return false;
  const FunctionId family = functions_[function].family;
  auto found = index_.innermost(By::kFamily, family);
  if (!found) return false;

  // A frame that has run its destructors and passed the exception on is done with.
  size_t callee = *found + 1;
  while (callee < track.frames.size() && track.frames[callee].entered == Entered::kInlined)
    ++callee;
  if (callee < track.frames.size() && track.frames[callee].role == Role::kResumeThrow) {
    if (const auto outer = index_.innermost(By::kFamily, family, *found)) found = outer;
  }
  pop_to(*found + 1, Left::kUnwound);
  top().away = false;
  return true;
}

bool CallStack::resume(uint64_t address, size_t reach) {
  ++surprises_;
  std::vector<Frame> frames = suspended_.take(address, reach);
  if (frames.empty()) return false;
  suspend();

  // The observer hears of every frame, so switching between deep stacks could take time in the
  // square of the trace's length. Calls and switches earn the frames that switches may bring back.
  constexpr uint64_t kFramesPerSwitch = 256;
  credit_ += kFramesPerSwitch;
  size_t first = frames.size() - std::min<uint64_t>(frames.size(), credit_);
  while (frames[first].entered == Entered::kInlined) --first;
  credit_ -= std::min<uint64_t>(frames.size() - first, credit_);
  for (; first < frames.size(); ++first) {
    frames[first].resumed = true;
    push(frames[first]);
  }
  return true;
}

void CallStack::start_anew(uint64_t address) {
  suspend();
  const FunctionId function = functions_.entered_at(space(), address);
  push({.function = function, .entered = Entered::kUnseen, .role = functions_[function].role});
}

void CallStack::suspend() {
  ++surprises_;
  if (track.frames.empty()) return;
  suspended_.add(track.frames);
  // The frame that made the switch has ended, for now, in its usual way.
  const bool ended = next_ == Next::kExceptionReturn
                         ? top().entered == Entered::kException
                         : next_ == Next::kReturn && top().return_address == Frame::kNoReturn;
  if (ended) return_from(host());
  pop_to(0, Left::kSuspended);
}

}  // namespace unspool
