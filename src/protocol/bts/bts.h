// Intel Branch Trace Store, and the block lists that GDB makes of it.
#pragma once

#include "base/bytes.h"
#include "protocol/registry.h"

namespace unspool::bts {

// Records of from, to and flags, oldest first. Settings: BITS, the width of each (64, or 32); ISA,
// if no ELF file gives it; and the PC where execution stopped.
std::shared_ptr<const Protocol> make_protocol(const Settings& settings,
                                              std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork guesswork();

// Straight-line code, as GDB describes it.
struct CodeBlock {
  uint64_t begin = 0;  // 0 if unknown
  uint64_t end = 0;    // the address of its last instruction

  bool operator==(const CodeBlock&) const = default;
};

// CodeBlocks as they lie in memory, oldest first. The newest one's last instruction has not run.
// Setting: ISA.
std::shared_ptr<const Protocol> make_block_protocol(const Settings& settings,
                                                    std::shared_ptr<const Sideband> sideband);

// As ProtocolType::ring_record. Without BITS, it goes by the look of the first records.
[[nodiscard]] uint64_t ring_record(Bytes records, Settings& settings);

}  // namespace unspool::bts
