// The little that GDB has to be told of a processor: its name, and which register is the PC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "code/elf_file.h"
#include "unspool/element.h"

namespace unspool::replay {

struct Machine {
  std::string_view architecture;  // as GDB names it; empty to leave that to the executable
  unsigned pc = 0;                // its number in GDB's default set of registers
  unsigned word = 0;              // bytes
  bool big_endian = false;
  bool has_btrace = false;

  // As a register's value is sent.
  [[nodiscard]] std::string spell(uint64_t value) const;
  [[nodiscard]] std::string spell_unknown() const { return std::string(size_t{2} * word, 'x'); }
};

// By the instruction set if that is one that is walked, and otherwise by the executable.
[[nodiscard]] std::optional<Machine> find_machine(Isa isa, const ElfFile* executable);

}  // namespace unspool::replay
