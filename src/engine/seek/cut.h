// Cutting elements at an instruction.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "unspool/code.h"
#include "unspool/element.h"

namespace unspool {

// Instructions [from, to) of a range. One with no path keeps its ends, as no others are known.
[[nodiscard]] Range cut_range(const Code& code, SpaceId space, const Range& range, uint32_t from,
                              uint32_t to);
// A Data element that follows a range so cut; nothing if it belongs to the rest of the range. `to`
// is UINT32_MAX if the range kept its end.
[[nodiscard]] std::optional<Element> cut_data(const Element& element, uint32_t from, uint32_t to);

// Just before an element, or before one instruction of it.
struct Station {
  uint32_t element = 0;
  uint32_t instruction = 0;

  auto operator<=>(const Station&) const = default;
};

// Before instruction `number` of those in `elements`; after them all if there are too few.
[[nodiscard]] Station find_station(std::span<const Element> elements, uint64_t number);
[[nodiscard]] uint64_t instructions_before(std::span<const Element> elements, Station station);

struct Cutting {
  std::vector<Element> elements;
  std::vector<uint32_t> origins;  // the index that each had
};

// What lies between two stations. `space` is in force before the first of all `elements`.
[[nodiscard]] Cutting cut(const Code& code, SpaceId space, std::span<const Element> elements,
                          Station from, Station to);

}  // namespace unspool
