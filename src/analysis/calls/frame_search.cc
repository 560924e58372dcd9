#include "analysis/calls/frame_search.h"

namespace unspool {

std::optional<size_t> FrameIndex::innermost(By by, uint64_t value, size_t below) {
  catch_up();
  const auto found = innermost_.find({by, value});
  if (found == innermost_.end()) return std::nullopt;
  for (uint32_t at = found->second; at != kNone; at = entries_[at].outer)
    if (entries_[at].frame < below) return entries_[at].frame;
  return std::nullopt;
}

void FrameIndex::catch_up() {
  for (; !entries_.empty() && entries_.back().frame >= valid_; entries_.pop_back()) {
    const Entry& entry = entries_.back();
    if (entry.outer == kNone)
      innermost_.erase(entry.key);
    else
      innermost_[entry.key] = entry.outer;
  }
  for (; valid_ < frames_.size(); ++valid_) {
    const Frame& frame = frames_[valid_];
    if (frame.entered == Entered::kInlined) continue;
    const bool exception = frame.entered == Entered::kException;
    add(By::kFamily, functions_[frame.function].family);
    if (exception) add(By::kException, 0);
    if (frame.return_address != Frame::kNoReturn)
      add(exception ? By::kExceptionAddress : By::kReturnAddress, frame.return_address);
    if (frame.landing != Frame::kNoReturn) add(By::kLanding, frame.landing);
  }
}

void FrameIndex::add(By by, uint64_t value) {
  uint32_t& innermost = innermost_.try_emplace({by, value}, kNone).first->second;
  entries_.push_back({{by, value}, static_cast<uint32_t>(valid_), innermost});
  innermost = static_cast<uint32_t>(entries_.size() - 1);
}

void SuspendedStacks::add(const std::vector<Frame>& frames) {
  const std::vector<Way> ways = ways_back(frames, next_serial_);
  if (ways.empty()) return;
  ways_.insert(ways.begin(), ways.end());
  stacks_.emplace(next_serial_++, frames);
  frames_ += frames.size();
  while (stacks_.size() > kMaxStacks || !room_.hold(frames_)) remove(stacks_.begin()->first);
}

std::vector<Frame> SuspendedStacks::take(uint64_t address, size_t reach) {
  const auto best = ways_.lower_bound({address, 0, 0, 0});
  if (best == ways_.end()) return {};
  const auto [found, down, serial, remaining] = *best;
  if (found != address || down >= reach) return {};
  std::vector<Frame> frames = remove(serial);
  frames.resize(remaining);
  return frames;
}

std::vector<SuspendedStacks::Way> SuspendedStacks::ways_back(const std::vector<Frame>& frames,
                                                             uint64_t serial) {
  std::vector<Way> ways;
  for (size_t i = frames.size(), down = 0; i-- > 0 && down < kReach && ways.size() < 2 * kReach;) {
    const Frame& frame = frames[i];
    if (frame.entered == Entered::kInlined) continue;
    if (frame.landing != Frame::kNoReturn) ways.emplace_back(frame.landing, 0, serial, i + 1);
    if (frame.return_address != Frame::kNoReturn && i != 0)
      ways.emplace_back(frame.return_address, down, serial, i);
    if (frame.role != Role::kSwitch) ++down;  // AArch64's swapcontext calls setcontext
  }
  return ways;
}

std::vector<Frame> SuspendedStacks::remove(uint64_t serial) {
  std::vector<Frame> frames = std::move(stacks_.extract(serial).mapped());
  for (const Way& way : ways_back(frames, serial)) ways_.erase(way);
  frames_ -= frames.size();
  return frames;
}

}  // namespace unspool
