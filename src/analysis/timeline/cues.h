// What each kind of element asks to have drawn. Events say it themselves: see model/marks.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/calls/track.h"
#include "analysis/timeline/shapes.h"

namespace unspool::timeline {

// Names a lane within a source.
struct LaneName {
  std::string noun;  // empty: the lane beside the running thread
  std::optional<uint64_t> number;
  std::optional<uint16_t> master;

  auto operator<=>(const LaneName&) const = default;
};

enum class SpanKind : uint8_t { kEvent, kException, kTransaction, kUntraced };

// One thing to draw, before its time is known.
struct Cue {
  enum class Action : uint8_t { kInstant, kBegin, kEnd, kLevel, kMessage };

  Action action = Action::kInstant;
  LaneName lane;
  Mark mark;
  SpanKind span_kind = SpanKind::kEvent;
  uint64_t span = 0;
  Message message{};  // a number, or a few characters of a line
  bool is_gap = false;
};

[[nodiscard]] LaneName lane_of(const Message& message);

// For one source.
class CueReader {
 public:
  void read(const Track& track, const Batch& batch, const Element& element, std::vector<Cue>& cues);

 private:
  void read(const Event& event, const Batch& batch, std::vector<Cue>& cues);
  void read(const Data& data, std::vector<Cue>& cues);

  std::optional<LaneName> counter_;  // that awaits a Data element's value
};

}  // namespace unspool::timeline
