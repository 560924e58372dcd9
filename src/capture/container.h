#pragma once

#include <filesystem>

#include "base/buffer.h"
#include "capture/capture_data.h"
#include "unspool/options.h"

namespace unspool {

// What the user named.
struct Input {
  std::filesystem::path path;
  bool is_directory = false;
  Buffer contents;         // of a file or of standard input
  bool is_mapped = false;  // `contents` are all of a Buffer::map
};

// One kind of input. A new one is a folder, and a line in the table in open.cc.
struct Container {
  // By content, and quickly.
  bool (*recognises)(const Input& input, const OpenOptions& options);
  // Space 0 of capture.code already holds the images that `options` name. Throws Error.
  void (*read)(const Input& input, const OpenOptions& options, CaptureData& capture);
  // Whether `read` heeds the option for CoreSight framing.
  bool takes_framing = false;
  // Whether a file of it has others beside it.
  bool has_parts = false;
};

}  // namespace unspool
