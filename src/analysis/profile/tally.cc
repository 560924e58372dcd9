#include "analysis/profile/tally.h"

#include <fmt/core.h>

#include <algorithm>

#include "unspool/error.h"

namespace unspool::profile {
namespace {

// With the tree's own, seven arcs a node leave room before their vector would double again.
constexpr uint64_t kOthersPerNode = 6;

}  // namespace

uint64_t Tally::image_key(FunctionId function) const {
  return uint64_t{1} << 32 | functions_[function].image.value_or(UINT32_MAX);
}

void Tally::unindex(Strand& strand, FunctionId function) const {
  --strand.running_[function];
  --strand.running_[image_key(function)];
  --strand.indexed_;
}

Arc Tally::new_arc(Strand& strand, FunctionId function) const {
  for (; strand.indexed_ < strand.open_.size(); ++strand.indexed_) {
    const FunctionId running = result.arcs[strand.open_[strand.indexed_].arc].callee;
    ++strand.running_[running];
    ++strand.running_[image_key(running)];
  }
  const Strand::Open& top = strand.open_.back();
  return {.caller = strand.open_.size() > 1 ? result.arcs[top.arc].callee : kNoCaller,
          .callee = function,
          .from = top.stack,
          .to = Stack::kNotKept,
          .outermost = strand.running_[function] == 0,
          .outermost_in_image = strand.running_[image_key(function)] == 0};
}

// No pair can be left out: its cost would be missing from the callee's.
void Tally::count_pair() {
  const uint64_t most =
      kOthersPerNode * std::max(options_.max_nodes, CallProfileOptions().max_nodes);
  if (++pairs_ <= most) return;
  throw Error({"the trace", fmt::format("has more than {} pairs of a caller and a callee", most),
               "select a part of it with --tid, --time or --last, or profile it without calls"});
}

Tally::Way Tally::find_way(Strand& strand, FunctionId function, uint64_t return_address,
                           SpaceId space) {
  const uint32_t from = strand.open_.back().stack;
  if (from != Stack::kNotKept) {
    const auto known = ways_.find({from, function, return_address});
    if (known != ways_.end()) return known->second;
  }

  Arc arc = new_arc(strand, function);
  arc.return_address = return_address;
  arc.space = space;
  const auto index = static_cast<uint32_t>(result.arcs.size());
  if (from != Stack::kNotKept && ways_.size() < options_.max_nodes &&
      strand.open_.size() <= options_.max_depth) {
    // A function that calls itself from two places would double its stacks at each level.
    const uint64_t place = arc.outermost ? return_address : 0;
    const auto [stack, is_new] = stacks_.try_emplace({from, function, place}, result.stacks.size());
    if (is_new) result.stacks.push_back({from, function, place, space});
    arc.to = stack->second;
    result.arcs.push_back(arc);
    return ways_[{from, function, return_address}] = {index, arc.to};
  }

  // Each process has its own addresses, so there is no other limit to their number.
  if (others_.size() >= options_.max_nodes) arc.return_address = 0;
  // Any stack of the tree may call any function. At last such calls are no longer told by stack.
  if (from != 0 && others_.size() >= kOthersPerNode * options_.max_nodes)
    arc.from = Stack::kNotKept;
  const auto [other, is_new] = others_.try_emplace(
      {arc.from, arc.caller, function, arc.return_address, arc.outermost, arc.outermost_in_image},
      index);
  if (is_new) {
    if (arc.from == Stack::kNotKept) count_pair();
    result.arcs.push_back(arc);
  }
  return {other->second, Stack::kNotKept};
}

void Tally::repeat(std::span<const Change> changes, uint64_t times, uint64_t starts) {
  for (const Change& change : changes) {
    Arc& arc = result.arcs[change.arc];
    const uint64_t sum = starts + times * change.after;
    arc.inclusive.instructions += change.leaves ? sum : 0 - sum;
    arc.calls += times * change.calls;
    arc.cut_calls += times * change.cuts;
  }
}

void Tally::stop_timing(Strand& strand, uint64_t position, const Reading& time,
                        const Reading& cycles, Seen seen) {
  const auto& [beginning, cycle_gaps] = strand.timed_.back();
  if (is_whole(strand, seen)) {
    const Strand::Open& open = strand.open_.back();
    const FunctionId function = result.arcs[open.arc].callee;
    if (function >= result.durations.size()) result.durations.resize(function + 1);
    const auto add = [&, &from = beginning](CostKind kind, uint64_t value) {
      Durations& durations = result.durations[function][static_cast<size_t>(kind)];
      if (durations.histogram.would_be_most(value)) durations.slowest = from;
      durations.histogram.add(value);
    };
    const Cost cost = Cost{position, time.spent, cycles.spent} - strand.origin_ - open.start;
    add(CostKind::kInstructions, cost.instructions);
    const Reading& start = beginning.time;
    const bool same_mark = time.wall == start.wall && (time.rough || start.rough);
    if (time.wall != Reading::kUnknown && start.wall <= time.wall && !same_mark)
      add(CostKind::kTime, time.wall - start.wall);
    if (cycles.is_fine() && beginning.has_cycles && cycle_gaps == strand.cycle_gaps_)
      add(CostKind::kCycles, cost.cycles);
  }
  strand.timed_.pop_back();
}

}  // namespace unspool::profile
