#include "engine/filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/selection.h"
#include "engine/ledger.h"
#include "engine/live_stream.h"
#include "engine/merge.h"

namespace unspool {
namespace {

constexpr uint64_t kBillion = 1'000'000'000;

uint64_t in_ticks(TimePoint point, uint64_t ticks_per_second) {
  if (ticks_per_second == 0) return point.whole;
  const __uint128_t rate = ticks_per_second;
  const __uint128_t ticks = point.whole * rate + point.billionths * rate / kBillion;
  return static_cast<uint64_t>(std::min<__uint128_t>(ticks, UINT64_MAX));
}

std::string in_words(uint64_t ticks, uint64_t ticks_per_second) {
  if (ticks_per_second == 0) return std::to_string(ticks);
  const __uint128_t rest = ticks % ticks_per_second;
  return fmt::format("{}.{:09}", ticks / ticks_per_second,
                     static_cast<uint64_t>(rest * kBillion / ticks_per_second));
}

std::unique_ptr<BatchStream> read_all(const std::shared_ptr<const CaptureData>& capture,
                                      const ReadOptions& options) {
  if (capture->live) return std::make_unique<LiveStream>(capture, options, false);
  return merge_sources(capture, options);
}

// Offsets [begin, end) of a source.
struct Part {
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
};

// Passes on what keep() puts in `kept_`, and accounts for that alone.
class Filter : public BatchStream {
 public:
  Filter(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options)
      : capture_(capture),
        inner_(read_all(capture, options)),
        ledger_(capture->code),
        gaps_(capture->sources.size()) {}

  std::optional<Batch> next() override {
    while (std::optional<Batch> batch = inner_->next()) {
      kept_.clear();
      for (const Element& element : batch->elements) keep(batch->source, element);
      batch->elements = kept_;
      if (!kept_.empty()) return batch;
    }
    for (uint32_t source = 0; source < gaps_.size(); ++source) {
      const std::vector<Recording>& recordings = capture_->sources[source].recordings;
      if (!recordings.empty()) close_gap(source, recordings.back().bytes->end());
    }
    finish();
    return std::nullopt;
  }

  [[nodiscard]] Account account() const override {
    Account account = ledger_.account();
    account.scanned_bytes = inner_->account().scanned_bytes;
    return account;
  }

 protected:
  virtual void keep(uint32_t source, const Element& element) = 0;
  virtual void finish() {}

  void admit(uint32_t source, const Element& element) {
    kept_.push_back(element);
    if (element.kind() != ElementKind::kTime) close_gap(source, element.offset());
    if (element.kind() == ElementKind::kFault) gaps_[source] = {element.fault(), element.offset()};
  }

  void close_gap(uint32_t source, uint64_t offset) {
    std::optional<Gap>& gap = gaps_[source];
    if (!gap) return;
    gap->end = std::max(offset, gap->begin);
    ledger_.add(source, {&*gap, 1});
    gap.reset();
  }

  std::shared_ptr<const CaptureData> capture_;

 private:
  std::unique_ptr<BatchStream> inner_;
  Ledger ledger_;
  std::vector<std::optional<Gap>> gaps_;  // by source
  std::vector<Element> kept_;
};

ReadOptions for_selection(ReadOptions options, const Selection& selection) {
  options.time |= selection.time.has_value();
  options.packets = false;
  return options;
}

class FlowFilter final : public Filter {
 public:
  FlowFilter(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options)
      : Filter(capture, for_selection(options, capture->selection)), shows_time_(options.time) {
    const TimeSpan span = capture->selection.time.value_or(TimeSpan{});
    for (const Source& source : capture->sources) {
      const uint64_t rate = source.info.ticks_per_second;
      states_.push_back({.start = in_ticks(span.start, rate),
                         .end = in_ticks(span.end, rate),
                         .in_thread = is_wanted(source.info.thread),
                         .in_time = !capture->selection.time});
    }
  }

  // By source: what was admitted, if that was asked for before the first batch.
  std::vector<std::vector<Part>> parts;

 private:
  struct State {
    uint64_t start = 0;  // the wanted time, in this source's ticks
    uint64_t end = 0;
    bool in_thread = false;
    bool in_time = false;
    bool admitting = false;
    bool flowing = false;  // a Range has come since the last Boundary
    // What was dropped, and still holds.
    std::optional<Context> context;
    std::optional<Time> time;
    std::optional<Boundary> start_of_trace;
    uint64_t earliest = UINT64_MAX;
    uint64_t latest = 0;
  };

  [[nodiscard]] bool is_wanted(uint32_t thread) const {
    return admits(capture_->selection, capture_->threads[thread]);
  }

  void keep(uint32_t source, const Element& element) override {
    State& state = states_[source];
    const ElementKind kind = element.kind();
    const bool is_timestamp =
        kind == ElementKind::kTime && element.time().kind == TimeKind::kTimestamp;
    if (kind == ElementKind::kContext) state.in_thread = is_wanted(element.context().thread);
    if (is_timestamp && capture_->selection.time) {
      const uint64_t now = element.time().value;
      state.in_time = state.start <= now && now <= state.end;
      state.earliest = std::min(state.earliest, now);
      state.latest = std::max(state.latest, now);
    }
    if (state.admitting != (state.in_thread && state.in_time)) cross(source, element);

    if (kind == ElementKind::kRange || kind == ElementKind::kBoundary) {
      state.flowing = kind == ElementKind::kRange;
      state.start_of_trace.reset();
    }
    if (state.admitting) {
      if (shows_time_ || kind != ElementKind::kTime) admit(source, element);
    } else if (kind == ElementKind::kContext) {
      state.context = element.context();
    } else if (is_timestamp) {
      state.time = element.time();
    } else if (kind == ElementKind::kBoundary && element.boundary().kind == BoundaryKind::kOn) {
      state.start_of_trace = element.boundary();
    }
  }

  // `cause` is the element at which the source enters or leaves the selection.
  void cross(uint32_t source, const Element& cause) {
    State& state = states_[source];
    const uint64_t offset = cause.offset();
    state.admitting = !state.admitting;
    if (!state.admitting) {
      if (state.flowing)
        admit(source, {offset, Boundary{BoundaryKind::kOff, BoundaryReason::kFilter}});
      close_gap(source, offset);
      if (!parts.empty()) parts[source].back().end = offset;
      return;
    }

    admitted_ = true;
    if (!parts.empty()) parts[source].push_back({offset});
    if (state.time && shows_time_ && cause.kind() != ElementKind::kTime) {
      state.time->attached = false;
      admit(source, {offset, *state.time});
    }
    if (state.context && cause.kind() != ElementKind::kContext)
      admit(source, {offset, *state.context});
    if (state.flowing) state.start_of_trace = Boundary{BoundaryKind::kOn, BoundaryReason::kFilter};
    if (state.start_of_trace) admit(source, {offset, *state.start_of_trace});
    state.context.reset();
    state.time.reset();
  }

  void finish() override {
    if (admitted_) return;
    const std::string place = capture_->sources.empty() ? "" : capture_->sources[0].info.file;
    if (!capture_->selection.time)
      throw Error(
          {place, "the selected threads are not in the trace", "leave out --pid and --tid"});
    const auto first = std::ranges::min_element(states_, {}, &State::earliest);
    if (first == states_.end() || first->earliest > first->latest)
      throw Error({place, "the trace has no timestamps", "leave out --time, or record with them"});
    const uint64_t rate = capture_->sources[first - states_.begin()].info.ticks_per_second;
    throw Error(
        {place, "nothing that is selected ran at that time",
         fmt::format("the whole trace is --time {},{}", in_words(first->earliest, rate),
                     in_words(std::ranges::max(states_, {}, &State::latest).latest, rate))});
  }

  bool shows_time_;
  bool admitted_ = false;
  std::vector<State> states_;
};

// Packets say nothing of threads or time, so a first pass finds where the selected flow lies.
class PacketFilter final : public Filter {
 public:
  PacketFilter(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options)
      : Filter(capture, options) {
    FlowFilter flow(capture,
                    {.threads = options.threads, .order = Order::kBySource, .time = false});
    flow.parts.resize(capture->sources.size());
    while (flow.next()) {
    }
    parts_ = std::move(flow.parts);
  }

 private:
  void keep(uint32_t source, const Element& element) override {
    const std::vector<Part>& parts = parts_[source];
    const auto part = std::ranges::upper_bound(parts, element.offset(), {}, &Part::end);
    if (part != parts.end() && part->begin <= element.offset())
      admit(source, element);
    else
      close_gap(source, element.offset());
  }

  std::vector<std::vector<Part>> parts_;
};

}  // namespace

std::unique_ptr<BatchStream> select_parts(const std::shared_ptr<const CaptureData>& capture,
                                          const ReadOptions& options) {
  if (options.packets && capture->live) {
    throw Error({"live input", "its packets cannot be selected by time, as that takes two passes",
                 "save it to a file first"});
  }
  if (options.packets) return std::make_unique<PacketFilter>(capture, options);
  return std::make_unique<FlowFilter>(capture, options);
}

}  // namespace unspool
