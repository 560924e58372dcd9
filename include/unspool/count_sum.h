// The counts of several captures, summed for each image wherever it was loaded.
//
//   unspool::CountSum sum;
//   sum.add(capture, capture.count());
//   for (const unspool::ImageCounts& image : sum.images()) ...
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "unspool/capture.h"

namespace [[gnu::visibility("default")]] unspool {

// How often one range ran. Its `start` and `end` are offsets in the image's file.
struct ImageRange {
  Range range;
  uint64_t count;
};

// As TargetCount, with offsets in files.
struct ImageTarget {
  uint64_t from;
  uint64_t to;
  uint32_t to_image;  // an index into CountSum::images
  uint64_t count;
};

// What Code must be asked for the symbol, lines and instructions at an offset.
struct CodePlace {
  const Code* code;
  SpaceId space;
  uint64_t address;
};

class ImageCounts {
 public:
  // The fullest copy of the file is image number `image` of `capture`. Code that ran outside any
  // image has an entry with no `image` and no name, whose offsets are addresses.
  Capture capture;
  std::optional<uint32_t> image;
  ImageInfo info;
  // By start, then end, and each once. Samples are among them; ranges with no path are not.
  std::vector<ImageRange> ranges;
  std::vector<ImageTarget> targets;  // of the branches in this image, by `from`

  ImageCounts(Capture from, std::optional<uint32_t> index, ImageInfo about);

  // Whether its bytes are at hand.
  [[nodiscard]] bool found() const { return image && info.status == ImageStatus::kFound; }
  // Where the offset first ran. For one that lies in no mapping that ran, it is reckoned from one
  // that did. There must be `ranges`.
  [[nodiscard]] CodePlace place(uint64_t offset) const;
  // From an offset to its address where the image first ran.
  [[nodiscard]] uint64_t bias() const { return bias_; }

 private:
  friend class CountSum;
  struct Loaded {
    Capture capture;
    SpaceId space;
    MappingInfo mapping;
  };

  std::vector<Loaded> loaded_;
  uint64_t bias_ = 0;
};

// What is known of the inputs as a whole.
struct InputTotals {
  uint64_t inputs = 0;
  uint64_t trace_bytes = 0;
  uint64_t faults = 0;
  uint64_t lost_bytes = 0;

  void add(const Capture& capture, const Account& account);
};

// An image is the same in two captures if its build ID is, or else its contents, or, where the file
// is missing, its name. Memory depends on the code that ran, and not on the number of captures.
class CountSum {
 public:
  void add(const Capture& capture, const Counts& counts);

  // Those that ran, and every ELF file that was found, in the order they were met.
  [[nodiscard]] std::span<const ImageCounts> images() const { return images_; }
  // The entry for an image of a capture, which is made if there is none.
  uint32_t index_of(const Capture& capture, std::optional<uint32_t> image, const ImageInfo& info);

  [[nodiscard]] const InputTotals& totals() const { return totals_; }
  [[nodiscard]] uint64_t no_path_instructions() const { return no_path_instructions_; }
  // All samples of the program counter, and those of them that found the processor asleep.
  [[nodiscard]] uint64_t samples() const { return samples_; }
  [[nodiscard]] uint64_t samples_asleep() const { return samples_asleep_; }

 private:
  class Adder;

  std::vector<ImageCounts> images_;
  std::multimap<size_t, uint32_t> by_hash_;
  InputTotals totals_;
  uint64_t no_path_instructions_ = 0;
  uint64_t samples_ = 0;
  uint64_t samples_asleep_ = 0;
};

}  // namespace unspool
