#pragma once

#include <cstdint>
#include <memory>

#include "code/code_map.h"
#include "flow/rules.h"

namespace unspool {

enum class BlockEnd : uint8_t {
  kWaypoint,   // its last instruction is one that the protocol traces
  kLimit,      // it was cut at the address that was asked for
  kNoCode,     // the images have nothing at range.end
  kUndefined,  // what is at range.end cannot run
  kTooLong,
};

// Straight-line code from an address to the first waypoint, or to where it cannot be followed.
struct Block {
  Range range{};        // as if its last instruction were taken
  uint64_t target = 0;  // these two if that is a direct branch
  Isa target_isa = Isa::kUnknown;
  BlockEnd end = BlockEnd::kWaypoint;
  bool may_fall_through = false;  // false if only "taken" can be traced for the last instruction
};

// The code that the trace has reached, each instruction classified once.
class BlockGraph {
 public:
  static constexpr uint32_t kMaxInstructions = 1U << 17;

  // Starts afresh whenever it has grown to `max_memory` bytes.
  BlockGraph(const CodeMap& code, const Rules& rules, size_t max_memory);
  ~BlockGraph();

  [[nodiscard]] Block at(SpaceId space, Isa isa, uint64_t address);
  // The same, cut short after the instruction that reaches or passes `limit`.
  [[nodiscard]] Block until(SpaceId space, Isa isa, uint64_t address, uint64_t limit);
  // As at(), for a caller who remembers the answer itself.
  [[nodiscard]] Block scan(SpaceId space, Isa isa, uint64_t address,
                           uint64_t max_bytes = UINT64_MAX);

 private:
  struct Caches;

  [[nodiscard]] bool is_waypoint(InstructionKind kind) const;
  [[nodiscard]] bool may_be_predicated(SpaceId space, const Range& range) const;

  const CodeMap& code_;
  Rules rules_;
  size_t max_memory_;
  std::unique_ptr<Caches> caches_;
};

}  // namespace unspool
