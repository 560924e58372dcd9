// A call stack from the middle of a trace. The stack that is kept from some way back has all the
// frames that were entered since, and one under them. So it starts further back until that is
// enough.
#include <algorithm>
#include <deque>
#include <utility>

#include "analysis/calls/call_tracker.h"
#include "engine/seek/chronology.h"
#include "engine/seek/cursor_state.h"

namespace unspool {
namespace {

// Feeds a CallTracker with one source's cells, a timestamp at a time if need be.
class TrailFeed {
 public:
  TrailFeed(Trail& trail, uint64_t first, uint64_t end) : trail_(&trail), next_(first), end_(end) {}

  // Whether anything is left.
  bool fill() {
    while (rest_.elements.empty()) {
      if (next_ == end_) return false;
      if (cell_) before += cell_->instructions;
      const bool is_first = !cell_;
      cell_ = trail_->cell(index = next_++);
      rest_ = cell_->output.batch(trail_->source());
      if (!is_first) continue;
      time = cell_->before.merge_time;
      context_ = cell_->before.context;
    }
    return true;
  }

  // Goes on until it comes to a time after `until`, or to the end of the cell.
  void feed(CallTracker& tracker, uint64_t until) {
    if (context_) {
      const Element restated(rest_.elements.front().offset(), *context_);
      tracker.add({rest_.source, {&restated, 1}});
      context_.reset();
    }
    size_t count = until == UINT64_MAX ? rest_.elements.size() : 0;
    for (; count < rest_.elements.size(); ++count) {
      const Element& element = rest_.elements[count];
      if (is_timestamp(element) && !element.time().attached) time = element.time().value;
      if (time > until) break;
    }
    Batch some = rest_;
    some.elements = some.elements.first(count);
    if (count != 0) tracker.add(some);
    rest_.elements = rest_.elements.subspan(count);
  }

  // The cell that fill() has come to is to give `elements` alone.
  void replace(std::span<const Element> elements) { rest_.elements = elements; }

  uint64_t time = 0;
  uint64_t index = 0;   // of the cell
  uint64_t before = 0;  // instructions, in the cells before it

 private:
  Trail* trail_;
  uint64_t next_;
  uint64_t end_;
  std::shared_ptr<const Cell> cell_;
  Batch rest_;
  std::optional<Context> context_;  // yet to be restated
};

class Unwinder final : public CallObserver {
 public:
  Unwinder(const Cursor& cursor, Course& course)
      : cursor_(cursor), course_(course), trail_(course.trail), functions_(course.capture.code()) {
    Mark at = course.in_trail(cursor.mark());
    if (at.piece == trail_.cells()) at = {at.piece - 1, UINT32_MAX};
    last_ = at.piece;
    const std::shared_ptr<const Cell> cell = trail_.cell(last_);
    Station end{at.element, at.instruction};
    // The stack hears of a call or a return when the instruction after it comes.
    if (const Element* element = cursor.element()) {
      const bool inside = element->kind() == ElementKind::kRange &&
                          at.instruction + 1 < cell->elements()[at.element].range().count;
      end = inside ? Station{at.element, at.instruction + 1} : Station{at.element + 1};
    }
    tail_ =
        cut(course.capture.code(), trail_.context(cell->before).space, cell->elements(), {}, end)
            .elements;
    // A stub gets a frame only if the trace stops in it.
    if (cursor.element() != nullptr && cursor.element()->kind() == ElementKind::kRange) {
      tail_.back().range().last = InstructionKind::kOther;
      tail_.emplace_back(tail_.back().offset(), Boundary{BoundaryKind::kOff});
    }

    const CaptureData& capture = *course.capture.data();
    if (!capture.shared_clock || capture.threads[cursor.context().thread].tid <= 0) return;
    for (uint32_t source = 0; source < capture.sources.size(); ++source) {
      if (source != trail_.source() && capture.sources[source].info.cpu)
        others_.emplace_back(course.scout, source, false);
    }
  }

  Backtrace unwind(const BacktraceOptions& options) {
    constexpr uint64_t kFirstReach = 1 << 12;
    uint64_t first = last_;
    uint64_t passed = 0;
    for (uint64_t reach = kFirstReach;; reach = std::min(passed, UINT64_MAX / 8) * 8) {
      // With nothing to stop it earlier, it might as well go all the way at once.
      if (options.frames == SIZE_MAX || reach > options.reach) reach = options.reach;
      while (first != 0 && passed < reach) passed += trail_.instructions_in(--first);
      Backtrace result = follow_from(first, options.frames);
      result.complete = first == 0;
      if (first == 0 || passed >= options.reach || result.frames.size() == options.frames)
        return result;
    }
  }

 private:
  // Where a frame was entered: so many instructions into a cell.
  using Entrance = std::optional<std::pair<uint64_t, uint64_t>>;

  void enter(const Track& track) override {
    if (entrances_.size() <= track.index) entrances_.resize(track.index + 1);
    std::vector<Entrance>& entrances = entrances_[track.index];
    entrances.resize(track.frames.size());
    const Frame& frame = track.frames.back();
    entrances.back().reset();
    if (track.source == trail_.source() && frame.entered != Entered::kUnseen && !frame.resumed)
      entrances.back().emplace(own_->index, track.position() - own_->before);
  }
  void leave(const Track& /*track*/, Left /*how*/) override {}

  Backtrace follow_from(uint64_t first, size_t most) {
    entrances_.clear();
    CallTracker tracker(course_.capture, functions_, *this, false);
    own_.emplace(trail_, first, last_ + 1);
    std::vector<TrailFeed> rivals;
    const uint64_t since = first == 0 ? 0 : trail_.cell(first)->before.merge_time;
    for (Trail& other : others_)
      rivals.emplace_back(other, find_time(other, since, UINT64_MAX).first, other.cells());

    bool replaced = false;
    while (own_->fill()) {
      if (own_->index == last_ && !std::exchange(replaced, true)) {
        own_->replace(tail_);
        continue;
      }
      std::erase_if(rivals, [](TrailFeed& each) { return !each.fill(); });
      TrailFeed* next = &*own_;
      uint64_t until = UINT64_MAX;
      for (TrailFeed& rival : rivals) {
        until = std::min(until, std::max(rival.time, next->time));
        if (rival.time < next->time) next = &rival;
      }
      next->feed(tracker, until);
    }
    return describe(tracker.track(trail_.source()), most);
  }

  Backtrace describe(const Track& track, size_t most) {
    Backtrace result;
    std::optional<uint64_t> address = cursor_.address();
    for (size_t i = track.frames.size(); i-- != 0 && result.frames.size() < most;) {
      const Frame& frame = track.frames[i];
      const Function& function = functions_[frame.function];
      const bool exception = function.kind == FunctionKind::kException;
      result.frames.push_back({exception ? std::nullopt : address, track.context.space,
                               function.name, exception, locate(entrances_[track.index][i])});
      address.reset();
      if (frame.return_address != Frame::kNoReturn) address = frame.return_address;
    }
    return result;
  }

  std::optional<Mark> locate(const Entrance& entrance) {
    if (!entrance) return std::nullopt;
    for (auto [index, number] = *entrance; index < trail_.cells(); ++index) {
      const std::shared_ptr<const Cell> cell = trail_.cell(index);
      const Station station = find_station(cell->elements(), number);
      if (number < cell->instructions)
        return course_.in_window({index, station.element, station.instruction});
      number -= cell->instructions;
    }
    return std::nullopt;
  }

  const Cursor& cursor_;
  Course& course_;
  Trail& trail_;
  std::deque<Trail> others_;  // that the thread may have run on
  Functions functions_;
  uint64_t last_;              // the cursor's cell
  std::vector<Element> tail_;  // its elements up to the cursor
  std::optional<TrailFeed> own_;
  std::vector<std::vector<Entrance>> entrances_;  // by track, then by depth
};

}  // namespace

Backtrace backtrace(const Cursor& cursor, const BacktraceOptions& options) {
  if (cursor.piece().batch.elements.empty()) return {.complete = true};
  return Unwinder(cursor, *cursor.state().course).unwind(options);
}

}  // namespace unspool
