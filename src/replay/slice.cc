#include "replay/slice.h"

namespace unspool::replay {

Slice::Slice(Schedule& schedule, const ThreadHistory& thread)
    : schedule_(&schedule), thread_(&thread), cursor_(schedule.cursor(thread.stints[0].source)) {
  enter(0, Way::kBackward);
}

bool Slice::is_before(const Slice& other) const {
  return stint_ != other.stint_ ? stint_ > other.stint_ : key() < other.key();
}

size_t Slice::first_element() const {
  return ends_stint(Way::kBackward) ? stint().first.element : 0;
}

std::span<const Element> Slice::elements() const {
  std::span<const Element> all = cursor_.piece().batch.elements;
  if (ends_stint(Way::kForward)) all = all.first(stint().last.element + size_t{1});
  return all.subspan(first_element());
}

Batch Slice::batch() const {
  Batch result = cursor_.piece().batch;
  result.elements = elements();
  return result;
}

Context Slice::context(size_t index) const {
  const Element& element = elements()[index];
  if (element.kind() == ElementKind::kContext) return element.context();
  Cursor there = cursor_;
  there.to({cursor_.mark().piece, static_cast<uint32_t>(first_element() + index)});
  return there.context();
}

bool Slice::ends_stint(Way way) const {
  return cursor_.mark().piece == (way == Way::kForward ? stint().last : stint().first).piece;
}

uint64_t Slice::pieces_left(Way way) const {
  if (ends_stint(way)) return 0;
  const uint64_t here = cursor_.mark().piece;
  return (way == Way::kForward ? stint().last.piece - here : here - stint().first.piece) - 1;
}

bool Slice::is_ready(Way way) const {
  return way == Way::kForward || !thread_->migrates || schedule_->is_complete() ||
         stint_ + 1 < thread_->stints.size() || !ends_stint(way);
}

bool Slice::turn(Way way) {
  while (!is_ready(way)) read_back();
  if (!ends_stint(way)) return cursor_.turn(way);
  if (way == Way::kForward ? stint_ == 0 : stint_ + 1 == thread_->stints.size()) return false;
  enter(way == Way::kForward ? stint_ - 1 : stint_ + 1, way);
  return true;
}

void Slice::to_oldest() {
  while (thread_->migrates && !schedule_->is_complete()) read_back();
  enter(thread_->stints.size() - 1, Way::kForward);
}

void Slice::enter(size_t index, Way way) {
  stint_ = index;
  if (cursor_.source() != source()) cursor_ = schedule_->cursor(source());
  cursor_.to(way == Way::kForward ? stint().first : stint().last);
}

}  // namespace unspool::replay
