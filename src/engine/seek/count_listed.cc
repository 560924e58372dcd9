#include "engine/seek/count_listed.h"

#include "engine/seek/filter.h"
#include "flow/tally.h"

namespace unspool {

Counts count_listed(const Capture& capture, ReadOptions options) {
  // Instruction numbers go by the order.
  if (!selects_by_number(capture.data()->selection)) options.order = Order::kBySource;
  options.time = false;
  struct State {
    SpaceId space;
    std::optional<Spot> open_branch;
  };
  std::vector<State> states;
  for (const SourceInfo& source : capture.sources()) states.push_back({source.space});

  Tally tally(options.targets);
  Reader reader = capture.read(options);
  while (const std::optional<Batch> batch = reader.next()) {
    State& state = states[batch->source];
    for (const Element& element : batch->elements) {
      const ElementKind kind = element.kind();
      if (kind == ElementKind::kContext) state.space = element.context().space;
      if (kind == ElementKind::kException || kind == ElementKind::kBoundary ||
          kind == ElementKind::kFault) {
        state.open_branch.reset();
      }
      if (kind == ElementKind::kRange)
        tally.add_next(state.space, element.range(), state.open_branch, 1);
    }
  }
  Counts counts = std::move(tally).counts(CodeMap::of(capture.code()));
  counts.account = reader.account();
  return counts;
}

}  // namespace unspool
