#include "analysis/calls/call_clock.h"

namespace unspool {

void Ruler::mark(uint64_t position, uint64_t value, bool attached) {
  if (!started_) {
    position_ = position;
    value_ = value;
    started_ = true;
  }
  const uint64_t owners = attached && open_ != 0 && expected_ == position ? 1 : 0;
  Span span = advance(position, value);
  span.waiting = std::exchange(open_, 0) - owners;
  if (span.waiting != 0) spans_.push_back(span);
  if (owners != 0) spans_.push_back({position, position, value_, value_, 0, 1});
}

}  // namespace unspool
