#include "engine/seek/filter.h"

#include <algorithm>

#include "engine/merge.h"
#include "engine/seek/flow_filter.h"

namespace unspool {
namespace {

// Packets say nothing of threads, time or instructions, so a first pass finds where the selected
// flow lies.
class PacketFilter final : public BatchStream {
 public:
  PacketFilter(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options)
      : capture_(capture), gaps_(capture->code, capture->sources.size()) {
    const Order order = selects_by_number(capture->selection) ? options.order : Order::kBySource;
    FlowFilter flow(
        capture,
        {.threads = options.threads, .order = order, .time = false, .tuning = options.tuning},
        true);
    while (flow.next()) {
    }
    Scout scout(capture, options);
    std::vector<Portion> portions;
    for (uint32_t source = 0; source < capture->sources.size(); ++source) {
      if (parts_.emplace_back(flow.parts(source)).empty()) continue;
      Trail trail(scout, source, false);
      trail.add_portions(cells_of_parts(trail), portions);
    }
    inner_ = merge_sources(capture, options, std::move(portions), {});
  }

  std::optional<Batch> next() override {
    while (std::optional<Batch> batch = inner_->next()) {
      kept_.clear();
      for (const Element& element : batch->elements) keep(batch->source, element);
      batch->elements = kept_;
      if (!kept_.empty()) return batch;
    }
    for (uint32_t source = 0; source < parts_.size(); ++source) {
      if (parts_[source].empty()) continue;
      gaps_.close(source, std::min(parts_[source].back().end,
                                   capture_->sources[source].recordings.back().bytes->end()));
    }
    return std::nullopt;
  }

  [[nodiscard]] Account account() const override {
    return gaps_.account(inner_->account().scanned_bytes);
  }

 private:
  using Part = FlowFilter::Part;

  [[nodiscard]] CellSpan cells_of_parts(const Trail& trail) const {
    // A packet is listed once its last byte has come.
    constexpr uint64_t kLongestPacket = 64 << 10;
    const std::vector<Part>& parts = parts_[trail.source()];
    const uint64_t end = std::min(parts.back().end, UINT64_MAX - kLongestPacket) + kLongestPacket;
    CellSpan span{trail.cells(), 0};
    for (const Recording& recording : capture_->sources[trail.source()].recordings) {
      if (recording.bytes->end() < parts.front().begin || recording.bytes->begin() > end) continue;
      const uint64_t first = trail.cell_at(recording, parts.front().begin);
      span.first = std::min(span.first, first - std::min<uint64_t>(first, 1));
      span.end = std::min(trail.cell_at(recording, end) + 1, trail.cells());
    }
    return span;
  }

  void keep(uint32_t source, const Element& element) {
    const std::vector<Part>& parts = parts_[source];
    const auto part = std::ranges::upper_bound(parts, element.offset(), {}, &Part::end);
    if (part == parts.end() || part->begin > element.offset())
      return gaps_.close(source, element.offset());
    kept_.push_back(element);
    gaps_.show(source, element);
  }

  std::shared_ptr<const CaptureData> capture_;
  ShownGaps gaps_;
  std::vector<std::vector<Part>> parts_;  // by source
  std::unique_ptr<BatchStream> inner_;
  std::vector<Element> kept_;
};

}  // namespace

std::unique_ptr<BatchStream> select_parts(const std::shared_ptr<const CaptureData>& capture,
                                          const ReadOptions& options) {
  if (options.packets && capture->live) {
    throw Error({"live input", "some of its packets cannot be selected, as that takes two passes",
                 "save it to a file first"});
  }
  if (options.packets) return std::make_unique<PacketFilter>(capture, options);
  return std::make_unique<FlowFilter>(capture, options);
}

Reach find_reach(const std::shared_ptr<const CaptureData>& capture, uint32_t source,
                 ReadOptions options) {
  const Selection& selection = capture->selection;
  const bool open_ended = selection.instructions.value_or(InstructionSpan{}).to == UINT64_MAX &&
                          selection.time.value_or(TimeSpan{}).end.whole == UINT64_MAX;
  options.time = false;
  FlowFilter flow(capture, options);
  while (flow.next() && !(open_ended && flow.reach(source).instructions)) {
  }
  Reach reach = flow.reach(source);
  if (open_ended && reach.instructions) reach.instructions->to = UINT64_MAX;
  return reach;
}

}  // namespace unspool
