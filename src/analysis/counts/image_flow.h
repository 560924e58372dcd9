// An image's counts, in the terms of a processor's branch record, which is what compilers' tools
// were made for. Every place is an offset in the file. The work goes by distinct ranges.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "unspool/count_sum.h"

namespace unspool {

// In another image, or not known.
inline constexpr uint64_t kOutside = UINT64_MAX;

// From one instruction up to and including another, with no taken branch between them.
struct Straight {
  uint64_t first;
  uint64_t last;
  uint64_t count;
  bool after_call = false;  // it began with the return from a call just before `first`
};

struct TakenBranch {
  uint64_t from;
  uint64_t to;
  uint64_t count;
  bool returns = false;
};

// The trace's own ranges, which end at every branch. By `first`, and each once.
[[nodiscard]] std::vector<Straight> straight_ranges(const ImageCounts& image);

// By `from`, and each once. Going into the kernel or a handler, and coming back, are not branches.
[[nodiscard]] std::vector<TakenBranch> taken_branches(const CountSum& sum, uint32_t image);

struct JoinedFlow {
  // Ranges that go on through the branches that were not taken. Counts do not say which start led
  // to which end, but any pairing gives each instruction and each edge its exact count.
  std::vector<Straight> ranges;
  // From kOutside, to wherever more ranges start than the image's own code leads to.
  std::vector<TakenBranch> entries;
};

[[nodiscard]] JoinedFlow join_ranges(const ImageCounts& image,
                                     std::span<const TakenBranch> branches);

}  // namespace unspool
