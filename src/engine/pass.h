#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "engine/stitcher.h"
#include "flow/passage.h"

namespace unspool {

// Every recording, whole.
std::vector<Portion> whole_portions(const CaptureData& capture);

// One pass over a stored capture: the threads, and a stream of batches for each lane.
class Pass {
 public:
  // With `lane_per_source` false, all sources follow each other in lane 0.
  Pass(const std::shared_ptr<const CaptureData>& capture, const ReadOptions& options, bool counting,
       bool lane_per_source)
      : Pass(capture, options, counting, lane_per_source, whole_portions(*capture)) {}
  Pass(std::shared_ptr<const CaptureData> capture, const ReadOptions& options, bool counting,
       bool lane_per_source, std::vector<Portion> portions);

  [[nodiscard]] size_t lanes() const { return stitchers_.size(); }
  // Never an empty batch. It is valid until the lane is next read.
  std::optional<Batch> next(size_t lane);
  // Takes a lane a few megabytes on at most, whether or not that gives elements.
  std::optional<Milestone> advance(size_t lane);
  [[nodiscard]] Account account() const { return ledger_.account(); }
  // Runs a counting pass to its end.
  Counts count();

 private:
  uint64_t total_bytes_;
  Job job_;
  std::function<void(uint64_t, uint64_t)> progress_;
  Ledger ledger_;
  Scheduler scheduler_;
  std::deque<Stitcher> stitchers_;
  std::vector<Unfolder> unfolders_;
};

}  // namespace unspool
