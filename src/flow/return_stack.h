#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "unspool/element.h"

namespace unspool {

// The decoder's copy of a trace unit's circular return stack: when it is full, a push loses the
// oldest entry. That loss is only worked out at a pop, so a push is two stores and no branch.
class ReturnStack {
 public:
  static constexpr unsigned kMaxCapacity = 64;

  struct Entry {
    uint64_t address;
    Isa isa;
    bool operator==(const Entry&) const = default;
  };

  explicit ReturnStack(unsigned capacity = 0) : capacity_(capacity) {}

  [[nodiscard]] unsigned size() const {
    return static_cast<unsigned>(std::min<uint64_t>(top_ - floor_, capacity_));
  }
  void clear() { floor_ = top_; }
  void push(const Entry& entry) { ring_[top_++ % kRing] = entry; }
  // Pushes the first `count` of `addresses`, which can be read two long whatever `count` is:
  // storing too many is cheaper than a branch on how many.
  void push(const uint64_t* addresses, unsigned count, Isa isa) {
    ring_[top_ % kRing] = {addresses[0], isa};
    ring_[(top_ + 1) % kRing] = {addresses[1], isa};
    for (unsigned i = 2; i < count; ++i) ring_[(top_ + i) % kRing] = {addresses[i], isa};
    top_ += count;
  }

  // From 0 for the latest, to below size().
  [[nodiscard]] const Entry& peek(unsigned depth) const {
    return ring_[(top_ - 1 - depth) % kRing];
  }

  std::optional<Entry> pop() {
    floor_ = top_ - size();
    if (top_ == floor_) return std::nullopt;
    return ring_[--top_ % kRing];
  }

  // Pops as if the latest push had not happened yet, and then makes that push: for a branch that
  // both returns and links.
  std::optional<Entry> pop_before_push() {
    if (top_ == floor_) return std::nullopt;
    const Entry latest = ring_[--top_ % kRing];
    const std::optional<Entry> popped = pop();
    push(latest);
    return popped;
  }

  bool operator==(const ReturnStack& other) const {
    if (size() != other.size()) return false;
    for (unsigned depth = 1; depth <= size(); ++depth) {
      if (ring_[(top_ - depth) % kRing] != other.ring_[(other.top_ - depth) % kRing]) return false;
    }
    return true;
  }

 private:
  static constexpr unsigned kRing = 2 * kMaxCapacity;

  uint64_t top_ = 0;
  uint64_t floor_ = 0;
  unsigned capacity_;
  std::array<Entry, kRing> ring_{};
};

}  // namespace unspool
