#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "capture/snapshot/description.h"
#include "protocol/coresight/framed_buffer.h"

namespace unspool::snapshot {

struct OpenBuffer {
  std::shared_ptr<const ByteStream> raw;
  coresight::Framing framing = coresight::Framing::kNone;
  std::shared_ptr<const coresight::FramedBuffer> frames;  // null if it has none
  coresight::Survey survey;                               // only of samples, if it is long
};

// `told` overrides the buffer's format. Throws Error.
[[nodiscard]] OpenBuffer open_buffer(const TraceBuffer& described,
                                     std::optional<coresight::Framing> told,
                                     std::vector<Problem>& problems);

}  // namespace unspool::snapshot
