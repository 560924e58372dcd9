#include "engine/seek/course.h"

#include <algorithm>

#include "engine/seek/cut.h"
#include "engine/seek/filter.h"

namespace unspool {
namespace {

ReadOptions for_cursor(const CaptureData& capture, const ReadOptions& options) {
  if (capture.live)
    throw Error({"live input", "cannot be gone through both ways", "save it to a file first"});
  // A thread's stack is followed from one source to another by time.
  const bool merges = capture.shared_clock && capture.sources.size() > 1;
  return {.threads = options.threads, .time = options.time || merges, .tuning = options.tuning};
}

}  // namespace

Course::Course(const Capture& of, uint32_t source, const ReadOptions& options)
    : capture(of),
      scout(of.data(), for_cursor(*of.data(), options)),
      trail(scout, source, true),
      numbering(of.data(), trail, for_cursor(*of.data(), options)),
      span{0, trail.cells()},
      end_{trail.cells()} {
  const Selection& selection = of.data()->selection;
  if (!selection.time && !selects_by_number(selection)) return;
  const auto [cell, instructions] = find_reach(of.data(), source, for_cursor(*of.data(), options));
  if (!instructions) {
    span = {};
    end_ = {};
    return;
  }
  if (cell != 0 || instructions->from != 0) begin_ = locate(cell, instructions->from);
  if (instructions->to != UINT64_MAX) end_ = locate(cell, instructions->to);
  span = {begin_.piece, std::min(end_.piece + 1, trail.cells())};
  first_ = trim(span.first);
  last_ = trim(span.end - 1);
}

// The instruction so many after the start of `cell`.
Mark Course::locate(uint64_t cell, uint64_t number) {
  for (; cell < trail.cells(); ++cell) {
    const std::shared_ptr<const Cell> here = trail.cell(cell);
    if (number < here->instructions) {
      const Station station = find_station(here->elements(), number);
      return {cell, station.element, station.instruction};
    }
    number -= here->instructions;
  }
  return {cell};
}

Course::Edge Course::trim(uint64_t index) {
  const std::shared_ptr<const Cell> whole = trail.cell(index);
  const Batch batch = whole->output.batch(0);
  const Station from =
      index == begin_.piece ? Station{begin_.element, begin_.instruction} : Station{};
  const Station to =
      index == end_.piece ? Station{end_.element, end_.instruction} : Station{UINT32_MAX};
  Cutting cutting =
      cut(capture.code(), trail.context(whole->before).space, batch.elements, from, to);

  auto part = std::make_shared<Cell>();
  std::ranges::copy(cutting.elements, part->output.extend(cutting.elements.size()));
  part->output.store(batch.side_fields);
  part->output.store(batch.side_bytes);
  Standing standing = whole->before;
  for (const Element& element : batch.elements.first(from.element)) standing.note(element);
  part->summarise(standing);
  return {std::move(part), std::move(cutting.origins)};
}

std::shared_ptr<const Cell> Course::piece(uint64_t index) {
  if (index == span.first && first_.cell) return first_.cell;
  if (index + 1 == span.end && last_.cell) return last_.cell;
  return trail.cell(index);
}

Mark Course::in_trail(const Mark& mark) const {
  if (!first_.cell || (mark.piece != span.first && mark.piece + 1 != span.end)) return mark;
  const std::vector<uint32_t>& origins = (mark.piece == span.first ? first_ : last_).origins;
  if (mark.element == origins.size()) return end_;
  const Mark at{mark.piece, origins[mark.element], mark.instruction};
  if (at.piece != begin_.piece || at.element != begin_.element) return at;
  return {at.piece, at.element, at.instruction + begin_.instruction};
}

std::optional<Mark> Course::in_window(const Mark& mark) const {
  if (mark < begin_ || mark >= end_) return std::nullopt;
  if (!first_.cell || mark.piece != span.first) return mark;
  const auto found = std::ranges::lower_bound(first_.origins, mark.element);
  return Mark{mark.piece, static_cast<uint32_t>(found - first_.origins.begin()),
              mark.instruction - (mark.element == begin_.element ? begin_.instruction : 0)};
}

}  // namespace unspool
