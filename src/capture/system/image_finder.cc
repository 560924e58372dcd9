#include "capture/system/image_finder.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/private_files.h"
#include "code/elf_file.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kMismatchesTold = 8;  // the rest are only listed, among the images
constexpr uint64_t kPageSize = 4096;

// Older recorders pad every build ID to 20 bytes, and none keeps more.
bool same_build_id(std::string a, std::string b) {
  if (a.empty() || b.empty()) return false;
  a.resize(40, '0');
  b.resize(40, '0');
  return a == b;
}

bool can_run(const std::string& architecture, uint16_t machine) {
  if (architecture.starts_with("x86") || architecture.ends_with("86"))
    return machine == EM_X86_64 || machine == EM_386;
  if (architecture.starts_with("arm") || architecture.starts_with("aarch64"))
    return machine == EM_AARCH64 || machine == EM_ARM;
  return true;
}

bool is_debug_file(const ElfFile& elf) {
  const ElfSection* text = elf.section(".text");
  return text != nullptr && text->type == SHT_NOBITS;
}

// Why a file cannot be the one that was mapped; empty if it can.
std::string objection(const std::optional<ElfFile>& elf, const std::string& build_id,
                      const std::string& architecture) {
  const std::string own = elf ? elf->build_id() : "";
  if (!build_id.empty() && !same_build_id(own, build_id))
    return fmt::format("its build ID is {}, and the recording's is {}",
                       own.empty() ? "absent" : own, build_id);
  if (elf && !can_run(architecture, elf->machine()))
    return "it is not for " + architecture + ", where the recording was made";
  return {};
}

uint64_t code_end(const std::optional<ElfFile>& elf) {
  uint64_t end = 0;
  if (!elf) return end;
  for (const ElfSegment& segment : elf->segments())
    if (segment.executable) end = std::max(end, segment.offset + segment.size);
  return (end + kPageSize - 1) & ~(kPageSize - 1);
}

// The vDSO is part of the kernel, so this process has the traced one if the kernel is the same.
std::optional<ImageFinder::File> own_vdso(const std::string& build_id, const std::string& release) {
  utsname system{};
  if (build_id.empty() && (uname(&system) != 0 || release != system.release)) return std::nullopt;
  const auto* start = reinterpret_cast<const uint8_t*>(getauxval(AT_SYSINFO_EHDR));  // NOLINT
  if (start == nullptr || start[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const auto header = load<Elf64_Ehdr>(start);
  const size_t size = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  return ImageFinder::File{"[vdso] of the running kernel",
                           Buffer(std::vector<uint8_t>(start, start + size))};
}

}  // namespace

ImageFinder::ImageFinder(const OpenOptions& options, TracedMachine machine, CaptureData& capture)
    : capture_(capture),
      machine_(std::move(machine)),
      symfs_(options.symfs),
      given_(capture.code.images()) {
  for (const ImageInfo& image : given_) {
    const auto places_it = [&](const ImageOption& option) {
      return option.path == image.path && option.address;
    };
    placed_.push_back(std::ranges::any_of(options.elfs, places_it) ||
                      std::ranges::any_of(options.raws, places_it));
  }
  if (!symfs_.empty()) caches_ = {symfs_ / ".debug", symfs_};
  if (const char* directory = std::getenv("PERF_BUILDID_DIR")) caches_.emplace_back(directory);
  if (const char* home = std::getenv("HOME")) caches_.push_back(fs::path(home) / ".debug");
  // Where `tar x` puts what `perf archive` packed.
  caches_.push_back(machine_.recording_directory);
}

std::optional<ImageFinder::File> ImageFinder::open(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  try {
    Buffer contents = Buffer::map(path);
    if (contents.size() != 0) return File{path.lexically_normal(), std::move(contents)};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it counts as not being there
  }
  return std::nullopt;
}

fs::path ImageFinder::under_symfs(const std::string& name) const {
  return symfs_.empty() ? fs::path(name) : symfs_ / fs::path(name).relative_path();
}

// Where a file is taken for the named one unless something speaks against it.
std::vector<fs::path> ImageFinder::named_places(const std::string& name) const {
  const fs::path file_name = name == "[vdso]"              ? "vdso.so"
                             : name == "[kernel.kallsyms]" ? "vmlinux"
                                                           : fs::path(name).filename();
  std::vector<fs::path> places;
  for (const ImageInfo& image : given_)
    if (fs::path(image.path).filename() == file_name) places.emplace_back(image.path);
  if (!symfs_.empty()) {
    places.push_back(under_symfs(name));
    places.push_back(symfs_ / file_name);
  } else if (!name.starts_with('[')) {
    places.emplace_back(name);
  }
  return places;
}

// Where a file is taken only if it has the build ID.
std::vector<fs::path> ImageFinder::places_by_id(const std::string& name,
                                                const std::string& build_id,
                                                const std::vector<std::string>& other_names) const {
  std::vector<fs::path> places;
  if (build_id.size() <= 2) return places;
  for (const ImageInfo& image : given_)
    if (same_build_id(image.build_id, build_id)) places.emplace_back(image.path);
  for (const size_t digits : {size_t{40}, size_t{32}, size_t{16}}) {
    // A shorter ID may have been padded.
    if (digits != 40 && (digits >= build_id.size() || build_id.find_last_not_of('0') >= digits))
      break;
    for (const fs::path& cache : caches_) {
      const fs::path entry =
          cache / ".build-id" / build_id.substr(0, 2) / build_id.substr(2, digits - 2);
      places.insert(places.end(), {entry / "elf", entry / "vdso", entry, entry / "debug"});
    }
  }
  for (const std::string& other : other_names)
    places.insert(places.end(), {under_symfs(other), other});
  const fs::path& beside = machine_.recording_directory;
  places.insert(places.end(), {name, beside / fs::path(name).filename(),
                               beside / "binary_cache" / fs::path(name).relative_path()});
  return places;
}

ImageFinder::Found ImageFinder::search(const std::string& name, const std::string& build_id,
                                       const std::vector<std::string>& other_names) {
  std::optional<File> code;
  std::optional<File> debug;
  std::optional<Problem> refusal;
  uint64_t end = 0;
  const auto consider = [&](std::optional<File> file, bool named) {
    if (!file) return;
    const std::optional<ElfFile> elf = ElfFile::open(file->contents);
    if (const std::string why = objection(elf, build_id, machine_.architecture); !why.empty()) {
      if (named && !refusal) {
        refusal = {file->path,
                   fmt::format("is not used{}: {}", file->path == name ? "" : " for " + name, why),
                   "supply the file that ran, with --symfs or --elf"};
      }
    } else if (elf && is_debug_file(*elf)) {
      debug = std::move(file);
    } else if (!code) {
      const bool given = std::ranges::any_of(given_, [&](const ImageInfo& image) {
        return fs::path(image.path).lexically_normal() == file->path;
      });
      const std::optional<Problem> doubt = given || (elf && elf->type() != ET_CORE)
                                               ? std::nullopt
                                               : objection_to_member(symfs_, file->path);
      if (doubt && ++mismatches_ <= kMismatchesTold) capture_.problems.push_back(*doubt);
      if (doubt) return;
      code = std::move(file);
      end = code_end(elf);
    }
  };

  for (const fs::path& place : named_places(name))
    if (!code) consider(open(place), true);
  for (const fs::path& place : places_by_id(name, build_id, other_names))
    if (!code || (!debug && place.filename() == "debug")) consider(open(place), false);
  if (!code && name == "[vdso]") consider(own_vdso(build_id, machine_.release), false);

  ImageInfo info{.name = name, .status = ImageStatus::kMissing, .build_id = build_id};
  if (code) {
    info = {.name = name, .path = code->path};
  } else if (refusal) {
    info.path = refusal->place;
    info.status = ImageStatus::kMismatched;
    if (++mismatches_ <= kMismatchesTold) capture_.problems.push_back(*refusal);
  }
  const Buffer contents = code ? code->contents : Buffer();
  const uint32_t image = capture_.code.add_image(std::move(info), contents);
  if (code && debug) capture_.code.set_debug_file(image, debug->contents);
  return {image, contents, end};
}

ImageFinder::Found ImageFinder::find(const std::string& name, const std::string& build_id,
                                     const std::vector<std::string>& other_names) {
  const auto [entry, is_new] = found_.try_emplace({name, build_id});
  if (is_new) entry->second = search(name, build_id, other_names);
  return entry->second;
}

std::vector<MappingInfo> ImageFinder::mappings(const Found& file, uint64_t start, uint64_t size,
                                               uint64_t offset) const {
  // A loader maps room for a whole library and then reuses the gaps, without a word.
  const uint64_t limit = offset < file.code_end ? file.code_end : file.contents.size();
  if (offset < limit) size = std::min(size, limit - offset);
  const uint64_t end = start + std::min(size, UINT64_MAX - start);
  if (end == start) return {};

  // What the caller put at an address takes the place of what was recorded there.
  std::vector<MappingInfo> result;
  const auto add_recorded = [&](uint64_t from, uint64_t to) {
    if (from < to) result.push_back({from, to, offset + (from - start), file.image});
  };
  uint64_t next = start;
  for (const MappingInfo& given : capture_.code.within(0, start, end)) {
    if (given.image >= placed_.size() || !placed_[given.image]) continue;
    add_recorded(next, given.start);
    result.push_back(given);
    next = given.end;
  }
  add_recorded(next, end);
  return result;
}

std::vector<uint32_t> ImageFinder::unverified() const {
  std::vector<uint32_t> images(given_.size());
  std::iota(images.begin(), images.end(), 0U);
  for (const auto& [key, file] : found_)
    if (key.second.empty()) images.push_back(file.image);
  return images;
}

std::optional<ImageFinder::File> ImageFinder::side_file(const std::string& name) const {
  std::vector<fs::path> places = named_places(name);
  places.push_back(machine_.recording_directory / fs::path(name).filename());
  for (const fs::path& place : places) {
    if (std::optional<File> file = open(place)) {
      capture_.files.push_back(file->path);
      return file;
    }
  }
  return std::nullopt;
}

}  // namespace unspool
