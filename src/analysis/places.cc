#include "analysis/places.h"

#include <fmt/core.h>

namespace unspool {

std::string base_name(const std::string& path) { return path.substr(path.find_last_of("/\\") + 1); }

std::string image_name(const ImageInfo& image) { return base_name(image.name); }

std::string thread_title(const Thread& thread) {
  return fmt::format("{}{}pid {} tid {}", thread.name, thread.name.empty() ? "" : " ", thread.pid,
                     thread.tid);
}

std::string Places::image_name(uint32_t index) const { return unspool::image_name(images_[index]); }

std::string Places::name(SpaceId space, uint64_t address) const {
  if (const auto symbol = code_.symbol(space, address)) {
    const std::string function = demangle(symbol->name);
    return address == symbol->start ? function
                                    : fmt::format("{}+{:#x}", function, address - symbol->start);
  }
  if (const auto mapping = code_.mapping(space, address))
    return fmt::format("{}+{:#x}", image_name(mapping->image), file_offset(*mapping, address));
  return {};
}

}  // namespace unspool
