#pragma once

#include <cstdint>
#include <optional>

#include "model/time_lapse.h"
#include "unspool/element.h"

namespace unspool {

[[nodiscard]] inline bool is_timestamp(const Element& element) {
  return element.kind() == ElementKind::kTime && element.time().kind == TimeKind::kTimestamp;
}

// Whether sources are merged by it: a timestamp that came in a packet of its own.
[[nodiscard]] inline bool gives_turn(const Element& element) {
  return is_timestamp(element) && !element.time().attached;
}

// Whether it is given only to those who ask for time.
[[nodiscard]] inline bool tells_of_time(const Element& element) {
  return element.kind() == ElementKind::kTime || is_time_lapse(element);
}

// What a source's elements so far have said that still holds.
struct Standing {
  std::optional<Context> context;
  std::optional<Time> time;                // the latest timestamp
  uint64_t merge_time = 0;                 // the latest that gives_turn()
  bool flowing = false;                    // a Range has come since the last Boundary
  std::optional<Boundary> start_of_trace;  // that no Range has followed yet

  void note_range() {
    flowing = true;
    start_of_trace.reset();
  }

  void note(const Element& element) {
    if (element.kind() == ElementKind::kRange) {
      note_range();
    } else if (element.kind() == ElementKind::kContext) {
      context = element.context();
    } else if (is_timestamp(element)) {
      time = element.time();
      if (gives_turn(element)) merge_time = time->value;
    } else if (is_time_lapse(element)) {
      time.reset();
    } else if (element.kind() == ElementKind::kBoundary) {
      flowing = false;
      start_of_trace.reset();
      if (element.boundary().kind == BoundaryKind::kOn) start_of_trace = element.boundary();
    }
  }

  [[nodiscard]] std::optional<uint64_t> timestamp() const {
    return time ? std::optional(time->value) : std::nullopt;
  }

  [[nodiscard]] bool agrees_with(const Standing& other) const {
    // That flag depends on where a decoder happened to announce the context.
    std::optional<Context> theirs = other.context;
    if (context && theirs) theirs->thumb = context->thumb;
    return context == theirs && timestamp() == other.timestamp() &&
           merge_time == other.merge_time && flowing == other.flowing &&
           start_of_trace.has_value() == other.start_of_trace.has_value();
  }
};

}  // namespace unspool
