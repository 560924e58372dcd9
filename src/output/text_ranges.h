#pragma once

#include <string>

#include "analysis/places.h"
#include "output/source_files.h"
#include "output/style.h"
#include "unspool/listing.h"

namespace unspool {

// The text listing's columns for a range, and the source and instructions beneath them.
class TextRanges {
 public:
  // `margin` is the width of the columns that come before.
  TextRanges(const Capture& capture, const Places& places, const ListingOptions& options,
             size_t margin);

  [[nodiscard]] std::string heading() const;
  std::string lines(SpaceId space, const Range& range);
  [[nodiscard]] const EmbeddedSource& source() const { return files_.used(); }

 private:
  std::string source_line(SpaceId space, uint64_t address, const std::vector<SourceFrame>& frames);

  const Code& code_;
  const Places& places_;
  ListingOptions options_;
  Palette palette_;
  std::string indent_;
  unsigned address_width_ = 5;
  SourceFiles files_;
};

}  // namespace unspool
