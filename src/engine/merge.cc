#include "engine/merge.h"

#include <algorithm>
#include <deque>
#include <map>
#include <queue>
#include <tuple>

#include "engine/pass.h"
#include "engine/standing.h"

namespace unspool {
namespace {

class Concatenation final : public BatchStream {
 public:
  Concatenation(std::shared_ptr<const CaptureData> capture, const ReadOptions& options,
                std::vector<Portion> portions)
      : pass_(std::move(capture), options, false, false, std::move(portions)) {}

  std::optional<Batch> next() override { return pass_.next(0); }
  [[nodiscard]] Account account() const override { return pass_.account(); }

 private:
  Pass pass_;
};

ReadOptions with_time(ReadOptions options, bool needed) {
  options.time |= needed;
  return options;
}

// One source's elements, with a view past the end of the current batch.
class Lane {
 public:
  Lane(Pass& pass, size_t index) : pass_(pass), index_(index) {}

  // Whether `pending` has elements, after fetching more if need be.
  bool fill() {
    if (!pending.elements.empty()) return true;
    if (!held_.empty()) held_.pop_front();
    pending = held_.empty() ? fetch() : held_.front().batch();
    return !pending.elements.empty();
  }

  // Arm's trace gives the time some way after it starts, when the last timestamp may be long past.
  // This finds it for the start at pending.elements[at], which it may move to another place.
  std::optional<uint64_t> time_of_start(size_t at) {
    size_t left = kLookAhead;
    std::span<const Element> elements = pending.elements.subspan(at + 1);
    for (size_t next = 1;; ++next) {
      for (const Element& element : elements) {
        if (gives_turn(element)) return element.time().value;
        if (element.kind() == ElementKind::kBoundary || --left == 0) return std::nullopt;
      }
      if (held_.empty()) pending = held_.emplace_back(pending).batch();
      if (next == held_.size()) {
        const Batch more = fetch();
        if (more.elements.empty()) return std::nullopt;
        held_.emplace_back(more);
      }
      elements = held_[next].elements;
    }
  }

  Batch pending;  // if anything is held, the rest of the first of that

 private:
  static constexpr size_t kLookAhead = 256;

  struct Held {
    explicit Held(const Batch& batch)
        : source(batch.source),
          elements(batch.elements.begin(), batch.elements.end()),
          fields(batch.side_fields.begin(), batch.side_fields.end()),
          bytes(batch.side_bytes.begin(), batch.side_bytes.end()) {}
    [[nodiscard]] Batch batch() const { return {source, elements, fields, bytes}; }

    uint32_t source;
    std::vector<Element> elements;
    std::vector<Field> fields;
    std::vector<uint8_t> bytes;
  };

  Batch fetch() {
    const std::optional<Batch> more = ended_ ? std::nullopt : pass_.next(index_);
    ended_ = !more;
    return more.value_or(Batch{});
  }

  Pass& pass_;
  size_t index_;
  std::deque<Held> held_;
  bool ended_ = false;
};

// A source goes on until one of its elements has a later key than another source has reached.
// That depends on the elements alone, and not on where batches end.
class Interleaving final : public BatchStream {
 public:
  Interleaving(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options,
               Order order, std::vector<Portion> portions, const std::vector<uint64_t>& times)
      : by_time_(order == Order::kByTime),
        hides_time_(by_time_ && !options.time),
        pass_(capture, with_time(options, by_time_), false, true, std::move(portions)) {
    for (Turn turn : first_turns(*capture, order)) {
      lanes_.emplace_back(pass_, turn.lane);
      if (by_time_ && !times.empty()) turn.key = times[turn.lane];
      turns_.push(turn);
    }
  }

  std::optional<Batch> next() override {
    while (!turns_.empty()) {
      Turn turn = turns_.top();
      turns_.pop();
      Lane& lane = lanes_[turn.lane];
      if (!lane.fill()) continue;

      const size_t count = advance(turn, lane);
      Batch batch = lane.pending;
      batch.elements = batch.elements.first(count);
      lane.pending.elements = lane.pending.elements.subspan(count);
      turns_.push(turn);
      if (hides_time_) batch.elements = without_time(batch.elements);
      if (!batch.elements.empty()) return batch;
    }
    return std::nullopt;
  }

  [[nodiscard]] Account account() const override { return pass_.account(); }

 private:
  // How many of the lane's pending elements come before any other source's.
  size_t advance(Turn& turn, Lane& lane) const {
    const size_t size = lane.pending.elements.size();
    if (turns_.empty()) return size;
    const Turn rival = turns_.top();
    for (size_t i = 0; i < size; ++i) {
      const Element& element = lane.pending.elements[i];
      if (!by_time_) {
        turn.key = element.offset();
      } else if (gives_turn(element)) {
        turn.key = element.time().value;
      } else if (element.kind() == ElementKind::kBoundary &&
                 element.boundary().kind == BoundaryKind::kOn) {
        turn.key = lane.time_of_start(i).value_or(turn.key);
      } else {
        continue;
      }
      if (rival < turn) return i;
    }
    return size;
  }

  std::span<const Element> without_time(std::span<const Element> elements) {
    kept_.clear();
    std::ranges::copy_if(elements, std::back_inserter(kept_),
                         [](const Element& each) { return !tells_of_time(each); });
    return kept_;
  }

  bool by_time_;
  bool hides_time_;
  Pass pass_;
  std::deque<Lane> lanes_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::vector<Element> kept_;
};

}  // namespace

Order settled_order(const CaptureData& capture, const ReadOptions& options) {
  if (capture.sources.size() < 2) return Order::kBySource;
  if (options.order != Order::kNatural) return options.order;
  if (capture.shared_clock && !options.packets) return Order::kByTime;
  return capture.offsets_follow_time ? Order::kByOffset : Order::kBySource;
}

std::vector<Turn> first_turns(const CaptureData& capture, Order order) {
  std::vector<Turn> turns;
  // Offsets compare only within a buffer.
  std::map<std::string_view, size_t> buffers;
  for (size_t lane = 0; lane < capture.sources.size(); ++lane) {
    size_t group = order == Order::kBySource ? lane : 0;
    if (order == Order::kByOffset)
      group = buffers.try_emplace(capture.sources[lane].info.buffer, lane).first->second;
    turns.push_back({group, 0, lane});
  }
  return turns;
}

std::unique_ptr<BatchStream> merge_sources(std::shared_ptr<const CaptureData> capture,
                                           const ReadOptions& options) {
  std::vector<Portion> portions = whole_portions(*capture);
  return merge_sources(std::move(capture), options, std::move(portions), {});
}

std::unique_ptr<BatchStream> merge_sources(std::shared_ptr<const CaptureData> capture,
                                           const ReadOptions& options,
                                           std::vector<Portion> portions,
                                           const std::vector<uint64_t>& times) {
  const Order order = settled_order(*capture, options);
  if (order == Order::kBySource)
    return std::make_unique<Concatenation>(std::move(capture), options, std::move(portions));
  return std::make_unique<Interleaving>(capture, options, order, std::move(portions), times);
}

}  // namespace unspool
