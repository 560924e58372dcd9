#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/count_sum.h"

namespace unspool::profile {

// What ran of one line in one symbol.
struct PlacedLine {
  uint32_t image = 0;  // an index into CountSum::images
  std::optional<Symbol> symbol;
  uint64_t symbol_offset = 0;
  SourceFrame source;   // the innermost; empty if there is no debug information
  uint64_t offset = 0;  // the lowest that ran
  uint64_t instructions = 0;
  uint64_t samples = 0;
};

[[nodiscard]] std::vector<PlacedLine> place_lines(const CountSum& sum);

}  // namespace unspool::profile
