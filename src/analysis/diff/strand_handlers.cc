// Strand: what takes a thread out of its own flow.
//
// A handler's ranges are held while a CallStack finds where it ends. If it does end they are left
// out. If it never does, as after a crash or a reset, they are the thread's flow after all.
#include <algorithm>
#include <utility>

#include "analysis/diff/strand.h"

namespace unspool::diff {

std::string Strand::name(const Exception& exception) {
  return functions_[functions_.exception(exception)].symbol;
}

void Strand::take_event(const Element& element) {
  const bool own = source_ == home_ && cores_[source_].thread == wanted_;
  if (!own) {
    arrival_.doubtful |= element.kind() == ElementKind::kFault && !element.fault().has_address;
    return;
  }
  switch (element.kind()) {
    case ElementKind::kException:
      if (!element.exception().data_marker) enter_handler(element.exception());
      break;
    case ElementKind::kExceptionReturn:
      handler_ ? handler_->return_from_exception() : notice_stray_return();
      break;
    case ElementKind::kBoundary: {
      const Boundary& boundary = element.boundary();
      if (boundary.reason == BoundaryReason::kOverflow)
        return add_gap(static_cast<uint64_t>(FaultCause::kOverflow));
      cut_ |= may_hide_code(boundary);
      arrival_.resumed |= !arrival_.exception;
      if (boundary.kind == BoundaryKind::kOff)
        paused_at_ = boundary.has_address ? boundary.address : kNowhere;
      lose_sight();
      break;
    }
    case ElementKind::kFault:
      take_fault(element.fault());
      break;
    default:
      break;
  }
}

void Strand::take_fault(const Fault& fault) {
  // A handler's code is not needed, if the thread is next seen where it was interrupted.
  const bool aside = fault.has_address && keys_.in_kernel(fault.address);
  const bool handlers_code =
      handler_ && fault.cause == FaultCause::kNoCode &&
      (!held_.empty() || fault.address != arrival_.exception->return_address);
  if (!aside && !handlers_code) return add_gap(static_cast<uint64_t>(fault.cause));
  lose_sight();
  arrival_.doubtful = true;
}

void Strand::run(const Element& element) {
  const Range& range = element.range();
  if (keys_.in_kernel(range.start)) {
    left_out_ += range.count;
    lose_sight();
    return;
  }
  if (range.no_path) return add_gap(static_cast<uint64_t>(FaultCause::kUnknownAddress));
  if (std::exchange(cut_, false) && range.start != after_) add_gap(Step::kBreak);

  const Held held{range, cores_[source_].context.space, number_};
  if (handler_) {
    // With no symbols, a handler just after the interrupted instruction would pass for a return.
    if (std::exchange(at_vector_, false)) functions_.learn_entry(held.space, range.start);
    handler_->run(&element, &element + 1);
    if (in_handler()) {
      held_.push_back(held);
      if (held_.size() == kLongestHandler) keep_handler();
      return;
    }
    leave_out_handler();
  }

  const bool known = arrival_.exception && arrival_.exception->has_return_address;
  const uint64_t interrupted = known ? arrival_.exception->return_address : kNowhere;
  if (range.start == interrupted) arrival_ = {};
  if (range.start == std::exchange(paused_at_, kNowhere)) arrival_.resumed = false;
  // A kernel goes back one instruction to start a system call again.
  if (!with_handlers_ && range.count == 1 && range.end == interrupted && range.end == after_)
    ++left_out_;
  else
    append(held);

  if (range.last == InstructionKind::kFarCall)
    enter_handler({.return_address = range.end, .name = "system call", .has_return_address = true});
  if (range.last == InstructionKind::kExceptionReturn) notice_stray_return();
}

void Strand::enter_handler(const Exception& exception) {
  common_ = {};
  // Past missing code a decoder may be slow to find its place, and miss the thread's own.
  if (handler_ && arrival_.doubtful && !keys_.in_kernel(exception.return_address))
    add_gap(static_cast<uint64_t>(FaultCause::kNoCode));
  if (held_.empty()) arrival_.exception = exception;
  if (with_handlers_) return;
  if (!handler_) {
    handler_.emplace(functions_, observer_, false);
    handler_->set_context(cores_[source_].context);
  }
  handler_->take_exception(exception);
  at_vector_ = true;
}

// The stack began with the exception, and at most the function that it interrupted.
bool Strand::in_handler() const {
  const std::span<const Frame> frames = handler_->track.frames;
  return std::ranges::any_of(
      frames.first(std::min<size_t>(frames.size(), 2)),
      [](const Frame& frame) { return frame.entered == Entered::kException; });
}

void Strand::lose_sight() {
  at_vector_ = false;
  if (handler_) handler_->interrupt(std::nullopt, false);
}

void Strand::leave_out_handler() {
  for (const Held& held : held_) left_out_ += held.range.count;
  held_.clear();
  handler_.reset();
}

void Strand::keep_handler() {
  for (const Held& held : held_) append(held);
  held_.clear();
  handler_.reset();
  common_ = {};
}

// The trace began, or came back from a gap, inside a handler.
void Strand::notice_stray_return() {
  if (with_handlers_ || !may_be_in_handler_) return;
  add_gap(Step::kBreak);
  may_be_in_handler_ = false;
}

}  // namespace unspool::diff
