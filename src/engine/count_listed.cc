#include "engine/count_listed.h"

#include <map>

#include "engine/filter.h"
#include "flow/tally.h"

namespace unspool {

Counts count_listed(const Capture& capture, ReadOptions options) {
  // Instruction numbers go by the order.
  if (!selects_by_number(capture.data()->selection)) options.order = Order::kBySource;
  options.time = false;
  struct State {
    SpaceId space;
    std::optional<std::pair<SpaceId, uint64_t>> branch;
  };
  std::vector<State> states;
  for (const SourceInfo& source : capture.sources()) states.push_back({source.space});

  Tally tally;
  std::map<std::tuple<SpaceId, uint64_t, SpaceId, uint64_t>, uint64_t> targets;
  Reader reader = capture.read(options);
  while (const std::optional<Batch> batch = reader.next()) {
    State& state = states[batch->source];
    for (const Element& element : batch->elements) {
      const ElementKind kind = element.kind();
      if (kind == ElementKind::kContext) state.space = element.context().space;
      if (kind == ElementKind::kException || kind == ElementKind::kBoundary ||
          kind == ElementKind::kFault) {
        state.branch.reset();
      }
      if (kind != ElementKind::kRange) continue;
      const Range& range = element.range();
      tally.add(state.space, range, 1);
      if (!options.targets) continue;
      if (state.branch)
        ++targets[{state.branch->first, state.branch->second, state.space, range.start}];
      state.branch.reset();
      if (range.taken && is_indirect(range.last))
        state.branch = {state.space, range.last_address()};
    }
  }
  Counts counts{.ranges = tally.sorted(), .account = reader.account()};
  for (const auto& [key, count] : targets) {
    const auto& [from_space, from, to_space, to] = key;
    counts.targets.push_back({from, to, from_space, to_space, count});
  }
  return counts;
}

}  // namespace unspool
