#include "intel/harness.h"

#include <elf.h>

namespace unspool::test {

std::string elf_of(const std::vector<uint8_t>& code, uint64_t address, uint16_t machine) {
  constexpr size_t kCodeOffset = 0x1000;
  const struct {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
  } headers = {{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                .e_type = ET_EXEC,
                .e_machine = machine,
                .e_version = EV_CURRENT,
                .e_entry = address,
                .e_phoff = sizeof(Elf64_Ehdr),
                .e_ehsize = sizeof(Elf64_Ehdr),
                .e_phentsize = sizeof(Elf64_Phdr),
                .e_phnum = 1},
               {PT_LOAD, PF_R | PF_X, kCodeOffset, address, address, code.size(), code.size(), 1}};
  std::string file(reinterpret_cast<const char*>(&headers), sizeof headers);
  file.resize(kCodeOffset);
  return file.append(as_text(code));
}

std::string as_utf16(std::string_view text) {
  std::string wide = "\xff\xfe";
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

std::string refusal(const std::string& input, const OpenOptions& options) {
  try {
    Capture::open(input, options);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

std::string problems_of(const Capture& capture) {
  std::string text;
  for (const Problem& problem : capture.problems()) text += problem.message() + "\n";
  return text;
}

}  // namespace unspool::test
