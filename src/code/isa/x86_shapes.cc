#include "code/isa/x86_shapes.h"

#include "code/isa/classifiers.h"
#include "code/isa/zydis.h"

namespace unspool {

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
      kFirstShape + shapes_.size() > UINT16_MAX ||
      decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)  // its opcode comes last
    return shape;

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
  for (const uint8_t byte : bytes.first(size - 1)) {
    if (nodes_[node][byte] == 0) {
      nodes_[node][byte] = static_cast<uint16_t>(nodes_.size());
      nodes_.emplace_back();
    }
    node = nodes_[node][byte];
    if (node >= kFirstShape) return shape;
  }
  uint16_t& leaf = nodes_[node][bytes[size - 1]];
  if (leaf != 0) return shape;
  leaf = static_cast<uint16_t>(kFirstShape + shapes_.size());
  const int displacement = sib_decides ? sib_displacement(bytes[size]) : 0;
  shapes_.push_back({shape.validity, static_cast<uint8_t>(shape.size - displacement), shape.kind,
                     shape.conditional, shape.target_isa, sib_decides});
  return shape;
}

}  // namespace unspool
