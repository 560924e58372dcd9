// The second half of recording a capture: gives each step its time, and offers it to the pools.
// It shares nothing with the first half, so the two can run side by side.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "analysis/calls/call_clock.h"
#include "analysis/timeline/marker.h"

namespace unspool::timeline {

struct Step {
  enum class Kind : uint8_t { kEnter, kLeave, kCues, kTime };

  Progress at;
  uint32_t value;  // a function, 1 if it was no call, how many cues, or an index into Parcel::times
  Kind kind;

  // For the clock.
  [[nodiscard]] uint64_t position() const { return at.position; }
  [[nodiscard]] uint32_t track() const { return at.track; }
};

struct Parcel {
  std::vector<Step> steps;
  std::vector<Time> times;
  std::vector<Cue> cues;  // in the order of their steps
};

class Placer {
 public:
  // `groups` are the titles of the sources.
  Placer(const Capture& capture, const TimelineInput& input, std::vector<std::string> groups,
         Record& record)
      : record_(record),
        first_function_(static_cast<uint32_t>(record.functions.size())),
        clock_(*this),
        axis_(capture, input),
        marker_(record, std::move(groups)) {}

  // Leaves it empty.
  void take(Parcel& parcel);
  void finish();
  // After finish().
  void name_track(uint32_t track, const std::string& group, const std::string& title);

  // For the clock.
  void timed(const Step& step, const CallTime& moment);

 private:
  // Each track has two: for its calls, and then for its events.
  [[nodiscard]] uint32_t first_lane(uint32_t track);
  void draw(const Step& step, const CallTime& moment);

  Record& record_;
  uint32_t first_function_;
  CallClock<Step, Placer> clock_;
  Axis axis_;
  Marker marker_;
  std::vector<uint32_t> lanes_;  // by track
  std::deque<Cue> cues_;         // of the steps that the clock holds
};

}  // namespace unspool::timeline
