#pragma once

#include <cstddef>

#include "analysis/diff/strand.h"
#include "unspool/diff.h"

namespace unspool::diff {

// Compares a thread of each run, up to where they part. The `shorter` run is the likelier to
// start late. The result has no names, and its Parting no places.
[[nodiscard]] ThreadDiff compare_threads(Both<Strand*> strands, Both<size_t> threads,
                                         size_t shorter);

}  // namespace unspool::diff
