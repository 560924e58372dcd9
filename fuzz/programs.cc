#include "programs.h"

#include <elf.h>

#include <array>

#include "encoders/etm4_encoder.h"
#include "encoders/perf_writer.h"
#include "encoders/pt_encoder.h"
#include "support/files.h"

namespace unspool::fuzz {
namespace {

using test::ArmCode;
using test::Packed;

class ElfWriter {
 public:
  struct Section {
    std::string name;
    uint32_t type = SHT_PROGBITS;
    std::vector<uint8_t> bytes;
    uint64_t address = 0;  // 0: it is not loaded
    uint32_t link = 0;
    uint64_t entry_size = 0;
  };

  ElfWriter(uint16_t machine, uint64_t first_offset)
      : machine_(machine), word_(machine == EM_ARM || machine == EM_386 ? 4 : 8) {
    file_.resize(first_offset);
    sections_.bytes.resize(16 + 6 * word_);
  }

  [[nodiscard]] unsigned word() const { return word_; }

  // Returns its index.
  uint32_t add(const Section& section) {
    const uint64_t size = section.bytes.size();
    sections_.u32(names_.size()).u32(section.type);
    const uint64_t flags = section.address != 0 ? SHF_ALLOC | SHF_EXECINSTR : 0;
    words(sections_, {flags, section.address, file_.size(), size}).u32(section.link).u32(0);
    words(sections_, {4, section.entry_size});
    if (section.address != 0 || section.type == SHT_NOTE) {
      segments_.u32(section.address != 0 ? PT_LOAD : PT_NOTE);
      if (word_ == 8) segments_.u32(PF_R | PF_X);
      words(segments_, {file_.size(), section.address, section.address, size, size});
      if (word_ == 4) segments_.u32(PF_R | PF_X);
      words(segments_, {4});
    }
    names_ += section.name + '\0';
    file_ = file_ + section.bytes;
    file_.resize((file_.size() + 7) / 8 * 8);
    return count_++;
  }

  void symbol(Packed& table, uint32_t name, uint64_t value, uint64_t size, uint8_t info) const {
    table.u32(name);
    if (word_ == 4) words(table, {value, size});
    table.number(info, 2).u16(value != 0 ? 1 : SHN_UNDEF);
    if (word_ == 8) words(table, {value, size});
  }

  Seed finish(uint64_t entry) {
    const std::string own = ".shstrtab";
    const uint32_t names = add({own, SHT_STRTAB, seed_of(names_ + own + '\0')});
    const unsigned segment_size = 8 + 6 * word_;
    Packed header;
    header.raw(as_bytes(ELFMAG)).number(word_ / 4, 1).number(ELFDATA2LSB, 1).u16(EV_CURRENT).u64(0);
    header.u16(ET_EXEC).u16(machine_).u32(EV_CURRENT);
    words(header, {entry, file_.size(), file_.size() + segments_.bytes.size()}).u32(0);
    header.u16(40 + 3 * word_).u16(segment_size).u16(segments_.bytes.size() / segment_size);
    header.u16(16 + 6 * word_).u16(count_).u16(names);
    std::ranges::copy(header.bytes, file_.begin());
    return file_ + segments_.bytes + sections_.bytes;
  }

 private:
  Packed& words(Packed& to, std::initializer_list<uint64_t> values) const {
    for (const uint64_t value : values) to.number(value, word_);
    return to;
  }

  uint16_t machine_;
  unsigned word_;
  Seed file_;
  Packed segments_;
  Packed sections_;
  std::string names_{'\0'};
  uint32_t count_ = 1;
};

test::CodeAt joined(const std::vector<test::CodeAt>& pieces) {
  test::CodeAt all{pieces.front().address};
  for (const test::CodeAt& piece : pieces) {
    all.bytes.resize(piece.address - all.address);
    all.bytes = all.bytes + piece.bytes;
  }
  return all;
}

}  // namespace

const test::ArmProgram& arm_program(ArmCode code) {
  static const std::array<test::ArmProgram, 5> kPrograms = {{{ArmCode::kA64, 1},
                                                             {ArmCode::kA32, 1},
                                                             {ArmCode::kT32, 1},
                                                             {ArmCode::kInterworking, 1},
                                                             {ArmCode::kMProfile, 1}}};
  return kPrograms[static_cast<size_t>(code)];
}

const test::X86Program& x86_program() {
  static const test::X86Program kProgram(1);
  return kProgram;
}

test::ArmPath arm_path(ArmCode code) {
  return arm_program(code).run(1, {.steps = 400, .steps_per_exception = 80});
}

std::vector<test::X86Step> x86_path() { return x86_program().run(1, 300, 80); }

Seed etm4_trace() {
  return test::encode_etm4(arm_path(ArmCode::kA64), {.timestamps = true, .sync_period = 128});
}

Seed pt_trace() { return test::encode_pt(x86_path(), {.psb_period = 128, .tsc = true}); }

Seed ElfSeed::bytes() const {
  using namespace std::string_view_literals;
  ElfWriter elf(machine, text_offset);
  const unsigned word = elf.word();
  elf.add({".text", SHT_PROGBITS, text.bytes, text.address});
  const Seed note = Packed().u32(4).u32(8).u32(NT_GNU_BUILD_ID).text("GNU", 4).u64(machine).bytes;
  elf.add({".note.gnu.build-id", SHT_NOTE, note});
  elf.add({".gnu_debuglink", SHT_PROGBITS, Packed().text("none", 4).u32(1).bytes});
  if (machine == EM_ARM) {
    elf.add({".ARM.attributes", SHT_ARM_ATTRIBUTES,
             seed_of("A\x15\0\0\0aeabi\0\1\x0b\0\0\0\5M4\0\7M"sv)});
  }

  const uint32_t strings =
      elf.add({".strtab", SHT_STRTAB, seed_of("\0main\0_ZN1a1bEi\0label\0$t\0$d\0puts\0"sv)});
  const uint64_t start = text.address + (machine == EM_ARM ? 1 : 0);
  const uint8_t function = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
  Packed symbols;
  elf.symbol(symbols, 0, 0, 0, 0);
  elf.symbol(symbols, 28, 0, 0, function);
  const uint32_t dynamic =
      elf.add({".dynsym", SHT_DYNSYM, symbols.bytes, 0, strings, 8 + 2 * word});
  elf.symbol(symbols, 1, start, 16, function);
  elf.symbol(symbols, 6, start + 16, 0, ELF64_ST_INFO(STB_WEAK, STT_FUNC));
  elf.symbol(symbols, 16, text.address + 32, 0, 0);
  elf.symbol(symbols, 22, text.address, 0, 0);
  elf.symbol(symbols, 25, text.address + 48, 0, 0);
  elf.add({".symtab", SHT_SYMTAB, symbols.bytes, 0, strings, 8 + 2 * word});

  if (!plt.empty()) {
    const uint64_t jump_slot = machine == EM_ARM       ? R_ARM_JUMP_SLOT
                               : machine == EM_AARCH64 ? R_AARCH64_JUMP_SLOT
                                                       : R_X86_64_JUMP_SLOT;
    elf.add({".plt", SHT_PROGBITS, plt, kPlt});
    elf.add({".got.plt", SHT_PROGBITS, Seed(word), kSlot});
    if (word == 8) {
      const Seed entry = Packed().u64(kSlot).u32(jump_slot).u32(1).u64(0).bytes;
      elf.add({".rela.plt", SHT_RELA, entry, 0, dynamic, entry.size()});
    } else {
      const Seed entry = Packed().u32(kSlot).u32(1 << 8 | jump_slot).bytes;
      elf.add({".rel.plt", SHT_REL, entry, 0, dynamic, entry.size()});
    }
  }
  return elf.finish(start);
}

const std::string& programs_directory() {
  static const test::TempDir kDirectory;
  static const std::string kPath = [] {
    kDirectory.write("a64", ElfSeed{EM_AARCH64, joined(arm_program(ArmCode::kA64).code())}.bytes());
    kDirectory.write("t32",
                     ElfSeed{EM_ARM, joined(arm_program(ArmCode::kMProfile).code())}.bytes());
    kDirectory.write("x86",
                     ElfSeed{EM_X86_64, {x86_program().base(), x86_program().code()}}.bytes());
    return kDirectory.path();
  }();
  return kPath;
}

}  // namespace unspool::fuzz
