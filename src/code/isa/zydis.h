#pragma once

#include <Zydis/Zydis.h>

#include "code/isa/instruction.h"

namespace unspool {

// `isa` is one of the x86 modes.
[[nodiscard]] inline ZydisDecoder make_x86_decoder(Isa isa) {
  ZydisDecoder decoder;
  if (isa == Isa::kX86_64)
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  else if (isa == Isa::kX86_32)
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
  else
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
  // MPX is gone from processors, where its encodings, even the malformed ones, are NOPs.
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
  return decoder;
}

[[nodiscard]] Instruction classify_decoded_x86(const ZydisDecodedInstruction& decoded, Isa isa,
                                               uint64_t address);

}  // namespace unspool
