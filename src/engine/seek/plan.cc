#include "engine/seek/plan.h"

#include <algorithm>
#include <deque>
#include <queue>

#include "capture/selection.h"
#include "engine/merge.h"
#include "engine/seek/chronology.h"
#include "engine/seek/numbering.h"

namespace unspool {
namespace {

uint64_t in_ticks(TimePoint point, uint64_t ticks_per_second) {
  constexpr uint64_t kBillion = 1'000'000'000;
  if (ticks_per_second == 0) return point.whole;
  const __uint128_t rate = ticks_per_second;
  const __uint128_t ticks = point.whole * rate + point.billionths * rate / kBillion;
  return static_cast<uint64_t>(std::min<__uint128_t>(ticks, UINT64_MAX));
}

std::optional<uint64_t> first_timestamp(Trail& trail) {
  for (uint64_t index = 0; index < trail.cells(); ++index) {
    const std::shared_ptr<const Cell> cell = trail.cell(index);
    const auto found = std::ranges::find_if(cell->elements(), is_timestamp);
    if (found != cell->elements().end()) return found->time().value;
  }
  return std::nullopt;
}

class Planner {
 public:
  Planner(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options)
      : capture_(capture),
        options_(options),
        order_(settled_order(*capture, options)),
        scout_(capture, as_decoded(options)) {
    for (uint32_t source = 0; source < capture->sources.size(); ++source) {
      spans_.push_back({0, trails_.emplace_back(scout_, source, false).cells()});
      gates_.emplace_back(*capture, source);
    }
    plan_.starts.resize(trails_.size());
  }

  Plan make() {
    const Selection& selection = capture_->selection;
    plan_.window = selection.instructions.value_or(InstructionSpan{});
    if (selection.time) seek_time();
    if (selection.last) seek_last(*selection.last);
    // Otherwise a number depends on more than one source, or on more than counts.
    if (order_ == Order::kBySource && !selection.time && !selection.pid && !selection.tid &&
        selection.instructions && plan_.window.from != 0)
      seek_number();
    for (Trail& trail : trails_) {
      const CellSpan span = spans_[trail.source()];
      Plan::Start& start = plan_.starts[trail.source()];
      start.cell = span.first;
      if (span.first < span.end) start.standing = trail.standing(span.first);
      trail.add_portions(span, plan_.portions);
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] ReadOptions as_decoded(ReadOptions options) const {
    options.time |= order_ == Order::kByTime;
    return options;
  }

  void seek_time() {
    for (Trail& trail : trails_) {
      const Gate& gate = gates_[trail.source()];
      const CellSpan span = spans_[trail.source()] = find_time(trail, gate.start, gate.end);
      if (span.end - span.first == trail.cells()) continue;
      Plan::Start& start = plan_.starts[trail.source()];
      start.earliest = first_timestamp(trail).value_or(start.earliest);
      start.latest = trail.standing(trail.cells()).timestamp().value_or(start.latest);
    }
  }

  void seek_number() {
    for (Trail& trail : trails_) {
      const auto [cell, before] =
          Numbering(capture_, trail, options_).find(plan_.window.from - plan_.passed);
      spans_[trail.source()].first = cell;
      plan_.passed += before;
      if (cell != trail.cells()) break;
    }
  }

  // Goes back in whichever source's undecoded part would come last in the merge, until more than
  // `wanted` instructions are sure to come after all that is undecoded.
  void seek_last(uint64_t wanted) {
    const std::vector<CellSpan> whole = spans_;
    std::priority_queue<Turn> frontiers;  // no undecoded element of that source has a later turn
    uint64_t cells = 0;
    for (Turn turn : first_turns(*capture_, order_)) {
      CellSpan& span = spans_[turn.lane];
      cells += span.end - span.first;
      turn.key = order_ == Order::kBySource ? 0 : UINT64_MAX;
      if (span.first < span.end) frontiers.push(turn);
      span.first = span.end;
    }
    // The merge can be foreseen only if times rise, so it is not where nothing would be gained.
    bool foresees = order_ == Order::kBySource || cells > Trail::kShort;

    std::priority_queue<std::pair<Turn, uint64_t>> unsure;  // cells' least turns, and their counts
    uint64_t sure = 0;
    uint64_t total = 0;
    while (!frontiers.empty()) {
      if (foresees && sure > wanted) {
        if (order_ != Order::kByTime || times_rise(whole)) break;
        foresees = false;
      }
      Turn frontier = frontiers.top();
      frontiers.pop();
      const uint64_t index = --spans_[frontier.lane].first;
      const std::shared_ptr<const Cell> cell = trails_[frontier.lane].cell(index);
      if (const uint64_t count = admitted(*cell, gates_[frontier.lane])) {
        total += count;
        unsure.emplace(Turn{frontier.group, least_key(*cell), frontier.lane}, count);
      }
      if (order_ == Order::kByOffset) frontier.key = trails_[frontier.lane].offset_of(index);
      if (order_ == Order::kByTime) frontier.key = latest_before(*cell, frontier.key);
      if (index != whole[frontier.lane].first) frontiers.push(frontier);
      while (!unsure.empty() && (frontiers.empty() || unsure.top().first >= frontiers.top())) {
        sure += unsure.top().second;
        unsure.pop();
      }
    }
    plan_.window.from = total - std::min(total, wanted);
  }

  // Whether probes bear out that nothing before the spans is later than where they begin.
  bool times_rise(const std::vector<CellSpan>& whole) {
    // The sources share a clock, so what upsets it shows in any of them.
    constexpr uint64_t kSamples = 16;
    constexpr uint64_t kWary = 16;
    return std::ranges::all_of(trails_, [&](Trail& trail) {
      const uint64_t first = spans_[trail.source()].first;
      if (first == whole[trail.source()].first) return true;
      Chronology chronology(trail);
      chronology.sample(kSamples / trails_.size() + 1);
      chronology.probe_around(first, kWary, 1);
      return chronology.rises();
    });
  }

  [[nodiscard]] uint64_t least_key(const Cell& cell) const {
    if (order_ == Order::kByOffset) return cell.elements().front().offset();
    return order_ == Order::kByTime ? cell.before.merge_time : 0;
  }

  // Where tracing starts, the merge goes by the next timestamp, which may be this cell's first.
  static uint64_t latest_before(const Cell& cell, uint64_t so_far) {
    for (const Element& element : cell.elements()) {
      if (gives_turn(element)) return std::max(element.time().value, cell.before.merge_time);
    }
    return so_far == UINT64_MAX ? cell.before.merge_time : so_far;
  }

  uint64_t admitted(const Cell& cell, const Gate& gate) {
    Standing& standing = standing_ = cell.before;
    bool open = gate.admits(standing);
    uint64_t count = 0;
    for (const Element& element : cell.elements()) {
      if (element.kind() == ElementKind::kRange) {
        count += open ? element.range().count : 0;
      } else {
        standing.note(element);
        open = gate.admits(standing);
      }
    }
    return count;
  }

  std::shared_ptr<const CaptureData> capture_;
  const ReadOptions& options_;
  Order order_;
  Scout scout_;
  Standing standing_;  // for admitted(): GCC takes a local one for uninitialised
  // By source.
  std::deque<Trail> trails_;
  std::vector<Gate> gates_;
  std::vector<CellSpan> spans_;
  Plan plan_;
};

}  // namespace

Gate::Gate(const CaptureData& capture, uint32_t source)
    : capture_(&capture), first_thread_(capture.sources[source].info.thread) {
  const TimeSpan span = capture.selection.time.value_or(TimeSpan{});
  const uint64_t rate = capture.sources[source].info.ticks_per_second;
  start = in_ticks(span.start, rate);
  end = in_ticks(span.end, rate);
}

bool Gate::admits_thread(uint32_t thread) const {
  return unspool::admits(capture_->selection, capture_->threads[thread]);
}

Plan make_plan(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options) {
  const Selection& selection = capture->selection;
  if (selection.last && selection.instructions)
    throw Error(
        {"", "instructions are selected in two ways", "give either --last, or --from and --to"});
  if (selection.last == 0U ||
      (selection.instructions && selection.instructions->from >= selection.instructions->to))
    throw Error({"", "no instruction is selected", "--to is the first that is left out"});
  return Planner(capture, options).make();
}

}  // namespace unspool
