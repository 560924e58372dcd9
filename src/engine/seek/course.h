#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/seek/numbering.h"
#include "engine/seek/trail.h"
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

}  // namespace unspool
