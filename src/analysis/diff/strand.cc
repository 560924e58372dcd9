// Strand: reading the trace, and the queue of steps.
#include "analysis/diff/strand.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "capture/capture_data.h"

namespace unspool::diff {

uint64_t first_number(const Capture& capture) {
  return capture.data()->selection.instructions.value_or(InstructionSpan{}).from;
}

Strand::Strand(Capture capture, size_t run, CodeKeys& keys, bool with_handlers, ReadOptions reading)
    : capture_(std::move(capture)),
      run_(run),
      keys_(keys),
      with_handlers_(with_handlers),
      reading_(std::move(reading)),
      functions_(capture_.code()) {}

void Strand::follow(size_t thread) {
  wanted_ = thread;
  wanted_end_ = thread == kFirstThread ? UINT64_MAX : threads_[thread].end;
  home_.reset();
  common_ = {};
  after_ = paused_at_ = kNowhere;
  arrival_ = {};
  cut_ = ended_ = false;
  may_be_in_handler_ = true;
  handler_.reset();
  held_.clear();
  steps_.assign(1, {Step::kBreak, 0});
  head_ = open_ = position_ = appended_ = left_out_ = next_number_ = 0;
  marks_.assign(1, {});

  if (thread == kFirstThread || threads_[thread].first < number_) {
    reader_.reset();
    reader_ = capture_.read(reading_);
    pending_ = {};
    number_ = first_number(capture_);
    cores_.resize(capture_.sources().size());
    for (uint32_t source = 0; source < cores_.size(); ++source) {
      const SourceInfo& info = capture_.sources()[source];
      switch_to(source, {.thread = info.thread, .space = info.space});
    }
  }
  fill(0);
  pop(1);
}

void Strand::survey() {
  wanted_ = kNoThread;
  common_ = {};
  while (!ended_) read_on();
}

uint64_t Strand::instructions_in(size_t steps) const {
  uint64_t total = 0;
  for (const Step& step : std::span(steps_).subspan(head_, steps)) total += step.count;
  return total;
}

void Strand::pop(size_t steps, uint64_t instructions) {
  head_ += steps;
  position_ += instructions;
  while (marks_.size() > 1 && marks_[1].position < position_) marks_.pop_front();
}

void Strand::pop_instructions(uint64_t count) {
  Step& step = steps_[head_];
  step = {kNowhere, step.count - count};
  pop(step.runs() ? 0 : 1, count);
}

const Strand::Mark& Strand::mark_for(uint64_t position) const {
  return *std::prev(std::ranges::upper_bound(marks_, position, {}, &Mark::position));
}

uint64_t Strand::number_at(uint64_t position) const {
  const Mark& mark = mark_for(position);
  return mark.number + (position - mark.position);
}

Arrival Strand::arrival_at(uint64_t position) const {
  const Mark& mark = mark_for(position);
  return mark.position == position ? mark.arrival : Arrival{};
}

void Strand::read_on() {
  // Few enough that the steps are still in the cache when they are compared.
  constexpr size_t kElements = 1024;
  if (pending_.empty()) {
    const std::optional<Batch> batch = reader_->next();
    if (!batch) return finish();
    if (batch->source != source_) common_ = {};
    pending_ = batch->elements;
    source_ = batch->source;
  }
  const size_t count = std::min(pending_.size(), kElements);
  for (size_t done = 0; done < count; ++done) {
    if (common_.size != 0) done += take_common(pending_.subspan(done, count - done));
    if (done == count || take(pending_[done])) continue;
    pending_ = pending_.subspan(done);
    return finish();
  }
  pending_ = pending_.subspan(count);
}

// What take() would do for ranges that stay in one region. Gives their number.
size_t Strand::take_common(std::span<const Element> elements) {
  make_room(elements.size());
  const Region region = common_;
  Step* open = &steps_[open_];
  uint64_t key = open->key;
  uint64_t count = open->count;
  uint64_t after = after_;
  uint64_t instructions = 0;
  size_t done = 0;
  for (; done < elements.size() && elements[done].kind() == ElementKind::kRange; ++done) {
    const Range& range = elements[done].range();
    if (range.start - region.start >= region.size || range.count == 0 || range.no_path ||
        range.sample || range.last == InstructionKind::kFarCall ||
        range.last == InstructionKind::kExceptionReturn) [[unlikely]]
      break;
    // With masks, as a branch here would be as hard to predict as the traced one.
    const uint64_t jumped = range.start != after ? 1 : 0;
    const uint64_t same = jumped - 1;
    key = (key & same) | ((range.start + region.shift) & ~same);
    count = (count & same) + range.count;
    open += jumped;
    *open = {key, count};
    after = range.end;
    instructions += range.count;
  }
  open_ = static_cast<size_t>(open - steps_.data());
  after_ = after;
  appended_ += instructions;
  next_number_ = number_ += instructions;
  threads_[wanted_].end = std::max(threads_[wanted_].end, number_);
  return done;
}

// False, with the element untouched, once the thread has no more to come.
bool Strand::take(const Element& element) {
  common_ = {};
  if (element.kind() != ElementKind::kRange) {
    if (element.kind() == ElementKind::kContext)
      switch_to(source_, element.context());
    else if (home_ && wanted_ != kNoThread)
      take_event(element);
    return true;
  }
  const Range& range = element.range();
  if (range.sample || range.count == 0) return true;
  if (number_ >= wanted_end_) return false;
  const size_t thread = cores_[source_].thread;
  ThreadSpan& span = threads_[thread];
  if (!keys_.in_kernel(range.start)) {
    if (!span.first) span.first = number_;
    if (wanted_ == kFirstThread) wanted_ = thread;
  }
  if (thread == wanted_ && (home_ || !keys_.in_kernel(range.start))) {
    home_ = source_;
    run(element);
  }
  number_ += range.count;
  span.end = std::max(span.end, number_);
  return true;
}

void Strand::switch_to(uint32_t source, const Context& context) {
  const Thread& thread = capture_.thread(context.thread);
  const auto [entry, is_new] =
      by_key_.try_emplace(track_key(by_key_, source, context, thread), threads_.size());
  if (is_new) threads_.emplace_back();
  if (ThreadSpan& span = threads_[entry->second]; is_new || span.thread.name != thread.name) {
    span.thread = thread;
    span.name = capture_.sources()[source].name;
    if (context.has_context_id && context.context_id != 0)
      span.name += fmt::format(" context {:#x}", context.context_id);
    if (thread.tid > 0)
      span.name =
          fmt::format("{}{}tid {}", thread.name, thread.name.empty() ? "" : " ", thread.tid);
  }
  cores_[source] = {entry->second, context};
  if (entry->second != wanted_ || !home_) return;
  home_ = source;
  // After an exec, what runs is a new program, and no handler of the system call.
  if (handler_ && handler_->track.context.thread != context.thread) keep_handler();
  if (handler_) handler_->set_context(context);
}

void Strand::append(const Held& held) {
  const Range& range = held.range;
  const Arrival arrival = std::exchange(arrival_, {});
  const Region& region = keys_.region(run_, held.space, range.start);
  if (region.left_out) {
    left_out_ += range.count;
    return;
  }
  if (held.number != next_number_ || arrival.exception || arrival.resumed || arrival.doubtful)
    marks_.push_back({appended_, held.number, arrival});
  if (range.start != after_ || !steps_[open_].runs()) push({range.start + region.shift, 0});
  steps_[open_].count += range.count;
  after_ = range.end;
  appended_ += range.count;
  next_number_ = held.number + range.count;
  common_ = region;
}

void Strand::push(const Step& step) {
  make_room(1);
  steps_[++open_] = step;
}

void Strand::make_room(size_t steps) {
  if (open_ + steps < steps_.size()) return;
  if (2 * head_ > open_) {
    std::ranges::copy(std::span(steps_).subspan(head_, open_ + 1 - head_), steps_.begin());
    open_ -= std::exchange(head_, 0);
  }
  if (open_ + steps >= steps_.size()) steps_.resize(2 * (open_ + steps));
}

void Strand::add_gap(uint64_t cause) {
  leave_out_handler();
  arrival_ = {};
  common_ = {};
  may_be_in_handler_ = true;
  if (steps_[open_].runs()) push({cause, 0});
}

void Strand::finish() {
  if (arrival_.exception) {
    arrival_.final = true;
    keep_handler();
  }
  marks_.push_back({appended_, next_number_, arrival_});
  push({Step::kEnd, 0});
  common_ = {};
  ended_ = true;
}

}  // namespace unspool::diff
