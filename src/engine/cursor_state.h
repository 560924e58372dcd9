#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/cut.h"
#include "engine/numbering.h"
#include "engine/trail.h"
#include "unspool/cursor.h"

namespace unspool {

// What the copies of a Cursor share: a source's cells, cut to the selected window.
class Course {
 public:
  Course(const Capture& of, uint32_t source, const ReadOptions& options);

  // One of `span`.
  std::shared_ptr<const Cell> piece(uint64_t index);
  // Between the marks of a Cursor and those into the Trail's own cells.
  [[nodiscard]] Mark in_trail(const Mark& mark) const;
  [[nodiscard]] std::optional<Mark> in_window(const Mark& mark) const;

  const Capture capture;
  Scout scout;
  Trail trail;
  Numbering numbering;
  CellSpan span;

 private:
  struct Edge {
    std::shared_ptr<Cell> cell;     // null if it is whole
    std::vector<uint32_t> origins;  // of its elements
  };

  Mark locate(uint64_t cell, uint64_t number);
  Edge trim(uint64_t index);

  Mark begin_;  // in the Trail's cells
  Mark end_;
  Edge first_;
  Edge last_;
};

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
  [[nodiscard]] Station spot() const { return {mark.element, mark.instruction}; }
  // Of the element that it is on; 0 unless that is a Range.
  [[nodiscard]] uint32_t count() const {
    if (mark.element == elements().size()) return 0;
    const Element& element = elements()[mark.element];
    return element.kind() == ElementKind::kRange ? element.range().count : 0;
  }
};

}  // namespace unspool
