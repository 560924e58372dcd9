#include "replay/machine.h"

#include <elf.h>

#include <algorithm>

#include "replay/packets.h"

namespace unspool::replay {
namespace {

// From `maintenance print remote-registers`.
std::optional<unsigned> pc_register(uint16_t machine) {
  switch (machine) {
    case EM_RISCV:
      return 32;
    case EM_PARISC:
      return 33;
    case EM_MIPS:
      return 37;
    case EM_PPC:
    case EM_PPC64:
    case EM_ALPHA:
      return 64;
    case EM_SPARC:
    case EM_SPARC32PLUS:
      return 68;
    case EM_SPARCV9:
      return 80;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string Machine::spell(uint64_t value) const {
  std::string bytes;
  for (unsigned i = 0; i < word; ++i) bytes += static_cast<char>(value >> (8 * i));
  if (big_endian) std::ranges::reverse(bytes);
  return in_hex(bytes);
}

std::optional<Machine> find_machine(Isa isa, const ElfFile* executable) {
  const Bytes header = executable != nullptr ? executable->contents().bytes() : Bytes();
  const bool big_endian = !header.empty() && header[EI_DATA] == ELFDATA2MSB;
  switch (isa) {
    case Isa::kX86_64:
      return Machine{.architecture = "i386:x86-64", .pc = 16, .word = 8, .has_btrace = true};
    case Isa::kX86_32:
      return Machine{.architecture = "i386", .pc = 8, .word = 4, .has_btrace = true};
    case Isa::kX86_16:
      return Machine{.architecture = "i8086", .pc = 8, .word = 4, .has_btrace = true};
    case Isa::kA64:
      return Machine{"aarch64", 32, 8, big_endian};
    case Isa::kA32:
    case Isa::kT32:
    case Isa::kThumbEE:
    case Isa::kJazelle:
      return Machine{"arm", 15, 4, big_endian};
    default:
      break;
  }
  const auto pc = executable != nullptr ? pc_register(executable->machine()) : std::nullopt;
  if (!pc) return std::nullopt;
  return Machine{"", *pc, header[EI_CLASS] == ELFCLASS64 ? 8U : 4U, big_endian};
}

}  // namespace unspool::replay
