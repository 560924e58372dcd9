// The bounded parts of an input that a diagnosis reads.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "capture/capture_data.h"
#include "protocol/coresight/layout.h"

namespace unspool::doctor {

// Frames are searched in this much of the start of a buffer.
inline constexpr uint64_t kSearchedBytes = 4 << 20;
// And this much is decoded, to try a command and to look for faults.
inline constexpr uint64_t kExaminedBytes = 64 << 20;

// The first bytes of one source.
struct Stream {
  std::optional<uint8_t> id;
  uint64_t size = 0;
  std::vector<Buffer> pieces;  // trace was lost between them
};

// By ID. Of very many IDs, as stale memory has, only the longest have pieces.
[[nodiscard]] std::vector<Stream> streams_of(const Buffer& buffer, const coresight::Layout& layout);

// Cuts the capture's recordings down to about `most` bytes: each source's start, and stretches from
// sync points spread over the rest. False if there was no need.
bool keep_samples(CaptureData& capture, uint64_t most);

}  // namespace unspool::doctor
