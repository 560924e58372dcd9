#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "unspool/code.h"
#include "unspool/source.h"

namespace unspool {

// Starts and exclusive ends.
using AddressSpans = std::set<std::pair<uint64_t, uint64_t>>;

// Where each image is mapped, in any space.
std::vector<AddressSpans> spans_by_image(const Code& code);

// SourceInfo::details in one line.
std::string details_of(const SourceInfo& source);

std::string_view name(ImageStatus status);

// Where it was found, for a reader that will open it.
[[nodiscard]] inline const std::string& file_of(const ImageInfo& image) {
  return image.path.empty() ? image.name : image.path;
}

}  // namespace unspool
