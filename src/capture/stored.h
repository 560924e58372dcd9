// The steps of open_capture(), for a caller that opens one input in many ways.
#pragma once

#include <memory>
#include <optional>

#include "capture/container.h"

namespace unspool {

// Into space 0, the ELF files first and in their order. Throws Error.
void map_images(const OpenOptions& options, CodeMap& code);
// If its first bytes show it to be something else.
[[nodiscard]] std::optional<Problem> not_a_trace(const Input& input);
// Whether it has bytes that no container describes.
[[nodiscard]] bool is_bare(const Input& input, const OpenOptions& options);
// Where its other files are. Empty for a capture that is one file.
[[nodiscard]] std::filesystem::path directory_of_parts(const Input& input,
                                                       const OpenOptions& options);
// Throws Error.
[[nodiscard]] std::shared_ptr<CaptureData> open_stored(const Input& input,
                                                       const OpenOptions& options);

}  // namespace unspool
