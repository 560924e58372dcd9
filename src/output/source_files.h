#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <utility>
#include "base/buffer.h"
#include "unspool/embedded_source.h"

namespace unspool {

// Throws Error, with the reason, unless the text of this file, which exists, may be shown.
void refuse_private_source(const std::string& path);

// The text of the source files that debug information names, read on first use.
class SourceFiles {
 public:
  // Line `number`, from 1, as far as it is shown; empty if it cannot be had. A relative `path` is
  // looked for beside `image`, and then from the working directory.
  std::string_view line(const std::string& image, const std::string& path, uint32_t number);
  // All of them, whole but for their line ends.
  std::span<const std::string_view> lines(const std::string& image, const std::string& path);
  // Shown or not.
  bool exists(const std::string& image, const std::string& path) {
    return find(image, path) != nullptr;
  }
  [[nodiscard]] const EmbeddedSource& used() const { return used_; }

 private:
  struct File {
    Buffer contents;
    std::vector<std::string_view> lines;
  };

  // Throws Error.
  static File read(const std::string& path);
  // Null if it is missing, and with no lines if it is refused.
  const File* find(const std::string& image, const std::string& path);

  std::map<std::pair<std::string, std::string>, std::string> places_;  // by image and path
  std::map<std::string, File> files_;                                  // by place
  EmbeddedSource used_;
};

}  // namespace unspool
