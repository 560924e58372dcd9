#include "flow/first_spaces.h"

#include <algorithm>

namespace unspool {
namespace {

std::pair<uint32_t, uint64_t> placing(const MappingInfo& mapping) {
  return {mapping.image, mapping.start - mapping.offset};
}

}  // namespace

FirstSpaces::FirstSpaces(const CodeMap& code) : code_(code) {
  for (SpaceId space = 0; space < code.space_count(); ++space) {
    for (const MappingInfo& mapping : code.own_mappings(space)) {
      std::vector<SpaceId>& spaces = spaces_[placing(mapping)];
      if (spaces.empty() || spaces.back() != space) spaces.push_back(space);
    }
  }
}

SpaceId FirstSpaces::of(SpaceId space, uint64_t start, uint64_t end) {
  if (space == latest_.space && start >= latest_.start && start < end && end <= latest_.end)
    return latest_.first;
  const std::optional<MappingInfo> mapping = code_.mapping(space, start);
  if (!mapping || end <= start || end > mapping->end) return space;

  const std::vector<SpaceId>& candidates = spaces_[placing(*mapping)];
  for (const SpaceId candidate : candidates) {
    const std::optional<MappingInfo> other = code_.mapping(candidate, start);
    if (!other || placing(*other) != placing(*mapping) || end > other->end) continue;
    // An earlier candidate may have other parts of the mapping.
    if (candidate == candidates.front())
      latest_ = {space, std::max(mapping->start, other->start), std::min(mapping->end, other->end),
                 candidate};
    return candidate;
  }
  return space;
}

}  // namespace unspool
