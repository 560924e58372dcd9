#pragma once

#include <cstdint>
#include <vector>

#include "flow/block_graph.h"
#include "flow/run_table.h"

namespace unspool {

// Whether the trace unit pushes a return address when it takes the block's last instruction.
[[nodiscard]] bool pushes_return(const Block& block, const Rules& rules);

// A Run while it is being worked out, with all that it refers to.
class Path {
 public:
  // More blocks than this with no outcome between them are taken for an endless loop.
  static constexpr unsigned kMaxSilentBlocks = 4096;
  static constexpr unsigned kMaxRanges = 128;

  std::vector<Range> ranges;
  std::vector<uint64_t> calls;  // return addresses to push
  uint64_t next = 0;
  unsigned used = 0;
  Stop stop = Stop::kKnown;

  void start(uint64_t address);
  // Goes through one block, which starts at `next`.
  void pass(const Block& block, bool taken, const Rules& rules);
  // Follows `outcomes` from `address`. With none, it follows direct branches to an indirect one.
  void trace(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa, uint64_t address,
             Outcomes outcomes);
  // Goes straight on from `address` and takes the branch at `branch`. If the code does not allow
  // that, or not within kMaxRanges, the path is empty and stops with kUntracedBranch.
  void trace_straight(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa,
                      uint64_t address, uint64_t branch);

 private:
  size_t trace_one(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa,
                   Outcomes outcomes);
};

}  // namespace unspool
