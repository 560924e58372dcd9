#include "capture/system/layers.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>
#include <vector>

namespace unspool {

Layers::Layers(CaptureData& capture) : capture_(capture), empty_(capture.code.add_space()) {}

SpaceId Layers::over(SpaceId base) {
  if (capture_.code.space_count() == CodeMap::kMaxSpaces || mapping_count_ > kMaxMappings) {
    if (!std::exchange(exhausted_, true)) {
      capture_.problems.push_back(
          {"the capture",
           fmt::format("needs more than {} address spaces or {} mappings, so what ran after its "
                       "later changes of memory is not decoded",
                       CodeMap::kMaxSpaces, kMaxMappings),
           "record fewer processes, or for a shorter time"});
    }
    return empty_;
  }

  std::vector<SpaceId> folded;
  size_t size = 0;
  SpaceId beneath = base;
  for (auto layer = beneath_.find(base); layer != beneath_.end(); layer = beneath_.find(beneath)) {
    const size_t own = capture_.code.own_mappings(beneath).size();
    if (!folded.empty() && own > 2 * size) break;
    folded.push_back(beneath);
    size += own;
    beneath = layer->second;
  }
  if (folded.size() == 1) {
    folded.clear();
    beneath = base;
  }

  const SpaceId space = capture_.code.add_space(beneath);
  beneath_[space] = beneath;
  for (const SpaceId old : std::views::reverse(folded))
    for (const MappingInfo& mapping : capture_.code.own_mappings(old)) map(space, mapping);
  return space;
}

void Layers::map(SpaceId space, const MappingInfo& mapping) {
  if (space == empty_) return;
  capture_.code.map(space, mapping);
  ++mapping_count_;
}

}  // namespace unspool
