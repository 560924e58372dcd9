// Which of the functions that ran a person means.
#pragma once

#include <cstdint>
#include <string>

#include "unspool/count_sum.h"

namespace unspool {

// A symbol, or an unbroken stretch of code with none.
struct RanFunction {
  std::string name;  // as in FunctionCount
  std::string symbol;
  uint32_t image = 0;  // an index into CountSum::images
  uint64_t start = 0;  // offsets in its file
  uint64_t end = 0;
  uint64_t weight = 0;  // about how many instructions it ran
};

// The arguments and the Error are those of annotate_function.
[[nodiscard]] RanFunction choose_function(const CountSum& sum, const std::string& name,
                                          const std::string& image);

}  // namespace unspool
