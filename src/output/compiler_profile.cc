// The three formats are lists of ranges and branches. They differ in spelling, in what they count
// addresses from, and in how they say "outside the image".
#include "unspool/compiler_profile.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "analysis/counts/image_choice.h"
#include "analysis/counts/image_flow.h"
#include "output/put.h"
#include "output/style.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// From offsets to a consumer's addresses.
struct Numbering {
  const ElfFile* linked = nullptr;  // null where they are offsets too
  uint64_t base = 0;
  uint64_t outside = 0;

  uint64_t operator()(uint64_t offset) const {
    if (offset == kOutside) return outside - base;
    return (linked != nullptr ? linked->address_of(offset).value_or(outside) : offset) - base;
  }
};

void write_section(Sink& sink, const std::vector<Straight>& ranges, const Numbering& number) {
  sink << Decimal{ranges.size()} << "\n";
  for (const Straight& range : ranges)
    sink << BareHex{number(range.first)} << "-" << BareHex{number(range.last)} << ":"
         << Decimal{range.count} << "\n";
}

void write_section(Sink& sink, const std::vector<TakenBranch>& branches, const Numbering& number) {
  sink << Decimal{branches.size()} << "\n";
  for (const TakenBranch& branch : branches)
    sink << BareHex{number(branch.from)} << "->" << BareHex{number(branch.to)} << ":"
         << Decimal{branch.count} << "\n";
}

// llvm-profgen counts from the 4 KiB page of the first executable segment, whatever the target's
// page size. Address 1 is its "outside": a call from there still counts as one of the function.
void write_llvm(const CountSum& sum, uint32_t index, const ElfFile& elf, Sink& sink) {
  constexpr uint64_t kPage = 0x1000;
  const ImageCounts& image = sum.images()[index];
  const uint64_t code = std::ranges::find_if(elf.segments(), &ElfSegment::executable)->address;
  const Numbering number{&elf, code & ~(kPage - 1), 1};
  std::vector<TakenBranch> branches = taken_branches(sum, index);
  std::erase_if(branches, [](const TakenBranch& branch) { return branch.to == kOutside; });
  const std::vector<TakenBranch> entries = join_ranges(image, branches).entries;
  branches.insert(branches.end(), entries.begin(), entries.end());
  write_section(sink, straight_ranges(image), number);
  write_section(sink, branches, number);
}

// The closing comments are as simpleperf writes them, with a build ID of at least 20 bytes.
void write_autofdo(const CountSum& sum, uint32_t index, const Numbering& number, Sink& sink) {
  const ImageCounts& image = sum.images()[index];
  write_section(sink, straight_ranges(image), number);
  const auto is_sample = [](const ImageRange& each) { return each.range.sample; };
  sink << Decimal{static_cast<uint64_t>(std::ranges::count_if(image.ranges, is_sample))} << "\n";
  for (const auto& [range, count] : image.ranges)
    if (range.sample) sink << BareHex{number(range.start)} << ":" << Decimal{count} << "\n";
  write_section(sink, taken_branches(sum, index), number);
  if (!image.info.build_id.empty())
    sink << fmt::format("// build_id: 0x{:0<40}\n", printable(image.info.build_id));
  sink << "// " << printable(image.info.name) << "\n\n";
}

// BOLT learns of a branch that was not taken only from a range that passes it, and of the way from
// a call to the next block only from an `f`. A trace does not say what was mispredicted.
void write_bolt(const CountSum& sum, uint32_t index, const ElfFile& elf, Sink& sink) {
  const Numbering number{&elf};
  const std::vector<TakenBranch> branches = taken_branches(sum, index);
  const JoinedFlow flow = join_ranges(sum.images()[index], branches);
  for (const std::vector<TakenBranch>* list : {&branches, &flow.entries})
    for (const TakenBranch& branch : *list)
      sink << "B " << BareHex{number(branch.from)} << " " << BareHex{number(branch.to)} << " "
           << Decimal{branch.count} << " 0\n";
  for (const Straight& range : flow.ranges)
    sink << (range.after_call ? "f " : "F ") << BareHex{number(range.first)} << " "
         << BareHex{number(range.last)} << " " << Decimal{range.count} << "\n";
}

bool is_autofdo(CompilerFormat format) {
  return format == CompilerFormat::kAutoFdo || format == CompilerFormat::kAutoFdo019;
}

ElfFile usable_file(const ImageCounts& image, CompilerFormat format) {
  const std::string& name = image.info.name;
  if (!image.found())
    throw Error(
        {name,
         image.info.status == ImageStatus::kMismatched ? "is not the build that ran" : "is missing",
         "put the file that ran in its place or under --symfs, or give it with --elf"});
  const std::optional<ElfFile> elf = elf_file_of(image);
  if (!elf || (elf->type() != ET_EXEC && elf->type() != ET_DYN) ||
      std::ranges::none_of(elf->segments(), &ElfSegment::executable))
    throw Error({name, "is not a linked ELF file, which this format is about",
                 "give the program that ran with --elf"});
  if (format == CompilerFormat::kBolt && elf->machine() != EM_X86_64 &&
      elf->machine() != EM_AARCH64)
    throw Error({name, "a profile for BOLT needs x86-64 or AArch64 code",
                 "use --format llvm or autofdo, and rebuild"});
  const auto is_exact = [](const ImageRange& each) { return !each.range.sample; };
  if (image.ranges.empty() || (!is_autofdo(format) && std::ranges::none_of(image.ranges, is_exact)))
    throw Error({name, "the trace has no path through it, at most samples of the program counter",
                 "record instruction trace; --format autofdo takes samples too"});
  return *elf;
}

// Units are not looked for in a compressed section, or past one of 64-bit DWARF.
bool has_dwarf_5(const ElfFile& elf, const ElfSection& info) {
  constexpr size_t kLengthSize = 4;
  if ((info.flags & SHF_COMPRESSED) != 0) return false;
  for (Bytes rest = elf.bytes(info); rest.size() >= kLengthSize + 2;) {
    if (load_all(rest.subspan(kLengthSize, 2)) == 5) return true;
    rest = rest.subspan(std::min(rest.size(), kLengthSize + load_all(rest.first(kLengthSize))));
  }
  return false;
}

// llvm-profgen expects T32 only if the file's attributes say Tag_CPU_arch_profile (7) is 'M'. The
// start-up code of an A32 program may be T32, and is too little to matter.
bool runs_unexpected_t32(const ImageCounts& image, const ElfFile& elf) {
  const ElfSection* attributes = elf.section(".ARM.attributes");
  if (attributes != nullptr && as_text(elf.bytes(*attributes)).find("\7M") != std::string::npos)
    return false;
  uint64_t t32 = 0;
  uint64_t other = 0;
  for (const auto& [range, count] : image.ranges)
    (range.isa == Isa::kT32 ? t32 : other) += count * range.count;
  return t32 > other / 20;
}

// Each of these has a consumer write an empty or a wrong profile, and say nothing.
std::vector<Problem> consumer_traps(const ImageCounts& image, const ElfFile& elf,
                                    CompilerFormat format) {
  std::vector<Problem> traps;
  const std::string& name = image.info.name;
  const ElfSection* info = elf.section(".debug_info");
  if (format != CompilerFormat::kBolt && info == nullptr)
    traps.push_back({name, "has no debug information, from which a compiler's profile is made",
                     "build it with -g, or give the next tool the copy that is not stripped"});
  if (is_autofdo(format) && info != nullptr && has_dwarf_5(elf, *info))
    traps.push_back({name, "has DWARF 5, which AutoFDO 0.19 cannot read",
                     "for that version, build it with -gdwarf-4"});
  const ElfSegment& first = elf.segments().front();
  if (format == CompilerFormat::kAutoFdo &&
      std::ranges::any_of(elf.segments(), [&](const ElfSegment& segment) {
        return segment.executable && segment.address - segment.offset != first.address;
      }))
    traps.push_back({name, "is laid out so that AutoFDO 0.19 misreads offsets in the file",
                     "for that version, use --format autofdo-0.19"});
  if (format == CompilerFormat::kLlvm && runs_unexpected_t32(image, elf))
    traps.push_back({name, "ran T32 code, which llvm-profgen 19 reads as A32, losing counts",
                     "use --format autofdo, and create_llvm_prof"});
  return traps;
}

}  // namespace

std::vector<Problem> write_compiler_profile(const CountSum& sum, uint32_t image,
                                            CompilerFormat format, Sink& sink) {
  const ImageCounts& counts = sum.images()[image];
  const ElfFile elf = usable_file(counts, format);
  switch (format) {
    case CompilerFormat::kLlvm:
      write_llvm(sum, image, elf, sink);
      break;
    case CompilerFormat::kAutoFdo:
      write_autofdo(sum, image, {}, sink);
      break;
    case CompilerFormat::kAutoFdo019: {
      const uint64_t base = elf.segments().front().address;
      write_autofdo(sum, image, {&elf, base, base}, sink);
      break;
    }
    case CompilerFormat::kBolt:
      write_bolt(sum, image, elf, sink);
      break;
  }
  std::vector<Problem> problems = consumer_traps(counts, elf, format);
  if (sum.no_path_instructions() != 0)
    problems.push_back({counts.info.name,
                        "the trace gives no path for " +
                            counted(sum.no_path_instructions(), "instruction") +
                            ", and they are left out",
                        "trace every branch"});
  return problems;
}

}  // namespace unspool
