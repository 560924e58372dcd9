#include "engine/seek/cell.h"

#include <algorithm>

namespace unspool {
namespace {

void take_in(std::span<const Element> elements, Standing& standing, Cell& cell) {
  uint64_t count = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    const size_t first = i;
    for (; i < elements.size() && elements[i].kind() == ElementKind::kRange; ++i)
      count += elements[i].range().count;
    if (i != first) standing.note_range();
    if (i == elements.size()) break;
    standing.note(elements[i]);
    if (elements[i].kind() == ElementKind::kContext)
      cell.contexts.push_back(static_cast<uint32_t>(i));
  }
  cell.instructions += count;
}

}  // namespace

void Cell::summarise(Standing& standing) {
  before = standing;
  contexts.clear();
  instructions = 0;
  const auto is_boundary = [](const Element& each) {
    return each.kind() == ElementKind::kBoundary;
  };
  // Only to a Boundary does it matter which ranges come before it and which after.
  if (!folded() || std::ranges::none_of(elements(), is_boundary)) {
    instructions = output.passages().instructions();
    if (instructions != 0) standing.note_range();
    return take_in(elements(), standing, *this);
  }
  Unfolder unfolder;
  unfolder.start(output, 0);
  while (const std::optional<Batch> batch = unfolder.next())
    take_in(batch->elements, standing, *this);
}

}  // namespace unspool
