#pragma once

#include <cstdint>
#include <vector>

#include "unspool/account.h"
#include "unspool/element.h"

namespace [[gnu::visibility("default")]] unspool {

// How often one range ran. A branch's two directions are two ranges.
struct RangeCount {
  Range range;
  SpaceId space;  // the first of those that have this code at this address
  uint64_t count;

  bool operator==(const RangeCount&) const = default;
};

// How often an indirect branch or a return led to one place: the range that it ends was followed by
// one that starts at `to`, with no exception, boundary or fault between them.
struct TargetCount {
  uint64_t from;  // the branch's own address
  uint64_t to;
  SpaceId from_space;
  SpaceId to_space;
  uint64_t count;

  bool operator==(const TargetCount&) const = default;
};

struct Counts {
  std::vector<RangeCount> ranges;    // by space, then address
  std::vector<TargetCount> targets;  // likewise; only with ReadOptions::targets
  Account account;
};

}  // namespace unspool
