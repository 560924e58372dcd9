#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "unspool/element.h"

namespace [[gnu::visibility("default")]] unspool {

// Faults that share a cause and, if they are about code, an image.
struct Loss {
  Fault first;  // the earliest of them
  uint32_t source = 0;
  uint64_t offset = 0;            // of `first`
  std::optional<uint32_t> image;  // an index into Code::images
  uint64_t lowest_address = 0;    // over all of them, if `first` has an address
  uint64_t highest_address = 0;
  uint64_t faults = 0;
  uint64_t bytes = 0;  // of the buffer, from each fault to where decoding resumed
};

// How far a result can be trusted.
struct Account {
  uint64_t scanned_bytes = 0;  // each source's span of its buffer, summed: what losses are part of
  uint64_t faults = 0;
  uint64_t lost_bytes = 0;
  // How the work was split. These alone vary with the number of threads.
  uint64_t segments = 0;           // decoded ahead from a sync point
  uint64_t rejected_segments = 0;  // of those, decoded again: the sync point did not restate enough
  std::vector<Loss> losses;        // the costliest first
};

}  // namespace unspool
