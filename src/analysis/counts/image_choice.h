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
// Whether a shell pattern fits the image's name or path, or a directory above either.
[[nodiscard]] bool image_fits(const std::string& pattern, const ImageInfo& image);

// The images that `pattern` means, as indices: by their file, their file's name, the start of their
// build ID, or else image_fits. Throws Error if there is none.
[[nodiscard]] std::vector<uint32_t> images_meant(const CountSum& sum, const std::string& pattern);

// Nothing if the image is missing, or is not an ELF file.
[[nodiscard]] std::optional<ElfFile> elf_file_of(const ImageCounts& image);

// "a, b or c", with no more than a message has room for.
[[nodiscard]] std::string alternatives(const std::vector<std::string>& choices);

}  // namespace unspool
