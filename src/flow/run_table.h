#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "flow/grounds.h"
#include "flow/outcomes.h"
#include "flow/position.h"

namespace unspool {

// Why a run ends. The first five leave the Whereabouts of the same value.
enum class Stop : uint8_t {
  kKnown,  // at `next`, with or without outcomes to spare
  kAfterJump,
  kAfterCall,
  kAfterReturn,
  kAfterFar,
  kPop,       // a return used a taken outcome, so its target is on the return stack
  kExchange,  // at `next`, in the other one of A32 and T32
  // Faults at `next`.
  kNoCode,
  kUndefined,
  kImpossibleOutcome,
  kUntracedBranch,
  kEndlessWalk,
};

// What a few outcomes do from one address. The code does not change, so neither does the answer.
struct alignas(32) Run {
  static constexpr unsigned kMaxOutcomes = 10;

  uint64_t address;
  uint64_t next;
  uint32_t tag;  // as in a look-up, with its ground in place of the space; 0 in a free slot
  union {
    uint32_t path;   // when listing: the index of its first range
    uint32_t count;  // when counting: how often it ran, modulo 2^32
  };
  uint32_t calls;  // the index of the first return address that it leaves pushed
  union {
    uint8_t range_count;  // when listing
    uint8_t last_size;    // when counting: of its last instruction; 0 if it has none
  };
  uint8_t call_count;
  uint8_t used;  // outcomes
  Stop stop;
};
static_assert(sizeof(Run) == 32, "a look-up touches one cache line");

// The part of a Run's tag that only a change of context or instruction set alters. OR in the word
// of at most Run::kMaxOutcomes outcomes to complete it.
constexpr uint32_t mode_tag(SpaceId space, Isa isa) {
  return (space << 3 | static_cast<uint32_t>(isa)) << (Run::kMaxOutcomes + 1);
}
// For Traced::kTakenBranches, in place of the outcomes: how many bytes lie before the taken branch.
inline constexpr uint64_t kMaxRunDistance = low_mask(Run::kMaxOutcomes + 1) - 1;
constexpr uint32_t distance_tag(uint64_t bytes) { return static_cast<uint32_t>(bytes) + 1; }
constexpr uint64_t tag_distance(uint32_t tag) {
  return (tag & low_mask(Run::kMaxOutcomes + 1)) - 1;
}
constexpr SpaceId tag_space(uint32_t tag) { return tag >> (Run::kMaxOutcomes + 4); }
constexpr uint32_t with_space(uint32_t tag, SpaceId space) {
  return (tag & low_mask(Run::kMaxOutcomes + 4)) | space << (Run::kMaxOutcomes + 4);
}
constexpr uint32_t tag_mode(uint32_t tag) { return tag & ~low_mask(Run::kMaxOutcomes + 1); }
constexpr Isa tag_isa(uint32_t tag) { return static_cast<Isa>(tag >> (Run::kMaxOutcomes + 1) & 7); }
constexpr Outcomes tag_outcomes(uint32_t tag) {
  return Outcomes::from_word(tag & low_mask(Run::kMaxOutcomes + 1));
}

// Remembered runs, by address and tag. The key is the address itself and not a block number, so an
// address packet needs no look-up of its own, and the table can be emptied at any moment. It is
// written out here because a general map's second probe and 7/8 load cost more than the run does.
class RunTable {
 public:
  // All that a look-up needs, small enough for a hot loop to keep in registers. An insert or a
  // clear makes it stale.
  class View {
   public:
    [[nodiscard]] Run* find(uint64_t address, uint32_t tag) const {
      for (Run* run = home(address, tag);; ++run) {
        if (run->address == address && with_space(run->tag ^ tag, 0) == 0 &&
            stamps_[tag_space(run->tag)] == tag_mode(tag)) [[likely]] {
          return run;
        }
        if (run->tag == 0) return nullptr;
      }
    }

   private:
    friend class RunTable;

    [[nodiscard]] Run* home(uint64_t address, uint32_t tag) const {
      // Two products, so that only one waits for the previous run's `next`.
      return slots_ +
             ((address * 0x9e3779b97f4a7c15 + with_space(tag, 0) * 0xd6e8feb86659fd93) >> shift_);
    }

    Run* slots_ = nullptr;
    const uint32_t* stamps_ = nullptr;
    unsigned shift_ = 0;
  };

  explicit RunTable(const CodeMap& code) : grounds_(code) { clear(); }

  [[nodiscard]] const View& view() const { return view_; }
  // As View::find(), for a run that was last taken in another space too.
  [[nodiscard]] Run* find_anywhere(uint64_t address, uint32_t tag);
  // `ranges` are the run's, and its tag is as in a look-up.
  Run& insert(const Run& traced, std::span<const Range> ranges);
  // A tag to look the run up with: that of the latest space where it was.
  [[nodiscard]] uint32_t tag_of(const Run& run) const {
    return with_space(run.tag, tag_space(view_.stamps_[tag_space(run.tag)]));
  }
  [[nodiscard]] bool full() const { return grounds_.size() + 2 > CodeMap::kMaxSpaces; }
  // Free ones too.
  [[nodiscard]] std::span<Run> slots() { return {view_.slots_, slot_count_}; }
  [[nodiscard]] size_t memory() const { return slot_count_ * sizeof(Run); }
  void clear();

 private:
  Run& place(const Run& run);
  void allocate(unsigned bits);

  Grounds grounds_;
  View view_;
  std::shared_ptr<void> memory_;
  size_t slot_count_ = 0;
  size_t used_ = 0;
};

}  // namespace unspool
