#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "capture/capture_data.h"
#include "protocol/etrace/guest.h"

namespace unspool::qemu {

// A block's code, as QEMU read it from the guest's memory.
struct Translation {
  uint64_t when = 0;  // an offset in the trace, or whatever else orders them
  uint64_t address = 0;
  size_t first = 0;  // in the Translations' bytes
  uint32_t size = 0;
  uint32_t count = 0;                // of instructions; 0 if unknown
  std::optional<Encoding> encoding;  // if the trace says
};

// The code that a trace holds. It stands in wherever the images lack it or have something else.
class Translations {
 public:
  void add(Translation translation, Bytes code);
  // The same, unless that block was translated before and its bytes have not changed since.
  void add_if_new(const Translation& translation, Bytes bytes);

  [[nodiscard]] const std::vector<Translation>& all() const { return all_; }
  [[nodiscard]] Bytes code(const Translation& translation) const {
    return Bytes(bytes_).subspan(translation.first, translation.size);
  }

  struct Patch {
    std::vector<MappingInfo> mappings;
    std::optional<uint32_t> overrules;  // an image that has other bytes there
  };
  // After the last add(): what `space` needs in order to hold the translation.
  Patch patch(const Translation& translation, SpaceId space, const std::string& file,
              CaptureData& capture);
  // Patches space 0, and makes a new one whenever code is replaced.
  void map_in_order(const std::string& file, CaptureData& capture, etrace::Guest& guest);

 private:
  std::vector<Translation> all_;
  std::vector<uint8_t> bytes_;
  absl::flat_hash_map<uint64_t, size_t> sizes_;  // of the latest block at an address
  // The latest code, in lines. Blocks overlap, so one can change another's.
  absl::flat_hash_map<uint64_t, std::array<uint8_t, 32>> latest_;
  std::optional<uint32_t> image_;
  bool complained_ = false;
};

}  // namespace unspool::qemu
