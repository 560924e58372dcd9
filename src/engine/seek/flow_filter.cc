#include "engine/seek/flow_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/live_stream.h"
#include "engine/merge.h"
#include "engine/seek/cut.h"

namespace unspool {
namespace {

std::string in_words(uint64_t ticks, uint64_t ticks_per_second) {
  if (ticks_per_second == 0) return std::to_string(ticks);
  const __uint128_t rest = ticks % ticks_per_second;
  return fmt::format("{}.{:09}", ticks / ticks_per_second,
                     static_cast<uint64_t>(rest * 1'000'000'000 / ticks_per_second));
}

}  // namespace

FlowFilter::FlowFilter(const std::shared_ptr<const CaptureData>& capture, ReadOptions options,
                       bool notes_parts)
    : capture_(capture),
      shows_time_(options.time),
      notes_parts_(notes_parts),
      gaps_(capture->code, capture->sources.size()) {
  options.time |= capture->selection.time.has_value();
  options.packets = false;
  Plan plan = make_plan(capture, options);
  window_ = plan.window;
  number_ = plan.passed;
  if (window_.from == 0) phase_ = Phase::kInside;

  std::vector<uint64_t> times;
  for (uint32_t source = 0; source < plan.starts.size(); ++source) {
    const Plan::Start& start = plan.starts[source];
    const Gate gate(*capture, source);
    const std::optional<Context>& context = start.standing.context;
    states_.push_back({.gate = gate,
                       .standing = start.standing,
                       .space = context ? context->space : capture->sources[source].info.space,
                       .in_gate = gate.admits(start.standing),
                       .reach = {start.cell},
                       .earliest = start.earliest,
                       .latest = start.latest});
    times.push_back(start.standing.merge_time);
  }
  inner_ = capture->live ? std::make_unique<LiveStream>(capture, options, false)
                         : merge_sources(capture, options, std::move(plan.portions), times);
}

std::optional<Batch> FlowFilter::next() {
  while (phase_ != Phase::kAfter) {
    std::optional<Batch> batch = inner_->next();
    if (!batch) break;
    kept_.clear();
    for (const Element& element : batch->elements) keep(batch->source, element);
    batch->elements = kept_;
    if (!kept_.empty()) return batch;
  }
  if (!admitted_) throw Error(why_nothing());

  while (closed_ < states_.size()) {
    const uint32_t source = closed_++;
    kept_.clear();
    if (phase_ >= Phase::kAfterCut && states_[source].admitting) {
      leave(source, states_[source].offset, source == last_source_ ? next_address_ : std::nullopt);
      // The packet that the window ends in is part of it.
      if (notes_parts_) ++states_[source].parts.back().end;
    }
    const std::vector<Recording>& recordings = capture_->sources[source].recordings;
    if (!recordings.empty()) gaps_.close(source, recordings.back().bytes->end());
    if (!kept_.empty()) return Batch{source, kept_};
  }
  return std::nullopt;
}

void FlowFilter::keep(uint32_t source, const Element& element) {
  State& state = states_[source];
  const ElementKind kind = element.kind();
  if (phase_ >= Phase::kAfterCut) {
    if (source != last_source_ || phase_ == Phase::kAfter) return;
    if (kind == ElementKind::kRange) phase_ = Phase::kAfter;
    if (kind != ElementKind::kData) return;
    if (const auto data = cut_data(element, state.first, state.end)) admit(source, *data);
    return;
  }
  state.offset = element.offset();
  if (kind == ElementKind::kRange) return keep_range(source, element);

  const bool stamp = is_timestamp(element);
  if (kind == ElementKind::kContext || stamp || is_time_lapse(element)) {
    state.standing.note(element);
    state.in_gate = state.gate.admits(state.standing);
    if (stamp) {
      state.earliest = std::min(state.earliest, element.time().value);
      state.latest = std::max(state.latest, element.time().value);
    } else if (kind == ElementKind::kContext) {
      state.space = element.context().space;
    }
  }
  if (state.admitting != (state.in_gate && phase_ == Phase::kInside))
    state.admitting ? leave(source, element.offset()) : enter(source, element);

  if (kind == ElementKind::kContext) state.owes_context = !state.admitting;
  if (stamp) state.owes_time = !state.admitting;
  if (kind == ElementKind::kBoundary) {
    state.standing.note(element);
    state.owes_start = !state.admitting;
  }
  if (!state.admitting || (!shows_time_ && tells_of_time(element))) return;
  if (kind != ElementKind::kData) return admit(source, element);
  if (const auto data = cut_data(element, state.first, state.end)) admit(source, *data);
}

void FlowFilter::keep_range(uint32_t source, const Element& element) {
  State& state = states_[source];
  const Range& range = element.range();
  const uint64_t own_number = std::exchange(state.instructions, state.instructions + range.count);
  state.first = 0;
  if (!state.in_gate) return state.standing.note(element);
  const uint64_t number = std::exchange(number_, number_ + range.count);
  if (phase_ == Phase::kBefore) {
    if (number_ <= window_.from) return state.standing.note(element);
    phase_ = Phase::kInside;
    state.first = static_cast<uint32_t>(window_.from - number);
    if (state.first != 0) state.standing.note(element);
  }

  uint32_t end = range.count;
  if (number_ > window_.to) {
    state.end = end = static_cast<uint32_t>(window_.to - number);
    phase_ = end != 0 ? Phase::kAfterCut : Phase::kAfter;
    last_source_ = source;
    const Range rest = cut_range(capture_->code, state.space, range, end, range.count);
    if (!range.sample && (end == 0 || !rest.no_path)) next_address_ = rest.start;
    if (end == 0) return;
  }
  if (!state.admitting) enter(source, element);
  state.standing.note(element);
  if (!state.reach.instructions) state.reach.instructions = {own_number + state.first};
  state.reach.instructions->to = own_number + end;
  admit(source, element);
  if (end - state.first != range.count)
    kept_.back().range() = cut_range(capture_->code, state.space, range, state.first, end);
}

void FlowFilter::admit(uint32_t source, const Element& element) {
  kept_.push_back(element);
  gaps_.show(source, element);
}

// Restates what holds, but for what `cause` is about to say.
void FlowFilter::enter(uint32_t source, const Element& cause) {
  State& state = states_[source];
  const Standing& standing = state.standing;
  const uint64_t offset = cause.offset();
  admitted_ = state.admitting = true;
  if (notes_parts_) state.parts.push_back({offset});
  if (state.owes_time && standing.time && shows_time_ && !is_timestamp(cause)) {
    Time time = *standing.time;
    time.attached = false;
    // They were counted up to a place that is not shown.
    time.has_cycles = false;
    time.cycles = 0;
    admit(source, {offset, time});
  }
  if (state.owes_context && standing.context && cause.kind() != ElementKind::kContext)
    admit(source, {offset, *standing.context});
  if (standing.flowing)
    admit(source, {offset, Boundary{BoundaryKind::kOn, BoundaryReason::kFilter}});
  else if (state.owes_start && standing.start_of_trace)
    admit(source, {offset, *standing.start_of_trace});
  state.owes_time = state.owes_context = state.owes_start = false;
}

void FlowFilter::leave(uint32_t source, uint64_t offset, std::optional<uint64_t> address) {
  State& state = states_[source];
  state.admitting = false;
  if (state.standing.flowing) {
    admit(source, {offset, Boundary{BoundaryKind::kOff, BoundaryReason::kFilter,
                                    address.has_value(), address.value_or(0)}});
  }
  gaps_.close(source, offset);
  if (notes_parts_) state.parts.back().end = offset;
}

Problem FlowFilter::why_nothing() const {
  const Selection& selection = capture_->selection;
  const std::string place = capture_->sources.empty() ? "" : capture_->sources[0].info.file;
  if (number_ != 0) {
    return {place, fmt::format("there is no instruction {}", window_.from),
            fmt::format("the last is number {}", number_ - 1)};
  }
  if (!selection.time && !selection.pid && !selection.tid) {
    return {place, "no instructions could be decoded",
            "leave out --last, --from and --to, to see what the trace does hold"};
  }
  if (!selection.time)
    return {place, "the selected threads are not in the trace", "leave out --pid and --tid"};
  const auto first = std::ranges::min_element(states_, {}, &State::earliest);
  if (first == states_.end() || first->earliest > first->latest)
    return {place, "the trace has no timestamps", "leave out --time, or record with them"};
  const uint64_t rate = capture_->sources[first - states_.begin()].info.ticks_per_second;
  return {place, "nothing that is selected ran at that time",
          fmt::format("the whole trace is --time {},{}", in_words(first->earliest, rate),
                      in_words(std::ranges::max(states_, {}, &State::latest).latest, rate))};
}

}  // namespace unspool
