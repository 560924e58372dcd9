#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"

namespace unspool {

// The text of the source files that debug information names, read on first use.
class SourceFiles {
 public:
  // Line `number`, from 1, without its line end; empty if it cannot be had. A relative `path` is
  // looked for beside `image`, and then from the working directory.
  std::string_view line(const std::string& image, const std::string& path, uint32_t number);
  // All of them, likewise.
  std::span<const std::string_view> lines(const std::string& image, const std::string& path);

 private:
  struct File {
    Buffer contents;
    std::vector<std::string_view> lines;
  };

  static File read(const std::string& image, const std::string& path);

  std::map<std::pair<std::string, std::string>, File> files_;
};

}  // namespace unspool
