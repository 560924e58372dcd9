#pragma once

#include <cstdint>
#include <vector>

#include "unspool/count_sum.h"
#include "unspool/coverage.h"

namespace unspool::coverage {

// A place in a file where some range starts or ends, and so a place between instructions.
struct Step {
  uint64_t offset = 0;
  uint64_t count = 0;  // how often the bytes from here to the next step ran
  // These two are of the instruction that ends here.
  uint64_t taken = 0;
  uint64_t undecided = 0;  // times that it ran and the trace does not say which way it went
  Isa isa = Isa::kUnknown;
};

// How often each byte of one image ran. No instruction is decoded for it, so it serves any
// instruction set.
[[nodiscard]] std::vector<Step> steps_of(const ImageCounts& image);

// Whether it is only the code that a trace carries within itself.
[[nodiscard]] bool is_from_trace(const ImageCounts& image);

[[nodiscard]] CoverageGaps gaps_of(const CountSum& sum);

}  // namespace unspool::coverage
