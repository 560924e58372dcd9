#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "replay/schedule.h"

namespace unspool::replay {

// What one thread did in one piece of a source. It moves through the thread's history, from source
// to source. A copy is cheap, and keeps its elements.
class Slice {
 public:
  // The same for the same slice, however it was reached: a stint, and a piece.
  using Key = std::pair<size_t, uint64_t>;

  // The thread's newest.
  Slice(Schedule& schedule, const ThreadHistory& thread);

  [[nodiscard]] const ThreadHistory& thread() const { return *thread_; }
  [[nodiscard]] const Schedule& schedule() const { return *schedule_; }
  [[nodiscard]] uint32_t source() const { return stint().source; }
  [[nodiscard]] Key key() const { return {stint_, cursor_.mark().piece}; }
  [[nodiscard]] bool is_before(const Slice& other) const;

  [[nodiscard]] std::span<const Element> elements() const;
  [[nodiscard]] Batch batch() const;
  // In force at an element.
  [[nodiscard]] Context context(size_t index) const;

  // Whether turn() would be quick. If not, read_back() brings that nearer, by so many instructions.
  [[nodiscard]] bool is_ready(Way way) const;
  uint64_t read_back() { return schedule_->extend(); }
  // To the next slice that way. False, with no move, if there is none.
  bool turn(Way way);
  void to_oldest();

  // For leap(): how far it is to the stint's last piece that way, less one; a move to a piece
  // before that; and a cursor on the source for each thread.
  [[nodiscard]] uint64_t pieces_left(Way way) const;
  void to_piece(uint64_t piece) { cursor_.to({piece}); }
  [[nodiscard]] std::span<Cursor> helpers() { return schedule_->helpers(source()); }

 private:
  [[nodiscard]] const Stint& stint() const { return thread_->stints[stint_]; }
  [[nodiscard]] size_t first_element() const;
  [[nodiscard]] bool ends_stint(Way way) const;
  void enter(size_t index, Way way);

  Schedule* schedule_;
  const ThreadHistory* thread_;
  size_t stint_ = 0;
  Cursor cursor_;
};

// An instruction that is yet to run. The thread's last place may be one that never did: where an
// exception was taken, or where trace ended. `element` is then the one that says so.
struct Place {
  Slice slice;
  size_t element = 0;
  uint32_t instruction = 0;
  uint64_t address = 0;
  SpaceId space = 0;
  Isa isa = Isa::kUnknown;

  bool operator==(const Place& other) const {
    return &slice.thread() == &other.slice.thread() && slice.key() == other.slice.key() &&
           element == other.element && instruction == other.instruction;
  }
};

// Calls `visit` with the slice and the index of each element before a place's own, the latest
// first, until it returns false.
template <typename Visit>
void look_back(const Place& place, Visit visit) {
  Slice slice = place.slice;
  for (size_t index = place.element;; index = slice.elements().size()) {
    while (index-- != 0)
      if (!visit(slice, index)) return;
    if (!slice.turn(Way::kBackward)) return;
  }
}

}  // namespace unspool::replay
