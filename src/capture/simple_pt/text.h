// The two text files of a simple-pt dump.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/system/image_finder.h"
#include "protocol/settings.h"
#include "unspool/error.h"

namespace unspool::simple_pt {

struct MappedFile {
  int32_t pid = 0;
  uint64_t cr3 = 0;
  uint64_t address = 0;
  uint64_t offset = 0;
  std::optional<uint64_t> size;  // older versions do not give it
  std::string path;
};

class Description {
 public:
  // A line that cannot be read is a problem, and is left out.
  void add_cpuid(const ImageFinder::File& file, std::vector<Problem>& problems);
  void add_sideband(const ImageFinder::File& file, std::vector<Problem>& problems);

  [[nodiscard]] Settings settings(const std::string& place) const;
  [[nodiscard]] const std::vector<MappedFile>& files() const { return files_; }

 private:
  bool add_fact(const std::string& name, std::string_view values);
  bool add_file(std::string_view line);

  std::map<std::string, std::vector<uint64_t>> facts_;  // by their names in the sideband
  std::vector<MappedFile> files_;
};

}  // namespace unspool::simple_pt
