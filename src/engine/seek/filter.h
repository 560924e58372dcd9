// Selection by process, thread, time and instruction number. What a Plan cannot rule out is
// decoded, and the rest is dropped. Where the flow is cut, a Boundary says so, as if tracing had
// been filtered.
#pragma once

#include <memory>
#include <optional>

#include "capture/capture_data.h"
#include "engine/batch_stream.h"
#include "unspool/capture.h"

namespace unspool {

[[nodiscard]] inline bool selects_by_number(const Selection& selection) {
  return selection.instructions || selection.last;
}

[[nodiscard]] inline bool selects_parts(const Selection& selection) {
  return selection.pid || selection.tid || selection.time || selects_by_number(selection);
}

// Throws Error at the end if capture->selection has admitted nothing.
std::unique_ptr<BatchStream> select_parts(const std::shared_ptr<const CaptureData>& capture,
                                          const ReadOptions& options);

// From the first of a source's instructions that is selected to the last, numbered from the start
// of a cell of its Trail.
struct Reach {
  uint64_t cell = 0;
  std::optional<InstructionSpan> instructions;  // `to` may be left open
};

Reach find_reach(const std::shared_ptr<const CaptureData>& capture, uint32_t source,
                 ReadOptions options);

}  // namespace unspool
