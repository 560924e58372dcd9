#pragma once

#include <cstddef>
#include <memory>

namespace unspool {

// Zeroed memory that costs nothing until it is touched. All but the first `small` bytes ask for
// huge pages, which are far cheaper to fault in and to look up, but a waste if barely used.
[[nodiscard]] std::shared_ptr<void> allocate_pages(size_t size, size_t small);

}  // namespace unspool
