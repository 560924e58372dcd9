// Processes share a kernel and often a program, and each change to one's mappings is a new address
// space. So what is remembered about code is tied not to a space but to a ground: the mappings that
// it was read from, in one instruction set. It serves every space that has those.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "base/word_hash.h"
#include "code/code_map.h"

namespace unspool {

// A `mode` is a mode_tag().
class Grounds {
 public:
  // It holds nowhere.
  static constexpr uint32_t kNone = 0;

  explicit Grounds(const CodeMap& code);

  // Of the mapping that has all of [start, end); kNone if no one mapping does.
  uint32_t of(uint32_t mode, uint64_t start, uint64_t end);
  // One that holds in this mode alone.
  uint32_t only(uint32_t mode);
  // One that holds where both do, as they must in `mode`.
  uint32_t both(uint32_t a, uint32_t b, uint32_t mode);
  bool holds(uint32_t ground, uint32_t mode);

  // By ground: the latest mode that it was seen to hold in. A hot loop checks this, and leaves
  // holds() to the slow path. A new ground makes it stale.
  [[nodiscard]] const uint32_t* stamps() const { return stamps_.data(); }
  [[nodiscard]] size_t size() const { return stamps_.size(); }
  void clear();

 private:
  struct Ground {
    MappingInfo mapping;  // if it has no parts, and is not of one mode alone
    std::array<uint32_t, 2> parts{};
    bool alone = false;
  };
  struct Recent {
    uint32_t ground = kNone;
    uint64_t start = 0;
    uint64_t end = 0;
  };
  using Key = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t>;

  uint32_t intern(const Key& key, const Ground& ground, uint32_t mode);
  [[nodiscard]] bool includes(uint32_t whole, uint32_t part) const;

  const CodeMap& code_;
  std::vector<Ground> grounds_;
  std::vector<uint32_t> stamps_;
  absl::flat_hash_map<Key, uint32_t, WordHash> indices_;
  std::array<Recent, 2> recent_;  // the latest first: a program and a library
};

}  // namespace unspool
