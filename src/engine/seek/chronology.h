// Seeking by time takes timestamps that rise, and only decoding all of them could prove that they
// do. So it probes where they are known to fall: a ring that was saved without being unwrapped, or
// a counter that was reset, shows in samples that take in both ends; recordings that overlap show
// at their edges; and a damaged timestamp that has misled a search shows beside where that ended.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "engine/seek/trail.h"

namespace unspool {

// The timestamps that probes of one source have met.
class Chronology {
 public:
  explicit Chronology(Trail& trail) : trail_(trail) {}

  // The first timestamp, and those at the ends of so many equal parts of the source.
  void sample(uint64_t parts);
  // The first timestamp of every recording.
  void probe_recordings();
  // At a cell, up to so many cells to either side of it, and at the edges of its recording.
  void probe_around(uint64_t cell, uint64_t before, uint64_t after);

  [[nodiscard]] bool rises() const;
  // The cells outside which no timestamp from `start` to `end` is in force, if they rise.
  CellSpan bisect(uint64_t start, uint64_t end);

 private:
  std::optional<uint64_t> probe(uint64_t cell);
  void probe_recording(size_t recording);
  template <typename IsPast>
  CellSpan narrow(const IsPast& is_past);

  Trail& trail_;
  // By cell, and by whether it is a recording's first and not the one in force at the cell's start.
  std::map<std::pair<uint64_t, bool>, uint64_t> met_;
};

// The cells outside which no timestamp from `start` to `end` is in force: all of them, if any probe
// finds the time falling.
CellSpan find_time(Trail& trail, uint64_t start, uint64_t end);

}  // namespace unspool
