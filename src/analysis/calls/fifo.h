#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace unspool {

// A queue in one ring. Unlike std::deque, it allocates nothing while millions pass through it.
template <typename T>
class Fifo {
 public:
  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] size_t size() const { return tail_ - head_; }
  [[nodiscard]] T& front() { return ring_[head_ & mask_]; }
  void pop_front() { ++head_; }
  void push_back(T value) {
    if (size() > mask_) [[unlikely]]
      grow();
    ring_[tail_++ & mask_] = std::move(value);
  }

 private:
  [[gnu::noinline]] void grow() {
    std::rotate(ring_.begin(), ring_.begin() + static_cast<ptrdiff_t>(head_ & mask_), ring_.end());
    head_ = 0;
    tail_ = ring_.size();
    ring_.resize(2 * tail_);
    mask_ = ring_.size() - 1;
  }

  std::vector<T> ring_ = std::vector<T>(1);
  size_t mask_ = 0;
  size_t head_ = 0;
  size_t tail_ = 0;
};

}  // namespace unspool
