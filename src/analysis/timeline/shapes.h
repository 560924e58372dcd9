// What a timeline is made of. Times are nanoseconds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/element.h"

namespace unspool::timeline {

// Anything but a call: an event, a message, a gap, a span between two events, a counter's value.
struct Mark {
  std::string name;  // from the input, so not yet printable
  std::vector<Field> fields;
  int64_t start = 0;
  int64_t end = 0;
  // The order of starts and ends, which a coarse clock does not show. Equal for an instant.
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t value = 0;    // a counter's level, or else the chain of arrows that it is on
  uint32_t source = 0;   // counted over all inputs
  uint32_t ordinal = 0;  // in its lane
  bool on_chain = false;
  bool interpolated = false;

  [[nodiscard]] bool is_instant() const { return first == last; }
};

// A call, or the place of a Mark. A row lists them in the order they began.
struct Bar {
  int64_t start;
  int64_t end;
  uint32_t subject;  // an index into Sheet::functions, or into Sheet::details
  uint32_t depth;
  uint32_t instructions;  // of a call, at most UINT32_MAX
  bool interpolated;
};

// What 1 ns on the axis stands for.
enum class AxisUnit : uint8_t { kNanosecond, kTick, kCycle, kInstruction, kEvent };

enum class LaneKind : uint8_t { kCalls, kMarks, kCounter };

struct Lane {
  LaneKind kind;
  std::string group;  // a process or a source
  std::string title;
};

}  // namespace unspool::timeline
