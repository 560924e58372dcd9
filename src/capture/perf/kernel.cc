#include "capture/perf/kernel.h"

#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>

#include "base/private_files.h"
#include "capture/system/side_text.h"
#include "code/elf_file.h"

namespace unspool::perf {
namespace {

namespace fs = std::filesystem;

// The functions of a file like /proc/kallsyms, with their addresses as `offset`.
std::vector<ListedSymbol> read_kallsyms(ImageFinder::File file, CaptureData& capture) {
  constexpr uint64_t kMaxSize = 256 << 20;
  file.contents = file.contents.part(0, kMaxSize);
  capture.files.push_back(file.path);
  std::vector<ListedSymbol> symbols;
  const auto take = [&](std::string_view line) {
    const std::optional<uint64_t> address = parse_hex_word(take_word(line));
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    if (!address || type.size() != 1) return false;
    if (type.find_first_of("TtWw") == 0 && !name.empty())
      symbols.push_back({std::string(name), *address});
    return true;
  };
  read_side_text(file, "\"ADDRESS TYPE NAME\" as in /proc/kallsyms", take, capture.problems);
  return symbols;
}

std::optional<uint64_t> symbol_value(const ElfFile& elf, std::string_view name) {
  for (size_t index = 0; index < elf.sections().size(); ++index) {
    const ElfSection& table = elf.sections()[index];
    if (table.type != SHT_SYMTAB) continue;
    Elf_Data* data = elf_getdata(elf_getscn(elf.handle(), index), nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const char* own = elf_strptr(elf.handle(), table.link, symbol.st_name);
      if (own != nullptr && own == name) return symbol.st_value;
    }
  }
  // Without symbols: both x86 and Arm put _stext at the start of .text.
  const ElfSection* text =
      elf.section(name == "_text" && elf.section(".head.text") != nullptr ? ".head.text" : ".text");
  return text != nullptr ? std::optional(text->address) : std::nullopt;
}

// Where `perf buildid-cache --kcore` has put copies, the latest first.
std::vector<fs::path> cached_kcores(const ImageFinder& finder, const std::string& build_id) {
  std::vector<fs::path> directories;
  if (build_id.empty()) return directories;
  for (const fs::path& cache : finder.caches()) {
    std::error_code error;
    for (fs::directory_iterator entry(cache / "[kernel.kcore]" / build_id, error);
         entry != fs::directory_iterator(); entry.increment(error))
      directories.push_back(entry->path());
  }
  std::ranges::sort(directories, std::greater{});
  return directories;
}

}  // namespace

// Returns why the copy in `directory` is not used, if there is one and it is not.
std::optional<Problem> Kernel::load_kcore(const fs::path& directory, const Anchor& anchor) {
  const auto kcore = ImageFinder::open(directory / "kcore");
  if (!kcore) return std::nullopt;
  constexpr const char* kRecordAgain = "copy all that `perf record --kcore` wrote, or record again";
  const auto elf = ElfFile::open(kcore->contents);
  if (!elf || elf->segments().empty())
    return Problem{kcore->path, "is not an ELF core file, and is not used", kRecordAgain};
  const auto kallsyms = ImageFinder::open(directory / "kallsyms");
  std::vector<ListedSymbol> symbols;
  if (kallsyms) symbols = read_kallsyms(*kallsyms, capture_);
  // A copy from another boot has everything at other addresses.
  const auto same = std::ranges::find(symbols, anchor.symbol, &ListedSymbol::name);
  if (same != symbols.end() && anchor.address != 0 && same->offset != anchor.address) {
    return Problem{
        kcore->path,
        fmt::format("is not used: its kallsyms has {} at {:#x}, and the recording at {:#x}",
                    anchor.symbol, same->offset, anchor.address),
        kRecordAgain};
  }

  const uint32_t image =
      capture_.code.add_image({std::string(kName), kcore->path}, kcore->contents);
  for (const ElfSegment& segment : elf->segments())
    kcore_.push_back({segment.address, segment.address + segment.size, segment.offset, image});
  std::vector<ListedSymbol> placed;
  for (ListedSymbol& symbol : symbols) {
    const auto holder = std::ranges::find_if(kcore_, [&](const MappingInfo& part) {
      return part.start <= symbol.offset && symbol.offset < part.end;
    });
    if (holder != kcore_.end())
      placed.push_back({std::move(symbol.name), symbol.offset - holder->start + holder->offset});
  }
  capture_.code.set_symbols(image, std::move(placed));
  return std::nullopt;
}

std::vector<MappingInfo> Kernel::from_vmlinux(const Map& map, const std::string& build_id,
                                              const Anchor& anchor) {
  const std::string& release = finder_.machine().release;
  const ImageFinder::Found found = finder_.find(
      std::string(kName), build_id,
      {"vmlinux", "/boot/vmlinux", "/boot/vmlinux-" + release,
       "/usr/lib/debug/boot/vmlinux-" + release, "/lib/modules/" + release + "/build/vmlinux",
       "/usr/lib/debug/lib/modules/" + release + "/vmlinux"});
  const std::optional<ElfFile> elf = ElfFile::open(found.contents);
  if (!elf) {
    // A recorder that may not see the kernel's address gives all of memory.
    const uint64_t start = map.start != 0 ? map.start : uint64_t{1} << 63;
    return finder_.mappings({found.image}, start, map.size, 0);
  }

  uint64_t slide = 0;
  if (!anchor.symbol.empty() && anchor.address != 0)
    slide = anchor.address - symbol_value(*elf, anchor.symbol).value_or(anchor.address);
  std::vector<MappingInfo> result;
  for (const ElfSegment& segment : elf->segments()) {
    const uint64_t start = segment.address + slide;
    if (segment.executable)
      result.push_back({start, start + segment.size, segment.offset, found.image});
  }
  return result;
}

// A module's file is of no use: until the kernel has linked it, its calls go to the wrong places.
std::vector<MappingInfo> Kernel::without_code(const Map& map, const std::string& build_id,
                                              bool initial) {
  const auto holds_it = [&](const MappingInfo& part) {
    return part.start <= map.start && map.start < part.end;
  };
  if (initial && std::ranges::any_of(kcore_, holds_it)) return {};
  const auto [entry, is_new] = missing_.try_emplace(map.name);
  if (is_new)
    entry->second = capture_.code.add_image({map.name, "", ImageStatus::kMissing, build_id});
  return finder_.mappings({entry->second}, map.start, map.size, 0);
}

std::vector<MappingInfo> Kernel::mappings(const Map& map, const std::string& build_id,
                                          bool initial) {
  if (!is_kernel_proper(map)) return without_code(map, build_id, initial);
  // perf gives the symbol's address as the offset, and simpleperf as the start.
  const Anchor anchor{map.name.substr(kName.size()), map.offset != 0 ? map.offset : map.start};
  if (kcore_.empty() && !directory_.empty()) {
    const fs::path own = directory_ / "kcore_dir";
    // As a link, it could lead to the memory of any machine that we have a copy of.
    std::optional<Problem> refusal = objection_to_member(directory_, own / "kcore");
    if (!refusal) refusal = load_kcore(own, anchor);
    if (refusal) capture_.problems.push_back(*refusal);
  }
  // The cache may hold copies from other boots, which is nothing to warn of.
  for (const fs::path& place : cached_kcores(finder_, build_id))
    if (kcore_.empty()) load_kcore(place, anchor);
  return kcore_.empty() ? from_vmlinux(map, build_id, anchor) : kcore_;
}

std::vector<MappingInfo> Kernel::symbol_mappings(const Map& map, bool initial) {
  std::vector<MappingInfo> result = without_code(map, "", initial);
  if (!result.empty()) capture_.code.set_symbols(missing_.at(map.name), {{map.name, 0, map.size}});
  return result;
}

}  // namespace unspool::perf
