// Puts the moments of one capture on the timeline, whatever its sources have for a clock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "analysis/calls/call_clock.h"
#include "analysis/timeline/shapes.h"
#include "unspool/timeline.h"

namespace unspool::timeline {

// How far execution had come.
struct Progress {
  uint32_t source;
  uint32_t track;
  uint64_t position;      // Track::position
  uint64_t instructions;  // Track::instructions
};

class Axis {
 public:
  Axis(const Capture& capture, const TimelineInput& input);

  // It never falls on a track. With neither clock nor instructions, it `counts` events.
  [[nodiscard]] int64_t place(const Progress& at, const CallTime& moment, bool counts) {
    Source& source = sources_[at.source];
    if (at.track >= tracks_.size()) tracks_.resize(at.track + 1);
    Thread& track = tracks_[at.track];
    uint64_t time = 0;
    if (moment.unit != TimeUnit::kNone) {
      (moment.unit == TimeUnit::kTicks ? source.has_ticks : source.has_cycles) = true;
      interpolated_ |= moment.interpolated;
      time = nanoseconds(moment, moment.unit == TimeUnit::kTicks ? source.rate : given_rate_);
    } else if (at.position != 0) {
      // A thread that moves to another core goes on from its own count.
      source.has_instructions = true;
      time = std::max(at.position, track.time + (at.instructions - track.instructions));
    } else {
      time = source.events;
      source.events += counts;
    }
    track = {std::clamp(time, track.time, kLatest), at.instructions};
    source.latest = std::max(source.latest, track.time);
    return static_cast<int64_t>(track.time) + offset_;
  }

  [[nodiscard]] int64_t latest(uint32_t source) const {
    return static_cast<int64_t>(sources_[source].latest) + offset_;
  }
  // What a reader must know of the times, if they are not plainly those of a clock.
  void explain(std::vector<std::string>& notes) const;
  void add_units(std::set<AxisUnit>& units) const;

 private:
  // For times and offsets, so that no sum or difference of them overflows: 73 years.
  static constexpr uint64_t kLatest = uint64_t{1} << 61;

  struct Source {
    std::string name;
    uint64_t rate;
    uint64_t events = 0;
    uint64_t latest = 0;
    bool has_ticks = false;
    bool has_cycles = false;
    bool has_instructions = false;
  };
  struct Thread {
    uint64_t time = 0;
    uint64_t instructions = 0;
  };

  static uint64_t nanoseconds(const CallTime& moment, uint64_t rate) {
    if (rate == 0) return moment.value;
    return static_cast<uint64_t>(std::min<__uint128_t>(moment.nanoseconds(rate), kLatest));
  }
  [[nodiscard]] const char* meaning(const Source& source) const;

  std::string prefix_;
  int64_t offset_;
  uint64_t given_rate_;
  std::vector<Source> sources_;
  std::vector<Thread> tracks_;
  bool interpolated_ = false;
};

}  // namespace unspool::timeline
