#include "analysis/counts/image_flow.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/counts/sum_alike.h"
#include "analysis/places.h"
#include "code/code_map.h"

namespace unspool {
namespace {

// A system call comes back to the next instruction, as if it were any other.
bool goes_on(const Range& range) {
  return !range.branched() || range.last == InstructionKind::kFarCall;
}

uint64_t last_offset(const ImageCounts& image, const Range& range) {
  if (range.last_size != 0) return range.last_address();
  const auto [code, space, address] = image.place(range.start);
  Range placed = range;
  placed.start = address;
  placed.end = address + (range.end - range.start);
  const std::vector<uint64_t> addresses = code->addresses(space, placed);
  return range.start + (addresses.empty() ? 0 : addresses.back() - address);
}

void sum_straights(std::vector<Straight>& ranges) {
  sum_alike(ranges, [](const Straight& each) {
    return std::tuple(each.first, each.last, each.after_call);
  });
}

// From the code that was in memory, which a patch may have changed from the file's.
uint64_t direct_target(const ImageCounts& image, const Range& range) {
  const auto [code, space, address] = image.place(range.last_address());
  const CodeMap& map = CodeMap::of(*code);
  const Instruction branch = map.instruction(space, range.isa, address);
  if (branch.kind != range.last) return kOutside;
  const std::optional<MappingInfo> from = map.named_mapping(space, address);
  if (!from) return kOutside;
  const std::optional<MappingInfo> to = branch.target >= from->start && branch.target < from->end
                                            ? from
                                            : map.named_mapping(space, branch.target);
  return to && to->image == from->image ? file_offset(*to, branch.target) : kOutside;
}

// Passes through the image in the order of its addresses, and hands the ranges that are still open
// from each end to the start that is there.
class RangeJoiner {
 public:
  RangeJoiner(const ImageCounts& image, std::span<const TakenBranch> branches)
      : image_(image), arrivals_(branches.begin(), branches.end()) {
    std::ranges::sort(arrivals_, {}, &TakenBranch::to);
  }

  // All the ranges that have one start.
  void add(std::span<const ImageRange> group) {
    uint64_t total = 0;
    for (const auto& [range, count] : group) total += range.sample ? 0 : count;
    Open open = arrive(group.front().range.start, total);
    // Those that go on come last, so that the last of them takes what is left without a copy.
    for (const bool going_on : {false, true})
      for (const auto& [range, count] : group)
        if (!range.sample && goes_on(range) == going_on) leave(range, open.take(count));
  }

  JoinedFlow finish() && {
    for (const auto& [end, waiting] : waiting_) close(waiting.open, waiting.last);
    sum_straights(flow_.ranges);
    return std::move(flow_);
  }

 private:
  // Ranges whose `last` is not yet known.
  struct Open {
    std::vector<Straight> parts;
    uint64_t total = 0;

    void add(const Straight& part) {
      if (part.count != 0) parts.push_back(part);
      total += part.count;
    }

    Open take(uint64_t count) {
      if (count == total) return std::exchange(*this, {});
      Open taken;
      total -= count;
      while (taken.total < count) {
        Straight part = parts.back();
        part.count = std::min(part.count, count - taken.total);
        taken.add(part);
        if ((parts.back().count -= part.count) == 0) parts.pop_back();
      }
      return taken;
    }
  };

  // What ended just before an offset.
  struct Waiting {
    Open open;
    uint64_t last = 0;
    uint64_t calls = 0;
  };

  Open arrive(uint64_t start, uint64_t total) {
    uint64_t jumps = 0;
    uint64_t returns = 0;
    for (; next_ < arrivals_.size() && arrivals_[next_].to <= start; ++next_)
      if (const TakenBranch& branch = arrivals_[next_]; branch.to == start)
        (branch.returns ? returns : jumps) += branch.count;
    const uint64_t unexplained = total - std::min(total, jumps + returns);

    Open open;
    uint64_t calls = 0;
    for (auto at = waiting_.begin(); at != waiting_.end() && at->first <= start;
         at = waiting_.erase(at)) {
      Waiting& waiting = at->second;
      if (at->first == start) {
        open = waiting.open.take(std::min(waiting.open.total, unexplained));
        calls = waiting.calls;
      }
      close(waiting.open, waiting.last);
    }
    if (unexplained > open.total)
      flow_.entries.push_back({kOutside, start, unexplained - open.total});
    const uint64_t fresh = total - open.total;
    const uint64_t after_call = std::min(calls, fresh - std::min(fresh, jumps));
    open.add({.first = start, .count = after_call, .after_call = true});
    open.add({.first = start, .count = fresh - after_call});
    return open;
  }

  void leave(const Range& range, Open open) {
    if (!goes_on(range)) {
      if (is_call(range.last)) waiting_[range.end].calls += open.total;
      return close(open, last_offset(image_, range));
    }
    Waiting& waiting = waiting_[range.end];
    waiting.last = last_offset(image_, range);
    if (waiting.open.parts.size() < open.parts.size()) std::swap(waiting.open, open);
    for (const Straight& part : open.parts) waiting.open.add(part);
  }

  void close(const Open& open, uint64_t last) {
    for (const Straight& part : open.parts)
      flow_.ranges.push_back({part.first, last, part.count, part.after_call});
  }

  const ImageCounts& image_;
  std::vector<TakenBranch> arrivals_;
  size_t next_ = 0;
  std::map<uint64_t, Waiting> waiting_;
  JoinedFlow flow_;
};

}  // namespace

std::vector<Straight> straight_ranges(const ImageCounts& image) {
  std::vector<Straight> result;
  for (const auto& [range, count] : image.ranges)
    if (!range.sample) result.push_back({range.start, last_offset(image, range), count});
  sum_straights(result);
  return result;
}

std::vector<TakenBranch> taken_branches(const CountSum& sum, uint32_t image) {
  const ImageCounts& counts = sum.images()[image];
  std::vector<ImageRange> exits;
  for (const ImageRange& each : counts.ranges)
    if (!each.range.sample && !goes_on(each.range) &&
        each.range.last != InstructionKind::kExceptionReturn)
      exits.push_back(each);
  sum_alike(exits, [](const ImageRange& each) { return each.range.last_address(); });

  std::vector<TakenBranch> result;
  auto target = counts.targets.begin();
  for (const auto& [range, count] : exits) {
    const uint64_t from = range.last_address();
    if (!is_indirect(range.last)) {
      result.push_back({from, direct_target(counts, range), count});
      continue;
    }
    const bool returns = range.last == InstructionKind::kReturn;
    uint64_t inside = 0;
    for (; target != counts.targets.end() && target->from <= from; ++target) {
      if (target->from != from || target->to_image != image) continue;
      result.push_back({from, target->to, target->count, returns});
      inside += target->count;
    }
    if (inside < count) result.push_back({from, kOutside, count - inside, returns});
  }
  return result;
}

JoinedFlow join_ranges(const ImageCounts& image, std::span<const TakenBranch> branches) {
  RangeJoiner joiner(image, branches);
  for (std::span<const ImageRange> rest = image.ranges; !rest.empty();) {
    size_t size = 1;
    while (size < rest.size() && rest[size].range.start == rest[0].range.start) ++size;
    joiner.add(rest.first(size));
    rest = rest.subspan(size);
  }
  return std::move(joiner).finish();
}

}  // namespace unspool
