#include "code/isa/x86_shapes.h"

#include <algorithm>

#include "code/isa/classifiers.h"
#include "code/isa/zydis.h"

namespace unspool {

namespace {

// Moves of segment, control and debug registers, and MPX, can be invalid for a REX prefix's sake.
bool lacks_some_registers(const ZydisDecodedInstruction& decoded) {
  const uint8_t opcode = decoded.opcode;
  if (decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) return opcode == 0x8c || opcode == 0x8e;
  return decoded.opcode_map == ZYDIS_OPCODE_MAP_0F && opcode >= 0x1a && opcode <= 0x23 &&
         opcode != 0x1f;
}

}  // namespace

Instruction X86Shapes::learn(Bytes bytes) {
  ZydisDecoder decoder = make_x86_decoder(Isa::kX86_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  ZydisDecodedInstruction decoded;
  const bool known =
      !bytes.empty() && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(),
                                                                   bytes.size(), &decoded));
  Instruction shape =
      known ? classify_decoded_x86(decoded, Isa::kX86_64, 0) : classify_x86(Isa::kX86_64, bytes, 0);
  shape.target = 0;
  if (!known || nodes_.size() + kMaxInstructionSize >= kFirstShape ||
      decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)  // its opcode comes last
    return shape;

  const bool has_rex = (decoded.attributes & ZYDIS_ATTRIB_HAS_REX) != 0;
  if (has_rex && lacks_some_registers(decoded)) return shape;

  size_t size = decoded.length;
  if (decoded.raw.imm[0].size != 0) size = decoded.raw.imm[0].offset;
  if (decoded.raw.disp.size != 0) size = decoded.raw.disp.offset;
  // In the later encodings a SIB byte can make an instruction invalid, and so can four bytes more.
  const bool skips_sib = (decoded.attributes & ZYDIS_ATTRIB_HAS_SIB) != 0 &&
                         decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                         size_t{decoded.length} + 4 <= kMaxInstructionSize;
  if (skips_sib) size = decoded.raw.sib.offset;
  const bool sib_decides = skips_sib && decoded.raw.modrm.mod == 0;
  uint16_t node = 0;
  for (size_t at = 0; at + 1 < size; ++at) {
    const uint8_t byte = bytes[at];
    if (nodes_[node][byte] == 0) {
      // What follows a REX prefix is the same whichever registers it selects.
      const size_t alike = has_rex && at == decoded.raw.rex.offset ? 8 : 1;
      std::fill_n(&nodes_[node][byte / alike * alike], alike, static_cast<uint16_t>(nodes_.size()));
      nodes_.emplace_back();
    }
    node = nodes_[node][byte];
    if (node >= kFirstShape) return shape;
  }
  uint16_t& leaf = nodes_[node][bytes[size - 1]];
  if (leaf != 0) return shape;
  const int displacement = sib_decides ? sib_displacement(bytes[size]) : 0;
  const Shape learnt{shape.validity,   static_cast<uint8_t>(shape.size - displacement),
                     shape.kind,       shape.conditional,
                     shape.target_isa, sib_decides};
  const auto same = std::ranges::find(shapes_, learnt);
  leaf = static_cast<uint16_t>(kFirstShape + (same - shapes_.begin()));
  if (same == shapes_.end()) shapes_.push_back(learnt);
  return shape;
}

}  // namespace unspool
