#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "capture/perf/events.h"
#include "capture/system/image_finder.h"

namespace unspool::perf {

// The kernel's code: from a copy of its memory (kcore) if there is one, and else from vmlinux.
class Kernel {
 public:
  // `directory` is a perf.data that is one, or empty.
  Kernel(std::filesystem::path directory, ImageFinder& finder, CaptureData& capture)
      : directory_(std::move(directory)), finder_(finder), capture_(capture) {}

  // What to map for the kernel proper, a module, or code that the kernel made. `initial` says that
  // it was there when the recording began.
  std::vector<MappingInfo> mappings(const Map& map, const std::string& build_id, bool initial);
  std::vector<MappingInfo> symbol_mappings(const Map& map, bool initial);

  [[nodiscard]] static bool is_kernel_proper(const Map& map) { return map.name.starts_with(kName); }
  static constexpr std::string_view kName = "[kernel.kallsyms]";

 private:
  // A symbol, and where it was: the kernel may have been moved as it booted.
  struct Anchor {
    std::string symbol;
    uint64_t address = 0;
  };

  std::optional<Problem> load_kcore(const std::filesystem::path& directory, const Anchor& anchor);
  std::vector<MappingInfo> from_vmlinux(const Map& map, const std::string& build_id,
                                        const Anchor& anchor);
  std::vector<MappingInfo> without_code(const Map& map, const std::string& build_id, bool initial);

  std::filesystem::path directory_;
  ImageFinder& finder_;
  CaptureData& capture_;
  std::vector<MappingInfo> kcore_;
  absl::flat_hash_map<std::string, uint32_t> missing_;
};

}  // namespace unspool::perf
