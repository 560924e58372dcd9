// CallSum's last step: lines, percentiles, and an order that depends on the costs and names alone.
#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/profile/call_sum.h"
#include "analysis/profile/lines.h"

namespace unspool::profile {
namespace {

class LineFinder {
 public:
  LineFinder(const CountSum& counts, CallProfile& profile) : counts_(counts), profile_(profile) {}

  void add_lines() {
    for (FunctionProfile& function : profile_.functions)
      function.entry = line_at(function.image, function.offset, true);
    for (CallNode& node : profile_.nodes)
      if (node.parent != CallNode::kRoot) locate(node.site, profile_.nodes[node.parent].function);
    for (CallEdge& edge : profile_.edges) locate(edge.site, edge.caller);

    std::map<std::pair<uint32_t, uint64_t>, FunctionProfile*> by_place;
    std::map<std::pair<uint32_t, std::string_view>, FunctionProfile*> by_symbol;
    for (FunctionProfile& function : profile_.functions) {
      if (!function.image || function.symbol.empty()) continue;
      by_place[{*function.image, function.offset}] = &function;
      const auto [entry, is_new] = by_symbol.try_emplace({*function.image, function.symbol});
      entry->second = is_new ? &function : nullptr;
    }
    for (const PlacedLine& line : place_lines(counts_)) {
      if (!line.symbol || line.source.file.empty() || line.instructions == 0) continue;
      FunctionProfile* function = by_place[{line.image, line.symbol_offset}];
      if (function == nullptr) function = by_symbol[{line.image, without_cold(line.symbol->name)}];
      if (function != nullptr)
        function->lines.push_back({numbered(line.source), line.offset, line.instructions});
    }
    for (FunctionProfile& function : profile_.functions) {
      uint64_t placed = 0;
      for (const LineCost& line : function.lines) placed += line.instructions;
      // Some of its code ran as part of another frame, as a stub's does. Which, is not known.
      if (placed > function.self.instructions) function.lines.clear();
    }
  }

 private:
  SourceLine numbered(const SourceFrame& frame) {
    if (frame.file.empty()) return {};
    const auto [entry, is_new] = files_.try_emplace(frame.file, profile_.files.size());
    if (is_new) profile_.files.push_back(frame.file);
    return {entry->second, frame.line};
  }

  SourceLine line_at(std::optional<uint32_t> image, uint64_t offset, bool outermost) {
    if (!image || counts_.images()[*image].ranges.empty()) return {};
    const auto [code, space, address] = counts_.images()[*image].place(offset);
    const std::vector<SourceFrame> frames = code->frames(space, address);
    return frames.empty() ? SourceLine() : numbered(outermost ? frames.back() : frames.front());
  }

  void locate(CallSite& site, uint32_t caller) {
    if (site.offset == 0) return;
    const auto [entry, is_new] = sites_.try_emplace({caller, site.offset});
    if (is_new) entry->second = line_at(profile_.functions[caller].image, site.offset, false);
    site.where = entry->second;
  }

  const CountSum& counts_;
  CallProfile& profile_;
  absl::flat_hash_map<std::string, uint32_t> files_;
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, SourceLine> sites_;
};

// Sorts `items`, and gives the new index of each.
template <typename Item, typename Before>
std::vector<uint32_t> sort_and_renumber(std::vector<Item>& items, Before before) {
  std::vector<uint32_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](uint32_t a, uint32_t b) { return before(items[a], items[b]); });
  std::vector<uint32_t> numbers(items.size());
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const uint32_t index : order) {
    numbers[index] = static_cast<uint32_t>(sorted.size());
    sorted.push_back(std::move(items[index]));
  }
  items = std::move(sorted);
  return numbers;
}

void arrange_images(CallProfile& profile) {
  std::vector<bool> used(profile.images.size());
  for (const FunctionProfile& function : profile.functions) {
    if (!function.image) continue;
    profile.images[*function.image].self += function.self;
    used[*function.image] = true;
  }
  const auto rank = [&](const ImageProfile& image) {
    return std::pair(bool{used[&image - profile.images.data()]}, image.self.instructions);
  };
  const std::vector<uint32_t> numbers = sort_and_renumber(
      profile.images, [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
  profile.images.resize(std::ranges::count(used, true));
  for (FunctionProfile& function : profile.functions)
    if (function.image) function.image = numbers[*function.image];
}

void arrange_functions(CallProfile& profile) {
  const std::vector<uint32_t> numbers =
      sort_and_renumber(profile.functions, [](const FunctionProfile& a, const FunctionProfile& b) {
        return std::tie(b.self.instructions, b.inclusive.instructions, a.name, a.offset) <
               std::tie(a.self.instructions, a.inclusive.instructions, b.name, b.offset);
      });
  for (CallNode& node : profile.nodes) node.function = numbers[node.function];
  for (CallEdge& edge : profile.edges) {
    edge.caller = numbers[edge.caller];
    edge.callee = numbers[edge.callee];
  }
  std::ranges::sort(profile.edges, {}, [](const CallEdge& edge) {
    return std::tuple(edge.caller, edge.site.offset, edge.callee);
  });
}

void arrange_nodes(CallProfile& profile) {
  std::vector<CallNode>& nodes = profile.nodes;
  std::vector<uint32_t> sizes(nodes.size(), 1);  // of each one's subtree
  for (size_t i = nodes.size(); i-- > 0;) {
    nodes[i].inclusive += nodes[i].self;
    if (nodes[i].parent == CallNode::kRoot) continue;
    nodes[nodes[i].parent].inclusive += nodes[i].inclusive;
    sizes[nodes[i].parent] += sizes[i];
  }

  std::vector<std::string_view> names;
  for (const FunctionProfile& function : profile.functions) names.push_back(function.name);
  const std::vector<uint32_t> ranks = sort_and_renumber(names, std::less());
  // A parent has a lower number than its children, and so is given its place before them.
  std::vector<std::tuple<uint32_t, uint32_t, uint64_t, uint32_t>> order;
  order.reserve(nodes.size());
  for (uint32_t i = 0; i < nodes.size(); ++i)
    order.emplace_back(nodes[i].parent + 1, ranks[nodes[i].function], nodes[i].site.offset, i);
  std::ranges::sort(order);

  std::vector<CallNode> sorted(nodes.size());
  std::vector<uint32_t> places(nodes.size());
  uint32_t family = 0;
  uint32_t next = 0;
  for (const auto& [parent, rank, site, index] : order) {
    if (std::exchange(family, parent) != parent) next = places[parent - 1] + 1;
    places[index] = next;
    sorted[next] = nodes[index];
    if (parent != 0) sorted[next].parent = places[parent - 1];
    next += sizes[index];
  }
  nodes = std::move(sorted);
}

}  // namespace

CallProfile CallSum::arrange() const {
  CallProfile profile = sum_;
  profile.inputs = counts_.totals();
  for (size_t i = 0; i < profile.images.size(); ++i)
    profile.images[i].info = counts_.images()[i].info;
  for (size_t i = 0; i < profile.functions.size() && options_.latency; ++i) {
    std::vector<Latency>& latency = profile.functions[i].latency;
    latency.resize(3);
    for (size_t kind = 0; kind < latency.size() && i < slowness_.size(); ++kind) {
      const auto& [values, slowest] = slowness_[i][kind];
      if (values.count() != 0)
        latency[kind] = {values.count(),        values.least(), values.percentile(50),
                         values.percentile(99), values.most(),  slowest};
    }
  }
  if (options_.lines) LineFinder(counts_, profile).add_lines();
  arrange_images(profile);
  arrange_functions(profile);
  arrange_nodes(profile);
  std::ranges::stable_sort(profile.threads, std::ranges::greater(),
                           [](const ThreadProfile& thread) { return thread.cost.instructions; });
  return profile;
}

}  // namespace unspool::profile
