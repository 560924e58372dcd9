#include "output/report/function_table.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/calls/call_clock.h"
#include "analysis/places.h"
#include "code/code_map.h"

namespace unspool::report {
namespace {

// `nodes` has the root first, and each parent before its children. The lightest are dropped.
Flame arrange(std::string_view unit, bool stacks, std::vector<FlameNode> nodes) {
  // A parent is no lighter than its child, and wins a tie, so the heaviest are a tree.
  std::vector<uint32_t> heaviest(nodes.size());
  std::iota(heaviest.begin(), heaviest.end(), 0);
  std::erase_if(heaviest, [&](uint32_t node) { return nodes[node].total == 0; });
  std::ranges::stable_sort(heaviest, std::greater(),
                           [&](uint32_t node) { return nodes[node].total; });
  Flame flame{unit, stacks};
  flame.folded = heaviest.size() - std::min(heaviest.size(), Flame::kMostNodes);
  heaviest.resize(heaviest.size() - flame.folded);

  std::vector<std::vector<uint32_t>> children(nodes.size());
  for (const uint32_t node : heaviest)
    if (node != 0) children[nodes[node].parent].push_back(node);
  for (std::vector<uint32_t> pending = {0}; !pending.empty();) {
    const uint32_t node = pending.back();
    pending.pop_back();
    pending.insert(pending.end(), children[node].rbegin(), children[node].rend());
    for (const uint32_t child : children[node])
      nodes[child].parent = static_cast<uint32_t>(flame.nodes.size());
    flame.nodes.push_back(std::move(nodes[node]));
  }
  return flame;
}

class Tabulator {
 public:
  Tabulator(const Code& code, const CallProfile& calls, uint64_t ticks_per_second)
      : code_(code), calls_(calls), rate_(calls.time_in_ticks ? ticks_per_second : 0) {}

  void add_calls() {
    add_rows();
    const CostKind kInstructions = CostKind::kInstructions;
    add_cost("Self", "Instructions of its own", kInstructions, &FunctionProfile::self);
    add_cost("Total", "Instructions of its own and of what it called", kInstructions,
             &FunctionProfile::inclusive);
    add_measure({"Calls", "Calls that were seen to begin", "calls"}, &FunctionProfile::calls);

    const bool timed = calls_.has(CostKind::kTime);
    const CostKind clock = timed ? CostKind::kTime : CostKind::kCycles;
    if (calls_.has(clock)) {
      const std::string_view title = !timed                   ? "Total cycles"
                                     : unit(clock) == "ticks" ? "Total ticks"
                                                              : "Total time";
      add_cost(title, "Its own, and that of what it called", clock, &FunctionProfile::inclusive);
      add_latency("Median call", "Of its whole calls", clock, &Latency::median);
      add_latency("Slowest call", "Of its whole calls", clock, &Latency::most);
    }
    for (const CostKind kind : {kInstructions, CostKind::kTime, CostKind::kCycles})
      if (calls_.has(kind)) add_flame(kind);
  }

  void add_samples(const Profile& flat) {
    std::map<std::pair<std::optional<uint32_t>, uint64_t>, uint32_t> known;
    for (uint32_t row = 0; row < table_.rows.size(); ++row)
      known.try_emplace({table_.rows[row].image, table_.rows[row].address}, row);
    Measure samples{"Samples", "Of the program counter", "samples", flat.samples};
    const Places places(code_);
    std::vector<FlameNode> nodes = {{0, {.label = "all"}, flat.samples, 0}};
    std::map<uint32_t, uint32_t> image_nodes;
    for (const FunctionCount& function : flat.functions) {
      if (function.samples == 0) continue;
      const auto found = known.find({function.image, function.address});
      const bool is_new = found == known.end() || table_.rows[found->second].name != function.name;
      const auto row = is_new ? static_cast<uint32_t>(table_.rows.size()) : found->second;
      if (is_new) {
        table_.rows.push_back({function.name, function.symbol, function.image, function.address,
                               !function.image && function.address == 0});
      }
      samples.values.resize(table_.rows.size());
      samples.values[row] += function.samples;

      uint32_t parent = 0;
      if (function.image) {
        parent = image_nodes.try_emplace(*function.image, nodes.size()).first->second;
        if (parent == nodes.size())
          nodes.push_back({0, {.label = places.image_name(*function.image)}, 0, 0});
        nodes[parent].total += function.samples;
      }
      nodes.push_back({parent, {row}, function.samples, function.samples});
    }
    table_.measures.push_back(std::move(samples));
    for (Measure& measure : table_.measures) measure.values.resize(table_.rows.size());
    table_.flames.push_back(arrange("samples", false, std::move(nodes)));
  }

  FunctionTable finish() && { return std::move(table_); }

 private:
  void add_rows() {
    const std::vector<ImageInfo> images = code_.images();
    std::map<std::pair<std::string_view, std::string_view>, uint32_t> by_name;
    for (uint32_t index = 0; index < images.size(); ++index)
      by_name.try_emplace({images[index].name, images[index].build_id}, index);
    for (const FunctionProfile& function : calls_.functions) {
      // What only groups others, such as "[unknown callers]", is for the flame graph alone.
      if (function.marker && function.self.instructions == 0 && function.calls == 0) {
        subjects_.push_back({.label = function.name});
        continue;
      }
      subjects_.push_back({static_cast<uint32_t>(table_.rows.size())});
      listed_.push_back(&function);
      table_.rows.push_back(
          {function.name, function.symbol, {}, function.address, function.marker});
      if (!function.image) continue;
      const ImageInfo& image = calls_.images[*function.image].info;
      if (const auto found = by_name.find({image.name, image.build_id}); found != by_name.end())
        table_.rows.back().image = found->second;
    }
  }

  [[nodiscard]] std::string_view unit(CostKind kind) const {
    if (kind == CostKind::kTime)
      return calls_.time_in_ticks && rate_ == 0 ? "ticks" : "nanoseconds";
    return kind == CostKind::kCycles ? "cycles" : "instructions";
  }

  [[nodiscard]] uint64_t in_unit(CostKind kind, uint64_t value) const {
    if (kind != CostKind::kTime || rate_ == 0) return value;
    return static_cast<uint64_t>(
        std::min<__uint128_t>(CallTime{value}.nanoseconds(rate_), UINT64_MAX));
  }

  void add_measure(Measure measure, const std::function<uint64_t(const FunctionProfile&)>& value) {
    for (const FunctionProfile* function : listed_) measure.values.push_back(value(*function));
    table_.measures.push_back(std::move(measure));
  }

  void add_cost(std::string_view title, std::string_view help, CostKind kind,
                Cost FunctionProfile::* cost) {
    add_measure({title, help, unit(kind), in_unit(kind, calls_.total[kind])},
                [&](const FunctionProfile& each) { return in_unit(kind, (each.*cost)[kind]); });
  }

  void add_latency(std::string_view title, std::string_view help, CostKind kind,
                   uint64_t Latency::* figure) {
    add_measure({title, help, unit(kind)}, [&](const FunctionProfile& each) {
      const auto index = static_cast<size_t>(kind);
      return index < each.latency.size() ? in_unit(kind, each.latency[index].*figure) : 0;
    });
  }

  void add_flame(CostKind kind) {
    std::vector<FlameNode> nodes = {{0, {.label = "all"}, in_unit(kind, calls_.total[kind]), 0}};
    for (const CallNode& node : calls_.nodes) {
      nodes.push_back({node.parent == CallNode::kRoot ? 0 : node.parent + 1,
                       subjects_[node.function], in_unit(kind, node.inclusive[kind]),
                       in_unit(kind, node.self[kind])});
    }
    table_.flames.push_back(arrange(unit(kind), true, std::move(nodes)));
  }

  const Code& code_;
  const CallProfile& calls_;
  uint64_t rate_;  // 0 if times need no conversion
  FunctionTable table_;
  std::vector<const FunctionProfile*> listed_;  // by row
  std::vector<Subject> subjects_;               // by function of the profile
};

}  // namespace

FunctionTable tabulate(const Code& code, const CallProfile& calls, const Profile& flat,
                       uint64_t ticks_per_second) {
  Tabulator tabulator(code, calls, ticks_per_second);
  if (calls.has(CostKind::kInstructions)) tabulator.add_calls();
  if (flat.samples != 0) tabulator.add_samples(flat);
  return std::move(tabulator).finish();
}

std::vector<SourceFrame> entry_lines(const Code& code, const std::vector<FunctionRow>& rows) {
  // A row does not say which process it was seen in, so each place of its image is tried.
  std::map<uint32_t, std::map<std::pair<uint64_t, uint64_t>, SpaceId>> places;
  for (SpaceId space = 0; space < code.space_count(); ++space)
    for (const MappingInfo& mapping : CodeMap::of(code).changed_mappings(space))
      places[mapping.image].try_emplace({mapping.start, mapping.end}, space);

  std::vector<SourceFrame> lines(rows.size());
  for (size_t index = 0; index < rows.size(); ++index) {
    const FunctionRow& row = rows[index];
    if (!row.image) continue;
    for (const auto& [span, space] : places[*row.image]) {
      if (row.address < span.first || row.address >= span.second) continue;
      const std::optional<Symbol> symbol = code.symbol(space, row.address);
      if ((symbol ? symbol->name : "") != row.symbol) continue;
      const std::vector<SourceFrame> frames =
          code.frames(space, symbol ? symbol->start : row.address);
      if (!frames.empty()) lines[index] = frames.back();
      break;
    }
  }
  return lines;
}

}  // namespace unspool::report
