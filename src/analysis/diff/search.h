// Finds where the steps that follow a gap in one run come in the other, by Knuth, Morris and
// Pratt's method, which never goes back in the run that it searches.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/diff/strand.h"

namespace unspool::diff {

// A gap can cut the steps on either side of it, so the pattern is those between: from its strand's
// second step, up to the last but one before its next gap.
class Search {
 public:
  static constexpr size_t kLongestPattern = 1 << 16;
  static constexpr size_t kWindow = 1 << 18;
  // Fewer steps than this agree by chance too often.
  static constexpr size_t kEvidence = 64;

  struct Match {
    size_t skip;  // steps of the text that come before it
    // If it is rounds of a loop, which could as well be later ones: the keys of a round.
    std::vector<uint64_t> loop;
  };
  // `length` steps agreed, no fewer than at any place before, and the text's at `index` did not.
  using NearMiss = std::function<void(size_t length, size_t index)>;

  Search(Strand& pattern, Strand& text, NearMiss near_miss)
      : pattern_(pattern), text_(text), near_miss_(std::move(near_miss)) {}

  // The first match that skips at most `reach` steps. It pops nothing.
  [[nodiscard]] std::optional<Match> near(size_t reach, bool across_gaps);
  // The first before the text's next gap, popping what it passes.
  [[nodiscard]] std::optional<Match> far();

 private:
  std::optional<Match> find(size_t& index, size_t reach);
  size_t border(size_t length);
  Match match(size_t skip, size_t length);

  Strand& pattern_;
  Strand& text_;
  NearMiss near_miss_;
  std::vector<uint32_t> borders_ = {0, 0};  // by length; worked out only as far as is needed
};

}  // namespace unspool::diff
