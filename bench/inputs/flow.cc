#include "inputs/flow.h"

#include <absl/container/flat_hash_map.h>

#include <map>
#include <tuple>

namespace unspool::bench {
namespace {

constexpr uint64_t kA64Base = 0x400000;
// B.cond reaches 1 MiB, and a byte of the original becomes at most four.
constexpr uint64_t kConditionalReach = 1 << 18;

struct StandIn {
  InstructionKind kind = InstructionKind::kOther;
  bool conditional = false;
  uint64_t target = 0;  // in the original; 0 if it never branched
  bool far = false;     // it becomes a B.cond over a B
  uint64_t address = 0;
};

InstructionKind a64_kind(InstructionKind kind) {
  if (kind <= InstructionKind::kReturn) return kind;
  return is_branch(kind) ? InstructionKind::kIndirectJump : InstructionKind::kOther;
}

uint32_t a64_opcode(InstructionKind kind, bool conditional, uint64_t distance) {
  const auto words = static_cast<uint32_t>(distance / 4);
  switch (kind) {
    case InstructionKind::kJump:
      return conditional ? 0x54000001 | (words & 0x7ffff) << 5 : 0x14000000 | (words & 0x3ffffff);
    case InstructionKind::kCall:
      return 0x94000000 | (words & 0x3ffffff);
    case InstructionKind::kIndirectJump:
      return 0xd61f0200;  // br x16
    case InstructionKind::kIndirectCall:
      return 0xd63f0200;  // blr x16
    case InstructionKind::kReturn:
      return 0xd65f03c0;
    default:
      return 0x91000400;  // add x0, x0, #1
  }
}

std::map<uint64_t, StandIn> lay_out(const Flow& flow) {
  std::vector<uint64_t> targets(flow.blocks.size());
  for (size_t at = 0; at < flow.length(); ++at)
    targets[flow.order[at]] = flow.blocks[flow.order[at + 1]].range.start;

  std::map<uint64_t, StandIn> stand_ins;
  for (size_t i = 0; i < flow.blocks.size(); ++i) {
    const auto& [range, addresses] = flow.blocks[i];
    for (const uint64_t address : addresses) stand_ins.try_emplace(address);
    StandIn& last = stand_ins[addresses.back()];
    last.kind = a64_kind(range.last);
    last.conditional = range.conditional;
    if (range.branched()) last.target = targets[i];
  }
  uint64_t next = kA64Base;
  for (auto& [address, stand_in] : stand_ins) {
    stand_in.far = stand_in.conditional && stand_in.target != 0 &&
                   stand_in.target - address + kConditionalReach >= 2 * kConditionalReach;
    stand_in.address = next;
    next += stand_in.far ? 8 : 4;
  }
  return stand_ins;
}

test::CodeAt assemble(const std::map<uint64_t, StandIn>& stand_ins) {
  test::CodeAt code{kA64Base, {}};
  const auto put = [&](InstructionKind kind, bool conditional, uint64_t target) {
    const uint32_t opcode = a64_opcode(kind, conditional, target - kA64Base - code.bytes.size());
    for (int i = 0; i < 4; ++i) code.bytes.push_back(static_cast<uint8_t>(opcode >> 8 * i));
  };
  for (const auto& [address, in] : stand_ins) {
    if (in.far) put(in.kind, true, in.address + 8);
    put(in.kind, in.conditional && !in.far,
        in.target != 0 ? stand_ins.at(in.target).address : in.address + 8);
  }
  return code;
}

}  // namespace

Flow Flow::of(const Capture& capture, uint64_t most) {
  Flow flow{.space = capture.sources().front().space};
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, bool>, uint32_t> known;
  uint64_t instructions = 0;
  Reader reader = capture.read();
  for (auto batch = reader.next(); batch && instructions < most; batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext) flow.space = element.context().space;
      if (element.kind() != ElementKind::kRange) continue;
      const Range& range = element.range();
      const auto [entry, is_new] =
          known.try_emplace({range.start, range.end, bool{range.taken}}, known.size());
      if (is_new) flow.blocks.push_back({range, capture.code().addresses(flow.space, range)});
      flow.order.push_back(entry->second);
      instructions += range.count;
    }
  }
  return flow;
}

A64Program as_a64(const Flow& flow) {
  const std::map<uint64_t, StandIn> stand_ins = lay_out(flow);
  A64Program program{.code = assemble(stand_ins)};
  std::vector<Flow::Block>& blocks = program.flow.blocks;
  const auto add = [&](std::vector<uint64_t> addresses, InstructionKind kind, bool conditional,
                       bool taken) {
    blocks.push_back({{.start = addresses.front(),
                       .end = addresses.back() + 4,
                       .count = static_cast<uint32_t>(addresses.size()),
                       .isa = Isa::kA64,
                       .last = kind,
                       .last_size = 4,
                       .conditional = conditional,
                       .taken = taken},
                      std::move(addresses)});
  };

  std::vector<uint32_t> firsts;
  for (const auto& [range, original] : flow.blocks) {
    firsts.push_back(static_cast<uint32_t>(blocks.size()));
    std::vector<uint64_t> addresses;
    for (const uint64_t address : original) addresses.push_back(stand_ins.at(address).address);
    const StandIn& last = stand_ins.at(original.back());
    add(std::move(addresses), last.kind, last.conditional, range.taken != last.far);
    if (last.far && range.taken) add({last.address + 4}, last.kind, false, true);
  }
  firsts.push_back(static_cast<uint32_t>(blocks.size()));
  for (const uint32_t block : flow.order)
    for (uint32_t i = firsts[block]; i < firsts[block + 1]; ++i) program.flow.order.push_back(i);
  return program;
}

}  // namespace unspool::bench
