// Remembers what a phrase did to a stack, so that the next time costs one look-up.
//
// Stacks are numbered, and a shortcut leads from one number to another. It is made by watching
// CallStack and Tally do the work once. Taking it touches neither: they are brought up to date only
// when a phrase has no shortcut.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/calls/call_stack.h"
#include "analysis/profile/phrase_shelf.h"
#include "analysis/profile/tally.h"
#include "base/word_hash.h"

namespace unspool::profile {

class Shortcuts {
 public:
  Shortcuts(PhraseShelf& shelf, Tally& tally, uint64_t trace_bytes);

  // Runs a passage on a stack whose calls go straight to `strand`, with no time.
  void follow(CallStack& stack, Strand& strand, const PhraseShelf::Store& store,
              std::span<const uint32_t> names);
  // Gives the tally what it is owed, and forgets all.
  void flush();

 private:
  using Step = PhraseShelf::Step;
  // All that tells one node from another.
  using Key = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;
  static constexpr uint32_t kNoNode = 0;
  // In uses of a shortcut, which is what the balance counts.
  static constexpr int64_t kCostOfMaking = 3;
  static constexpr int64_t kMostBalance = 1 << 19;

  // A stack, as its innermost frame on another. A root has no frames, and is of one context.
  struct Node {
    uint32_t parent;
    uint32_t depth;
    Footing footing;
    Frame frame;
  };
  struct Shortcut {
    uint64_t from;  // a node and a gist
    uint32_t to;
    uint32_t times;   // that it has been taken
    uint64_t starts;  // the sum of Strand::instructions at those times
    uint32_t first_change;
    uint16_t changes;
    uint8_t calls;
    uint8_t credit;  // CallStack's
  };
  using Pair = std::array<Shortcut, 2>;  // a cache line

  static Key key_of(const Node& node);
  [[nodiscard]] Pair& pair_of(uint64_t from) const {
    return pairs_.get()[from * 0x9e3779b97f4a7c15 >> shift_];
  }
  const Step* skip(CallStack& stack, Strand& strand, uint32_t& node, const Step* first,
                   const Step* end);
  uint32_t run(CallStack& stack, Strand& strand, uint32_t node, uint32_t gist);
  uint32_t locate(const Track& track, const Strand& strand);
  uint32_t number(const Node& node);
  void pay(const Shortcut& shortcut);

  PhraseShelf& shelf_;
  Tally& tally_;
  size_t pair_count_;
  unsigned shift_;
  std::shared_ptr<Pair> pairs_;
  std::vector<Change> changes_;
  std::vector<Node> nodes_{1};
  absl::flat_hash_map<Key, uint32_t, WordHash> numbers_;
  std::vector<uint32_t> path_;  // by depth, the nodes of the stack as it was last located
  size_t sure_ = 0;             // so many of them cannot have changed
  int64_t balance_ = kMostBalance;
};

}  // namespace unspool::profile
