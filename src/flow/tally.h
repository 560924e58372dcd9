#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "base/word_hash.h"
#include "code/code_map.h"
#include "flow/output.h"
#include "unspool/counts.h"

namespace unspool {

// How often each range ran, and where indirect branches went. A negative count takes back work that
// turned out to be wrong.
class Tally {
 public:
  explicit Tally(bool wants_targets = false) : wants_targets_(wants_targets) {}

  [[nodiscard]] bool wants_targets() const { return wants_targets_; }
  void add(SpaceId space, const Range& range, int64_t count);
  // Adds ranges that are mostly not there yet, without looking each one up.
  void add_all(std::vector<RangeCount> ranges);
  void add(const Spot& branch, const Spot& target, int64_t count);
  // Adds a range that ran just after the one that left `open_branch`, and updates that.
  void add_next(SpaceId space, const Range& range, std::optional<Spot>& open_branch, int64_t count);
  void merge(Tally&& other);
  // Puts what it has in order now, so that a merge has less to do.
  void sort();

  // Without the account.
  [[nodiscard]] Counts counts(const CodeMap& code) &&;

 private:
  bool wants_targets_;
  std::vector<RangeCount> sorted_;
  // By space, start, end, and the rest of the range packed into a word.
  absl::flat_hash_map<std::tuple<SpaceId, uint64_t, uint64_t, uint64_t>, RangeCount, WordHash>
      recent_;
  absl::flat_hash_map<std::tuple<SpaceId, uint64_t, SpaceId, uint64_t>, int64_t, WordHash> targets_;
};

}  // namespace unspool
