#pragma once

#include <string>
#include <vector>

#include "code/code_map.h"
#include "support/compile.h"
#include "support/files.h"

namespace unspool::test {

// Maps an ELF file in space 0, and returns its image.
uint32_t load_elf(CodeMap& code, const std::string& path, std::optional<uint64_t> address = {});
void load_raw(CodeMap& code, uint64_t address, std::vector<uint8_t> bytes);

// By llvm-nm.
uint64_t address_of(const std::string& path, const std::string& symbol);

// "name+offset/size", or "" where there is no symbol.
std::string symbol_at(const Code& code, uint64_t address);

}  // namespace unspool::test
