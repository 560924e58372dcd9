#include "code/supplied_code.h"

#include <algorithm>

namespace unspool {

Bytes SuppliedCode::bytes(uint64_t address) {
  const size_t place = address % kPageSize;
  const uint64_t base = address - place;
  std::unique_ptr<Page>& page = pages_[base];
  if (!page) page = std::make_unique<Page>();
  // Most pages are whole, and then one call does for all their places.
  if (!page->known[0]) fill(*page, base, 0);
  if (!page->known[place]) fill(*page, base, place);
  return Bytes(page->bytes).subspan(place, page->sizes[place]);
}

void SuppliedCode::fill(Page& page, uint64_t base, size_t from) {
  const size_t limit = std::min<uint64_t>(page.bytes.size(), UINT64_MAX - base);
  size_t end = from;
  while (end < limit) {
    const size_t size = read_(base + end, std::span(page.bytes).subspan(end, limit - end));
    // A count that cannot be is most likely a -1.
    if (size == 0 || size > limit - end) break;
    end += size;
  }
  for (size_t place = from; place <= end && place < kPageSize; ++place) {
    page.sizes[place] = static_cast<uint16_t>(end - place);
    page.known.set(place);
  }
}

}  // namespace unspool
