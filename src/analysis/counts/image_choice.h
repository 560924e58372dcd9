// Which of the images that ran a person means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "code/elf_file.h"
#include "unspool/count_sum.h"

namespace unspool {

[[nodiscard]] bool is_system_library(const ImageInfo& image);

// How what was given to --image means an image, from the loosest way to the closest.
enum class ImageFit : uint8_t {
  kNone,
  kPattern,  // a shell pattern for its name or path, or a directory above either
  kBuildId,  // the start of it
  kName,     // its name, or the last parts of that
  kFile,     // a path of the same file
};
[[nodiscard]] ImageFit image_fit(const std::string& pattern, const ImageInfo& image);

// The images that fit `pattern` most closely, as indices. Throws Error if there is none.
[[nodiscard]] std::vector<uint32_t> images_meant(const CountSum& sum, const std::string& pattern);

// Nothing if the image is missing, or is not an ELF file.
[[nodiscard]] std::optional<ElfFile> elf_file_of(const ImageCounts& image);

// "a, b or c", with no more than a message has room for.
[[nodiscard]] std::string alternatives(const std::vector<std::string>& choices);

}  // namespace unspool
