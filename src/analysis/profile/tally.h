// Sums calls by the stack that made them.
//
// A call costs one look-up, of its arc, and a return one addition to that arc. Every other figure
// is worked out from the arcs at the end: a function's own cost is what came in less what went out.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/calls/functions.h"
#include "analysis/profile/histogram.h"
#include "analysis/profile/stopwatch.h"
#include "unspool/call_profile.h"

namespace unspool::profile {

constexpr FunctionId kNoCaller = UINT32_MAX;

// A stack that the tree holds. Each comes after its parent; the first is the empty one.
struct Stack {
  static constexpr uint32_t kNotKept = UINT32_MAX;

  uint32_t parent = 0;
  FunctionId function = kNoCaller;
  uint64_t return_address = 0;  // 0 if it stands for several
  SpaceId space = 0;
};

// The calls of one function from one place on one stack. Where the tree is full, those from one
// place on any stack.
struct Arc {
  Cost inclusive;
  uint64_t calls = 0;
  FunctionId caller = kNoCaller;
  FunctionId callee = 0;
  uint64_t cut_calls = 0;
  uint64_t return_address = 0;  // 0 if it is not known, or not wanted
  SpaceId space = 0;
  uint32_t from = 0;  // these two: Stacks
  uint32_t to = 0;
  bool outermost = false;  // the callee was not yet running
  bool outermost_in_image = false;
};

// Where a call began.
struct Beginning {
  uint64_t offset = 0;
  uint64_t instruction = 0;
  uint32_t source = 0;
  Reading time;
  bool has_cycles = false;
};

struct Durations {
  Histogram histogram;
  Beginning slowest;
};

struct Tallies {
  std::vector<Stack> stacks{1};
  std::vector<Arc> arcs;
  std::vector<std::array<Durations, 3>> durations;  // by function and CostKind
};

// An open call, but for when it began.
struct Footing {
  uint32_t arc;
  uint32_t stack;
  bool across_gap;
};

// What a call or a return did to its arc.
struct Change {
  uint32_t arc;
  uint32_t after : 29;  // so many instructions
  bool leaves : 1;
  bool calls : 1;
  bool cuts : 1;
};

// The calls that are open on one track.
class Strand {
 public:
  // It runs on a source whose costs so far are `now`, or stops doing so.
  void resume(const Cost& now) { origin_ = now - elapsed_; }
  void pause(const Cost& now) { elapsed_ = now - origin_; }
  void lose_trace() { ++gaps_; }
  void lose_cycles() { ++cycle_gaps_; }

  [[nodiscard]] const Cost& cost() const { return cost_; }  // of the frames that have ended
  // While it is paused, and has no frames: what passed while it had none.
  [[nodiscard]] Cost frameless() const { return elapsed_ - cost_; }
  [[nodiscard]] uint64_t calls() const { return calls_; }
  void add_calls(uint64_t calls) { calls_ += calls; }
  // Its own instructions, while it runs on a source that has come to `position`.
  [[nodiscard]] uint64_t instructions(uint64_t position) const {
    return position - origin_.instructions;
  }
  // 0 is the innermost.
  [[nodiscard]] Footing footing(size_t from_top) const {
    const Open& open = open_[open_.size() - 1 - from_top];
    return {open.arc, open.stack, open.gaps != gaps_};
  }

 private:
  friend class Tally;
  struct Open {
    Cost start;
    uint32_t arc = 0;
    uint32_t stack = 0;
    uint64_t gaps = 0;
  };
  struct Timed {
    Beginning beginning;
    uint64_t cycle_gaps;
  };

  std::vector<Open> open_{1};  // the first stands for the empty stack
  std::vector<Timed> timed_;   // beside them, for latency
  Cost origin_;
  Cost elapsed_;  // while it is paused
  Cost cost_;
  uint64_t calls_ = 0;
  uint64_t gaps_ = 0;
  uint64_t cycle_gaps_ = 0;
  // How many of open_[1, indexed_) run each function, and each image. It catches up when asked.
  absl::flat_hash_map<uint64_t, uint32_t> running_;
  size_t indexed_ = 1;
};

// What was seen of a call that ends.
struct Seen {
  bool began : 1;    // and this is the first stretch of it
  bool counted : 1;  // it is code or an exception, and this is the first stretch of it
  bool ended : 1;
};

class Tally {
 public:
  Tally(const Functions& functions, const CallProfileOptions& options)
      : functions_(functions), options_(options), recent_(size_t{1} << kRecentBits) {}

  Tallies result;
  // If it is set, calls and returns are noted there, with their distance from a source's position.
  std::vector<Change>* notes = nullptr;
  uint64_t notes_position = 0;

  [[gnu::always_inline]] void enter(Strand& strand, const Cost& now, FunctionId function,
                                    uint64_t return_address, SpaceId space) {
    const uint32_t from = strand.open_.back().stack;
    const uint64_t key = uint64_t{from} << 32 | function;
    Recent& recent = recent_[(key ^ return_address << 13) * kScatter >> (64 - kRecentBits)];
    Way way = recent.way;
    if (recent.key != key || recent.return_address != return_address) [[unlikely]] {
      way = find_way(strand, function, return_address, space);
      if (way.to != Stack::kNotKept) recent = {key, return_address, way};
    }
    __builtin_prefetch(&result.arcs[way.arc]);
    // In place: a copy would have to wait for the stores of its fields.
    Strand::Open& open = strand.open_.emplace_back();
    open.start = now - strand.origin_;
    open.arc = way.arc;
    open.stack = way.to;
    open.gaps = strand.gaps_;
    if (notes != nullptr) note(way.arc, now, false, false, false);
  }

  [[gnu::always_inline]] void leave(Strand& strand, const Cost& now, Seen seen) {
    const Strand::Open& open = strand.open_.back();
    Arc& arc = result.arcs[open.arc];
    const Cost cost = now - strand.origin_ - open.start;
    arc.inclusive += cost;
    if (arc.caller == kNoCaller) [[unlikely]]
      strand.cost_ += cost;
    arc.calls += seen.began;
    strand.calls_ += seen.began;
    const bool cut = !is_whole(strand, seen) && seen.counted;
    if (cut) [[unlikely]]
      ++arc.cut_calls;
    if (notes != nullptr) note(open.arc, now, true, seen.began, cut);
    pop(strand);
  }

  // An arc's instructions are the sum of where its calls ended less the sum of where they began, so
  // changes can be added in any order. These were made `times` more, from Strand::instructions that
  // sum to `starts`.
  void repeat(std::span<const Change> changes, uint64_t times, uint64_t starts);
  // These two bring a strand to where repeated changes have left it.
  void drop(Strand& strand) {
    const Strand::Open& open = strand.open_.back();
    if (open.start.instructions != 0)
      result.arcs[open.arc].inclusive.instructions -= open.start.instructions;
    pop(strand);
  }
  static void put(Strand& strand, const Footing& footing) {
    strand.open_.push_back({{}, footing.arc, footing.stack, strand.gaps_ - footing.across_gap});
  }

  // For latency: after enter(), and before leave().
  static Beginning& start_timing(Strand& strand) {
    Strand::Timed& timed = strand.timed_.emplace_back();
    timed.cycle_gaps = strand.cycle_gaps_;
    return timed.beginning;
  }
  void stop_timing(Strand& strand, uint64_t position, const Reading& time, const Reading& cycles,
                   Seen seen);

 private:
  static constexpr unsigned kRecentBits = 15;
  static constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;

  struct Way {
    uint32_t arc;
    uint32_t to;
  };
  struct alignas(32) Recent {
    uint64_t key = UINT64_MAX;
    uint64_t return_address = 0;
    Way way{};
  };

  static bool is_whole(const Strand& strand, Seen seen) {
    return seen.began && seen.ended && strand.open_.back().gaps == strand.gaps_;
  }
  void note(uint32_t arc, const Cost& now, bool leaves, bool calls, bool cuts) {
    notes->push_back(
        {arc, static_cast<uint32_t>(now.instructions - notes_position), leaves, calls, cuts});
  }
  void pop(Strand& strand) {
    if (strand.indexed_ == strand.open_.size()) [[unlikely]]
      unindex(strand, result.arcs[strand.open_.back().arc].callee);
    strand.open_.pop_back();
  }
  Way find_way(Strand& strand, FunctionId function, uint64_t return_address, SpaceId space);
  void count_pair();
  Arc new_arc(Strand& strand, FunctionId function) const;
  [[nodiscard]] uint64_t image_key(FunctionId function) const;
  void unindex(Strand& strand, FunctionId function) const;

  const Functions& functions_;
  const CallProfileOptions& options_;
  std::vector<Recent> recent_;
  // These two: by stack, function and return address.
  absl::flat_hash_map<std::tuple<uint32_t, FunctionId, uint64_t>, Way> ways_;
  absl::flat_hash_map<std::tuple<uint32_t, FunctionId, uint64_t>, uint32_t> stacks_;
  // Arcs to stacks that are not kept: by `from`, caller, callee, return address and both flags.
  absl::flat_hash_map<std::tuple<uint32_t, FunctionId, FunctionId, uint64_t, bool, bool>, uint32_t>
      others_;
  uint64_t pairs_ = 0;  // of those, the ones that come from no kept stack either
};

}  // namespace unspool::profile
