#include "code/program.h"

#include <fmt/core.h>

#include <stdexcept>

#include "support/process.h"

namespace unspool::test {

uint32_t load_elf(CodeMap& code, const std::string& path, std::optional<uint64_t> address) {
  const uint32_t image = code.add_image({path, path}, Buffer::map(path));
  code.map_elf(0, image, address);
  return image;
}

void load_raw(CodeMap& code, uint64_t address, std::vector<uint8_t> bytes) {
  const uint64_t end = address + bytes.size();
  code.map(0, {address, end, 0, code.add_image({"raw"}, Buffer(std::move(bytes)))});
}

uint64_t address_of(const std::string& path, const std::string& symbol) {
  for (const std::string& line : lines(output_of({"llvm-nm-19", path})))
    if (line.ends_with(" " + symbol)) return std::stoull(line, nullptr, 16);
  throw std::runtime_error("no symbol " + symbol);
}

std::string symbol_at(const Code& code, uint64_t address) {
  const std::optional<Symbol> symbol = code.symbol(0, address);
  if (!symbol) return "";
  return fmt::format("{}+{}/{}", symbol->name, address - symbol->start,
                     symbol->end - symbol->start);
}

}  // namespace unspool::test
