#pragma once

#include <vector>

#include "code/code_map.h"

namespace unspool {

struct FirstMappings {
  SpaceId space = 0;
  std::vector<MappingInfo> mappings;  // none if no space has the image
};

// Where the first space that has `image` has it. Of the spaces before that, which may share
// billions of mappings, only the changes are looked at.
[[nodiscard]] FirstMappings first_mappings(const CodeMap& code, uint32_t image);

}  // namespace unspool
