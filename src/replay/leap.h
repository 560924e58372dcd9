// The long part of a move: several threads each read a stretch of the source, only to learn that
// there is nothing to stop for.
#pragma once

#include <cstdint>

#include "replay/move.h"

namespace unspool::replay {

// Takes `slice` over pieces of its stint that have no breakpoint and, if the plan stops at them, no
// gap. It stays on the last of those. Each thread reads at most `stretch`. Returns false if it
// stopped short of something.
bool leap(Slice& slice, uint64_t stretch, const Plan& plan, const Breakpoints& breakpoints);

}  // namespace unspool::replay
