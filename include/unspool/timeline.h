// Calls and events over time, from any number of captures, for a trace or waveform viewer.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "unspool/capture.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

enum class TimelineFormat : uint8_t { kPerfetto, kChrome, kVcd };

struct TimelineOptions {
  TimelineFormat format = TimelineFormat::kPerfetto;
  // Bytes of output. What would exceed it is folded. Memory depends on it, and not on the trace.
  uint64_t budget = uint64_t{32} << 20;
  bool inlined = false;  // inlined functions are calls too
};

// Where one capture lies on the timeline.
struct TimelineInput {
  std::string name;               // for its tracks' titles; may be empty
  int64_t offset = 0;             // nanoseconds, added to its times
  uint64_t ticks_per_second = 0;  // of its timestamps or else its cycles; 0: as the capture says
};

class Timeline {
 public:
  explicit Timeline(const TimelineOptions& options = {});
  ~Timeline();

  // Reads the whole capture, which is not needed afterwards.
  Account add(const Capture& capture, const TimelineInput& input = {}, ReadOptions options = {});
  // The calls and events so far, folded or not. Gaps do not count.
  [[nodiscard]] uint64_t size() const;
  // Returns what the file also says of itself: what was folded, and what its time means.
  std::vector<std::string> write(Sink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool
