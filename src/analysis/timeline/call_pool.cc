#include "analysis/timeline/call_pool.h"

#include <algorithm>
#include <functional>

#include "analysis/log_scale.h"
#include "base/bytes.h"

namespace unspool::timeline {
namespace {

constexpr int64_t kStillOpen = INT64_MAX;
constexpr size_t kBusyLane = 1 << 15;

// By time and, where a coarse clock cannot tell calls apart, by instructions.
uint64_t rank(const Bar& call) {
  constexpr unsigned kInstructionBits = 16;
  const uint64_t time = static_cast<uint64_t>(call.end) - static_cast<uint64_t>(call.start);
  return std::min(time, low_mask(63 - kInstructionBits)) << kInstructionBits |
         std::min<uint64_t>(call.instructions, low_mask(kInstructionBits));
}

constexpr unsigned kFineBits = 8;
using RankClasses = LogScale<kFineBits>;
constexpr size_t kClasses = (64 - kFineBits) << kFineBits;

bool survives(const Bar& call, uint64_t least, size_t& ties, int64_t& longest_folded) {
  const uint64_t own = rank(call);
  if (own > least) return true;
  if (own == least && ties != 0) {
    --ties;
    return true;
  }
  longest_folded = std::max(longest_folded, call.end - call.start);
  return false;
}

}  // namespace

CallPool::CallPool(size_t capacity) : capacity_(capacity), histogram_(kClasses) {}

void CallPool::enter(uint32_t lane, uint32_t function, int64_t time, bool interpolated,
                     uint64_t instructions) {
  if (lane >= lanes_.size()) {
    lanes_.resize(lane + 1);
    open_.resize(lane + 1);
  }
  const auto depth = static_cast<uint32_t>(open_[lane].size());
  open_[lane].push_back({lanes_[lane].size(), instructions});
  std::vector<Bar>& calls = lanes_[lane];
  // Room costs nothing until it is used, and moving a busy lane costs much.
  if (calls.size() == calls.capacity() && calls.size() >= kBusyLane) [[unlikely]]
    calls.reserve(std::min(16 * calls.size(), 2 * capacity_));
  calls.push_back({time, kStillOpen, function, depth, 0, interpolated});
}

void CallPool::leave(uint32_t lane, int64_t time, bool interpolated, uint64_t instructions) {
  const Open open = open_[lane].back();
  open_[lane].pop_back();
  std::vector<Bar>& calls = lanes_[lane];
  Bar& call = calls[open.index];
  call.end = time;
  call.instructions =
      static_cast<uint32_t>(std::min<uint64_t>(instructions - open.instructions, UINT32_MAX));
  call.interpolated |= interpolated;
  ++seen_;
  if (rank(call) < least_ && open.index + 1 == calls.size()) {
    longest_folded_ = std::max(longest_folded_, call.end - call.start);
    calls.pop_back();
    return;
  }
  longest_ = std::max(longest_, call.end - call.start);
  ++histogram_[RankClasses::bucket_of(rank(call))];
  if (++size_ > capacity_ + capacity_ / 2) prune();
}

bool CallPool::cancel(uint32_t lane) {
  if (open_[lane].back().index + 1 != lanes_[lane].size()) return false;
  lanes_[lane].pop_back();
  open_[lane].pop_back();
  return true;
}

CallPool::Cut CallPool::cut(size_t count) const {
  if (count >= size_) return {};
  // The histogram tells which class the cut is in, and only that one need be looked at closely.
  size_t edge = kClasses - 1;
  for (; count > histogram_[edge]; --edge) count -= histogram_[edge];
  const uint64_t low = RankClasses::least_in(edge);
  const uint64_t width = RankClasses::width_of(edge);
  std::vector<uint64_t> ranks;
  ranks.reserve(histogram_[edge]);
  for (const std::vector<Bar>& calls : lanes_) {
    for (const Bar& call : calls)
      if (rank(call) - low < width && call.end != kStillOpen) ranks.push_back(rank(call));
  }
  const auto last = ranks.begin() + static_cast<ptrdiff_t>(count - 1);
  std::nth_element(ranks.begin(), last, ranks.end(), std::greater());
  return {*last, static_cast<size_t>(std::count(ranks.begin(), last + 1, *last))};
}

void CallPool::prune() {
  Cut rule = cut(capacity_);
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    std::vector<Bar>& calls = lanes_[lane];
    size_t kept = 0;
    for (const Bar& call : calls) {
      if (call.end == kStillOpen) {
        open_[lane][call.depth].index = kept;
      } else if (!survives(call, rule.rank, rule.ties, longest_folded_)) {
        --histogram_[RankClasses::bucket_of(rank(call))];
        continue;
      }
      calls[kept++] = call;
    }
    calls.resize(kept);
    // Or each thread in turn would keep room for all the calls.
    if (calls.capacity() > 4 * kept) calls.shrink_to_fit();
  }
  size_ = capacity_;
  least_ = std::max(least_, rule.rank + 1);
}

CallPool::Choice CallPool::longest(size_t count) const {
  if (count == 0) return {{}, longest_};
  Cut rule = cut(count);
  Choice choice{Lanes(lanes_.size()), longest_folded_};
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    choice.lanes[lane].reserve(std::min(count, lanes_[lane].size()));
    for (const Bar& call : lanes_[lane]) {
      if (survives(call, rule.rank, rule.ties, choice.longest_folded))
        choice.lanes[lane].push_back(call);
    }
  }
  return choice;
}

}  // namespace unspool::timeline
