#include "code/elf_file.h"

#include <absl/strings/escaping.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

#include <algorithm>

namespace unspool {
namespace {

constexpr size_t kMaxElfHeaders = 1 << 20;
constexpr uint64_t kMaxElfTableBytes = 1 << 30;

// libelf sets all sections up as it opens a file. A large number of them is in the first one's
// size.
bool has_too_many_sections(const Buffer& contents) {
  const auto number = [&](uint64_t offset, size_t size) {
    const Bytes bytes = contents.part(offset, size).bytes();
    std::vector<uint8_t> digits(bytes.begin(), bytes.end());
    if (load_all(contents.part(EI_DATA, 1).bytes()) == ELFDATA2MSB) std::ranges::reverse(digits);
    return load_all(digits);
  };
  const size_t word = number(EI_CLASS, 1) == ELFCLASS64 ? 8 : 4;
  const uint64_t table = number(24 + 2 * word, word);
  return table != 0 && number(36 + 3 * word, 2) == 0 &&
         number(table + 8 + 3 * word, word) > kMaxElfHeaders;
}

bool is_overlong_table(const GElf_Shdr& header) {
  return header.sh_size > kMaxElfTableBytes &&
         (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM ||
          header.sh_type == SHT_REL || header.sh_type == SHT_RELA);
}

}  // namespace

std::optional<ElfFile> ElfFile::open(Buffer contents) {
  if (!as_text(contents.bytes()).starts_with(ELFMAG) || has_too_many_sections(contents))
    return std::nullopt;
  // libelf reads headers in place, so they must be aligned.
  if (reinterpret_cast<uintptr_t>(contents.bytes().data()) % alignof(Elf64_Ehdr) != 0)
    contents = Buffer({contents.bytes().begin(), contents.bytes().end()});
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);

  ElfFile file;
  file.contents_ = std::move(contents);
  const std::string_view text = as_text(file.contents_.bytes());
  file.elf_.reset(elf_memory(const_cast<char*>(text.data()), text.size()), elf_end);
  GElf_Ehdr header;
  if (gelf_getehdr(file.handle(), &header) == nullptr) return std::nullopt;
  file.machine_ = header.e_machine;
  file.type_ = header.e_type;
  file.entry_ = header.e_entry;
  file.cut_headers_ = header.e_phoff > text.size() ||
                      uint64_t{header.e_phnum} * header.e_phentsize > text.size() - header.e_phoff;
  file.read_segments();
  file.read_sections();
  return file;
}

void ElfFile::read_segments() {
  size_t count = 0;
  if (elf_getphdrnum(handle(), &count) != 0) return;
  count = std::min(count, kMaxElfHeaders);
  GElf_Phdr header;
  for (size_t i = 0; i < count && gelf_getphdr(handle(), static_cast<int>(i), &header); ++i)
    if (header.p_type == PT_LOAD && header.p_filesz != 0)
      segments_.push_back(
          {header.p_vaddr, header.p_offset, header.p_filesz, (header.p_flags & PF_X) != 0});
}

void ElfFile::read_sections() {
  size_t count = 0;
  size_t names = 0;
  if (elf_getshdrnum(handle(), &count) != 0 || elf_getshdrstrndx(handle(), &names) != 0) return;
  GElf_Shdr header;
  // elf_strptr would inflate a compressed table of names, writing to the read-only file.
  const bool named = gelf_getshdr(elf_getscn(handle(), names), &header) != nullptr &&
                     (header.sh_flags & SHF_COMPRESSED) == 0;
  for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(handle(), i), &header); ++i) {
    if (is_overlong_table(header)) header.sh_type = SHT_NOBITS;
    const char* name = named ? elf_strptr(handle(), names, header.sh_name) : nullptr;
    sections_.push_back({name != nullptr ? name : "", header.sh_addr, header.sh_offset,
                         header.sh_size, header.sh_flags, header.sh_type, header.sh_link});
  }
}

Isa ElfFile::isa() const {
  switch (machine_) {
    case EM_AARCH64:
      return Isa::kA64;
    case EM_ARM:
      return bit(entry_, 0) ? Isa::kT32 : Isa::kA32;
    case EM_386:
      return Isa::kX86_32;
    case EM_X86_64:
      return Isa::kX86_64;
    default:
      return Isa::kUnknown;
  }
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &id);
  if (size <= 0) return {};
  return absl::BytesToHexString({static_cast<const char*>(id), static_cast<size_t>(size)});
}

bool ElfFile::is_cut() const {
  return cut_headers_ || std::ranges::any_of(segments_, [&](const ElfSegment& segment) {
           return contents_.part(segment.offset, segment.size).size() < segment.size;
         });
}

const ElfSection* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &ElfSection::name);
  return found == sections_.end() ? nullptr : &*found;
}

Bytes ElfFile::bytes(const ElfSection& section) const {
  if (section.type == SHT_NOBITS) return {};
  return contents_.part(section.offset, section.size).bytes();
}

std::optional<uint64_t> ElfFile::address_of(uint64_t offset) const {
  if (type_ == ET_REL) return offset;
  std::optional<uint64_t> address;
  for (const ElfSegment& segment : segments_)
    if (offset - segment.offset < segment.size && (!address || segment.executable))
      address = segment.address + (offset - segment.offset);
  return address;
}

}  // namespace unspool
