#include "analysis/calls/call_tracker.h"

#include <optional>

namespace unspool {

void CallTracker::add(const Batch& batch) {
  CallStack* stack = &running(batch.source);
  const size_t first = stack->track.source == batch.source ? 0 : skip_while_idle(batch);
  if (first == batch.elements.size()) return;
  stack = cores_[batch.source].stack;
  attach(*stack, batch.source);
  const Element* const end = batch.elements.data() + batch.elements.size();
  for (const Element* at = batch.elements.data() + first; at != end;) {
    if (at->kind() == ElementKind::kRange) {
      at = stack->run(at, end);
      continue;
    }
    if (at->kind() == ElementKind::kTime)
      stack->track.offset = at->offset();
    else
      stack = &apply(*stack, batch, *at);
    observer_.element(stack->track, batch, *at++);
  }
  cores_[batch.source].position = stack->track.position();
}

void CallTracker::finish() {
  for (CallStack& stack : stacks_) {
    attach(stack, stack.track.source);
    stack.finish();
  }
}

// The source's thread has moved to another, and what this one says is not about it until it runs
// again. Gives the number of elements before that.
size_t CallTracker::skip_while_idle(const Batch& batch) {
  CallStack& idle = stack_of(source_key(batch.source));
  attach(idle, batch.source);
  Core& core = cores_[batch.source];
  size_t count = 0;
  for (const Element& element : batch.elements) {
    if (element.kind() == ElementKind::kContext) {
      core.stack = &idle;
      break;
    }
    if (element.kind() == ElementKind::kRange || element.kind() == ElementKind::kException) {
      core.stack->pause();
      core.stack->set_context(core.context);
      break;
    }
    idle.track.offset = element.offset();
    observer_.element(idle.track, batch, element);
    ++count;
  }
  return count;
}

CallStack& CallTracker::running(uint32_t source) {
  if (cores_[source].stack != nullptr) return *cores_[source].stack;
  const SourceInfo& info = capture_.sources()[source];
  return switch_to(source, {.thread = info.thread, .space = info.space});
}

CallStack& CallTracker::stack_of(const TrackKey& key) {
  CallStack*& stack = by_key_[key];
  if (stack == nullptr) {
    stack = &stacks_.emplace_back(functions_, observer_, inlined_, &shared_);
    stack->track.index = static_cast<uint32_t>(stacks_.size() - 1);
  }
  return *stack;
}

CallStack& CallTracker::switch_to(uint32_t source, const Context& context) {
  CallStack& stack = stack_of(track_key(by_key_, source, context, capture_.thread(context.thread)));
  Core& core = cores_[source];
  if (core.stack != nullptr && core.stack != &stack) core.stack->pause();
  core.stack = &stack;
  core.context = context;
  attach(stack, source);
  stack.set_context(context);
  return stack;
}

void CallTracker::attach(CallStack& stack, uint32_t source) {
  stack.track.source = source;
  stack.track.source_lead = cores_[source].position - stack.track.instructions;
  observer_.attached(stack.track);
}

CallStack& CallTracker::apply(CallStack& stack, const Batch& batch, const Element& element) {
  const auto address = [](const auto& payload) {
    return payload.has_address ? std::optional(payload.address) : std::nullopt;
  };
  stack.track.offset = element.offset();
  switch (element.kind()) {
    case ElementKind::kContext: {
      cores_[batch.source].position = stack.track.position();
      CallStack& next = switch_to(batch.source, element.context());
      next.track.offset = element.offset();
      return next;
    }
    case ElementKind::kException:
      stack.take_exception(element.exception());
      break;
    case ElementKind::kExceptionReturn:
      stack.return_from_exception();
      break;
    case ElementKind::kBoundary: {
      const Boundary& boundary = element.boundary();
      const bool lost = may_hide_code(boundary);
      if (lost) observer_.losing(stack.track);
      stack.interrupt(boundary.kind != BoundaryKind::kOn ? address(boundary) : std::nullopt, lost);
      break;
    }
    case ElementKind::kTransaction:
      // The stack is again what it was at the start, which may be frames that have since returned.
      if (element.transaction().kind == TransactionKind::kAbort)
        stack.interrupt(std::nullopt, true);
      break;
    case ElementKind::kFault: {
      const bool missing = element.fault().cause == FaultCause::kNoCode;
      // The branch that leads to missing code was traced; what it calls is cut as well.
      if (!missing) observer_.losing(stack.track);
      stack.interrupt(missing ? address(element.fault()) : std::nullopt, !missing);
      if (missing) observer_.losing(stack.track);
      break;
    }
    default:
      break;
  }
  return stack;
}

}  // namespace unspool
