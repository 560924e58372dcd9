#include "code/supplied_code.h"

#include <algorithm>
#include <cstddef>
#include <stdexcept>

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
    // A reader of memory may refuse the whole of a request that runs into an unmapped page.
    const size_t room = (end < kPageSize ? std::min(limit, kPageSize) : limit) - end;
    const size_t size = read_(base + end, std::span(page.bytes).subspan(end, room));
    if (static_cast<ptrdiff_t>(size) <= 0) break;  // as from a read() that failed
    if (size > room)
      throw std::out_of_range("the code callback returned more bytes than it was asked for");
    end += size;
  }
  for (size_t place = from; place <= end && place < kPageSize; ++place) {
    page.sizes[place] = static_cast<uint16_t>(end - place);
    page.known.set(place);
  }
}

}  // namespace unspool
