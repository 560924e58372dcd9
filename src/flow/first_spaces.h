#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "base/word_hash.h"
#include "code/code_map.h"

namespace unspool {

// Finds the first space that has the same code at the same address as a given one. Counts are put
// there, since which space a thread kept them under depends on what it happened to decode first.
class FirstSpaces {
 public:
  explicit FirstSpaces(const CodeMap& code);

  // `space` itself unless one mapping has all of [start, end).
  SpaceId of(SpaceId space, uint64_t start, uint64_t end);

 private:
  const CodeMap& code_;
  // By image and by how far it is moved: the spaces that map it themselves, in order.
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, std::vector<SpaceId>, WordHash> spaces_;
  struct {
    SpaceId space = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    SpaceId first = 0;
  } latest_;
};

}  // namespace unspool
