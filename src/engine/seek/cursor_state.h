#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/seek/course.h"
#include "engine/seek/cut.h"
#include "unspool/cursor.h"

namespace unspool {

struct Cursor::State {
  std::shared_ptr<Course> course;
  std::shared_ptr<const Cell> cell;  // null until it is needed, and then it is on the first element
  Piece piece;
  Mark mark;

  // Of the instructions of the Range at `listed`.
  std::vector<uint64_t> addresses;
  std::optional<Mark> listed;

  // A nested class is otherwise exported with its parent.
  [[gnu::visibility("hidden")]] State& loaded();
  [[gnu::visibility("hidden")]] bool enter(uint64_t index, Way way);
  [[nodiscard]] std::span<const Element> elements() const { return piece.batch.elements; }
  [[nodiscard]] Station station() const { return {mark.element, mark.instruction}; }
  // Of the element that it is on; 0 unless that is a Range.
  [[nodiscard]] uint32_t count() const {
    if (mark.element == elements().size()) return 0;
    const Element& element = elements()[mark.element];
    return element.kind() == ElementKind::kRange ? element.range().count : 0;
  }
};

}  // namespace unspool
