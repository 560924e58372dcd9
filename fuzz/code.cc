// Programs, their line tables, the lists of source files to leave out of coverage, and the values
// of options.
#include <elf.h>

#include "analysis/coverage/source_rules.h"
#include "capture/raw/arm_profile.h"
#include "code/code_map.h"
#include "code/line_table.h"
#include "code/outline.h"
#include "encoders/perf_writer.h"
#include "programs.h"
#include "support/files.h"
#include "support/paths.h"
#include "target.h"
#include "unspool/option_text.h"
#include "unspool/text.h"

namespace unspool::fuzz {
namespace {

// A compiler's DWARF.
Seed sample_program() { return test::read_bytes(test::source_dir() / "samples/queens/queens"); }

void read_elf(Bytes input) {
  const Buffer file(Seed(input.begin(), input.end()));
  if (const std::optional<ElfFile> elf = ElfFile::open(file))
    static_cast<void>(raw::arm_profile(*elf));
  CodeMap code;
  const uint32_t image = code.add_image({"program"}, file);
  code.map_elf(0, image, input.size() % 16 == 1 ? std::optional(0x7000'0000) : std::nullopt);
  look_at(code, 1024);

  const Outline outline = code.outline(image);
  for (const CodeRegion& region : outline.regions) {
    if (region.start > region.end || region.end > outline.contents.size())
      throw Finding("a region of code is not in the file");
  }
  for (const LineRow& row : outline.source.rows)
    if (row.file >= outline.source.files.size()) throw Finding("a line is in no file");
  for (const Extent& extent : outline.source.extents)
    if (extent.index >= outline.source.scopes.size()) throw Finding("an extent is of no scope");
}

Seeds elf_seeds() {
  using test::Packed;
  constexpr uint64_t kFar = ElfSeed::kSlot - ElfSeed::kPlt;
  const auto elf = [](uint16_t machine, const Packed& stub) {
    return ElfSeed{machine, {0x10000, Seed(64, 0x90)}, 64, stub.bytes}.bytes();
  };
  return {elf(EM_X86_64, Packed().u32(0xfa1e0ff3).u16(0x25ff).u32(kFar - 10)),
          elf(EM_386, Packed().u16(0xa3ff).u32(0)),
          elf(EM_AARCH64, Packed().u32(0x90000010).u32(0xf9400211 | ElfSeed::kSlot / 8 << 10)),
          elf(EM_ARM, Packed().u32(0xe28fc000).u32(0xe28cc000).u32(0xe5bcf000 | (kFar - 8)))};
}

void read_lines(Bytes input) {
  const uint64_t flags = take(input, 1);
  for (const LineRow& row : read_line_rows({input, bit(flags, 0)}, bit(flags, 1)))
    if (row.end <= row.start) throw Finding("a row has no code");
}

Seeds line_seeds() {
  const ElfFile elf = ElfFile::open(Buffer(sample_program())).value();
  return {Seed{0} + elf.bytes(*elf.section(".debug_line"))};
}

void read_option_value(const std::string& text) {
  if (const std::string shown = printable(text); printable(shown) != shown)
    throw Finding("printable text is not printable");
  try {
    static_cast<void>(parse_image(text));
    static_cast<void>(parse_time_span(text));
  } catch (const Error&) {
    return;  // it may still be a list
  }
}

void read_patterns(Bytes input) {
  read_option_value(std::string(as_text(input)));
  const test::TempDir directory;
  const CoverageOptions options{.excludes = SourcePattern::read(directory.write("list", input))};
  coverage::SourceRules rules(options);
  for (const char* path : {"/src/lib/a.c", "../b c.h"}) static_cast<void>(rules.of(path).admits(7));
  static_cast<void>(rules.unused());
}

Seeds pattern_seeds() {
  return {
      seed_of("1.5,0x20"), seed_of("\xc3\xa9.elf@0x8000"),
      seed_of("\xef\xbb\xbf# ours\r\nlib/*.c:5-9 # why\r\n\"b c.h\":7\nC:\\src\\[a-z].c\n/src/\n")};
}

}  // namespace

std::vector<Target> code_targets() {
  return {{"elf", read_elf, elf_seeds},
          {"dwarf", read_elf, [] { return Seeds{sample_program()}; }},
          {"line-table", read_lines, line_seeds},
          {"exclude-list", read_patterns, pattern_seeds}};
}

}  // namespace unspool::fuzz
