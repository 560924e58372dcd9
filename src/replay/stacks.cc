#include "replay/stacks.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <deque>
#include <span>
#include <tuple>
#include <utility>

#include "analysis/calls/call_tracker.h"

namespace unspool::replay {
namespace {

constexpr uint64_t kFirstDistance = 4'000'000;
constexpr uint64_t kGrowth = 8;

// As a Track counts them.
uint64_t count_instructions(std::span<const Element> elements) {
  uint64_t count = 0;
  for (const Element& element : elements)
    if (element.kind() == ElementKind::kRange && !element.range().sample)
      count += element.range().count;
  return count;
}

template <typename... Parts>
uint64_t make_id(const Parts&... parts) {
  return absl::Hash<std::tuple<Parts...>>()({parts...}) | 1;
}

}  // namespace

struct Stacks::Entry {
  uint64_t id;  // from where it was entered; 0 if that was not seen
  uint64_t return_address;
  FunctionId function;
  bool exception;
};

// One run of a CallTracker. Positions count instructions from where it began.
class Stacks::Pass final : CallObserver {
 public:
  Pass(const Capture& capture, Functions& functions, const Slice& first)
      : tracker_(capture, functions, *this, false), slice_(first) {
    feed();
  }

  uint64_t distance = 0;    // that it was started with
  bool from_start = false;  // of the thread

  // Nothing if the place is before what is kept, or over `most` instructions past it.
  std::optional<std::vector<Entry>> stack_at(const Place& place, uint64_t most) {
    if (&place.slice.thread() != &slice_.thread()) return std::nullopt;
    const uint64_t before = position_;
    while (slice_.is_before(place.slice)) {
      if (position_ - before > most || !slice_.turn(Way::kForward)) return std::nullopt;
      feed();
    }
    const auto start = starts_.find(place.slice.key());
    if (start == starts_.end()) return std::nullopt;
    const uint64_t position = start->second + place.instruction +
                              count_instructions(place.slice.elements().first(place.element));
    if (position < floor_) return std::nullopt;

    const auto later = std::ranges::upper_bound(log_, position, {}, &Change::position);
    uint32_t track = track_;
    for (auto change = log_.end(); change != later;)
      if ((--change)->kind == Kind::kSwitch) track = change->track;
    std::vector<Entry> stack = stacks_[track];
    for (auto change = log_.end(); change != later;) {
      if ((--change)->track != track) continue;
      if (change->kind == Kind::kEnter) stack.pop_back();
      if (change->kind == Kind::kLeave) stack.push_back(change->entry);
    }
    return stack;
  }

 private:
  static constexpr size_t kKeptChanges = 1 << 18;
  static constexpr size_t kKeptSlices = 1 << 16;

  enum class Kind : uint8_t { kEnter, kLeave, kSwitch };
  struct Change {
    uint64_t position;
    Entry entry;
    uint32_t track;  // of a kSwitch, the one that ran before
    Kind kind;
  };

  // The thread may move between sources, and the tracker takes them for one.
  void feed() {
    if (starts_.size() >= kKeptSlices) starts_.clear();
    const bool same_stint = !starts_.empty() && key_.first == slice_.key().first;
    key_ = slice_.key();
    starts_[key_] = position_;
    if (!same_stint) {
      const Element context(0, slice_.context(0));
      tracker_.add({.elements = {&context, 1}});
    }
    Batch batch = slice_.batch();
    batch.source = 0;
    tracker_.add(batch);
    position_ += count_instructions(batch.elements);
  }

  void note(const Track& track, const Change& change) {
    if (log_.size() == kKeptChanges) {
      floor_ = log_.front().position;
      log_.pop_front();
    }
    log_.emplace_back(change).position = track.position();
  }

  std::vector<Entry>& stack_of(const Track& track) {
    if (track.index >= stacks_.size()) stacks_.resize(track.index + size_t{1});
    return stacks_[track.index];
  }

  // A frame that comes back after a switch of stacks, or after a gap, is the one that it was.
  static uint64_t slot(const Track& track) {
    const Frame& frame = track.frames.back();
    return make_id(frame.function, frame.return_address, track.frames.size());
  }

  void enter(const Track& track) override {
    const Frame& frame = track.frames.back();
    Entry entry{0, frame.return_address, frame.function, frame.entered == Entered::kException};
    if (frame.entered != Entered::kUnseen)
      entry.id = make_id(key_.first, key_.second, track.position() - position_, frame.function);
    if (frame.resumed) {
      if (const auto found = suspended_.find(slot(track)); found != suspended_.end())
        entry.id = found->second;
    }
    stack_of(track).push_back(entry);
    note(track, {.entry = entry, .track = track.index, .kind = Kind::kEnter});
  }

  void leave(const Track& track, Left how) override {
    std::vector<Entry>& stack = stack_of(track);
    if (how == Left::kSuspended) {
      if (suspended_.size() >= kKeptChanges) suspended_.clear();
      suspended_[slot(track)] = stack.back().id;
    }
    note(track, {.entry = stack.back(), .track = track.index, .kind = Kind::kLeave});
    stack.pop_back();
  }

  void element(const Track& track, const Batch& /*batch*/, const Element& /*element*/) override {
    if (track.index == track_) return;
    stack_of(track);
    note(track, {.track = std::exchange(track_, track.index), .kind = Kind::kSwitch});
  }

  CallTracker tracker_;
  Slice slice_;  // the last that was fed
  Slice::Key key_;
  uint64_t position_ = 0;  // after that slice; while it is being fed, before it
  absl::flat_hash_map<Slice::Key, uint64_t> starts_;
  std::vector<std::vector<Entry>> stacks_{1};  // by track
  uint32_t track_ = 0;
  std::deque<Change> log_;
  uint64_t floor_ = 0;  // the log leads back to here
  absl::flat_hash_map<uint64_t, uint64_t> suspended_;
};

Stacks::Stacks(const Capture& capture) : capture_(capture), functions_(capture.code()) {}
Stacks::~Stacks() = default;

std::optional<FrameView> Stacks::frame(const Place& place, size_t level) {
  if (place_ != place) {
    auto entries = pass_ ? pass_->stack_at(place, reach) : std::nullopt;
    entries ? show(place, std::move(*entries)) : start(place, kFirstDistance);
  }
  while (level + 1 >= shown_.size() && !pass_->from_start && pass_->distance < reach)
    start(place, std::min(pass_->distance, UINT64_MAX / kGrowth) * kGrowth + 1);
  if (level >= shown_.size()) return std::nullopt;

  const Shown& shown = shown_[level];
  const bool outermost = level + 1 == shown_.size();
  return FrameView{.id = identity(level),
                   .caller = outermost ? std::nullopt : std::optional(shown_[level + 1].address),
                   .exception = shown.exception ? functions_[*shown.exception].name : "",
                   .follows_hole = shown.follows_hole,
                   .out_of_reach = outermost && !pass_->from_start};
}

void Stacks::start(const Place& place, uint64_t distance) {
  // With no limit, there is no need to walk back.
  distance = reach == UINT64_MAX && distance > kFirstDistance ? reach : std::min(distance, reach);
  Slice first = place.slice;
  bool from_start = distance == UINT64_MAX;
  if (from_start) first.to_oldest();
  for (uint64_t passed = 0; passed < distance && !from_start;) {
    if (!first.is_ready(Way::kBackward))
      passed += first.read_back();
    else if (first.turn(Way::kBackward))
      passed += count_instructions(first.elements());
    else
      from_start = true;
  }
  place_.reset();
  pass_ = std::make_unique<Pass>(capture_, functions_, first);
  pass_->distance = distance;
  pass_->from_start = from_start;
  show(place, pass_->stack_at(place, UINT64_MAX).value_or(std::vector<Entry>()));
}

void Stacks::show(const Place& place, std::vector<Entry> entries) {
  // At the thread's last place, an exception has been taken whose handler is not in the trace.
  while (!entries.empty() && entries.back().exception) entries.pop_back();
  add_stub(place, entries);

  shown_.clear();
  Shown next{.address = place.address};
  for (; !entries.empty(); entries.pop_back()) {
    const Entry& entry = entries.back();
    if (entry.exception) {
      next.exception = entry.function;
    } else if (next.address == Frame::kNoReturn) {
      next.follows_hole = true;
      next.exception.reset();
    } else {
      next.id = entry.id;
      next.function = entry.function;
      shown_.push_back(std::exchange(next, {}));
    }
    next.address = entry.return_address;
  }
  if (next.address != Frame::kNoReturn || shown_.empty()) {
    next.function = functions_.entered_at(place.space, next.address);
    shown_.push_back(next);
  }
  place_ = place;
}

// A PLT entry or a veneer has no frame in a CallStack, but GDB has to see that it was called.
void Stacks::add_stub(const Place& place, std::vector<Entry>& entries) {
  constexpr unsigned kLongestStub = 256;  // elements
  const Site site = functions_.site(place.space, place.address);
  if (!site.stub || (!entries.empty() && entries.back().function == site.function)) return;
  unsigned passed = 0;
  look_back(place, [&](const Slice& slice, size_t index) {
    const Element& element = slice.elements()[index];
    if (!has_path(element) || functions_.site(place.space, element.range().start).stub)
      return ++passed < kLongestStub;
    const Range& range = element.range();
    if (range.taken && is_call(range.last)) {
      const auto [stint, piece] = slice.key();
      entries.push_back({make_id(stint, piece, index), range.end, site.function, false});
    }
    return false;
  });
}

// A frame that lives for longer than the reach is seen to be called from some places, and not from
// others. It is then taken for the outermost frame of its function.
uint64_t Stacks::identity(size_t level) {
  const Shown& shown = shown_[level];
  const auto outer = std::span(shown_).subspan(level + 1);
  if (std::ranges::find(outer, shown.function, &Shown::function) != outer.end()) {
    const auto alias = aliases_.find(shown.id);
    return alias != aliases_.end() ? alias->second : shown.id;
  }
  Known& known = known_[shown.function];
  if (shown.id == 0) {
    if (known.id == 0) known.id = make_id(shown.function);
    known.provisional = !pass_->from_start;
  } else {
    if (std::exchange(known.provisional, false)) aliases_[shown.id] = known.id;
    const auto alias = aliases_.find(shown.id);
    known.id = alias != aliases_.end() ? alias->second : shown.id;
  }
  return known.id;
}

}  // namespace unspool::replay
