#include "analysis/profile/shortcuts.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/pages.h"

namespace unspool::profile {
namespace {

constexpr size_t kMostPairs = 1 << 17;
constexpr uint64_t kTraceBytesPerPair = 256;
constexpr size_t kMostNodes = 1 << 17;
constexpr size_t kMostChanges = 1 << 21;

constexpr uint64_t two_halves(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

}  // namespace

Shortcuts::Shortcuts(PhraseShelf& shelf, Tally& tally, uint64_t trace_bytes)
    : shelf_(shelf),
      tally_(tally),
      pair_count_(
          std::bit_ceil(std::clamp<uint64_t>(trace_bytes / kTraceBytesPerPair, 256, kMostPairs))),
      shift_(64 - std::countr_zero(pair_count_)),
      pairs_(std::static_pointer_cast<Pair>(allocate_pages(pair_count_ * sizeof(Pair), 0))) {}

void Shortcuts::follow(CallStack& stack, Strand& strand, const PhraseShelf::Store& store,
                       std::span<const uint32_t> names) {
  if (shelf_.full() || nodes_.size() > kMostNodes || changes_.size() > kMostChanges) flush();
  const std::span<const Step> steps = shelf_.add(stack.track.source, store, names);
  // What the last phrase leads to may never run, so it cannot be settled there.
  const Step* const last = &steps.back();
  if (balance_ > 0) {
    sure_ = 0;
    tally_.notes = &changes_;
    uint32_t node = kNoNode;
    for (const Step* at = steps.data(); at != last;) {
      node = run(stack, strand, node, at->gist);
      at = skip(stack, strand, node, at + 1, last);
    }
    tally_.notes = nullptr;
    balance_ = std::min(balance_, kMostBalance);
  } else {
    // Stacks hardly ever come again, as in a search through a tree. It is tried now and then.
    balance_ += std::ssize(steps) / 8 + 1;
    for (const Step& step : steps.first(steps.size() - 1)) {
      const std::span<const Element> ranges = shelf_.ranges(step.gist);
      stack.run(ranges.data(), ranges.data() + ranges.size());
    }
  }
  const std::span<const Element> ranges = shelf_.unabridged(store, names.back());
  stack.run(ranges.data(), ranges.data() + ranges.size());
}

// Takes shortcuts as far as there are any, and gives the first step that is left.
const Shortcuts::Step* Shortcuts::skip(CallStack& stack, Strand& strand, uint32_t& node,
                                       const Step* const first, const Step* const end) {
  if (node == kNoNode) return first;
  const uint64_t start = strand.instructions(stack.track.position());
  uint64_t now = start;
  uint64_t calls = 0;
  uint64_t credit = 0;
  uint32_t reached = node;
  const Step* at = first;
  for (; at != end; ++at) {
    const uint64_t from = two_halves(at->gist, reached);
    Pair& pair = pair_of(from);
    Shortcut& shortcut = pair[pair[0].from != from ? 1 : 0];
    if (shortcut.from != from) break;
    ++shortcut.times;
    shortcut.starts += now;
    now += at->instructions;
    calls += shortcut.calls;
    credit += shortcut.credit;
    reached = shortcut.to;
  }
  if (at == first) return at;
  balance_ += at - first;
  node = reached;

  const size_t depth = nodes_[node].depth;
  size_t kept = depth;
  path_.resize(depth + 1, kNoNode);
  for (; path_[kept] != reached; reached = nodes_[reached].parent) path_[kept--] = reached;
  sure_ = path_.size();
  for (size_t open = stack.track.frames.size(); open > kept; --open) tally_.drop(strand);
  stack.skip_to(shelf_.ranges(at[-1].gist).back().range().end, kept, now - start, credit);
  for (const uint32_t each : std::span(path_).subspan(kept + 1)) {
    stack.track.frames.push_back(nodes_[each].frame);
    Tally::put(strand, nodes_[each].footing);
  }
  strand.add_calls(calls);
  return at;
}

// Runs a phrase from `node`, makes a shortcut if it can, and gives the node that it comes to.
uint32_t Shortcuts::run(CallStack& stack, Strand& strand, uint32_t node, uint32_t gist) {
  const size_t first_change = changes_.size();
  const uint64_t surprises = stack.surprises();
  const uint64_t credit = stack.credit();
  const uint32_t bottom = node != kNoNode ? path_[1] : kNoNode;
  auto depth = std::ssize(stack.track.frames);
  tally_.notes_position = stack.track.position();
  const std::span<const Element> ranges = shelf_.ranges(gist);
  stack.run(ranges.data(), ranges.data() + ranges.size());

  const std::span<const Change> changes = std::span(changes_).subspan(first_change);
  auto lowest = depth;
  uint8_t calls = 0;
  bool all_kept = true;
  for (const Change& change : changes) {
    depth += change.leaves ? -1 : 1;
    lowest = std::min(lowest, depth);
    calls += change.calls ? 1 : 0;
    all_kept &= tally_.result.arcs[change.arc].to != Stack::kNotKept;
  }
  // The innermost frame can change without being left.
  sure_ = std::min<size_t>(sure_, std::max<ptrdiff_t>(lowest, 0));
  const uint32_t to =
      shelf_.settles(gist) && stack.is_settled() ? locate(stack.track, strand) : kNoNode;
  balance_ -= to != kNoNode ? kCostOfMaking : 0;

  // The outermost frame has its thread's cost, and markers under it, so no shortcut touches it.
  if (node == kNoNode || to == kNoNode || lowest < 1 || path_[1] != bottom || !all_kept ||
      stack.surprises() != surprises || changes.size() > UINT8_MAX) {
    changes_.resize(first_change);
    return to;
  }
  const uint64_t from = two_halves(gist, node);
  Pair& pair = pair_of(from);
  // The less used goes, or else the older.
  if (pair[0].times <= pair[1].times) std::swap(pair[0], pair[1]);
  pay(pair[1]);
  pair[1] = {.from = from,
             .to = to,
             .first_change = static_cast<uint32_t>(first_change),
             .changes = static_cast<uint16_t>(changes.size()),
             .calls = calls,
             .credit = static_cast<uint8_t>(stack.credit() - credit)};
  return to;
}

Shortcuts::Key Shortcuts::key_of(const Node& node) {
  const Frame& frame = node.frame;
  const uint32_t flags = static_cast<uint32_t>(frame.entered) << 16 |
                         static_cast<uint32_t>(frame.role) << 8 | uint32_t{frame.resumed} << 3 |
                         uint32_t{frame.away} << 2 | uint32_t{frame.adrift} << 1 |
                         uint32_t{node.footing.across_gap};
  return {two_halves(node.parent, node.footing.arc), frame.return_address, frame.landing,
          two_halves(frame.replaced, flags)};
}

uint32_t Shortcuts::number(const Node& node) {
  const auto [entry, is_new] = numbers_.try_emplace(key_of(node), nodes_.size());
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

uint32_t Shortcuts::locate(const Track& track, const Strand& strand) {
  const size_t depth = track.frames.size();
  if (depth == 0 || strand.footing(0).stack == Stack::kNotKept) return kNoNode;
  path_.resize(depth + 1, kNoNode);
  if (sure_ == 0) {
    path_[sure_++] =
        number({.frame = {.return_address = track.index,
                          .landing = two_halves(track.context.space, track.context.thread)}});
  }
  for (; sure_ <= depth; ++sure_) {
    const Node node{path_[sure_ - 1], static_cast<uint32_t>(sure_), strand.footing(depth - sure_),
                    track.frames[sure_ - 1]};
    if (key_of(node) != key_of(nodes_[path_[sure_]])) path_[sure_] = number(node);
  }
  return path_[depth];
}

void Shortcuts::pay(const Shortcut& shortcut) {
  if (shortcut.times != 0)
    tally_.repeat(std::span(changes_).subspan(shortcut.first_change, shortcut.changes),
                  shortcut.times, shortcut.starts);
}

void Shortcuts::flush() {
  for (Pair& pair : std::span(pairs_.get(), pair_count_)) {
    for (const Shortcut& shortcut : pair) pay(shortcut);
    pair = {};
  }
  changes_.clear();
  nodes_.resize(1);
  numbers_.clear();
  path_.clear();
  shelf_.clear();
}

}  // namespace unspool::profile
