#include "flow/interleave.h"

#include <algorithm>

namespace unspool {

// From the back, so that only the few need a copy.
void interleave(Output& output, size_t first, size_t middle) {
  const size_t count = output.size() - middle;
  Element* const copy = output.reserve(count);
  const Element* const begin = copy - (output.size() - first);
  const Element* earlier = copy - count;
  const Element* later = std::copy_n(earlier, count, copy);
  for (Element* to = copy; later != copy; *--to = *--later) {
    const uint64_t offset = later[-1].offset();
    while (earlier != begin && earlier[-1].offset() > offset) *--to = *--earlier;
  }
}

}  // namespace unspool
