#include "code/spaces.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <stdexcept>

namespace unspool {
namespace {

MappingInfo clipped(MappingInfo mapping, uint64_t start, uint64_t end) {
  if (start > mapping.start) {
    mapping.offset += start - mapping.start;
    mapping.start = start;
  }
  mapping.end = std::min(mapping.end, end);
  return mapping;
}

template <typename Mappings>
auto first_ending_after(Mappings& sorted, uint64_t address) {
  return std::ranges::upper_bound(sorted, address, {}, &MappingInfo::end);
}

void cover(std::vector<MappingInfo>& sorted, const MappingInfo& mapping) {
  const auto first = first_ending_after(sorted, mapping.start);
  const auto last =
      std::ranges::lower_bound(first, sorted.end(), mapping.end, {}, &MappingInfo::start);

  MappingInfo pieces[3];
  size_t count = 0;
  if (first != last && first->start < mapping.start)
    pieces[count++] = clipped(*first, 0, mapping.start);
  pieces[count++] = mapping;
  if (first != last && last[-1].end > mapping.end)
    pieces[count++] = clipped(last[-1], mapping.end, UINT64_MAX);
  sorted.insert(sorted.erase(first, last), pieces, pieces + count);
}

}  // namespace

SpaceId Spaces::add(std::optional<SpaceId> beneath) {
  if (beneath && *beneath >= count()) throw std::out_of_range("no such address space");
  // The latest has mostly had all that it will get, and there may be very many like it.
  if (!layers_.empty()) layers_.back().sized.shrink_to_fit();
  layers_.push_back({.beneath = beneath});
  return count() - 1;
}

void Spaces::map(SpaceId space, const MappingInfo& mapping) {
  Layer& top = layers_.at(space);
  if (mapping.end == mapping.start) return top.unsized.push_back(mapping);
  MappingInfo whole = mapping;
  if (whole.end < whole.start) whole.end = UINT64_MAX;  // its size ran past the top of memory
  if (whole.end != whole.start) cover(top.sized, whole);
}

std::optional<MappingInfo> Spaces::find(SpaceId space, uint64_t address) const {
  uint64_t low = 0;  // the hole around `address` in the layers above
  uint64_t high = UINT64_MAX;
  for (const Layer* at = layer(space); at != nullptr; at = layer(at->beneath)) {
    const auto next = first_ending_after(at->sized, address);
    if (next != at->sized.end()) {
      if (next->start <= address) return clipped(*next, low, high);
      high = std::min(high, next->start);
    }
    if (next != at->sized.begin()) low = std::max(low, next[-1].end);
  }
  return std::nullopt;
}

std::optional<MappingInfo> Spaces::find_unsized(SpaceId space, uint64_t address) const {
  std::optional<MappingInfo> nearest;
  for (const Layer* at = layer(space); at != nullptr; at = layer(at->beneath))
    for (const MappingInfo& mapping : at->unsized)
      if (mapping.start <= address && (!nearest || mapping.start > nearest->start))
        nearest = mapping;
  if (nearest && address - nearest->start >= kUnsizedReach) return std::nullopt;
  return nearest;
}

std::vector<MappingInfo> Spaces::within(SpaceId space, uint64_t start, uint64_t end) const {
  std::vector<const Layer*> stack;
  for (const Layer* at = layer(space); at != nullptr; at = layer(at->beneath)) stack.push_back(at);

  std::vector<MappingInfo> result;
  for (const auto* layer : std::views::reverse(stack)) {
    const std::vector<MappingInfo>& sized = layer->sized;
    for (auto next = first_ending_after(sized, start); next != sized.end() && next->start < end;
         ++next)
      cover(result, clipped(*next, start, end));
  }
  return result;
}

std::vector<MappingInfo> Spaces::changed(SpaceId space) const {
  const Layer& top = layers_.at(space);
  std::vector<MappingInfo> result = top.unsized;
  for (const MappingInfo& mapping : top.sized) {
    result.push_back(mapping);
    if (!top.beneath) continue;
    // Its neighbours may be what it leaves of another.
    for (const uint64_t beside : {mapping.start - 1, mapping.end})
      if (const std::optional<MappingInfo> other = find(space, beside)) result.push_back(*other);
  }
  return result;
}

std::vector<MappingInfo> Spaces::all(SpaceId space) const {
  std::vector<MappingInfo> result = within(space, 0, UINT64_MAX);
  for (const Layer* at = layer(space); at != nullptr; at = layer(at->beneath))
    std::ranges::copy(at->unsized, std::back_inserter(result));
  std::ranges::stable_sort(result, {}, &MappingInfo::start);
  return result;
}

}  // namespace unspool
