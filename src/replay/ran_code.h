// The bytes of images that have been seen to run. A dump of memory does not say which of its bytes
// are code, and the others may have changed since it was taken.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

namespace unspool::replay {

class RanCode {
 public:
  // Offsets [first, end) of an image. Returns whether any was new.
  bool add(uint32_t image, uint64_t first, uint64_t end) {
    auto span = reaching(image, first);
    if (span != spans_.end() && span->first.first == image && span->second <= first &&
        end <= span->first.second)
      return false;
    while (span != spans_.end() && span->first.first == image && span->second <= end) {
      first = std::min(first, span->second);
      end = std::max(end, span->first.second);
      span = spans_.erase(span);
    }
    spans_.emplace(Key{image, end}, first);
    return true;
  }

  // Calls `visit` with each part of those offsets that ran, in order, until it returns false.
  template <typename Visit>
  void within(uint32_t image, uint64_t first, uint64_t end, Visit visit) const {
    for (auto span = reaching(image, first + 1);
         span != spans_.end() && span->first.first == image && span->second < end; ++span)
      if (!visit(std::max(first, span->second), std::min(end, span->first.second))) return;
  }

 private:
  using Key = std::pair<uint32_t, uint64_t>;  // an image, and where a span ends
  using Spans = std::map<Key, uint64_t>;      // where it starts; none touch

  [[nodiscard]] Spans::const_iterator reaching(uint32_t image, uint64_t offset) const {
    return spans_.lower_bound({image, offset});
  }

  Spans spans_;
};

}  // namespace unspool::replay
