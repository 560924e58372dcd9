// Selection by process, thread and time. These change within a source, so all of it is decoded and
// the rest is dropped. Where the flow is cut, a Boundary says so, as if tracing had been filtered.
#pragma once

#include <memory>

#include "capture/capture_data.h"
#include "engine/batch_stream.h"
#include "unspool/capture.h"

namespace unspool {

[[nodiscard]] inline bool selects_parts(const Selection& selection) {
  return selection.pid || selection.tid || selection.time;
}

// Throws Error at the end if capture->selection has admitted nothing.
std::unique_ptr<BatchStream> select_parts(const std::shared_ptr<const CaptureData>& capture,
                                          const ReadOptions& options);

}  // namespace unspool
