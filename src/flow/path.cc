#include "flow/path.h"

namespace unspool {
namespace {

Stop stop_after(InstructionKind indirect) {
  switch (indirect) {
    case InstructionKind::kIndirectJump:
      return Stop::kAfterJump;
    case InstructionKind::kIndirectCall:
      return Stop::kAfterCall;
    case InstructionKind::kReturn:
      return Stop::kAfterReturn;
    default:
      return Stop::kAfterFar;
  }
}

bool takes_outcome(const Block& block, const Rules& rules, Outcomes outcomes) {
  if (block.end != BlockEnd::kWaypoint) return false;
  if (rules.traced != Traced::kDecisions || block.range.conditional) return true;
  return block.range.last == InstructionKind::kReturn && rules.return_stack != 0 &&
         !outcomes.empty();
}

}  // namespace

bool pushes_return(const Block& block, const Rules& rules) {
  // A call to the next instruction only reads the program counter, and is never returned from.
  const bool reads_pc = rules.traced == Traced::kDecisions &&
                        block.range.last == InstructionKind::kCall &&
                        block.target == block.range.end;
  return is_call(block.range.last) && rules.return_stack != 0 && !reads_pc;
}

void Path::start(uint64_t address) {
  ranges.clear();
  calls.clear();
  next = address;
  used = 0;
  stop = Stop::kKnown;
}

void Path::pass(const Block& block, bool taken, const Rules& rules) {
  Range range = block.range;
  range.taken = taken;
  next = range.end;
  switch (block.end) {
    case BlockEnd::kNoCode:
      // There was no way out of the straight line, so what the images hold of it ran.
      if (range.count != 0) ranges.push_back(block.range);
      stop = Stop::kNoCode;
      return;
    case BlockEnd::kUndefined:
      stop = Stop::kUndefined;
      return;
    case BlockEnd::kTooLong:
      next = range.start;
      stop = Stop::kEndlessWalk;
      return;
    case BlockEnd::kLimit:
    case BlockEnd::kWaypoint:
      break;
  }
  if (!taken && !block.may_fall_through) {
    next = range.last_address();
    stop = Stop::kImpossibleOutcome;
    return;
  }
  if (range.count != 0) ranges.push_back(range);
  if (!range.branched()) return;

  if (pushes_return(block, rules)) calls.push_back(range.end);
  if (is_indirect(range.last)) {
    stop = stop_after(range.last);
    return;
  }
  next = block.target;
  if (block.target_isa != range.isa) stop = Stop::kExchange;
}

// Goes on until an outcome is used or the path stops. Returns how many calls the first kMaxRanges
// ranges made, if it gets that far.
size_t Path::trace_one(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa,
                       Outcomes outcomes) {
  const uint64_t from = next;
  size_t calls_when_full = 0;
  for (unsigned silent = 0; stop == Stop::kKnown; ++silent) {
    if (ranges.size() == kMaxRanges) calls_when_full = calls.size();
    const Block block = blocks.at(space, isa, next);
    if (silent == kMaxSilentBlocks) {
      next = from;
      stop = Stop::kEndlessWalk;
    } else if (!takes_outcome(block, rules, outcomes)) {
      pass(block, true, rules);
    } else if (outcomes.empty()) {
      next = block.range.last_address();
      stop = Stop::kUntracedBranch;
    } else {
      pass(block, outcomes.front(), rules);
      if (stop == Stop::kAfterReturn && rules.traced == Traced::kDecisions) stop = Stop::kPop;
      ++used;
      break;
    }
  }
  return calls_when_full;
}

void Path::trace(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa, uint64_t address,
                 Outcomes outcomes) {
  start(address);
  do {
    const size_t old_ranges = ranges.size();
    const size_t old_calls = calls.size();
    const unsigned old_used = used;
    const size_t calls_when_full = trace_one(blocks, rules, space, isa, outcomes);
    outcomes.drop(used - old_used);

    if (stop > Stop::kNoCode) {
      // The way from the latest outcome to a contradiction is itself in doubt.
      ranges.resize(old_ranges);
      calls.resize(old_calls);
    } else if (ranges.size() > kMaxRanges) {
      // Leave this outcome to the next run or, if it alone is that far off, go part of the way.
      const bool alone = old_ranges == 0;
      next = ranges[alone ? kMaxRanges : old_ranges].start;
      ranges.resize(alone ? kMaxRanges : old_ranges);
      calls.resize(alone ? calls_when_full : old_calls);
      used = old_used;
      stop = Stop::kKnown;
      return;
    }
  } while (stop == Stop::kKnown && !outcomes.empty());
}

void Path::trace_straight(BlockGraph& blocks, const Rules& rules, SpaceId space, Isa isa,
                          uint64_t address, uint64_t branch) {
  start(address);
  while (stop == Stop::kKnown && next <= branch && ranges.size() < kMaxRanges) {
    const Block block = blocks.at(space, isa, next);
    if (block.end != BlockEnd::kWaypoint) break;
    const bool arrived = block.range.last_address() == branch;
    pass(block, arrived, rules);
    if (arrived) return;
  }
  start(address);
  stop = Stop::kUntracedBranch;
}

}  // namespace unspool
