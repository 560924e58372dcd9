#include "output/call_listing.h"

#include <algorithm>
#include <utility>

#include "analysis/function_names.h"

namespace unspool {

CallListing::CallListing(const Capture& capture, Sink& sink, const CallOptions& options)
    : capture_(capture),
      sources_(capture_.sources()),
      functions_(capture_.code()),
      out_(sink),
      options_(options),
      tracker_(capture_, functions_, *this, options.inlined) {}

void CallListing::finish() {
  tracker_.finish();
  clock_.finish();
}

void CallListing::enter(const Track& track) {
  TrackState& state = state_of(track);
  const size_t index = track.frames.size() - 1;
  if (state.root == kNoRoot) {
    if (!is_chosen(track.frames.back().function)) return;
    state.root = index;
  }
  if (index - state.root < options_.depth)
    add(Step::Kind::kCall, track, index - state.root, Left::kReturned);
}

void CallListing::leave(const Track& track, Left how) {
  TrackState& state = tracks_[track.index];
  if (state.root == kNoRoot) return;
  const size_t depth = track.frames.size() - 1 - state.root;
  if (depth < options_.depth) add(Step::Kind::kReturn, track, depth, how);
  // What a function jumps to is still its work.
  if (depth == 0 && how != Left::kTailCall) state.root = kNoRoot;
}

void CallListing::element(const Track& track, const Batch& /*batch*/, const Element& element) {
  clock_.observe(track, element);
  if (element.kind() != ElementKind::kFault) return;
  lacks_code_ |= element.fault().cause == FaultCause::kNoCode || is_mismatch(element.fault().cause);
  if (track.frames.empty()) return;
  TrackState& state = state_of(track);
  // Where a whole call or handler is missing, its own line says so.
  const Frame& top = track.frames.back();
  const bool shown = element.fault().cause == FaultCause::kNoCode &&
                     (top.away || top.entered == Entered::kException);
  if (state.root == kNoRoot || shown ||
      std::exchange(state.last_gap, track.instructions) == track.instructions)
    return;
  gaps_.push_back(element.fault());
  add(Step::Kind::kGap, track, std::min<size_t>(track.frames.size() - state.root, options_.depth),
      Left::kReturned);
}

void CallListing::add(Step::Kind kind, const Track& track, size_t depth, Left how) {
  const Frame& frame = track.frames.back();
  clock_.add(track, {.kind = kind,
                     .entered = frame.entered,
                     .left = how,
                     .resumed = frame.resumed,
                     .replaces = frame.replaced != Site::kNoSymbol,
                     .away = frame.away,
                     .function = frame.function,
                     .depth = static_cast<uint32_t>(depth),
                     .track = track.index,
                     .source = track.source,
                     .thread = track.context.thread,
                     .offset = track.offset,
                     .instruction = track.instructions});
}

void CallListing::timed(const Step& step, CallTime now) {
  std::vector<Start>& starts = tracks_[step.track].starts;
  if (step.kind == Step::Kind::kCall) {
    has_calls_ = true;
    starts.push_back({step.instruction, now});
    put_call(step, now);
  } else if (step.kind == Step::Kind::kReturn) {
    const auto [instruction, then] = starts.back();
    starts.pop_back();
    ran_ |= step.instruction != 0;
    Cost cost{step.instruction - instruction, {}};
    if (now.unit == then.unit && now.value >= then.value) {
      cost.duration = {now.value - then.value, now.unit, now.interpolated || then.interpolated};
      cost.nanoseconds = nanoseconds(now, step.source);
      if (cost.nanoseconds) *cost.nanoseconds -= *nanoseconds(then, step.source);
    }
    put_return(step, now, cost);
  } else {
    put_gap(step, now, gaps_.front());
    gaps_.pop_front();
  }
}

CallListing::TrackState& CallListing::state_of(const Track& track) {
  if (track.index >= tracks_.size()) tracks_.resize(track.index + 1);
  TrackState& state = tracks_[track.index];
  if (state.root == kNoRoot) state.context = track.context;
  return state;
}

bool CallListing::is_chosen(FunctionId function) {
  while (chosen_.size() <= function) {
    const Function& next = functions_[static_cast<FunctionId>(chosen_.size())];
    chosen_.push_back(options_.functions.empty() ||
                      std::ranges::any_of(options_.functions, [&](const std::string& pattern) {
                        return is_named(next, pattern);
                      }));
  }
  return chosen_[function];
}

}  // namespace unspool
