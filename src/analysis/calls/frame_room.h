#pragma once

#include <cstddef>

namespace unspool {

// How many frames one thread may keep. It doubles as it is needed, out of what all threads share,
// since a few bytes of trace can make a deep stack, and a few more another thread.
class FrameRoom {
 public:
  static constexpr size_t kLeast = 64;
  static constexpr size_t kMost = 1 << 18;

  // With no `shared`, it can always grow to kMost.
  explicit FrameRoom(size_t* shared) : size_(shared != nullptr ? kLeast : kMost), shared_(shared) {}

  [[nodiscard]] size_t size() const { return size_; }
  // Grows to hold so many, or else as far as it can and says false.
  bool hold(size_t frames) {
    for (; size_ < frames; size_ *= 2) {
      if (size_ == kMost || *shared_ < size_) return false;
      *shared_ -= size_;
    }
    return true;
  }

 private:
  size_t size_;
  size_t* shared_;
};

// The frames that the threads of a capture share. Suspended stacks can only be of use, and must not
// take the room of running ones.
struct SharedFrames {
  size_t running = 1 << 22;
  size_t suspended = 1 << 22;
};

}  // namespace unspool
