#pragma once

#include <optional>
#include <vector>

#include "unspool/code.h"

namespace unspool {

// Which part of which image is at each address of each space. It knows nothing of their contents.
class Spaces {
 public:
  // How far past its start a mapping of unknown size is still thought to reach.
  static constexpr uint64_t kUnsizedReach = uint64_t{1} << 30;

  SpaceId add(std::optional<SpaceId> beneath);
  void map(SpaceId space, const MappingInfo& mapping);

  [[nodiscard]] SpaceId count() const { return static_cast<SpaceId>(layers_.size()); }
  // Both give only the parts of mappings that nothing covers.
  [[nodiscard]] std::optional<MappingInfo> find(SpaceId space, uint64_t address) const;
  [[nodiscard]] std::vector<MappingInfo> all(SpaceId space) const;
  [[nodiscard]] std::span<const MappingInfo> own(SpaceId space) const {
    return layers_.at(space).sized;
  }
  // Those of all() that the space beneath may lack. It costs only as much as the space's own.
  [[nodiscard]] std::vector<MappingInfo> changed(SpaceId space) const;
  // The parts of sized mappings that lie in [start, end).
  [[nodiscard]] std::vector<MappingInfo> within(SpaceId space, uint64_t start, uint64_t end) const;
  // The mapping of unknown size that may hold an address which find() does not know.
  [[nodiscard]] std::optional<MappingInfo> find_unsized(SpaceId space, uint64_t address) const;

 private:
  struct Layer {
    std::vector<MappingInfo> sized;  // by address, and disjoint
    std::vector<MappingInfo> unsized;
    std::optional<SpaceId> beneath;
  };

  [[nodiscard]] const Layer* layer(std::optional<SpaceId> space) const {
    return space && *space < layers_.size() ? &layers_[*space] : nullptr;
  }

  std::vector<Layer> layers_;
};

}  // namespace unspool
