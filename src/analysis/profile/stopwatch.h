#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "unspool/element.h"
#include "unspool/source.h"

namespace unspool::profile {

struct Reading {
  static constexpr uint64_t kUnknown = UINT64_MAX;

  uint64_t spent = 0;        // so far, over the stretches that were traced throughout
  uint64_t wall = kUnknown;  // what the clock showed
  bool rough = false;        // `wall` is the nearest mark's, since a break hides the rate

  [[nodiscard]] bool is_fine() const { return wall != kUnknown && !rough; }
};

// One clock of a source, read at the positions (instructions so far) in a log of events. Between
// two marks it is interpolated, as CallClock's is. But where tracing stopped between them, nothing
// says how much of the time went to the instructions that were traced, and none is counted.
//
// `readings` has one for each of the log's first events; the rest wait for a mark.
class Stopwatch {
 public:
  std::vector<Reading> readings;

  [[nodiscard]] bool started() const { return started_; }
  [[nodiscard]] uint64_t timed_instructions() const { return timed_; }

  template <typename Log>
  void mark(uint64_t position, uint64_t value, const Log& log) {
    if (broken_) [[unlikely]] {
      readings.resize(log.size(), {spent_, started_ ? value : Reading::kUnknown, true});
      started_ = true;
      marked_ = true;
      broken_ = false;
    } else {
      value = std::max(value, value_);
      if (readings.size() != log.size()) interpolate(position, value, log);
      if (position != off_at_) spent_ += value - value_;
      timed_ += position - position_;
    }
    position_ = position;
    value_ = value;
  }

  // What has happened since the last mark stays without a time.
  void cut(size_t events) {
    if (started_) readings.resize(events, {spent_, broken_ ? Reading::kUnknown : value_, true});
    broken_ = true;
    marked_ = false;
  }

  // For a Boundary or a Fault.
  void interrupt(const Element& element, uint64_t position, size_t events) {
    const bool on =
        element.kind() == ElementKind::kBoundary && element.boundary().kind == BoundaryKind::kOn;
    // A clock that was marked while tracing was off has kept up.
    if (!on || off_at_ != position || !marked_) cut(events);
    off_at_ = on ? kNowhere : position;
  }

 private:
  static constexpr uint64_t kNowhere = UINT64_MAX;

  template <typename Log>
  void interpolate(uint64_t position, uint64_t value, const Log& log) {
    const uint64_t rise = value - value_;
    const double slope = position > position_
                             ? static_cast<double>(rise) / static_cast<double>(position - position_)
                             : 0;
    // As signed numbers, the conversions are single instructions. A damaged timestamp may not fit.
    constexpr double kMost = 0x1p62;
    for (size_t i = readings.size(); i < log.size(); ++i) {
      const auto run = static_cast<int64_t>(log[i].position - position_);
      const auto part = static_cast<int64_t>(std::min(static_cast<double>(run) * slope, kMost));
      const uint64_t passed =
          run != 0 && log[i].position == position ? rise : std::min<uint64_t>(part, rise);
      Reading& reading = readings.emplace_back();
      reading.spent = spent_ + passed;
      reading.wall = value_ + passed;
    }
  }

  uint64_t position_ = 0;  // these three: at the last mark
  uint64_t value_ = 0;
  uint64_t spent_ = 0;
  uint64_t timed_ = 0;
  uint64_t off_at_ = kNowhere;
  bool started_ = false;
  bool broken_ = true;
  bool marked_ = false;  // since the last cut
};

// Both clocks of a source.
class Stopwatches {
 public:
  // Events past this many wait for a mark no longer.
  static constexpr size_t kMaxWaiting = 1 << 18;

  Stopwatch time;
  Stopwatch cycles;

  // Time is kept in nanoseconds, or with `in_ticks` as it comes.
  Stopwatches(uint64_t ticks_per_second, bool in_ticks)
      : rate_(in_ticks ? kBillion : ticks_per_second) {}

  template <typename Log>
  void observe(const Element& element, uint64_t position, const Log& log) {
    if (element.kind() == ElementKind::kTime) [[likely]] {
      const Time& mark = element.time();
      // A timestamp's own cycles say how far it lies past the last count, which goes on over it.
      if (mark.kind == TimeKind::kTimestamp && rate_ != 0)
        time.mark(position, nanoseconds(mark.value), log);
      else if (mark.kind == TimeKind::kCycles && mark.has_cycles)
        cycles.mark(position, cycles_ += mark.cycles, log);
      else if (mark.kind == TimeKind::kCycles)
        cycles.cut(log.size());
    } else if (element.kind() == ElementKind::kBoundary || element.kind() == ElementKind::kFault) {
      time.interrupt(element, position, log.size());
      cycles.interrupt(element, position, log.size());
    }
  }

  [[nodiscard]] bool started() const { return time.started() || cycles.started(); }

  // How many of the log's `events` have their readings. It is at least `needed`.
  size_t ready(size_t events, size_t needed) {
    size_t count = events;
    for (Stopwatch* watch : {&time, &cycles}) {
      if (!watch->started()) continue;
      if (watch->readings.size() < needed || events - watch->readings.size() > kMaxWaiting)
        watch->cut(events);
      count = std::min(count, watch->readings.size());
    }
    return count;
  }

  // The log's first `count` events are done with.
  void drop(size_t count) {
    for (Stopwatch* watch : {&time, &cycles})
      if (watch->started())
        watch->readings.erase(watch->readings.begin(),
                              watch->readings.begin() + static_cast<ptrdiff_t>(count));
  }

 private:
  static constexpr uint64_t kBillion = 1'000'000'000;

  [[nodiscard]] uint64_t nanoseconds(uint64_t ticks) const {
    if (rate_ == kBillion) return ticks;
    return static_cast<uint64_t>(__uint128_t{ticks} * kBillion / rate_);
  }

  uint64_t rate_;  // 0: its timestamps cannot be added to those of other sources
  uint64_t cycles_ = 0;
};

inline bool has_no_clock_rate(std::span<const SourceInfo> sources) {
  return std::ranges::none_of(sources, &SourceInfo::ticks_per_second);
}

}  // namespace unspool::profile
