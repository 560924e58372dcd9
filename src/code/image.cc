#include "code/image.h"

#include <elf.h>
#include <gelf.h>

#include "code/debug_file.h"
#include "code/elf_symbols.h"
#include "unspool/error.h"

namespace unspool {
namespace {

// Zlib or Zstandard. Anything else is damage, and is not inflated.
bool is_known_compression(uint32_t type) { return type == ELFCOMPRESS_ZLIB || type == 2; }

// libdw inflates every section as it opens the file, to the size that the section claims.
bool inflates_too_far(const ElfFile& file) {
  uint64_t room = (uint64_t{256} << 20) + 64 * file.contents().size();
  for (size_t index = 0; index < file.sections().size(); ++index) {
    const ElfSection& section = file.sections()[index];
    const Bytes bytes = file.bytes(section);
    uint64_t size = 0;
    if (GElf_Chdr header; (section.flags & SHF_COMPRESSED) != 0 &&
                          gelf_getchdr(elf_getscn(file.handle(), index), &header) != nullptr)
      size = is_known_compression(header.ch_type) ? header.ch_size : 0;
    else if (section.name.starts_with(".zdebug") && bytes.size() >= 12)
      size = __builtin_bswap64(load<uint64_t>(&bytes[4]));  // after "ZLIB"
    if (size > room) return true;
    room -= size;
  }
  return false;
}

}  // namespace

Image::Image(ImageInfo info, Buffer contents, const std::string& symfs)
    : info_(std::move(info)),
      contents_(info_.status == ImageStatus::kFound ? std::move(contents) : Buffer()),
      symfs_(symfs),
      elf_(ElfFile::open(contents_)) {
  if (elf_ && info_.build_id.empty()) info_.build_id = elf_->build_id();
}

std::vector<ElfSegment> Image::loadable_parts(bool has_address) const {
  const std::string& place = info_.path.empty() ? info_.name : info_.path;
  if (!as_text(contents_.bytes()).starts_with(ELFMAG))
    throw Error({place, contents_.size() == 0 ? "is empty" : "is not an ELF file",
                 "name the linked program, or give a memory dump as --raw FILE@ADDRESS"});
  if (!elf_ || elf_->is_cut())
    throw Error({place, "is an ELF file that is cut short or damaged", "copy or build it again"});

  const ElfSection* text = elf_->section(".text");
  if (text != nullptr && text->type == SHT_NOBITS)
    throw Error({place, "holds debug information but no code",
                 "name the program itself; its debug file is found by build ID or debug link"});
  if (!elf_->segments().empty()) return elf_->segments();
  if (elf_->type() == ET_REL && has_address && text != nullptr && text->size != 0)
    return {{.offset = text->offset, .size = text->size}};
  throw Error({place, "has no loadable segments",
               "name the linked program, or say where an object's .text was with FILE@ADDRESS"});
}

std::optional<Symbol> Image::symbol(const MappingInfo& mapping, uint64_t address,
                                    bool as_perf) const {
  std::optional<uint64_t> key = mapping.offset + (address - mapping.start);
  if (!listed_) key = elf_ ? elf_->address_of(*key) : std::nullopt;
  const SymbolEntry* entry =
      key ? (as_perf && !listed_ ? perf_symbols() : symbols()).find(*key) : nullptr;
  if (entry == nullptr) return std::nullopt;

  const bool endless = entry->end == UINT64_MAX;
  return Symbol{.name = entry->name,
                .start = address - std::min(address, *key - entry->start),
                .end = endless ? std::max(mapping.end, address + 1) : address + (entry->end - *key),
                .image = mapping.image};
}

uint64_t Image::symbol_reach(uint64_t offset) const {
  uint64_t reach = UINT64_MAX;
  const auto stop_at = [&reach](uint64_t from, uint64_t edge) {
    if (edge > from) reach = std::min(reach, edge - from);
  };
  std::optional<uint64_t> key = offset;
  if (!listed_) {
    if (!elf_) return reach;
    for (const ElfSegment& segment : elf_->segments()) {
      stop_at(offset, segment.offset);
      stop_at(offset, segment.offset + segment.size);
    }
    key = elf_->address_of(offset);
    if (!key) return reach;
  }
  const std::vector<SymbolEntry>& entries = symbols().items();
  const auto next = std::ranges::upper_bound(entries, *key, {}, &SymbolEntry::start);
  if (next != entries.end()) stop_at(*key, next->start);
  if (const SymbolEntry* entry = symbols().find(*key)) stop_at(*key, entry->end);
  return reach;
}

std::vector<SourceFrame> Image::frames(uint64_t offset) const {
  // The DWARF of a relocatable file has no addresses until it is linked.
  if (!elf_ || elf_->type() == ET_REL) return {};
  const std::optional<uint64_t> address = elf_->address_of(offset);
  if (!address) return {};
  symbols();  // which takes the lock itself
  const std::scoped_lock lock(mutex_);
  if (!debug_info_) debug_info_ = read_debug_info();
  return *debug_info_ ? (*debug_info_)->frames(*address) : std::vector<SourceFrame>();
}

Isa Image::isa(uint64_t offset) const {
  if (!elf_) return Isa::kUnknown;
  if (elf_->machine() != EM_ARM) return elf_->isa();
  std::call_once(isa_marks_read_, [this] {
    const std::scoped_lock lock(mutex_);
    isa_marks_ = arm_isa_marks(*elf_);
  });
  const auto after = isa_marks_.upper_bound(elf_->address_of(offset).value_or(0));
  return after == isa_marks_.begin() ? elf_->isa() : std::prev(after)->second;
}

const Intervals<SymbolEntry>& Image::symbols() const {
  std::call_once(symbols_read_, [this] {
    const std::scoped_lock lock(mutex_);
    symbols_ = index_symbols(read_symbols());
  });
  return symbols_;
}

const Intervals<SymbolEntry>& Image::perf_symbols() const {
  std::call_once(perf_symbols_read_, [this] {
    const std::scoped_lock lock(mutex_);
    const bool stripped = elf_->section(".symtab") == nullptr;
    std::vector<SymbolEntry> entries =
        symbols_as_perf(stripped && debug_file() ? *debug_file() : *elf_);
    if (elf_->section(".dynsym") != nullptr) add_plt_symbols(*elf_, entries, made_names_);
    perf_symbols_ = Intervals(std::move(entries));
  });
  return perf_symbols_;
}

std::vector<SymbolEntry> Image::read_symbols() const {
  std::vector<SymbolEntry> entries;
  if (listed_) {
    for (const auto& [name, offset, size] : *listed_)
      entries.push_back({name, offset, size != 0 ? offset + size : UINT64_MAX, size != 0});
    return entries;
  }
  add_elf_symbols(*elf_, *elf_, entries);
  if ((debug_file_ || elf_->section(".symtab") == nullptr) && debug_file())
    add_elf_symbols(*debug_file(), *elf_, entries);
  add_plt_symbols(*elf_, entries, made_names_);
  return entries;
}

std::unique_ptr<DebugInfo> Image::read_debug_info() const {
  const std::optional<ElfFile>& file = DebugInfo::is_in(*elf_) ? elf_ : debug_file();
  if (!file) return nullptr;
  const SymbolEntry* at_0 = symbols_.find(0);
  const bool has_code_at_0 = !listed_ && at_0 != nullptr && at_0->role == SymbolRole::kFunction;
  const std::optional<ElfFile> supplement = find_supplement(*file, info_.path, symfs_);
  if (inflates_too_far(*file) || (supplement && inflates_too_far(*supplement))) {
    throw Error(
        {info_.path,
         "its compressed debug information would unpack to over 256 MiB plus 64 times the file",
         "strip it, or unpack it with objcopy --decompress-debug-sections"});
  }
  return std::make_unique<DebugInfo>(*file, supplement, has_code_at_0);
}

const std::optional<ElfFile>& Image::debug_file() const {
  if (!debug_file_ && !debug_file_sought_) debug_file_ = find_debug_file(*elf_, info_.path, symfs_);
  debug_file_sought_ = true;
  return debug_file_;
}

}  // namespace unspool
