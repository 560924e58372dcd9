#include "code/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "code/intervals.h"
#include "code/line_table.h"

namespace unspool {
namespace {

// Entries nested deeper are not read.
constexpr size_t kMaxDepth = 1024;

// A function, or one place where a function was inlined.
struct Scope {
  Dwarf_Die die;
  std::optional<size_t> inlined_in;
};

std::optional<uint64_t> number(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

std::string_view first_text(Dwarf_Die die, std::initializer_list<unsigned> names) {
  Dwarf_Attribute attribute;
  for (const unsigned name : names)
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute)))
      return text;
  return {};
}

// False if the entry has no code. Linkers move what they discard to 0, or to the top of memory.
bool add_extents(Dwarf_Die die, size_t index, bool has_code_at_0, std::vector<Extent>& extents) {
  const size_t before = extents.size();
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
    if (start < end && (start != 0 || has_code_at_0)) extents.push_back({start, end, index});
  return extents.size() != before;
}

std::string_view function_name(Dwarf_Die die) {
  return first_text(die, {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name});
}

std::vector<std::string> read_files(Dwarf_Die unit) {
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_getsrcfiles(&unit, &files, &count) != 0) return {};
  const std::string directory(first_text(unit, {DW_AT_comp_dir}));
  std::vector<std::string> paths;
  for (size_t i = 0; i < count; ++i) {
    const char* name = dwarf_filesrc(files, i, nullptr, nullptr);
    std::filesystem::path path = name != nullptr ? name : "";
    // libdw has joined some names to the directory already, which may itself be relative.
    if (!path.native().starts_with(directory + "/")) path = directory / path;
    paths.push_back(path.lexically_normal());
  }
  return paths;
}

// Gives the files of all units one numbering.
class FileNumbers {
 public:
  explicit FileNumbers(std::vector<std::string>& files) : files_(files) {}

  uint32_t of(Dwarf_CU* unit, std::optional<uint64_t> index) {
    const auto [entry, is_new] = by_unit_.try_emplace(unit);
    Dwarf_Die die;
    if (is_new && dwarf_cu_die(unit, &die, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr)) {
      for (const std::string& path : read_files(die)) {
        const auto [known, is_first] = by_path_.try_emplace(path, files_.size());
        if (is_first) files_.push_back(path);
        entry->second.push_back(known->second);
      }
    }
    return index && *index < entry->second.size() ? entry->second[*index] : 0;
  }

 private:
  std::vector<std::string>& files_;
  std::map<std::string, uint32_t> by_path_;
  std::map<Dwarf_CU*, std::vector<uint32_t>> by_unit_;
};

FunctionScope describe(Dwarf_Die die, FileNumbers& files) {
  FunctionScope scope{.name = function_name(die)};
  // The declaration can be in another unit, and then has that unit's file numbers.
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute), &value) == 0)
    scope.file = files.of(attribute.cu, value);
  if (dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_line, &attribute), &value) == 0)
    scope.line = static_cast<uint32_t>(value);
  scope.call_file = files.of(die.cu, number(die, DW_AT_call_file));
  scope.call_line = static_cast<uint32_t>(number(die, DW_AT_call_line).value_or(0));
  Dwarf_Addr base = 0;
  Dwarf_Addr end = 0;
  if (dwarf_entrypc(&die, &scope.entry) == 0)
    scope.entry_is_marked = dwarf_hasattr(&die, DW_AT_entry_pc) != 0;
  else
    dwarf_ranges(&die, 0, &base, &scope.entry, &end);
  return scope;
}

class Unit {
 public:
  Unit(Dwarf_Die die, LineProgram program, bool has_code_at_0) : has_code_at_0_(has_code_at_0) {
    files_ = read_files(die);
    rows_ = Intervals(read_line_rows(program, has_code_at_0));
    std::vector<Extent> extents;
    read_scopes(die, std::nullopt, 0, extents);
    extents_ = Intervals(std::move(extents));
  }

  [[nodiscard]] std::vector<SourceFrame> frames(uint64_t address) const {
    const LineRow* row = rows_.find(address);
    const Extent* extent = extents_.find(address);
    if (row == nullptr && extent == nullptr) return {};

    std::vector<SourceFrame> result(1);
    if (row != nullptr) result[0] = {.file = file(row->file), .line = row->line};
    if (extent == nullptr) return result;
    for (const Scope* scope = &scopes_[extent->index];; scope = &scopes_[*scope->inlined_in]) {
      result.back().function = function_name(scope->die);
      if (!scope->inlined_in) return result;
      result.push_back(
          {.file = file(number(scope->die, DW_AT_call_file).value_or(UINT64_MAX)),
           .line = static_cast<uint32_t>(number(scope->die, DW_AT_call_line).value_or(0))});
    }
  }

  // Adds what it says of the addresses that it `owns`.
  template <typename Owns>
  void add_to(SourceOutline& outline, Dwarf_CU* unit, FileNumbers& files, Owns owns) const {
    for (LineRow row : rows_.items()) {
      row.file = files.of(unit, row.file);
      if (owns(row.start)) outline.rows.push_back(row);
    }
    const size_t first = outline.scopes.size();
    for (const Scope& scope : scopes_) {
      outline.scopes.push_back(describe(scope.die, files));
      if (scope.inlined_in) outline.scopes.back().inlined_in = first + *scope.inlined_in;
    }
    for (const auto& [start, end, index] : extents_.items())
      if (owns(start)) outline.extents.push_back({start, end, first + index});
  }

 private:
  // Returns the null entry that ends the children, or null if they are damaged; nothing if they
  // were not read. dwarf_siblingof() would pass over them once more for each level above them.
  std::optional<uint8_t*> read_scopes(Dwarf_Die parent, std::optional<size_t> function,
                                      size_t depth, std::vector<Extent>& extents) {
    Dwarf_Die die;
    if (depth == kMaxDepth || dwarf_child(&parent, &die) != 0) return std::nullopt;
    while (true) {
      std::optional<size_t> inner = function;
      const int tag = dwarf_tag(&die);
      const bool inlined = tag == DW_TAG_inlined_subroutine;
      if (inlined || tag == DW_TAG_subprogram) {
        // What was inlined in a discarded function has addresses, just above 0, but no code.
        inner.reset();
        if ((function || !inlined) && add_extents(die, scopes_.size(), has_code_at_0_, extents)) {
          inner = scopes_.size();
          scopes_.push_back({die, inlined ? function : std::nullopt});
        }
      }
      const std::optional<uint8_t*> end = read_scopes(die, inner, depth + 1, extents);
      Dwarf_Die next{};
      if (!end) {
        if (dwarf_siblingof(&die, &next) != 0) return static_cast<uint8_t*>(next.addr);
      } else if (*end == nullptr ||
                 dwarf_die_addr_die(dwarf_cu_getdwarf(die.cu), *end + 1, &next) == nullptr ||
                 next.cu != die.cu) {
        return nullptr;
      } else if ((*end)[1] == 0) {
        return *end + 1;
      }
      die = next;
    }
  }

  [[nodiscard]] std::string file(uint64_t index) const {
    return index < files_.size() ? files_[index] : "";
  }

  bool has_code_at_0_;
  std::vector<std::string> files_;
  Intervals<LineRow> rows_;
  std::vector<Scope> scopes_;
  Intervals<Extent> extents_;
};

// A file opened with libdw.
class DwarfFile {
 public:
  explicit DwarfFile(const ElfFile& file) {
    // libdw inflates sections by rewriting their headers, and a mapped file is read-only.
    const bool changes = std::ranges::any_of(file.sections(), [](const ElfSection& section) {
      return (section.flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug") ||
             is_supplement_link(section);
    });
    const Bytes bytes = file.contents().bytes();
    elf_ = ElfFile::open(changes ? Buffer({bytes.begin(), bytes.end()}) : file.contents());
    if (!elf_) return;
    hide_supplement_links();
    dwarf_.reset(dwarf_begin_elf(elf_->handle(), DWARF_C_READ, nullptr));
  }

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

  [[nodiscard]] LineProgram line_program(Dwarf_Die unit) const {
    const ElfSection* section = elf_->section(".debug_line");
    if (section == nullptr) section = elf_->section(".zdebug_line");
    if (section == nullptr) return {};
    const Elf_Data* data =
        elf_getdata(elf_getscn(elf_->handle(), section - elf_->sections().data()), nullptr);
    if (data == nullptr || data->d_buf == nullptr || data->d_type != ELF_T_BYTE) return {};
    const Bytes bytes(static_cast<const uint8_t*>(data->d_buf), data->d_size);
    const uint64_t offset = number(unit, DW_AT_stmt_list).value_or(bytes.size());
    return {bytes.subspan(std::min(offset, bytes.size())),
            elf_->contents().bytes()[EI_DATA] == ELFDATA2MSB};
  }

 private:
  // libdw takes the name with several prefixes and suffixes.
  static bool is_supplement_link(const ElfSection& section) {
    return section.name.find("gnu_debugaltlink") != std::string_view::npos;
  }

  // Given no supplement, libdw would open whatever the link names: a FIFO, or another build's file.
  void hide_supplement_links() {
    for (size_t index = 0; index < elf_->sections().size(); ++index) {
      Elf_Scn* section = elf_getscn(elf_->handle(), index);
      GElf_Shdr header;
      if (!is_supplement_link(elf_->sections()[index]) || !gelf_getshdr(section, &header)) continue;
      header.sh_type = SHT_NOBITS;
      gelf_update_shdr(section, &header);
    }
  }

  std::optional<ElfFile> elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace

struct DebugInfo::State {
  std::optional<DwarfFile> supplement;
  DwarfFile file;
  bool has_code_at_0;
  std::vector<std::pair<Dwarf_Die, std::unique_ptr<Unit>>> units;
  Intervals<Extent> extents;
};

bool DebugInfo::is_in(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

DebugInfo::DebugInfo(const ElfFile& file, const std::optional<ElfFile>& supplement,
                     bool has_code_at_0)
    : state_(new State{.file = DwarfFile(file), .has_code_at_0 = has_code_at_0}) {
  Dwarf* dwarf = state_->file.get();
  if (dwarf == nullptr) return;
  if (supplement) dwarf_setalt(dwarf, state_->supplement.emplace(*supplement).get());

  // The units' own ranges, since clang writes no .debug_aranges and a program can mix compilers.
  std::vector<Extent> extents;
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
    if (add_extents(die, state_->units.size(), has_code_at_0, extents))
      state_->units.emplace_back(die, nullptr);
  // GNU ld keeps the first copy of an inline function, and points the other units' DWARF at it too.
  std::ranges::reverse(extents);
  state_->extents = Intervals(std::move(extents));
}

DebugInfo::~DebugInfo() = default;

std::vector<SourceFrame> DebugInfo::frames(uint64_t address) {
  const Extent* extent = state_->extents.find(address);
  if (extent == nullptr) return {};
  auto& [die, unit] = state_->units[extent->index];
  if (!unit)
    unit = std::make_unique<Unit>(die, state_->file.line_program(die), state_->has_code_at_0);
  return unit->frames(address);
}

SourceOutline DebugInfo::outline() {
  SourceOutline result;
  FileNumbers files(result.files);
  for (size_t index = 0; index < state_->units.size(); ++index) {
    const Dwarf_Die die = state_->units[index].first;
    const Unit unit(die, state_->file.line_program(die), state_->has_code_at_0);
    unit.add_to(result, die.cu, files, [&](uint64_t address) {
      const Extent* owner = state_->extents.find(address);
      return owner != nullptr && owner->index == index;
    });
  }
  return result;
}

}  // namespace unspool
