#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/ledger.h"
#include "engine/scheduler.h"

namespace unspool {

// How far a lane has come.
struct Milestone {
  const Portion* portion;
  uint64_t offset;       // the bytes before it are decoded
  const Output* output;  // what those since the last Milestone gave; it defers
};

// Hands out one lane's elements in order. It holds the true state of the decoding, and takes a
// segment that was decoded ahead only if that started from the same state.
class Stitcher {
 public:
  Stitcher(const Job& job, Scheduler& scheduler, size_t lane, Ledger& ledger)
      : job_(job), scheduler_(scheduler), lane_(lane), ledger_(ledger) {
    output_.defers = true;
  }

  // Valid until the next call. Its output can be empty; nothing means the end.
  std::optional<Milestone> next();

 private:
  bool adopt();
  Milestone deliver(const Output& output, uint64_t reached);

  const Job& job_;
  Scheduler& scheduler_;
  size_t lane_;
  Ledger& ledger_;

  std::unique_ptr<Task> task_;  // if its output was the last batch
  Segment segment_;
  uint64_t position_ = 0;
  std::optional<Feed> feed_;  // at position_; none between recordings
  Output output_;
};

}  // namespace unspool
