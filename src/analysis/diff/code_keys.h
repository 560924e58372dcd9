// Gives each instruction a key that is the same in both runs, wherever its image was loaded.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "code/code_map.h"
#include "unspool/diff.h"

namespace unspool::diff {

// Addresses whose keys follow each other.
struct Region {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t shift = 0;  // from an address to its key, modulo 2^64
  bool left_out = false;
};

class CodeKeys {
 public:
  // Finds which images stand for each other, of those that ran.
  CodeKeys(const Both<Capture>& runs, const Both<Counts>& counts, const DiffOptions& options);

  [[nodiscard]] const Region& region(size_t run, SpaceId space, uint64_t address) {
    Recent& recent = runs_[run].recent[address * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
    if (recent.space != space || address - recent.region.start >= recent.region.size)
      recent = {space, find_region(run, space, address)};
    return recent.region;
  }
  // Whether it is in a kernel that is left out.
  [[nodiscard]] bool in_kernel(uint64_t address) const {
    return hides_kernel_ && is_upper_half(address);
  }
  // The same in both runs for images that stand for each other, and otherwise 0.
  [[nodiscard]] uint64_t pair(size_t run, uint32_t image) const {
    return runs_[run].images[image].pair;
  }
  [[nodiscard]] const std::vector<Rebuild>& rebuilds() const { return rebuilds_; }

 private:
  static constexpr unsigned kRecentBits = 12;

  struct Image {
    ImageInfo info;
    std::string file_name;
    bool ran = false;
    bool has_symbols = false;
    bool rebuilt = false;
    bool left_out = false;
    uint64_t pair = 0;
  };
  struct Recent {
    SpaceId space = 0;
    Region region;
  };
  struct Run {
    const CodeMap* code = nullptr;
    std::vector<Image> images;
    bool has_user_code = false;
    std::vector<Recent> recent = std::vector<Recent>(size_t{1} << kRecentBits);
  };

  static bool is_upper_half(uint64_t address) { return address >> 63 != 0; }
  static Run survey(const Capture& capture, const Counts& counts);
  [[nodiscard]] std::vector<uint32_t> unpaired(size_t run) const;
  [[nodiscard]] bool is_program(size_t run, uint32_t image) const;
  void pair_copies();
  void pair_rebuilds();
  void keep_only(const std::vector<std::string>& patterns);
  Region find_region(size_t run, SpaceId space, uint64_t address);

  Both<Run> runs_;
  bool hides_kernel_ = false;
  bool only_images_ = false;
  uint64_t pairs_ = 0;
  std::vector<Rebuild> rebuilds_;
  std::map<std::pair<uint64_t, std::string_view>, uint64_t> functions_;  // of rebuilt images
};

}  // namespace unspool::diff
