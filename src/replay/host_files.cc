#include "replay/host_files.h"

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace unspool::replay {
namespace {

// With the protocol's own numbers for ENOENT, EBADF and EROFS.
constexpr const char* kNoSuchFile = "F-1,2";
constexpr const char* kBadDescriptor = "F-1,9";
constexpr const char* kReadOnly = "F-1,1e";

std::string with_data(std::string_view data) {
  return fmt::format("F{:x};{}", data.size(), escaped(data));
}

// The protocol's `struct stat`, which is big-endian.
std::string file_status(uint64_t size) {
  constexpr uint64_t kReadableFile = 0100444;
  std::string status(64, '\0');
  const auto put = [&status](size_t end, uint64_t value) {
    for (; value != 0; value >>= 8) status[--end] = static_cast<char>(value);
  };
  put(12, kReadableFile);
  put(36, size);
  return status;
}

}  // namespace

// A descriptor is an image's index, and one.
std::string serve_file(const Program& program, Arguments arguments) {
  const std::string_view operation = arguments.word(":");
  if (operation == "setfs") return "F0";
  if (operation == "pwrite" || operation == "unlink") return kReadOnly;
  if (operation == "open") {
    const std::optional<uint32_t> image = program.image_named(arguments.text(","));
    if (arguments.number(",") != 0) return kReadOnly;
    return image ? fmt::format("F{:x}", *image + 1) : kNoSuchFile;
  }
  if (operation != "pread" && operation != "fstat" && operation != "close") return "";

  const std::string_view contents = as_text(program.contents(arguments.number(",") - 1));
  if (contents.empty()) return kBadDescriptor;
  if (operation == "close") return "F0";
  if (operation == "fstat") return with_data(file_status(contents.size()));
  const uint64_t size = arguments.number(",");
  return with_data(part_of(contents, arguments.number(), size));
}

}  // namespace unspool::replay
