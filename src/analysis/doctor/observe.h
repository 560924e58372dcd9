// Decodes a sample of a capture as any command would, and notes how that goes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "capture/agreement.h"
#include "capture/capture_data.h"
#include "unspool/doctor.h"

namespace unspool::doctor {

// What the trace did in one image. Its places are addresses, up to a limit.
struct ImageRecord : Agreement {
  ImageInfo info;
  uint64_t instructions = 0;
  Isa isa = Isa::kUnknown;  // of its first range
  bool needed = false;      // it has no contents, and the trace entered it
  bool astray = false;      // the way through it was lost, which it may be to blame for
  std::optional<Disagreement> first;
};

struct Observations {
  bool sampled = false;
  uint64_t instructions = 0;
  uint64_t messages = 0;
  uint64_t faults = 0;
  uint64_t bad_packets = 0;
  std::vector<ImageRecord> images;  // as Code::images
  std::vector<LossFinding> losses;
  // Some of the addresses that the trace gave and no image had, in order and each once.
  std::vector<uint64_t> without_code;
};

// Decodes about `most` bytes. The capture keeps only those.
[[nodiscard]] Observations observe(const std::shared_ptr<CaptureData>& data, uint64_t most);

}  // namespace unspool::doctor
