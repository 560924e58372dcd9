#include "replay/program.h"

#include <elf.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "code/elf_symbols.h"

namespace unspool::replay {
namespace {

namespace fs = std::filesystem;

// The loader leaves its notes for debuggers in a program, and never in a library.
bool is_program(const ElfFile& file) {
  const ElfSection* dynamic = file.section(".dynamic");
  if (dynamic == nullptr) return file.type() == ET_EXEC;
  const Bytes entries = file.bytes(*dynamic);
  const size_t word = file.contents().bytes()[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  for (size_t at = 0; at + word <= entries.size(); at += 2 * word)
    if (load_all(entries.subspan(at, word)) == DT_DEBUG) return true;
  return file.type() == ET_EXEC;
}

bool is_loaded(const ElfSection& section) {
  return (section.flags & SHF_ALLOC) != 0 && section.type != SHT_NOBITS;
}

bool is_writable(const ElfSection& section) { return (section.flags & SHF_WRITE) != 0; }

}  // namespace

Program::Program(const Code& code, SpaceId space, uint64_t address)
    : code_(CodeMap::of(code)), images_(code.images()) {
  const std::optional<MappingInfo> running = code_.named_mapping(space, address);
  // A kernel is a program too, and lies above the process's.
  const auto rank = [&](const Module& module) {
    const bool runs = running && running->image == module.image;
    const bool program = is_program(file(module));
    return std::pair(program ? 0 : runs ? 1 : 2, span(module).start);
  };
  const std::vector<Module> present = modules(space);
  if (!present.empty()) executable_ = std::ranges::min(present, {}, rank);
  look_from(space);
  add_earlier_libraries();
  find_known();
}

const ElfFile* Program::elf(uint32_t image) const {
  const auto [entry, is_new] = files_.try_emplace(image);
  if (is_new) entry->second = ElfFile::open(code_.file(image));
  return entry->second ? &*entry->second : nullptr;
}

// In the order of their images.
std::vector<Module> Program::modules(SpaceId space) const {
  // A page may hold parts of two segments, so the mapping with most of the code decides.
  std::map<uint32_t, std::pair<uint64_t, Module>> best;
  for (const MappingInfo& mapping : code_.mappings(space)) {
    const ElfFile* found = elf(mapping.image);
    if (found == nullptr) continue;
    for (const ElfSegment& segment : found->segments()) {
      const uint64_t first = std::max(segment.offset, mapping.offset);
      const uint64_t end =
          std::min(segment.offset + segment.size, mapping.offset + (mapping.end - mapping.start));
      if (!segment.executable || first >= end || end - first <= best[mapping.image].first) continue;
      const uint64_t bias = mapping.start - mapping.offset + segment.offset - segment.address;
      best[mapping.image] = {end - first, {mapping.image, bias}};
    }
  }
  std::vector<Module> result;
  for (const auto& [image, choice] : best) result.push_back(choice.second);
  return result;
}

Program::Span Program::span(const Module& module) const {
  Span result{UINT64_MAX, 0};
  for (const ElfSegment& segment : file(module).segments()) {
    result.start = std::min(result.start, segment.address + module.bias);
    result.end = std::max(result.end, segment.address + module.bias + segment.size);
  }
  return result;
}

bool Program::overlap(const Module& one, const Module& other) const {
  return one.image == other.image ||
         (span(one).start < span(other).end && span(other).start < span(one).end);
}

void Program::look_from(SpaceId space) {
  if (space_ == space) return;
  space_ = space;
  const std::vector<Module> present = modules(space);
  const auto is_in = [](const std::vector<Module>& all, const Module& module) {
    return std::ranges::find(all, module) != all.end();
  };
  for (const Module& module : present) {
    if (module == executable_ || is_in(libraries_, module)) continue;
    std::erase_if(libraries_,
                  [&](const Module& old) { return !is_in(present, old) && overlap(old, module); });
    libraries_.push_back(module);
    ++generation_;
  }
  find_known();
}

// Those that were unloaded again.
void Program::add_earlier_libraries() {
  constexpr SpaceId kSearched = 1024;
  if (!executable_ || !space_) return;
  for (SpaceId space = *space_; space-- != 0 && *space_ - space <= kSearched;) {
    const std::vector<Module> then = modules(space);
    if (std::ranges::find(then, *executable_) == then.end()) continue;
    for (const Module& module : then) {
      if (std::ranges::find(libraries_, module) != libraries_.end()) continue;
      const auto clashes = [&](const Module& other) { return overlap(module, other); };
      if (!clashes(*executable_) && std::ranges::none_of(libraries_, clashes))
        libraries_.push_back(module);
    }
  }
}

void Program::find_known() {
  std::vector<Module> all = libraries_;
  if (executable_) all.push_back(*executable_);
  std::vector<Extent> constant;  // perf, for one, records only the mappings of code
  for (const Module& module : all) {
    for (const ElfSection& section : file(module).sections()) {
      if (!is_writable(section) && is_loaded(section))
        constant.push_back({section.address + module.bias, file(module).bytes(section)});
    }
  }

  ++edition_;
  known_.clear();
  dumps_.clear();
  const SpaceId space = space_.value_or(0);
  for (const MappingInfo& mapping : code_.mappings(space)) add_mapped(mapping, constant);
  for (const Extent& extent : constant)
    if (code_.within(space, extent.start, extent.start + extent.bytes.size()).empty())
      known_.push_back(extent);
}

// An ELF file with no sections, such as a kernel's core, does not tell code from data either.
bool Program::is_dump(uint32_t image) const {
  const ElfFile* found = elf(image);
  return found != nullptr ? found->sections().empty() : !code_.contents(image).empty();
}

void Program::add_mapped(const MappingInfo& mapping, const std::vector<Extent>& constant) {
  if (is_dump(mapping.image)) {
    dumps_.push_back(mapping);
    for (const Extent& extent : constant) {
      add_known({std::max(mapping.start, extent.start),
                 std::min(mapping.end, extent.start + extent.bytes.size())});
    }
    return;
  }
  const ElfFile* found = elf(mapping.image);
  if (found == nullptr) return;

  const auto in_memory = [&](uint64_t offset, uint64_t size) {
    const uint64_t first = std::max(offset, mapping.offset);
    const uint64_t end = std::min(offset + size, mapping.offset + (mapping.end - mapping.start));
    const uint64_t start = first - mapping.offset + mapping.start;
    return Span{start, start + (std::max(first, end) - first)};
  };
  for (const ElfSection& section : found->sections()) {
    if (!is_loaded(section)) continue;
    if (!is_writable(section)) {
      add_known(in_memory(section.offset, section.size));
    } else if ((section.flags & SHF_EXECINSTR) != 0) {
      // Firmware keeps functions that run from RAM among its variables.
      std::vector<SymbolEntry> symbols;
      add_elf_symbols(*found, *found, symbols);
      for (const SymbolEntry& symbol : symbols) {
        const uint64_t within = symbol.start - section.address;
        if (symbol.role == SymbolRole::kFunction && symbol.sized && within < section.size)
          add_known(in_memory(section.offset + within, symbol.end - symbol.start));
      }
    }
  }
}

void Program::add_known(Span span) {
  if (span.start >= span.end) return;
  const Bytes bytes = code_.bytes(space_.value_or(0), span.start);
  if (!bytes.empty())
    known_.push_back({span.start, bytes.first(std::min(bytes.size(), span.end - span.start))});
}

void Program::add_ran(SpaceId space, uint64_t start, uint64_t end) {
  for (const MappingInfo& part : code_.within(space, start, end)) {
    if (is_dump(part.image) &&
        ran_.add(part.image, part.offset, part.offset + (part.end - part.start)))
      ++edition_;
  }
}

void Program::show_whole_dumps(bool whole) {
  whole_dumps_ = whole;
  ++edition_;
}

template <typename Visit>
void Program::visit_dump(const MappingInfo& dump, uint64_t address, Visit visit) const {
  const auto visit_offsets = [&](uint64_t first, uint64_t end) {
    const uint64_t start = first - dump.offset + dump.start;
    const Bytes bytes = code_.bytes(space_.value_or(0), start);
    return visit(Extent{start, bytes.first(std::min(bytes.size(), end - first))});
  };
  const uint64_t first = address - dump.start + dump.offset;
  const uint64_t end = dump.end - dump.start + dump.offset;
  if (whole_dumps_)
    visit_offsets(first, end);
  else
    ran_.within(dump.image, first, end, visit_offsets);
}

std::vector<Extent> Program::known() const {
  std::vector<Extent> all = known_;
  for (const MappingInfo& dump : dumps_) {
    visit_dump(dump, dump.start, [&](const Extent& extent) {
      all.push_back(extent);
      return true;
    });
  }
  return all;
}

Bytes Program::read(uint64_t address) const {
  for (const Extent& extent : known_)
    if (address - extent.start < extent.bytes.size())
      return extent.bytes.subspan(address - extent.start);
  Bytes bytes;
  for (const MappingInfo& dump : dumps_) {
    if (address < dump.start || address >= dump.end) continue;
    visit_dump(dump, address, [&](const Extent& extent) {
      if (extent.start == address) bytes = extent.bytes;
      return false;
    });
  }
  return bytes;
}

bool Program::occupies(uint64_t start, uint64_t end) const {
  const auto is_there = [&](const Extent& extent) {
    return extent.start < end && start < extent.start + extent.bytes.size();
  };
  return std::ranges::any_of(known_, is_there) ||
         !code_.within(space_.value_or(0), start, end).empty();
}

std::string_view Program::interpreter() const {
  const ElfSection* section = executable_ ? file(*executable_).section(".interp") : nullptr;
  if (section == nullptr) return {};
  const std::string_view text = as_text(file(*executable_).bytes(*section));
  return text.substr(0, text.find('\0'));
}

std::string Program::path(uint32_t image) const {
  const ImageInfo& info = images_[image];
  std::error_code ignored;
  return fs::absolute(info.path.empty() ? info.name : info.path, ignored);
}

std::string Program::loaded_name(uint32_t image) const {
  const fs::path loader = interpreter();
  const bool is_loader = !loader.empty() && loader.filename() == fs::path(path(image)).filename();
  return is_loader ? loader.string() : path(image);
}

std::optional<uint32_t> Program::image_named(std::string_view name) const {
  for (const auto& [image, found] : files_)
    if (found && (path(image) == name || loaded_name(image) == name)) return image;
  return std::nullopt;
}

Bytes Program::contents(uint64_t image) const {
  const bool is_elf = image < images_.size() && elf(static_cast<uint32_t>(image)) != nullptr;
  return is_elf ? code_.contents(static_cast<uint32_t>(image)) : Bytes();
}

}  // namespace unspool::replay
