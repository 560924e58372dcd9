#include "flow/block_graph.h"

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "base/word_hash.h"
#include "code/isa/x86_shapes.h"

namespace unspool {
namespace {

// Zeros are valid instructions in most sets, but no program runs this many in a row.
bool is_zeroed(Bytes bytes) {
  return bytes.size() >= 16 && (load<uint64_t>(bytes.data()) | load<uint64_t>(&bytes[8])) == 0;
}

}  // namespace

struct BlockGraph::Caches {
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, Block, WordHash> blocks;  // address and mode
  X86Shapes shapes;
};

BlockGraph::BlockGraph(const CodeMap& code, const Rules& rules, size_t max_memory)
    : code_(code), rules_(rules), max_memory_(max_memory), caches_(std::make_unique<Caches>()) {}

BlockGraph::~BlockGraph() = default;

Block BlockGraph::at(SpaceId space, Isa isa, uint64_t address) {
  auto& blocks = caches_->blocks;
  if (blocks.capacity() * sizeof(*blocks.begin()) > max_memory_)
    blocks = decltype(caches_->blocks)();
  const auto [entry, is_new] =
      blocks.try_emplace({address, space << 4 | static_cast<uint32_t>(isa)});
  if (is_new) entry->second = scan(space, isa, address);
  return entry->second;
}

Block BlockGraph::until(SpaceId space, Isa isa, uint64_t address, uint64_t limit) {
  const Block whole = at(space, isa, address);
  const uint64_t size = whole.range.end - address;
  const uint64_t wanted = limit - address;
  if (size < wanted || (size == wanted && whole.end == BlockEnd::kWaypoint)) return whole;
  return scan(space, isa, address, wanted);
}

Block BlockGraph::scan(SpaceId space, Isa isa, uint64_t address, uint64_t max_bytes) {
  Block block{.range = {.start = address, .end = address, .isa = isa, .taken = true}};
  Range& range = block.range;
  const auto ended = [&block](BlockEnd end) {
    block.end = end;
    return block;
  };

  Bytes bytes;
  unsigned predicated = 0;
  while (range.end - address < max_bytes) {
    if (range.count == kMaxInstructions) return ended(BlockEnd::kTooLong);
    if (bytes.size() < kMaxInstructionSize) bytes = code_.bytes(space, range.end);
    const Instruction instruction =
        bytes.size() < kMaxInstructionSize ? code_.instruction(space, isa, range.end)
        : isa == Isa::kX86_64              ? caches_->shapes.classify(bytes, range.end)
                                           : classify(isa, bytes, range.end);
    if (instruction.validity == Validity::kCut) return ended(BlockEnd::kNoCode);
    if (instruction.validity == Validity::kUndefined || is_zeroed(bytes)) {
      return ended(BlockEnd::kUndefined);
    }

    bytes = bytes.subspan(std::min<size_t>(instruction.size, bytes.size()));
    range.end += instruction.size;
    ++range.count;
    range.last = instruction.kind;
    range.last_size = instruction.size;
    range.conditional = instruction.conditional || predicated != 0;
    predicated = predicated != 0 ? predicated - 1 : instruction.predicates;
    if (is_waypoint(instruction.kind)) {
      block.target = instruction.target;
      block.target_isa = instruction.target_isa;
      // Some ETMs trace a branch to the next instruction as not taken, which comes to the same.
      const bool to_next = rules_.traced == Traced::kWaypoints && !is_indirect(range.last) &&
                           block.target == range.end && block.target_isa == isa;
      block.may_fall_through =
          range.conditional || !is_branch(range.last) || to_next || may_be_predicated(space, range);
      return ended(BlockEnd::kWaypoint);
    }
  }
  return ended(BlockEnd::kLimit);
}

bool BlockGraph::is_waypoint(InstructionKind kind) const {
  return is_branch(kind) || (rules_.waypoints & kind_bit(kind)) != 0 ||
         rules_.traced == Traced::kInstructions;
}

// A block can start inside an IT block, after an exception or a sync point. T32 cannot be read
// backwards with certainty, so anything near enough that looks like an IT earns the benefit of
// doubt.
bool BlockGraph::may_be_predicated(SpaceId space, const Range& range) const {
  constexpr unsigned kLongestItBlock = 4;
  if (range.isa != Isa::kT32 || range.count > kLongestItBlock) return false;
  const unsigned reach = 2 + 4 * (kLongestItBlock - range.count);
  for (unsigned back = 2; back <= reach; back += 2) {
    const Instruction earlier = code_.instruction(space, Isa::kT32, range.start - back);
    if (earlier.validity == Validity::kCut || earlier.predicates >= range.count) return true;
  }
  return false;
}

}  // namespace unspool
