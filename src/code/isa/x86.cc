// x86 in its three modes. Zydis gives the length and the mnemonic.
#include "code/isa/classifiers.h"
#include "code/isa/zydis.h"

namespace unspool {
namespace {

using enum InstructionKind;

InstructionKind kind_of(const ZydisDecodedInstruction& decoded) {
  const uint8_t opcode = decoded.opcode;
  const bool far_pointer = decoded.raw.modrm.reg == 3 || decoded.raw.modrm.reg == 5;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      if (opcode == 0xe8) return kCall;
      return opcode == 0x9a || far_pointer ? kFarCall : kIndirectCall;
    case ZYDIS_MNEMONIC_JMP:
      if (opcode == 0xe9 || opcode == 0xeb) return kJump;
      return opcode == 0xea || far_pointer ? kFarJump : kIndirectJump;
    case ZYDIS_MNEMONIC_RET:
      return opcode == 0xc2 || opcode == 0xc3 ? kReturn : kExceptionReturn;
    // INTO is not here: it leaves no trace unless it traps, and then it is traced as a trap.
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_VMCALL:
      return kFarCall;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_RSM:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
      return kExceptionReturn;
    // Its operand is where an abort goes, and an abort is traced as an event.
    case ZYDIS_MNEMONIC_XBEGIN:
      return kOther;
    default:  // Jcc, JrCXZ and LOOP are all that is left with a relative immediate
      return decoded.raw.imm[0].is_relative ? kJump : kOther;
  }
}

uint64_t target_of(const ZydisDecodedInstruction& decoded, Isa isa, uint64_t address) {
  const uint64_t target = address + decoded.length + decoded.raw.imm[0].value.u;
  if (isa == Isa::kX86_64) return target;
  if (decoded.operand_width != 16) return static_cast<uint32_t>(target);
  if (isa == Isa::kX86_32) return static_cast<uint16_t>(target);
  // A trace gives linear addresses, and IP wraps within a segment whose base it does not give. A
  // short jump is taken not to wrap, and a near one to be in a segment aligned to 64 KiB.
  const bool is_short = decoded.raw.imm[0].size == 8;
  return is_short && target <= UINT32_MAX ? target : replace_low(address, target, 16);
}

}  // namespace

Instruction classify_x86(Isa isa, Bytes bytes, uint64_t address) {
  ZydisDecoder decoder = make_x86_decoder(isa);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  if (bytes.empty()) return kCutInstruction;
  ZydisDecodedInstruction decoded;
  const ZyanStatus status =
      ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &decoded);
  if (status == ZYDIS_STATUS_NO_MORE_DATA) return kCutInstruction;
  if (!ZYAN_SUCCESS(status))
    return isa == Isa::kX86_64 ? classify_newer_x86(bytes) : kUndecodableX86;
  return classify_decoded_x86(decoded, isa, address);
}

Instruction classify_decoded_x86(const ZydisDecodedInstruction& decoded, Isa isa,
                                 uint64_t address) {
  Instruction result{.size = decoded.length, .kind = kind_of(decoded)};
  if (result.kind == kJump || result.kind == kCall) {
    result.conditional = result.kind == kJump && decoded.mnemonic != ZYDIS_MNEMONIC_JMP;
    result.target_isa = isa;
    result.target = target_of(decoded, isa, address);
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_UD0 || decoded.mnemonic == ZYDIS_MNEMONIC_UD1 ||
      decoded.mnemonic == ZYDIS_MNEMONIC_UD2)
    result.validity = Validity::kUndefined;
  return result;
}

}  // namespace unspool
