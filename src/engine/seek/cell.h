#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/standing.h"
#include "flow/passage.h"

namespace unspool {

// What the bytes of one of a Trail's cells give.
struct Cell {
  Output output;
  Standing before;
  uint64_t instructions = 0;
  std::vector<uint32_t> contexts;  // the indices of its Context elements

  [[nodiscard]] std::span<const Element> elements() const { return output.batch(0).elements; }
  // Some ranges are still passages, which elements() leaves out, and `contexts` tells only how many
  // there are. No cell that a Trail hands out is.
  [[nodiscard]] bool folded() const { return !output.passages().empty(); }
  // Works out the other members from `output`, and takes `standing` past it.
  void summarise(Standing& standing);
};

}  // namespace unspool
