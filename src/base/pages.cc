#include "base/pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace unspool {

std::shared_ptr<void> allocate_pages(size_t size, size_t small) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool huge = size >= small + kHugePage;
  const size_t mapped = size + (huge ? kHugePage : 0);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(start, [mapped](void* at) { munmap(at, mapped); });
  if (!huge) return owner;

  auto* first =
      static_cast<char*>(start) + -(reinterpret_cast<uintptr_t>(start) + small) % kHugePage;
  madvise(first + small, (size - small) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {owner, first};
}

}  // namespace unspool
