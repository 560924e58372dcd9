#include "analysis/diff/search.h"

namespace unspool::diff {

std::optional<Search::Match> Search::near(size_t reach, bool across_gaps) {
  for (size_t index = 0; index <= reach && !text_.peek(index).is_end(); ++index) {
    std::optional<Match> found = find(index, reach);
    if (found || !across_gaps) return found;
  }
  return std::nullopt;
}

std::optional<Search::Match> Search::far() {
  size_t index = 0;
  return find(index, SIZE_MAX);
}

// Searches one stretch of the text, from `index`, which is left at the last step that was tried.
std::optional<Search::Match> Search::find(size_t& index, size_t reach) {
  if (!pattern_.peek(1).runs() || !pattern_.peek(2).runs()) return std::nullopt;
  size_t length = 0;
  size_t longest_miss = kEvidence;
  for (; text_.peek(index + 1).runs(); ++index) {
    if (index - length > reach) return std::nullopt;
    if (index - length > kWindow) {
      text_.pop(index - length);
      index = length;
    }
    const Step step = text_.peek(index);
    if (length >= longest_miss && step != pattern_.peek(1 + length)) {
      longest_miss = length;
      near_miss_(length, index);
    }
    while (length != 0 && step != pattern_.peek(1 + length)) length = border(length);
    if (step != pattern_.peek(1 + length)) continue;
    ++length;
    if (length == kLongestPattern || !pattern_.peek(length + 2).runs())
      return match(index + 1 - length, length);
  }
  // The text stops, perhaps part of the way through the pattern.
  if (length > longest_miss) return match(index - length, length);
  return std::nullopt;
}

// The most steps that both begin and end the pattern's first `length`, short of all.
size_t Search::border(size_t length) {
  while (borders_.size() <= length) {
    const Step last = pattern_.peek(borders_.size());
    uint32_t shorter = borders_.back();
    while (shorter != 0 && last != pattern_.peek(1 + shorter)) shorter = borders_[shorter];
    borders_.push_back(last == pattern_.peek(1 + shorter) ? shorter + 1 : 0);
  }
  return borders_[length];
}

Search::Match Search::match(size_t skip, size_t length) {
  Match result{skip};
  const size_t period = length - border(length);
  if (2 * period > length) return result;
  for (size_t i = 0; i < period; ++i) result.loop.push_back(pattern_.peek(1 + i).key);
  return result;
}

}  // namespace unspool::diff
