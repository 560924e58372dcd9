// Steps and searches through one thread's history.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "replay/slice.h"

namespace unspool::replay {

class Breakpoints {
 public:
  static constexpr size_t kMost = 1 << 16;

  // False if there are too many.
  bool add(uint64_t address);
  void remove(uint64_t address);
  [[nodiscard]] bool has(uint64_t address) const { return addresses_.contains(address); }
  [[nodiscard]] bool any_within(const Range& range) const;
  // From `index` on by `stride`, the first element that is not a range with a path, or that may
  // have a breakpoint. It is past the end if there is none.
  [[nodiscard]] size_t skip(std::span<const Element> elements, size_t index, size_t stride) const;

 private:
  static constexpr uint64_t kGrain = 16;  // bytes
  static constexpr size_t kSlots = 1 << 16;
  static constexpr uint8_t kFar = 255;

  std::set<uint64_t> addresses_;
  // For each grain of memory, modulo kSlots: so many from it on have no breakpoint.
  std::vector<uint8_t> clear_ = std::vector<uint8_t>(kSlots, kFar);
};

// Whether instructions are missing there. Trace that was turned off on purpose, as it is for a
// system call, leaves none.
[[nodiscard]] bool is_gap(const Element& element);

// Nothing if the thread has no instruction.
[[nodiscard]] std::optional<Place> first_place(Slice slice);
[[nodiscard]] std::optional<Place> last_place(Slice slice);
// "SIGSEGV", if the place is where that was taken and never returned from; else empty.
[[nodiscard]] std::string ending_exception(const Place& place);

struct Plan {
  Way way = Way::kForward;
  bool step = false;
  uint64_t stay_from = 0;  // a step goes on while it is at these addresses
  uint64_t stay_to = 0;
  bool stops_at_gaps = true;
};

enum class Halt : uint8_t { kStepped, kBreakpoint, kGap, kInterrupted, kNoMoreHistory };

struct Arrival {
  Place place;
  Halt halt;
  std::string gap;  // in words, if one was the last thing passed
};

// It stops on the far side of a gap, so that the next move goes on from there.
class Move {
 public:
  Move(const Place& from, const Plan& plan, const Breakpoints& breakpoints);

  // Goes through a slice, or in a long move through a few megabytes of trace.
  [[nodiscard]] std::optional<Arrival> advance();
  void interrupt() { interrupted_ = true; }

 private:
  void hurry();
  [[nodiscard]] std::optional<Arrival> search();
  [[nodiscard]] std::optional<Arrival> stop_within(size_t index) const;
  [[nodiscard]] std::optional<Halt> halt_at(uint64_t address) const;
  [[nodiscard]] Arrival run_out() const;

  Place from_;
  Plan plan_;
  const Breakpoints& breakpoints_;
  Slice slice_;
  bool searched_ = false;  // `slice_` has been
  uint64_t quiet_ = 0;     // about how many pieces have been passed with nothing to stop for
  bool interrupted_ = false;
  std::string gap_;
};

}  // namespace unspool::replay
