#pragma once

#include <absl/container/flat_hash_map.h>

#include "capture/capture_data.h"

namespace unspool {

// Whether two mappings put the same bytes at any address that they share.
[[nodiscard]] inline bool agree(const MappingInfo& a, const MappingInfo& b) {
  return a.image == b.image && a.start - a.offset == b.start - b.offset;
}

// Makes spaces that differ a little from others. A new space lies over the old one and copies
// nothing, except that layers of like size are folded into one, as a binary counter carries. So
// after n changes a look-up passes log n layers, and each mapping has been copied log n times.
class Layers {
 public:
  static constexpr size_t kMaxMappings = size_t{1} << 23;

  explicit Layers(CaptureData& capture);

  // A space with what `base` has. Past the limits it is one that stays empty, with a problem.
  [[nodiscard]] SpaceId over(SpaceId base);
  // `space` came from over(), and nothing lies over it yet. `mapping` has a size.
  void map(SpaceId space, const MappingInfo& mapping);

 private:
  CaptureData& capture_;
  absl::flat_hash_map<SpaceId, SpaceId> beneath_;
  SpaceId empty_;
  size_t mapping_count_ = 0;
  bool exhausted_ = false;
};

}  // namespace unspool
