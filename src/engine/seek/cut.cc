#include "engine/seek/cut.h"

#include <algorithm>

namespace unspool {

Range cut_range(const Code& code, SpaceId space, const Range& range, uint32_t from, uint32_t to) {
  if (from == 0 && to == range.count) return range;
  const std::vector<uint64_t> addresses = code.addresses(space, range);
  Range part = range;
  part.count = to - from;
  part.no_path = addresses.size() != range.count;
  if (!part.no_path) part.start = addresses[from];
  if (to == range.count) return part;
  part.last = InstructionKind::kOther;
  part.conditional = false;
  part.taken = true;
  if (!part.no_path) {
    part.end = addresses[to];
    part.last_size = static_cast<uint8_t>(addresses[to] - addresses[to - 1]);
  }
  return part;
}

std::optional<Element> cut_data(const Element& element, uint32_t from, uint32_t to) {
  Data data = element.data();
  if (!data.has_instruction) return to == UINT32_MAX ? std::optional(element) : std::nullopt;
  if (data.instruction < from || data.instruction >= to) return std::nullopt;
  data.instruction -= from;
  return Element(element.offset(), data);
}

Station find_station(std::span<const Element> elements, uint64_t number) {
  uint32_t index = 0;
  for (; index < elements.size(); ++index) {
    if (elements[index].kind() != ElementKind::kRange) continue;
    if (number < elements[index].range().count) return {index, static_cast<uint32_t>(number)};
    number -= elements[index].range().count;
  }
  return {index};
}

uint64_t instructions_before(std::span<const Element> elements, Station station) {
  uint64_t count = station.instruction;
  for (const Element& element : elements.first(station.element)) {
    if (element.kind() == ElementKind::kRange) count += element.range().count;
  }
  return count;
}

Cutting cut(const Code& code, SpaceId space, std::span<const Element> elements, Station from,
            Station to) {
  Cutting result;
  const auto add = [&result](const std::optional<Element>& element, uint32_t origin) {
    if (!element) return;
    result.elements.push_back(*element);
    result.origins.push_back(origin);
  };
  if (to <= from) return result;
  uint32_t first = 0;  // the part of the latest range that is kept
  uint32_t end = UINT32_MAX;
  for (uint32_t i = 0; i < elements.size(); ++i) {
    const Element& element = elements[i];
    const ElementKind kind = element.kind();
    if (kind == ElementKind::kContext) space = element.context().space;
    if (i < from.element) continue;
    const bool inside = Station{i} < to;
    if (!inside && (end == UINT32_MAX || kind == ElementKind::kRange)) break;
    if (kind == ElementKind::kRange) {
      const Range& range = element.range();
      first = i == from.element ? from.instruction : 0;
      end = i == to.element ? to.instruction : UINT32_MAX;
      add(Element(element.offset(),
                  cut_range(code, space, range, first, std::min(end, range.count))),
          i);
    } else if (kind == ElementKind::kData) {
      add(cut_data(element, first, end), i);
    } else if (inside) {
      add(element, i);
    }
  }
  return result;
}

}  // namespace unspool
