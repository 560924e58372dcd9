#include "unspool/sink.h"

#include <algorithm>
#include <utility>

namespace unspool {

// Large enough that system calls are rare, and small enough to stay in a core's own cache.
constexpr size_t kSinkBytes = size_t{256} << 10;
// A short output should not pay for clearing all that.
constexpr size_t kFirstSinkBytes = size_t{32} << 10;

Sink::Sink(std::function<void(std::string_view)> drain) : drain_(std::move(drain)) {}

void Sink::flush() {
  const char* end = std::exchange(next_, buffer_.data());
  if (end != next_) drain_({next_, end});
}

void Sink::make_room(size_t size) {
  if (buffer_.size() >= kSinkBytes) flush();
  const auto used = static_cast<size_t>(next_ - buffer_.data());
  const size_t usual = used + size <= kFirstSinkBytes ? kFirstSinkBytes : kSinkBytes;
  buffer_.resize(std::max({buffer_.size(), used + size, usual}));
  next_ = buffer_.data() + used;
  limit_ = buffer_.data() + buffer_.size();
}

}  // namespace unspool
