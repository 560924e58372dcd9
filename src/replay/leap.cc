#include "replay/leap.h"

#include <algorithm>
#include <future>
#include <optional>
#include <span>
#include <vector>

namespace unspool::replay {
namespace {

// Of a stretch, in the order of the move.
struct Clearance {
  std::optional<uint64_t> last;  // piece before any that has to be searched
  bool whole = true;
};

bool is_clear(std::span<const Element> elements, const Plan& plan, const Breakpoints& breakpoints) {
  for (size_t i = 0; (i = breakpoints.skip(elements, i, 1)) < elements.size(); ++i) {
    const Element& element = elements[i];
    if (has_path(element) ? breakpoints.any_within(element.range())
                          : plan.stops_at_gaps && is_gap(element))
      return false;
  }
  return true;
}

// Pieces [first, end). It reads forward for either way, as that needs only one sync point.
Clearance read_stretch(Cursor& cursor, uint64_t first, uint64_t end, const Plan& plan,
                       const Breakpoints& breakpoints) {
  const bool forward = plan.way == Way::kForward;
  Clearance result;
  cursor.to({first});
  while (cursor.mark().piece < end) {
    if (!is_clear(cursor.piece().batch.elements, plan, breakpoints)) {
      result.whole = false;
      if (forward) break;
      result.last.reset();
    } else if (forward || !result.last) {
      result.last = cursor.mark().piece;
    }
    if (!cursor.turn(Way::kForward)) break;
  }
  return result;
}

}  // namespace

bool leap(Slice& slice, uint64_t stretch, const Plan& plan, const Breakpoints& breakpoints) {
  const bool forward = plan.way == Way::kForward;
  const uint64_t here = slice.key().second;
  const uint64_t between = slice.pieces_left(plan.way);
  const std::span<Cursor> cursors = slice.helpers();
  stretch = std::min(stretch, (between + cursors.size() - 1) / cursors.size());

  std::vector<std::future<Clearance>> stretches;
  for (uint64_t near = 0; near < between && stretches.size() < cursors.size(); near += stretch) {
    const uint64_t far = std::min(near + stretch, between);
    const uint64_t first = forward ? here + 1 + near : here - far;
    Cursor& cursor = cursors[stretches.size()];
    stretches.push_back(std::async(near == 0 ? std::launch::deferred : std::launch::async,
                                   [&cursor, first, end = first + far - near, &plan, &breakpoints] {
                                     return read_stretch(cursor, first, end, plan, breakpoints);
                                   }));
  }
  Clearance all;
  for (size_t i = 0; i < stretches.size() && all.whole; ++i) {
    const Clearance one = stretches[i].get();
    all = {one.last ? one.last : all.last, one.whole};
  }
  if (all.last) slice.to_piece(*all.last);
  return all.whole;
}

}  // namespace unspool::replay
