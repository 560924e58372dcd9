// Works out how little of a capture has to be decoded for its Selection.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/seek/trail.h"

namespace unspool {

// Which of a source's elements a Selection's threads and time admit.
class Gate {
 public:
  Gate(const CaptureData& capture, uint32_t source);

  [[nodiscard]] bool admits_thread(uint32_t thread) const;
  [[nodiscard]] bool admits(const Standing& standing) const {
    if (capture_->selection.time) {
      if (!standing.time) return false;
      if (standing.time->value < start || standing.time->value > end) return false;
    }
    return admits_thread(standing.context ? standing.context->thread : first_thread_);
  }

  uint64_t start;  // the wanted time, in this source's ticks
  uint64_t end;

 private:
  const CaptureData* capture_;
  uint32_t first_thread_;
};

struct Plan {
  struct Start {
    uint64_t cell = 0;
    Standing standing;
    // If the source was sought in by time: its first and last timestamps.
    uint64_t earliest = UINT64_MAX;
    uint64_t latest = 0;
  };

  std::vector<Portion> portions;
  std::vector<Start> starts;  // by source
  // It numbers the instructions that the gates admit, of which `passed` lie before the portions.
  InstructionSpan window;
  uint64_t passed = 0;
};

// `options` are those of the Pass that will decode the portions. Throws Error for a window that
// can hold nothing.
Plan make_plan(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options);

}  // namespace unspool
