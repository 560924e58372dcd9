// A trace unit that gives the time gives it again after each sync point. So a timestamp that a
// whole sync period does not follow up, as when damage has made one up, stops being in force. That
// way the time at any place can be known from the two sync points before it.
#pragma once

#include <cstdint>
#include <string_view>

#include "unspool/element.h"

namespace unspool {

// The name of the Event that says so.
inline constexpr const char* kTimeUnknown = "time_unknown";

[[nodiscard]] inline bool is_time_lapse(const Element& element) {
  return element.kind() == ElementKind::kEvent &&
         std::string_view(element.event().name) == kTimeUnknown;
}

// Part of a decoder's state.
class TimeLapse {
 public:
  void stated() { sync_points_left_ = 2; }
  // Whether the time lapses at this sync point.
  [[nodiscard]] bool at_sync() { return sync_points_left_ != 0 && --sync_points_left_ == 0; }

  bool operator==(const TimeLapse&) const = default;

 private:
  uint8_t sync_points_left_ = 0;
};

}  // namespace unspool
