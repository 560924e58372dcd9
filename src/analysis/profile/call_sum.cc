#include "analysis/profile/call_sum.h"

#include <utility>

#include "code/code_map.h"

namespace unspool {
namespace profile {

constexpr const char* kOtherCalls = "[other calls]";

uint32_t CallSum::marker(const std::string& name) {
  const auto [entry, is_new] = functions_.try_emplace({std::nullopt, 0, name}, functions_.size());
  if (is_new) sum_.functions.push_back({.name = name, .marker = true});
  return entry->second;
}

// Where the tree is full, it gives the node for other calls.
uint32_t CallSum::node(uint32_t parent, uint32_t function, uint64_t site) {
  if (const auto known = nodes_.find({parent, function, site}); known != nodes_.end())
    return known->second;
  const bool is_root = parent == CallNode::kRoot;
  if (!is_root && sum_.functions[sum_.nodes[parent].function].name == kOtherCalls) return parent;
  if (sum_.nodes.size() >= options_.max_nodes) {
    function = marker(kOtherCalls);
    site = 0;
  }
  const auto [entry, is_new] = nodes_.try_emplace({parent, function, site}, sum_.nodes.size());
  if (is_new) {
    sum_.nodes.push_back({parent, function, is_root ? 0 : sum_.nodes[parent].depth + 1, {site}});
    sum_.tree_is_cut |= sum_.functions[function].name == kOtherCalls;
  }
  return entry->second;
}

// Turns the numbers and addresses of one capture into those of the sum.
class CallSum::Adder {
 public:
  Adder(CallSum& to, const CallProfiler::Part::Data& part)
      : to_(to),
        sum_(to.sum_),
        part_(part),
        code_(CodeMap::of(part.capture.code())),
        infos_(code_.images()),
        images_(infos_.size()),
        functions_(part.functions.size()) {
    if (sum_.timed_instructions == 0) sum_.time_in_ticks = part.time_in_ticks;
    has_time_ = sum_.time_in_ticks == part.time_in_ticks;
  }

  void add() {
    if (has_time_) sum_.timed_instructions += part_.timed_instructions;
    sum_.cycle_counted_instructions += part_.cycle_counted_instructions;
    const std::vector<Stack>& stacks = part_.tallies.stacks;
    nodes_.push_back(CallNode::kRoot);
    for (const Stack& stack : std::span(stacks).subspan(1)) {
      const uint64_t site =
          site_of(stacks[stack.parent].function, stack.space, stack.return_address);
      nodes_.push_back(to_.node(nodes_[stack.parent], function_of(stack.function), site));
    }
    for (const Arc& arc : part_.tallies.arcs) add(arc);
    for (FunctionId id = 0; id < part_.tallies.durations.size(); ++id) add_durations(id);
    for (const ThreadProfile& thread : part_.threads) {
      const auto [entry, is_new] = to_.threads_.try_emplace(thread.name, sum_.threads.size());
      if (is_new) sum_.threads.push_back({thread.name});
      sum_.threads[entry->second].cost += addable(thread.cost);
      sum_.threads[entry->second].calls += thread.calls;
    }
  }

 private:
  struct Place {
    std::optional<uint32_t> image;
    uint64_t offset;
  };

  [[nodiscard]] Cost addable(Cost cost) const {
    if (!has_time_) cost.time = 0;
    return cost;
  }

  Place place_of(SpaceId space, uint64_t address) {
    std::optional<MappingInfo> mapping = code_.named_mapping(space, address);
    if (!mapping) mapping = code_.mapping(space, address);
    if (!mapping) return {std::nullopt, address};
    std::optional<uint32_t>& image = images_[mapping->image];
    if (!image) image = to_.counts_.index_of(part_.capture, mapping->image, infos_[mapping->image]);
    if (*image >= sum_.images.size()) sum_.images.resize(*image + 1);
    return {image, file_offset(*mapping, address)};
  }

  uint32_t function_of(FunctionId id) {
    std::optional<uint32_t>& known = functions_[id];
    if (known) return *known;
    const Function& function = part_.functions[id];
    if (function.kind == FunctionKind::kException || function.address == UINT64_MAX)
      return *(known = to_.marker(function.name));
    const auto [image, offset] = place_of(function.space, function.address);
    const auto [entry, is_new] =
        to_.functions_.try_emplace({image, offset, function.symbol}, sum_.functions.size());
    if (is_new)
      sum_.functions.push_back({function.name, function.symbol, image, function.address, offset});
    return *(known = entry->second);
  }

  uint64_t site_of(FunctionId caller, SpaceId space, uint64_t return_address) {
    if (return_address == 0 || caller == kNoCaller) return 0;
    const auto [image, offset] = place_of(space, return_address - 1);
    const uint32_t function = function_of(caller);
    return image && image == sum_.functions[function].image ? offset : 0;
  }

  void add(const Arc& arc) {
    const Cost cost = addable(arc.inclusive);
    const uint32_t callee = function_of(arc.callee);
    const std::optional<uint32_t> caller =
        arc.caller != kNoCaller ? std::optional(function_of(arc.caller)) : std::nullopt;
    FunctionProfile& function = sum_.functions[callee];
    function.self += cost;
    if (arc.outermost) function.inclusive += cost;
    function.calls += arc.calls;
    function.cut_calls += arc.cut_calls;
    if (function.image) {
      ImageProfile& image = sum_.images[*function.image];
      if (arc.outermost_in_image) image.inclusive += cost;
      if (!caller || sum_.functions[*caller].image != function.image) image.calls += arc.calls;
    }
    if (caller)
      sum_.functions[*caller].self += Cost() - cost;
    else
      sum_.total += cost;

    if (caller && to_.options_.lines) {
      const uint64_t site = site_of(arc.caller, arc.space, arc.return_address);
      const auto [entry, is_new] =
          to_.edges_.try_emplace({*caller, callee, site}, sum_.edges.size());
      if (is_new) sum_.edges.push_back({*caller, callee, {site}});
      sum_.edges[entry->second].calls += arc.calls;
      if (arc.outermost) sum_.edges[entry->second].inclusive += cost;
    }

    if (arc.from == Stack::kNotKept) return;
    const uint32_t from = nodes_[arc.from];
    const uint32_t to =
        arc.to != Stack::kNotKept ? nodes_[arc.to] : to_.node(from, to_.marker(kOtherCalls), 0);
    if (to == from) return;
    sum_.nodes[to].self += cost;
    sum_.nodes[to].calls += arc.calls;
    if (from != CallNode::kRoot) sum_.nodes[from].self += Cost() - cost;
  }

  void add_durations(FunctionId id) {
    for (const CostKind kind : {CostKind::kInstructions, CostKind::kTime, CostKind::kCycles}) {
      const auto& [histogram, at] = part_.tallies.durations[id][static_cast<size_t>(kind)];
      if (histogram.count() == 0 || (kind == CostKind::kTime && !has_time_)) continue;
      const uint32_t function = function_of(id);
      if (function >= to_.slowness_.size()) to_.slowness_.resize(function + 1);
      Slowness& slowness = to_.slowness_[function][static_cast<size_t>(kind)];
      if (slowness.histogram.would_be_most(histogram.most())) {
        slowness.slowest = {to_.counts_.totals().inputs - 1,
                            part_.capture.sources()[at.source].name, at.offset, at.instruction};
        if (has_time_ && at.time.wall != Reading::kUnknown) slowness.slowest.time = at.time.wall;
      }
      slowness.histogram.add(histogram);
    }
  }

  CallSum& to_;
  CallProfile& sum_;
  const CallProfiler::Part::Data& part_;
  const CodeMap& code_;
  std::vector<ImageInfo> infos_;
  bool has_time_;  // in the unit of the sum
  std::vector<std::optional<uint32_t>> images_;
  std::vector<std::optional<uint32_t>> functions_;
  std::vector<uint32_t> nodes_;  // by Stack
};

void CallSum::add(const CallProfiler::Part::Data& part) {
  counts_.add(part.capture, part.counts);
  sum_.account = part.counts.account;
  Adder(*this, part).add();
}

}  // namespace profile

struct CallProfiler::State {
  CallProfileOptions options;
  profile::CallSum sum{options};
};

CallProfiler::CallProfiler(const CallProfileOptions& options) : state_(new State{options}) {}
CallProfiler::~CallProfiler() = default;

CallProfiler::Part CallProfiler::measure(const Capture& capture, const ReadOptions& read) const {
  profile::Meter meter(capture, state_->options);
  Counts counts = meter.read(read);
  const auto data = std::make_shared<Part::Data>(std::move(meter).finish());
  data->counts = std::move(counts);
  Part part{data, data->counts.account};
  for (const ThreadProfile& thread : data->threads) part.instructions += thread.cost.instructions;
  return part;
}

void CallProfiler::add(const Part& part) { state_->sum.add(*part.data); }

CallProfile CallProfiler::profile() const { return state_->sum.arrange(); }

CallProfile profile_calls(const Capture& capture, const ReadOptions& read,
                          const CallProfileOptions& options) {
  CallProfiler profiler(options);
  profiler.add(profiler.measure(capture, read));
  return profiler.profile();
}

}  // namespace unspool
