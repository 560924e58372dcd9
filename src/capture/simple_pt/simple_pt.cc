#include "capture/simple_pt/simple_pt.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "capture/configure.h"
#include "capture/image_check.h"
#include "capture/simple_pt/text.h"
#include "capture/system/history.h"
#include "capture/system/image_finder.h"
#include "code/elf_file.h"

namespace unspool::simple_pt {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxText = 64 << 20;

// The sideband's times are not on the trace's clock, so a process is known by its page tables
// alone.
class Cr3Sideband final : public Sideband {
 public:
  using Processes = absl::flat_hash_map<uint64_t, Placement>;

  // A trace of user code alone has no CR3, which leaves no doubt if there is one process.
  explicit Cr3Sideband(Processes processes)
      : Sideband(processes.size() == 1 ? processes.begin()->second : Placement{}),
        processes_(std::move(processes)) {}

  // The low bits are flags or a PCID.
  static uint64_t page_of(uint64_t cr3) { return bits(cr3, 51, 12); }

  [[nodiscard]] Placement place(const Context& context, const Moment& /*now*/) const override {
    if (!context.has_context_id) return first();
    auto known = processes_.find(page_of(context.context_id));
    // With page-table isolation, user code runs on the page after the one that Linux reports.
    if (known == processes_.end())
      known = processes_.find(page_of(context.context_id) & ~uint64_t{1});
    return known != processes_.end() ? known->second : Placement{};
  }

 private:
  Processes processes_;
};

Cr3Sideband::Processes map_processes(const std::vector<MappedFile>& files, ImageFinder& finder,
                                     CaptureData& capture) {
  // A pid has new page tables after an exec, so each set of them is a process to the History.
  History history(capture);
  std::map<uint64_t, int32_t> numbers;
  std::vector<const MappedFile*> first_files;
  uint64_t order = 0;
  for (const MappedFile& file : files) {
    const auto [entry, is_new] = numbers.try_emplace(Cr3Sideband::page_of(file.cr3),
                                                     static_cast<int32_t>(numbers.size() + 1));
    const TaskId task{entry->second, entry->second};
    if (is_new) {
      first_files.push_back(&file);
      history.mention(task);
    }
    const ImageFinder::Found found = finder.find(file.path, "");
    const uint64_t size = file.size.value_or(found.contents.size());
    if (size == 0) capture.code.map(0, {file.address, file.address, file.offset, found.image});
    for (const MappingInfo& mapping : finder.mappings(found, file.address, size, file.offset))
      history.map(++order, task, mapping);
  }

  const Blur blur = history.blur(0, order);
  Cr3Sideband::Processes processes;
  for (const auto& [page, number] : numbers) {
    auto [placement, process] = history.place(number, order);
    if (const auto blurred = blur.by_process.find(process); blurred != blur.by_process.end())
      placement.space = blurred->second.space;
    const MappedFile& program = *first_files[number - 1];
    capture.threads[placement.thread] = {program.pid, -1, fs::path(program.path).filename()};
    processes[page] = placement;
  }
  return processes;
}

// Whether a loader can have mapped `elf` so. It maps a whole segment, or from the first one on.
bool can_map(const ElfFile& elf, const MappedFile& mapped) {
  constexpr uint64_t kPageMask = 4095;
  return std::ranges::any_of(elf.segments(), [&](const ElfSegment& segment) {
    const uint64_t start = segment.offset & ~kPageMask;
    const uint64_t size = ((segment.offset + segment.size + kPageMask) & ~kPageMask) - start;
    return segment.executable && start == mapped.offset &&
           (mapped.size.value_or(size) == size || (start == 0 && *mapped.size > size));
  });
}

// The sideband has no build IDs. If one of this machine's files is not the one that was mapped, or
// lies beside the dump instead, the others of the same names are no more likely to be.
bool is_from_elsewhere(const std::vector<MappedFile>& files, const fs::path& directory) {
  absl::flat_hash_set<std::string> seen;
  return std::ranges::any_of(files, [&](const MappedFile& mapped) {
    if (!seen.insert(mapped.path).second) return false;
    const std::optional<ImageFinder::File> own = ImageFinder::open(mapped.path);
    if (!own) return ImageFinder::open(directory / fs::path(mapped.path).filename()).has_value();
    const std::optional<ElfFile> elf = ElfFile::open(own->contents);
    return elf && !can_map(*elf, mapped);
  });
}

bool describes(const fs::path& file) {
  return file.extension() == ".sideband" || file.extension() == ".cpuid";
}

std::optional<uint32_t> cpu_of(const fs::path& file) {
  const std::string extension = file.extension();
  uint32_t cpu = 0;
  if (extension.empty() || !absl::SimpleAtoi(extension.substr(1), &cpu)) return std::nullopt;
  return cpu;
}

// Each dump that the input stands for, by the path that its files begin with, with its CPUs' files.
std::map<std::string, std::map<uint32_t, fs::path>> find_dumps(const Input& input) {
  std::map<std::string, std::map<uint32_t, fs::path>> dumps;
  std::error_code ignored;
  const auto consider = [&](const fs::path& file) {
    const std::optional<uint32_t> cpu = cpu_of(file);
    if (!cpu) return;
    const std::string prefix = fs::path(file).replace_extension();
    if (fs::exists(prefix + ".sideband", ignored) || fs::exists(prefix + ".cpuid", ignored))
      dumps[prefix][*cpu] = file;
  };
  if (!input.is_directory && !describes(input.path)) {
    consider(input.path);
    return dumps;
  }
  const fs::path directory = input.is_directory ? input.path : input.path.parent_path();
  for (const auto& entry : fs::directory_iterator(directory.empty() ? "." : directory, ignored)) {
    if (input.is_directory || entry.path().stem() == input.path.stem())
      consider(directory / entry.path().filename());
  }
  return dumps;
}

// Empty if it is not there, or cannot be read.
ImageFinder::File open_text(const std::string& path, std::vector<Problem>& problems) {
  ImageFinder::File file{fs::path(path).lexically_normal()};
  try {
    if (std::error_code ignored; fs::exists(path, ignored)) file.contents = Buffer::map(path);
  } catch (const Error& error) {
    problems.push_back(error.problem());
  }
  if (file.contents.size() > kMaxText)
    throw Error({path, "is over 64 MiB", "keep only the lines of the processes that were traced"});
  return file;
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& options) {
  // A file with its protocol named is bare trace.
  return (input.is_directory || options.protocol.empty()) && !find_dumps(input).empty();
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const auto dumps = find_dumps(input);
  if (dumps.size() != 1) {
    throw Error(
        {input.path, "holds several simple-pt dumps",
         fmt::format("name one by its sideband, such as {}.sideband", dumps.begin()->first)});
  }
  const auto& [prefix, traces] = *dumps.begin();
  capture.kind = "simple-pt dump";
  capture.shared_clock = true;

  Description description;
  const std::string sideband_file = prefix + ".sideband";
  capture.files.insert(capture.files.end(), {sideband_file, prefix + ".cpuid"});
  description.add_cpuid(open_text(prefix + ".cpuid", capture.problems), capture.problems);
  description.add_sideband(open_text(sideband_file, capture.problems), capture.problems);
  const fs::path directory = fs::path(prefix).parent_path() / ".";
  OpenOptions search = options;
  if (search.symfs.empty() && is_from_elsewhere(description.files(), directory))
    search.symfs = directory;
  ImageFinder finder(search, {directory, "x86_64"}, capture);
  const auto sideband =
      std::make_shared<Cr3Sideband>(map_processes(description.files(), finder, capture));
  const Settings settings = description.settings(sideband_file);

  for (const auto& [cpu, path] : traces) {
    const Buffer trace = Buffer::map(path);
    if (trace.size() == 0) continue;
    SourceInfo info{.name = fmt::format("cpu{}", cpu), .file = path, .cpu = cpu};
    info.script_columns.cpu = true;
    add_whole_source(std::move(info), trace, protocol_type("pt"), settings, options, sideband,
                     capture);
  }
  if (capture.sources.empty())
    throw Error(
        {input.path, "has no trace for any CPU", "check sptcmd's filters, and record again"});
  reject_wrong_images(options, capture);
}

}  // namespace unspool::simple_pt
