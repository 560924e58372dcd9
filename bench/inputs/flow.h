// What a real program ran, kept so that it can be encoded again as another kind of trace.
#pragma once

#include <cstdint>
#include <vector>

#include "encoders/x86_program.h"
#include "support/decoding.h"
#include "unspool/capture.h"

namespace unspool::bench {

struct Flow {
  struct Block {
    Range range;
    std::vector<uint64_t> addresses;
  };

  // The ranges of a capture with one address space, up to about `most` instructions.
  static Flow of(const Capture& capture, uint64_t most = UINT64_MAX);

  // Calls `visit` with each instruction of order[first, last), and returns how many there were.
  // The very last block is there only to say where the one before it went.
  template <typename Visit>
  uint64_t play(size_t first, size_t last, Visit visit) const {
    uint64_t instructions = 0;
    for (size_t at = first; at < last; ++at) {
      const auto& [range, addresses] = blocks[order[at]];
      for (size_t i = 0; i + 1 < addresses.size(); ++i) {
        visit(test::X86Step{addresses[i], addresses[i + 1],
                            static_cast<uint8_t>(addresses[i + 1] - addresses[i])});
      }
      visit(test::X86Step{addresses.back(),
                          range.branched() ? blocks[order[at + 1]].range.start : range.end,
                          range.last_size, range.last, range.conditional, range.taken});
      instructions += range.count;
    }
    return instructions;
  }
  [[nodiscard]] size_t length() const { return order.size() - 1; }

  std::vector<Block> blocks;
  std::vector<uint32_t> order;
  SpaceId space = 0;  // the last one
};

struct A64Program {
  Flow flow;
  test::CodeAt code;
};

// A program with the same branches, taken the same way: an A64 instruction stands for each one
// that ran. Debian has no AArch64 build of a large program that another machine can install.
A64Program as_a64(const Flow& flow);

}  // namespace unspool::bench
