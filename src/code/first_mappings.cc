#include "code/first_mappings.h"

#include <algorithm>
#include <utility>

namespace unspool {

FirstMappings first_mappings(const CodeMap& code, uint32_t image) {
  const auto is_other = [image](const MappingInfo& each) { return each.image != image; };
  for (SpaceId space = 0; space < code.space_count(); ++space) {
    if (std::ranges::all_of(code.changed_mappings(space), is_other)) continue;
    std::vector<MappingInfo> mappings = code.mappings(space);
    std::erase_if(mappings, is_other);
    return {space, std::move(mappings)};
  }
  return {};
}

}  // namespace unspool
