#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace unspool {

// Sorts `items` by `key`, and sums the `count` of those that have one key. The first `sorted` are
// in order already.
template <typename Item, typename Key>
void sum_alike(std::vector<Item>& items, Key key, size_t sorted = 0) {
  if (sorted == items.size()) return;
  const auto middle = items.begin() + static_cast<ptrdiff_t>(sorted);
  if (!std::ranges::is_sorted(middle, items.end(), {}, key))
    std::ranges::stable_sort(middle, items.end(), {}, key);
  std::ranges::inplace_merge(items, middle, {}, key);
  size_t last = 0;
  for (size_t i = 1; i < items.size(); ++i) {
    if (key(items[last]) == key(items[i]))
      items[last].count += items[i].count;
    else
      items[++last] = items[i];
  }
  items.resize(last + 1);
}

}  // namespace unspool
