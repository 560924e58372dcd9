#include "engine/stitcher.h"

#include <algorithm>

namespace unspool {
namespace {

constexpr size_t kBatchElements = 1024;
// Counting gives few elements, so this is what lets a caller show progress.
constexpr uint64_t kBatchBytes = 4 << 20;

}  // namespace

std::optional<Milestone> Stitcher::next() {
  if (task_) scheduler_.retire(lane_, std::move(task_), true);
  output_.clear();

  if (!feed_ || (position_ == segment_.end && !segment_.last())) {
    std::unique_ptr<Task> task = scheduler_.take(lane_);
    if (!task) return std::nullopt;
    segment_ = task->segment;
    position_ = segment_.begin;
    if (!feed_ && segment_.portion->start) feed_.emplace(*segment_.portion->start);
    if (!feed_) feed_.emplace(segment_.recording->protocol->decoder(job_.options));
    if (task->done) {
      task_ = std::move(task);
      if (adopt()) return deliver(*task_->output, task_->reached);
    }
  }

  const Recording& recording = *segment_.recording;
  Worker& worker = scheduler_.worker();
  const uint64_t reached =
      worker.decode(*feed_, recording, position_, std::min(segment_.end, position_ + kBatchBytes),
                    output_, kBatchElements);
  if (reached == recording.bytes->end()) {
    feed_->finish(worker.walker(*recording.protocol, output_), recording.fault_after,
                  recording.bytes->begin());
    ledger_.add_idle(reached - std::clamp(feed_->end(), recording.bytes->begin(), reached));
  }
  if (reached == segment_.portion->end) feed_.reset();
  return deliver(output_, reached);
}

bool Stitcher::adopt() {
  // A recording's first segment starts from a fresh decoder whoever decodes it.
  const bool accepted = segment_.first() || *task_->entry == *feed_;
  if (!segment_.first()) ledger_.add_segment(accepted);
  if (accepted) {
    feed_ = std::move(task_->exit);
    return true;
  }
  if (job_.counting) {
    scheduler_.worker().decode_unseen(*task_->entry, *segment_.recording, segment_.begin,
                                      task_->reached, -1);
  }
  scheduler_.retire(lane_, std::move(task_), false);
  return false;
}

Milestone Stitcher::deliver(const Output& output, uint64_t reached) {
  ledger_.add(segment_.source, output.gaps());
  ledger_.add_scanned(reached - position_);
  position_ = reached;
  return {segment_.portion, position_, &output};
}

}  // namespace unspool
