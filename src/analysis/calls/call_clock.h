// Times for calls, returns and whatever else happens between a trace's timestamps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "analysis/calls/fifo.h"
#include "analysis/calls/track.h"

namespace unspool {

enum class TimeUnit : uint8_t {
  kNone,
  kCycles,  // since the source's trace began; it has had no timestamp
  kTicks,   // of the source's clock: see SourceInfo::ticks_per_second
};

struct CallTime {
  uint64_t value = 0;
  TimeUnit unit = TimeUnit::kNone;
  bool interpolated = false;  // the trace gave no time at this instruction
  uint32_t fraction = 0;      // of one more tick or cycle, over 2^32

  // On a clock of `rate` hertz, which is not 0.
  [[nodiscard]] __uint128_t nanoseconds(uint64_t rate) const {
    constexpr uint64_t kBillion = 1'000'000'000;
    if (rate == kBillion) return value;
    return (__uint128_t{value} * kBillion + (fraction * kBillion >> 32)) / rate;
  }
};

// One of a source's clocks, as a function of the instructions that the source has run. Positions
// are announced by expect(), and later given their values by take(), in the same order.
class Ruler {
 public:
  // From one mark to the next.
  struct Span {
    uint64_t start, end;   // positions
    uint64_t first, last;  // their values
    double slope;
    uint64_t waiting = 0;

    [[nodiscard]] CallTime at(uint64_t position, TimeUnit unit) const {
      if (position <= start) return {first, unit, position != start};
      const double rise = static_cast<double>(position - start) * slope;
      if (position >= end || rise >= static_cast<double>(last - first))
        return {last, unit, position != end};
      const auto whole = static_cast<uint64_t>(rise);
      return {first + whole, unit, true,
              static_cast<uint32_t>((rise - static_cast<double>(whole)) * 0x1p32)};
    }
  };

  void expect(uint64_t position) {
    ++open_;
    expected_ = position;
  }
  // Otherwise the first mark's value holds for all before it.
  void start_from_zero() { started_ = true; }
  // With `attached`, the value is that of the last position expected, even if others share it.
  void mark(uint64_t position, uint64_t value, bool attached);
  // Marks, and gives the span that this ends. It is for the caller to place what is in it.
  Span advance(uint64_t position, uint64_t value) {
    value = std::max(value, value_);
    const double slope = position > position_ ? static_cast<double>(value - value_) /
                                                    static_cast<double>(position - position_)
                                              : 0;
    return {std::exchange(position_, position), position, std::exchange(value_, value), value,
            slope};
  }
  [[nodiscard]] CallTime take(uint64_t position, TimeUnit unit) {
    if (spans_.empty()) {
      --open_;
      return {value_, unit, position != position_};
    }
    Span& span = spans_.front();
    const CallTime moment = span.at(position, unit);
    if (--span.waiting == 0) spans_.pop_front();
    return moment;
  }

  [[nodiscard]] bool started() const { return started_; }
  // Whether a mark has come since the position that take() is to be asked for.
  [[nodiscard]] bool ready() const { return !spans_.empty(); }
  [[nodiscard]] uint64_t value() const { return value_; }

 private:
  Fifo<Span> spans_;
  uint64_t open_ = 0;  // positions expected since the last mark
  uint64_t expected_ = 0;
  uint64_t position_ = 0;  // these two: the last mark
  uint64_t value_ = 0;
  bool started_ = false;
};

// Holds a CallObserver's records back until the time after them is known, and then calls
// `consumer.timed(record, moment)` for each, in the order they were added. A time is interpolated
// over the source's instructions, and never goes back on a track.
//
// Before the first timestamp and after the last, time stands still. So it does for a record that
// kMaxHeld others have followed with no timestamp: a guess could overtake the next one.
template <typename Record, typename Consumer>
class CallClock {
 public:
  static constexpr size_t kMaxHeld = 1 << 18;

  explicit CallClock(Consumer& consumer) : consumer_(consumer) {}

  // Something that happens on `track` now. The record must own what it needs of the Batch.
  void add(const Track& track, Record record) {
    Source& source = source_of(track);
    source.ticks.expect(track.position());
    if (!source.ticks.started()) source.cycles.expect(track.position());
    held_.push_back({std::move(record), track.position(), track.source, track.index});
    if (held_.size() > kMaxHeld) release_first();
    release_ready();
  }

  // For every element that CallObserver::element is given.
  void observe(const Track& track, const Element& element) {
    if (element.kind() != ElementKind::kTime) return;
    const Time& time = element.time();
    Source& source = source_of(track);
    if (time.kind == TimeKind::kTimestamp)
      source.ticks.mark(track.position(), time.value, time.attached);
    if (time.kind == TimeKind::kCycles && time.has_cycles && !source.ticks.started()) {
      if (track.position() != 0) source.cycles.start_from_zero();
      source.cycles.mark(track.position(), source.cycles.value() + time.cycles, time.attached);
    }
    release_ready();
  }

  // For a caller that has the next time already. Does as add() for `records`, which are all of
  // `track`'s source, and then observe(), but holds nothing; or else does nothing, and says so.
  [[nodiscard]] bool pass(std::span<const Record> records, const Track& track, const Time& time) {
    Ruler& ticks = source_of(track).ticks;
    if (!held_.empty() || !ticks.started() || time.kind != TimeKind::kTimestamp ||
        records.size() > kMaxHeld)
      return false;
    const Ruler::Span span = ticks.advance(track.position(), time.value);
    for (const Record& record : records) {
      CallTime moment = span.at(record.position(), TimeUnit::kTicks);
      if (time.attached && &record == &records.back() && record.position() == span.end)
        moment = {span.last, TimeUnit::kTicks};
      if (record.track() >= latest_.size()) latest_.resize(record.track() + 1);
      keep_rising(moment, record.track());
      consumer_.timed(record, moment);
    }
    return true;
  }

  // Hands on all that is held: after CallTracker::finish.
  void finish() {
    while (!held_.empty()) release_first();
  }

 private:
  struct Held {
    Record record;
    uint64_t position;
    uint32_t source;
    uint32_t track;
  };
  using Latest = std::pair<uint64_t, uint32_t>;  // ticks and their fraction
  struct Source {
    Ruler ticks;
    Ruler cycles;
    bool waited = false;  // in vain, for its first timestamp

    [[nodiscard]] bool ready() const {
      if (ticks.started() || !waited) return ticks.ready();
      return cycles.ready() || !cycles.started();
    }
  };

  Source& source_of(const Track& track) {
    if (track.source >= sources_.size()) sources_.resize(track.source + 1);
    if (track.index >= latest_.size()) latest_.resize(track.index + 1);
    return sources_[track.source];
  }

  void release_ready() {
    while (!held_.empty() && sources_[held_.front().source].ready()) release_first();
  }

  // A thread that moves may find its new core's clock behind the estimate for its old one.
  void keep_rising(CallTime& moment, uint32_t track) {
    Latest& latest = latest_[track];
    if (std::pair(moment.value, moment.fraction) < latest) [[unlikely]]
      moment = {latest.first, TimeUnit::kTicks, true, latest.second};
    latest = {moment.value, moment.fraction};
  }

  void release_first() {
    Held& held = held_.front();
    Source& source = sources_[held.source];
    CallTime moment = source.ticks.take(held.position, TimeUnit::kTicks);
    if (source.ticks.started()) {
      keep_rising(moment, held.track);
    } else {
      source.waited = true;
      moment = source.cycles.take(held.position, TimeUnit::kCycles);
      if (!source.cycles.started()) moment = {};
    }
    consumer_.timed(held.record, moment);
    held_.pop_front();
  }

  Consumer& consumer_;
  Fifo<Held> held_;
  std::vector<Source> sources_;
  std::vector<Latest> latest_;  // by track
};

}  // namespace unspool
