#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "unspool/code.h"
#include "unspool/source.h"

namespace unspool {

// These two: without its directories.
[[nodiscard]] std::string base_name(const std::string& path);
[[nodiscard]] std::string image_name(const ImageInfo& image);
// "sh pid 7 tid 8"
[[nodiscard]] std::string thread_title(const Thread& thread);

// Names for images and addresses. They come from the input, so they are not yet printable.
class Places {
 public:
  explicit Places(const Code& code) : code_(code), images_(code.images()) {}

  [[nodiscard]] const ImageInfo& image(uint32_t index) const { return images_[index]; }
  [[nodiscard]] std::string image_name(uint32_t index) const;
  // "main+0x1c", or "kernel.bin+0x81c" where there is no symbol, or nothing.
  [[nodiscard]] std::string name(SpaceId space, uint64_t address) const;

 private:
  const Code& code_;
  std::vector<ImageInfo> images_;
};

[[nodiscard]] inline uint64_t file_offset(const MappingInfo& mapping, uint64_t address) {
  return address - mapping.start + mapping.offset;
}

}  // namespace unspool
