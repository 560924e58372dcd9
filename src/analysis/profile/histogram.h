#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "analysis/log_scale.h"

namespace unspool::profile {

// Counts values in buckets: one for each below 128, and then 64 for each doubling. The middle of a
// bucket is thus within 1/128 of all that is in it, and two histograms add without further loss.
class Histogram {
 public:
  void add(uint64_t value) {
    ++count_of(Scale::bucket_of(value));
    ++count_;
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
  }

  void add(const Histogram& other) {
    for (size_t i = 0; i < other.counts_.size(); ++i)
      count_of(other.first_ + i) += other.counts_[i];
    count_ += other.count_;
    least_ = std::min(least_, other.least_);
    most_ = std::max(most_, other.most_);
  }

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t least() const { return least_; }
  [[nodiscard]] uint64_t most() const { return most_; }
  [[nodiscard]] bool would_be_most(uint64_t value) const { return value > most_ || count_ == 0; }

  // The least value that `percent` of all are no greater than. There must be one.
  [[nodiscard]] uint64_t percentile(unsigned percent) const {
    const uint64_t rank = (count_ * percent + 99) / 100;
    if (rank >= count_) return most_;
    size_t index = 0;
    for (uint64_t seen = counts_[0]; seen < rank; seen += counts_[index]) ++index;
    const size_t bucket = first_ + index;
    return std::clamp(Scale::least_in(bucket) + Scale::width_of(bucket) / 2, least_, most_);
  }

 private:
  using Scale = LogScale<6>;

  uint64_t& count_of(size_t bucket) {
    if (bucket - first_ >= counts_.size()) [[unlikely]] {
      if (counts_.empty()) first_ = bucket;
      if (bucket < first_) counts_.insert(counts_.begin(), first_ - bucket, 0);
      first_ = std::min(first_, bucket);
      counts_.resize(std::max(counts_.size(), bucket - first_ + 1));
    }
    return counts_[bucket - first_];
  }

  std::vector<uint64_t> counts_;  // from the lowest bucket that is used to the highest
  size_t first_ = 0;
  uint64_t count_ = 0;
  uint64_t least_ = UINT64_MAX;
  uint64_t most_ = 0;
};

}  // namespace unspool::profile
