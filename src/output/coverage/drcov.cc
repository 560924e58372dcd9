// Version 2 of DynamoRIO's drcov log, which the coverage plugins of disassemblers read.
#include <fmt/core.h>

#include <algorithm>

#include "output/info.h"
#include "output/put.h"
#include "unspool/coverage.h"
#include "unspool/text.h"

namespace unspool {
namespace {

struct DrcovBlock {
  uint32_t offset;  // from the module's base
  uint16_t size;
  uint16_t module;
};
static_assert(sizeof(DrcovBlock) == 8);

}  // namespace

void write_coverage_drcov(const Coverage& coverage, Sink& sink) {
  const auto refuse = [](const std::string& place) {
    throw Error({place, "drcov holds at most 65,536 images, each of at most 4 GiB",
                 "choose others with --image, or use --format json"});
  };
  std::string modules;
  std::vector<DrcovBlock> blocks;
  for (size_t index = 0; index < coverage.images.size(); ++index) {
    const ImageCoverage& image = coverage.images[index];
    const std::string& path = file_of(image.info);
    if (index > UINT16_MAX) refuse(path);
    modules += fmt::format("{:3}, {:#018x}, {:#018x}, {:#018x}, {:#010x}, {:#010x}, {}\n", index,
                           image.start, image.end, 0, 0, 0, printable(path));
    for (const BlockCoverage& block : image.blocks) {
      if (block.end - image.start > UINT32_MAX) refuse(path);
      constexpr uint64_t kLargest = 0xfffc;
      for (uint64_t at = block.start; at < block.end; at += kLargest)
        blocks.push_back({static_cast<uint32_t>(at - image.start),
                          static_cast<uint16_t>(std::min(block.end - at, kLargest)),
                          static_cast<uint16_t>(index)});
    }
  }
  sink << "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count "
       << Decimal{coverage.images.size()}
       << "\nColumns: id, base, end, entry, checksum, timestamp, path\n"
       << modules << "BB Table: " << Decimal{blocks.size()} << " bbs\n";
  sink.write({reinterpret_cast<const char*>(blocks.data()), blocks.size() * sizeof(DrcovBlock)});
}

}  // namespace unspool
