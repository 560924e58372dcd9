#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "code/isa/instruction.h"

namespace unspool {

// classify() for a lot of x86-64 code. All about an instruction but a branch's target follows from
// its bytes before any SIB byte, displacement or immediate, and a program has only a few thousand
// such shapes, so they are kept in a trie.
class X86Shapes {
 public:
  // Without the target.
  [[nodiscard]] Instruction classify(Bytes bytes) {
    uint16_t node = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      node = nodes_[node][bytes[at]];
      if (node == 0) break;
      if (node < kFirstShape) continue;
      const Shape& shape = shapes_[node - kFirstShape];
      if (size_t{shape.size} + 4 > bytes.size()) break;
      Instruction instruction = shape.instruction();
      if (shape.sib_decides) instruction.size += sib_displacement(bytes[at + 1]);
      return instruction;
    }
    return learn(bytes);
  }
  // With the target, of at least kMaxInstructionSize bytes.
  [[nodiscard]] Instruction classify(Bytes bytes, uint64_t address) {
    Instruction instruction = classify(bytes);
    if (instruction.target_isa == Isa::kUnknown) return instruction;
    // A direct branch ends in its displacement. Only those without prefixes are worth knowing here.
    const uint8_t* end = bytes.data() + instruction.size;
    const bool is_near = bytes[0] == 0xe8 || bytes[0] == 0xe9 || bytes[0] == 0x0f;
    if (!is_near && instruction.size != 2) return unspool::classify(Isa::kX86_64, bytes, address);
    instruction.target =
        address + instruction.size +
        (is_near ? sign_extend(load<uint32_t>(end - 4), 32) : sign_extend(end[-1], 8));
    return instruction;
  }

 private:
  static constexpr uint16_t kFirstShape = 0x4000;

  struct Shape {
    Validity validity;
    uint8_t size;
    InstructionKind kind;
    bool conditional;
    Isa target_isa;
    bool sib_decides;  // whether there is a displacement, which is then not in `size`

    bool operator==(const Shape&) const = default;
    [[nodiscard]] Instruction instruction() const {
      return {.validity = validity,
              .size = size,
              .kind = kind,
              .conditional = conditional,
              .target_isa = target_isa};
    }
  };

  static uint8_t sib_displacement(uint8_t sib) { return (sib & 7) == 5 ? 4 : 0; }
  Instruction learn(Bytes bytes);

  std::vector<std::array<uint16_t, 256>> nodes_{1};
  std::vector<Shape> shapes_;
};

}  // namespace unspool
