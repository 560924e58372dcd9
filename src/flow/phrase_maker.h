#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <vector>

#include "base/word_hash.h"
#include "flow/block_graph.h"
#include "flow/phrase.h"
#include "flow/run_table.h"
#include "flow/tape.h"

namespace unspool {

// Works phrases out. It makes none for packets that do anything unusual, so faults and changes of
// instruction set are the Walker's alone.
class PhraseMaker {
 public:
  PhraseMaker(BlockGraph& blocks, const Rules& rules, const Alphabet& alphabet, PhraseStore& store,
              Grounds& grounds);

  // The phrase, but for its `symbols`, of packets at `address` in a mode_tag(). It may be of
  // only the first few. `symbols` end with one for a target or with kMoreFollow, unless nothing is
  // known of what follows. `top` is a FlatStack's. Null if there is none, and else valid until the
  // next call.
  Phrase* make(uint64_t address, uint32_t mode, Bytes symbols, uint64_t target,
               const uint64_t* top);
  [[nodiscard]] SpaceId space_of(uint32_t leg) const {
    return tag_space(grounds_.stamps()[nodes_[leg / 2].ground]);
  }

 private:
  class Draft;

  // A block. Its legs are at twice its index and the one after; the first block is no real one.
  struct Node {
    uint64_t target;
    uint32_t ground;
    InstructionKind last;
    bool sound : 1;  // it ends in a waypoint, and stays in its instruction set
    bool takes_outcome : 1;
    bool may_fall_through : 1;
    bool pushes : 1;
  };
  // A node's first leg, above two flags. Most nodes are plain direct branches, and a phrase gets
  // through those by their links alone.
  using Link = uint32_t;
  static constexpr Link kPlain = 1;
  static constexpr Link kSilent = 2;  // always taken, with no outcome
  static constexpr unsigned kLinkShift = 2;

  struct Entrance {
    uint64_t address;
    uint32_t ground;
    Link link;
  };

  const Entrance& enter(uint64_t address);
  Link link_to(uint64_t address, uint32_t ground);
  [[nodiscard]] uint32_t ground_of(uint32_t leg) const { return nodes_[leg / 2].ground; }

  BlockGraph& blocks_;
  Rules rules_;
  const Alphabet& alphabet_;
  PhraseStore& store_;
  Grounds& grounds_;
  std::vector<Node> nodes_;
  std::vector<Link> links_;  // where each leg leads; 0 until needed, and if to another ground
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, Link, WordHash> by_address_;  // and ground

  std::array<Entrance, 2048>
      recent_{};  // by a hash of the address: one cache miss in place of three

  uint32_t mode_ = 0;
  uint32_t last_leg_ = 0;  // of the latest phrase, if it leads straight to that one's `next`
  alignas(Phrase) std::array<uint64_t, Phrase::kMaxWords> made_{};
};

}  // namespace unspool
