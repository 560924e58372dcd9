#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "analysis/coverage/executions.h"
#include "code/outline.h"

namespace unspool::coverage {

// Intervals::find for offsets that only rise: it searches only where the answer can change.
template <typename T>
class IntervalScan {
 public:
  explicit IntervalScan(const Intervals<T>& intervals) : intervals_(intervals) {}

  const T* at(uint64_t offset) {
    if (offset < limit_) return found_;
    const std::vector<T>& items = intervals_.items();
    while (next_ < items.size() && items[next_].start <= offset) ++next_;
    found_ =
        next_ != 0 && offset < items[next_ - 1].end ? &items[next_ - 1] : intervals_.find(offset);
    limit_ = std::min(next_ < items.size() ? items[next_].start : UINT64_MAX,
                      found_ != nullptr ? found_->end : UINT64_MAX);
    return found_;
  }
  // Up to where the last answer holds.
  [[nodiscard]] uint64_t limit() const { return limit_; }

 private:
  const Intervals<T>& intervals_;
  const T* found_ = nullptr;
  size_t next_ = 0;
  uint64_t limit_ = 0;
};

struct SweptInstruction {
  uint64_t offset = 0;
  uint64_t end = 0;
  uint64_t count = 0;
  const SymbolEntry* function = nullptr;
  const LineRow* row = nullptr;
  bool predicated = false;  // Arm: it runs even where its condition gives it no effect
  bool decides = false;     // a conditional branch
  // Of such a branch within its own function, which is the same wherever that is linked; else 0.
  uint64_t encoding = 0;
  uint64_t taken = 0;
  uint64_t not_taken = 0;
  uint64_t restarts = 0;  // jumps to the start of its own function, which are not calls
};

// Visits the instructions of an image in order, those that ran and those that did not. Data and
// padding are left out, and with `source_only` so is code that has no line.
void sweep(const Outline& outline, std::span<const Step> steps, bool source_only,
           const std::function<void(const SweptInstruction&)>& visit);

}  // namespace unspool::coverage
