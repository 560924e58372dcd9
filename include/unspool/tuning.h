#pragma once

#include <cstddef>

namespace [[gnu::visibility("default")]] unspool {

// How the work is done. No value here changes a result; tests hold that true.
struct Tuning {
  size_t segment_bytes = 0;  // between the sync points where work is split; 0: chosen as it goes
  size_t settle_bytes = 0;   // decoded past a sync point before a segment takes over; 0: likewise
  size_t chunk_bytes = 0;    // given to a decoder at once; 0: likewise
  size_t cache_bytes = size_t{96} << 20;  // a thread's caches stay under four times this
  bool careful = false;                   // no remembered runs, no fast paths
};

}  // namespace unspool
