#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "flow/phrase.h"
#include "flow/return_stack.h"

namespace unspool {

// A ReturnStack while phrases are followed. It is no ring, so a phrase's pushes are one copy, and a
// mark lies below its oldest entry, so its pops need no check on the size. The hot loop keeps the
// top, which points past the latest entry.
class FlatStack {
 public:
  // Null if it cannot stand for `returns`, because an entry is of another instruction set.
  [[nodiscard]] uint64_t* load(const ReturnStack& returns, unsigned capacity, Isa isa) {
    bottom_ = &entries_[1];
    bottom_[-1] = Phrase::kBottom;
    limit_ = bottom_ + capacity;
    uint64_t* top = bottom_;
    for (unsigned depth = returns.size(); depth-- != 0;) {
      const ReturnStack::Entry& entry = returns.peek(depth);
      if (entry.isa != isa || entry.address == Phrase::kBottom) return nullptr;
      *top++ = entry.address;
    }
    return top;
  }
  void store(const uint64_t* top, ReturnStack& returns, Isa isa) const {
    returns.clear();
    for (const uint64_t* entry = bottom_; entry != top; ++entry) returns.push({*entry, isa});
  }

  [[nodiscard]] static bool suits(const uint64_t* top, const Phrase& phrase) {
    const uint64_t* pops = phrase.pops();
    for (const uint64_t* end = phrase.pushes(); pops != end; ++pops) {
      if (*--top != *pops) return false;
    }
    return true;
  }
  // Returns the new top.
  [[nodiscard]] uint64_t* apply(uint64_t* top, const Phrase& phrase) {
    if (top + phrase.peak > limit_) [[unlikely]]
      top = lose_oldest(top, top + phrase.peak - limit_);
    const uint64_t* pushes = phrase.pushes();
    const size_t count = phrase.push_count;
    top -= phrase.pop_count;
    // Copying too many is cheaper than a branch on how many.
    std::memcpy(top, pushes, kUsualPushes * sizeof *top);
    if (count > kUsualPushes) [[unlikely]]
      std::copy_n(pushes, count, top);
    return top + count;
  }

 private:
  static constexpr size_t kUsualPushes = 4;
  static constexpr size_t kRoom = ReturnStack::kMaxCapacity + kUsualPushes + 1;

  uint64_t* lose_oldest(uint64_t* top, ptrdiff_t count) {
    bottom_ += count;
    limit_ += count;
    if (const ptrdiff_t drift = bottom_ - &entries_[1]; drift > ptrdiff_t{kRoom}) {
      top = std::copy(bottom_, top, &entries_[1]);
      bottom_ -= drift;
      limit_ -= drift;
    }
    bottom_[-1] = Phrase::kBottom;
    return top;
  }

  uint64_t* bottom_ = nullptr;
  uint64_t* limit_ = nullptr;  // where the top is when it is full
  std::array<uint64_t, 4 * kRoom> entries_;
};

}  // namespace unspool
