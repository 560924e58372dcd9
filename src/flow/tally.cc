#include "flow/tally.h"

#include <algorithm>

#include "flow/first_spaces.h"

namespace unspool {
namespace {

uint64_t pack_rest(const Range& range) {
  const unsigned flags = unsigned{range.conditional} | unsigned{range.taken} << 1 |
                         unsigned{range.no_path} << 2 | unsigned{range.sample} << 3;
  return uint64_t{range.count} << 32 | static_cast<uint64_t>(range.isa) << 24 |
         static_cast<uint64_t>(range.last) << 16 | uint64_t{range.last_size} << 8 | flags;
}

bool precedes(const RangeCount& a, const RangeCount& b) {
  if (a.space != b.space) return a.space < b.space;
  if (a.range.start != b.range.start) return a.range.start < b.range.start;
  return std::pair(a.range.end, pack_rest(a.range)) < std::pair(b.range.end, pack_rest(b.range));
}

// Both are in order, and so is the sum.
std::vector<RangeCount> summed(std::vector<RangeCount> a, std::vector<RangeCount> b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  std::vector<RangeCount> sum;
  sum.reserve(a.size() + b.size());
  auto next = b.begin();
  for (const RangeCount& each : a) {
    for (; next != b.end() && precedes(*next, each); ++next) sum.push_back(*next);
    sum.push_back(each);
    if (next != b.end() && !precedes(each, *next)) sum.back().count += next++->count;
  }
  sum.insert(sum.end(), next, b.end());
  return sum;
}

}  // namespace

void Tally::add(SpaceId space, const Range& range, int64_t count) {
  recent_
      .try_emplace({space, range.start, range.end, pack_rest(range)}, RangeCount{range, space, 0})
      .first->second.count += count;
}

void Tally::add_all(std::vector<RangeCount> ranges) {
  std::ranges::sort(ranges,
                    [](const RangeCount& a, const RangeCount& b) { return precedes(a, b); });
  size_t kept = 0;
  for (const RangeCount& each : ranges) {
    if (kept != 0 && !precedes(ranges[kept - 1], each)) {
      ranges[kept - 1].count += each.count;
    } else {
      ranges[kept++] = each;
    }
  }
  ranges.resize(kept);
  sorted_ = summed(std::move(sorted_), std::move(ranges));
}

void Tally::add(const Spot& branch, const Spot& target, int64_t count) {
  targets_[{branch.space, branch.address, target.space, target.address}] += count;
}

void Tally::add_next(SpaceId space, const Range& range, std::optional<Spot>& open_branch,
                     int64_t count) {
  add(space, range, count);
  if (!wants_targets_) return;
  if (open_branch) add(*open_branch, {space, range.start}, count);
  open_branch.reset();
  if (range.taken && is_indirect(range.last)) open_branch = {space, range.last_address()};
}

void Tally::sort() {
  std::vector<RangeCount> ranges;
  ranges.reserve(recent_.size());
  for (const auto& [key, entry] : recent_) ranges.push_back(entry);
  recent_.clear();
  add_all(std::move(ranges));
}

void Tally::merge(Tally&& other) {
  other.sort();
  sorted_ = summed(std::move(sorted_), std::move(other.sorted_));
  // Filling a table in another's order clusters badly unless it has room from the start.
  targets_.reserve(std::max(targets_.size(), other.targets_.size()));
  for (const auto& [key, count] : other.targets_) targets_[key] += count;
}

Counts Tally::counts(const CodeMap& code) && {
  sort();
  if (code.space_count() > 1) {
    FirstSpaces first(code);
    bool moved = false;
    for (RangeCount& each : sorted_) {
      const SpaceId space = first.of(each.space, each.range.start, each.range.end);
      moved |= std::exchange(each.space, space) != space;
    }
    if (moved) add_all(std::exchange(sorted_, {}));
    for (const auto& [key, count] : std::exchange(targets_, {})) {
      const auto& [from_space, from, to_space, to] = key;
      add({first.of(from_space, from, from + 1), from}, {first.of(to_space, to, to + 1), to},
          count);
    }
  }

  Counts counts{.ranges = std::move(sorted_)};
  std::erase_if(counts.ranges, [](const RangeCount& each) { return each.count == 0; });
  for (const auto& [key, count] : targets_) {
    const auto& [from_space, from, to_space, to] = key;
    if (count != 0)
      counts.targets.push_back({from, to, from_space, to_space, static_cast<uint64_t>(count)});
  }
  std::ranges::sort(counts.targets, {}, [](const TargetCount& each) {
    return std::tuple(each.from_space, each.from, each.to_space, each.to);
  });
  return counts;
}

}  // namespace unspool
