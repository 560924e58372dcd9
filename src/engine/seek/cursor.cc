#include "unspool/cursor.h"

#include <algorithm>

#include "engine/seek/chronology.h"
#include "engine/seek/cursor_state.h"

namespace unspool {

Cursor::State& Cursor::State::loaded() {
  if (!cell && !enter(course->span.first, Way::kForward)) cell = std::make_shared<Cell>();
  return *this;
}

// To the near end of the first piece with elements, from `index` on. Going backward, `index` is
// left out.
bool Cursor::State::enter(uint64_t index, Way way) {
  const bool forward = way == Way::kForward;
  while (forward ? index < course->span.end : index > course->span.first) {
    const uint64_t at = forward ? index++ : --index;
    std::shared_ptr<const Cell> next = course->piece(at);
    if (next->output.size() == 0) continue;
    cell = std::move(next);
    piece = {cell->output.batch(course->trail.source()), cell->instructions,
             course->trail.context(cell->before)};
    mark = {at, forward ? 0 : static_cast<uint32_t>(elements().size() - 1)};
    if (!forward) mark.instruction = std::max(count(), 1U) - 1;
    return true;
  }
  return false;
}

Cursor::Cursor(const Capture& capture, uint32_t source, const ReadOptions& options)
    : state_(std::make_unique<State>(State{std::make_shared<Course>(capture, source, options)})) {}
Cursor::Cursor(const Cursor& other) : state_(std::make_unique<State>(*other.state_)) {}
Cursor& Cursor::operator=(const Cursor& other) {
  if (this != &other) *state_ = *other.state_;
  return *this;
}
Cursor::~Cursor() = default;

const Capture& Cursor::capture() const { return state_->course->capture; }

uint32_t Cursor::source() const { return state_->course->trail.source(); }

void Cursor::to_start() {
  state_->enter(state_->course->span.first, Way::kForward);
  if (state_->loaded().count() == 0) step(Way::kForward);
}

void Cursor::to_end() {
  State& state = *state_;
  if (state.enter(state.course->span.end, Way::kBackward))
    state.mark = {state.mark.piece, state.mark.element + 1};
}

void Cursor::to(const Mark& mark) {
  State& state = *state_;
  if (!state.cell || state.mark.piece != mark.piece) {
    if (!state.enter(std::max(mark.piece, state.course->span.first), Way::kForward))
      return to_end();
    if (state.mark.piece != mark.piece) return;
  }
  if (mark.element >= state.elements().size()) {
    if (!turn(Way::kForward))
      state.mark = {mark.piece, static_cast<uint32_t>(state.elements().size())};
    return;
  }
  state.mark.element = mark.element;
  state.mark.instruction = std::min(mark.instruction, std::max(state.count(), 1U) - 1);
}

bool Cursor::to_number(uint64_t number) {
  Course& course = *state_->course;
  const auto [cell, before] = course.numbering.find(number);
  std::optional<Mark> mark;
  if (cell != course.trail.cells()) {
    const Station station = find_station(course.trail.cell(cell)->elements(), number - before);
    mark = course.in_window({cell, station.element, station.instruction});
  }
  mark ? to(*mark) : to_end();
  return mark.has_value();
}

bool Cursor::to_time(uint64_t ticks) {
  State& state = *state_;
  const auto reaches = [ticks](const Element& element) {
    return is_timestamp(element) && element.time().value >= ticks;
  };
  to({find_time(state.course->trail, ticks, UINT64_MAX).first});
  // The window may begin after that time.
  if (const auto time = timestamp(); time && *time >= ticks && !at_end())
    return state.count() != 0 || step(Way::kForward);
  do {
    const auto found = std::ranges::find_if(state.loaded().elements(), reaches);
    if (found == state.elements().end()) continue;
    state.mark = {state.mark.piece, static_cast<uint32_t>(found - state.elements().begin())};
    return step(Way::kForward);
  } while (turn(Way::kForward));
  to_end();
  return false;
}

bool Cursor::step(Way way, const Passed& passed) {
  State& state = state_->loaded();
  Mark& mark = state.mark;
  const auto pass = [&] {
    const Element& element = state.elements()[mark.element];
    if (passed && element.kind() != ElementKind::kRange) passed(state.piece.batch, element);
  };
  if (way == Way::kForward) {
    if (mark.instruction + 1 < state.count()) {
      ++mark.instruction;
      return true;
    }
    while (mark.element != state.elements().size()) {
      pass();
      mark = {mark.piece, mark.element + 1};
      if (mark.element == state.elements().size()) turn(way);
      if (state.count() != 0) return true;
    }
    return false;
  }
  while (mark.instruction == 0) {
    if (mark.element != 0)
      --mark.element;
    else if (!turn(way))
      return false;
    mark.instruction = state.count();
    pass();
  }
  --mark.instruction;
  return true;
}

uint64_t Cursor::move(Way way, uint64_t instructions) {
  State& state = state_->loaded();
  const bool forward = way == Way::kForward;
  const uint64_t before = instructions_before(state.elements(), state.station());
  // Of this piece's instructions, those that a step that way can reach.
  uint64_t ahead =
      forward ? state.piece.instructions - before - (state.count() != 0 ? 1 : 0) : before;
  uint64_t left = instructions;
  if (left == 0) return 0;
  while (left > ahead) {
    left -= ahead;
    if (!turn(way)) {
      state.mark = {state.mark.piece, forward ? static_cast<uint32_t>(state.elements().size()) : 0};
      return instructions - left;
    }
    ahead = state.piece.instructions;
  }
  const Station station = find_station(
      state.elements(), forward ? state.piece.instructions - ahead + left - 1 : ahead - left);
  state.mark = {state.mark.piece, station.element, station.instruction};
  return instructions;
}

const Cursor::Piece& Cursor::piece() const { return state_->loaded().piece; }

bool Cursor::turn(Way way) {
  State& state = state_->loaded();
  return state.enter(state.mark.piece + (way == Way::kForward ? 1 : 0), way);
}

Mark Cursor::mark() const { return state_->loaded().mark; }

bool Cursor::at_end() const { return element() == nullptr; }

const Element* Cursor::element() const {
  const State& state = state_->loaded();
  return state.mark.element < state.elements().size() ? &state.elements()[state.mark.element]
                                                      : nullptr;
}

std::optional<uint64_t> Cursor::address() const {
  State& state = state_->loaded();
  if (state.count() == 0) return std::nullopt;
  const Range& range = state.elements()[state.mark.element].range();
  if (state.mark.instruction == 0) return range.start;
  if (const Mark at{state.mark.piece, state.mark.element}; state.listed != at) {
    state.addresses = capture().code().addresses(context().space, range);
    state.listed = at;
  }
  if (state.mark.instruction >= state.addresses.size()) return std::nullopt;
  return state.addresses[state.mark.instruction];
}

Context Cursor::context() const {
  const State& state = state_->loaded();
  const std::vector<uint32_t>& contexts = state.cell->contexts;
  const auto next = std::ranges::lower_bound(contexts, state.mark.element);
  if (next == contexts.begin()) return state.course->trail.context(state.cell->before);
  return state.elements()[*std::prev(next)].context();
}

std::optional<uint64_t> Cursor::timestamp() const {
  const State& state = state_->loaded();
  for (uint32_t i = state.mark.element; i-- != 0;) {
    if (is_timestamp(state.elements()[i])) return state.elements()[i].time().value;
    if (is_time_lapse(state.elements()[i])) return std::nullopt;
  }
  return state.cell->before.timestamp();
}

uint64_t Cursor::number() const {
  Course& course = *state_->course;
  const Mark at = course.in_trail(mark());
  const uint64_t before = course.numbering.before(at.piece);
  if (at.piece == course.trail.cells()) return before;
  return before +
         instructions_before(course.trail.cell(at.piece)->elements(), {at.element, at.instruction});
}

}  // namespace unspool
