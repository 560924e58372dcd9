// The step that the hot loops of ETMv3 and ETMv4 are made of.
#pragma once

#include <cstdint>

#include "flow/walker.h"

namespace unspool::coresight {

// Takes the remembered run that the first of `atoms` make from `pc`, and moves on. Null, with
// nothing done, if there is none, or if its stop comes after kLastPlain. `where` is a Stop or a
// Whereabouts.
template <bool kCounting, Stop kLastPlain, typename Where>
[[gnu::always_inline]] inline const Run* take_run(RunTable::View runs, uint32_t mode, uint64_t& pc,
                                                  Where& where, Outcomes& atoms, uint64_t offset,
                                                  Walker& walker) {
  Run* run = runs.find(pc, mode | static_cast<uint32_t>(atoms.first(Run::kMaxOutcomes).word()));
  if (run == nullptr || run->stop > kLastPlain) [[unlikely]]
    return nullptr;
  pc = run->next;
  where = static_cast<Where>(run->stop);
  atoms.drop(run->used);
  walker.take<kCounting>(*run, offset);
  return run;
}

}  // namespace unspool::coresight
