#include "capture/lldb/lldb.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/private_files.h"
#include "capture/configure.h"
#include "capture/image_check.h"
#include "capture/lldb/description.h"
#include "capture/perf/loose_sideband.h"
#include "capture/perf/replay.h"
#include "capture/system/history_sideband.h"
#include "code/elf_file.h"

namespace unspool::lldb {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDescriptionName = "trace.json";
constexpr const char* kCopyWhole = "copy the whole of the bundle's directory";

OpenOptions without_symfs(OpenOptions options) {
  options.symfs.clear();
  return options;
}

class Bundle {
 public:
  Bundle(const fs::path& file, const Buffer& json, const OpenOptions& options, CaptureData& capture)
      : file_(file),
        directory_(file.parent_path()),
        description_(read_description(json, file_)),
        options_(options),
        capture_(capture),
        system_files_(options, {directory_, "x86_64"}, capture),
        own_files_(without_symfs(options), {directory_, "x86_64"}, capture) {}

  void read() {
    capture_.kind = "LLDB trace bundle";
    capture_.files.push_back(file_);
    capture_.shared_clock = description_.clock.has_value();
    read_switches();
    if (description_.kernel) {
      for (const MappingInfo& mapping : mappings(*description_.kernel, true))
        history_->map_kernel(0, mapping);
    }
    for (const Process& process : description_.processes) {
      for (const TracedThread& thread : process.threads)
        history_->mention({process.pid, thread.tid});
      for (const Module& module : process.modules) {
        for (const MappingInfo& mapping : mappings(module, false))
          history_->map(0, {process.pid, process.pid}, mapping);
      }
    }
    add_sources();
    std::vector<uint32_t> unverified = system_files_.unverified();
    std::ranges::copy(own_files_.unverified(), std::back_inserter(unverified));
    reject_wrong_images(unverified, options_, capture_);
  }

 private:
  std::optional<Buffer> open(const std::string& name) {
    const std::string path = capture_.files.emplace_back(directory_ / name);
    if (const std::optional<Problem> refusal = objection_to_member(directory_ / ".", path)) {
      capture_.problems.push_back(*refusal);
      return std::nullopt;
    }
    try {
      return Buffer::map(path);
    } catch (const Error& error) {
      capture_.problems.push_back({error.problem().place, error.problem().cause, kCopyWhole});
      return std::nullopt;
    }
  }

  // They are perf's records, each ending in a thread and a time.
  void read_switches() {
    perf::LooseSideband loose(PERF_SAMPLE_TID | PERF_SAMPLE_TIME);
    absl::flat_hash_set<int32_t> seen;
    for (const TracedCpu& cpu : description_.cpus) {
      if (!seen.insert(cpu.id).second)
        throw Error({file_, fmt::format("lists CPU {} twice", cpu.id), "remove one"});
      const std::optional<Buffer> records =
          cpu.switches.empty() ? std::nullopt : open(cpu.switches);
      if (records) loose.add_file({directory_ / cpu.switches, *records}, cpu.id, capture_);
    }
    loose.finish(file_, capture_);
    history_ = perf::replay(loose.header, loose.events, "", system_files_, capture_);
  }

  std::vector<MappingInfo> mappings(const Module& module, bool is_kernel) {
    const fs::path copy = directory_ / (module.file.empty() ? module.system_path : module.file);
    const bool bundled = (!module.file.empty() || fs::path(module.system_path).is_relative()) &&
                         ImageFinder::open(copy);
    const ImageFinder::Found found =
        bundled ? own_files_.find(copy.lexically_normal(), module.build_id)
                : system_files_.find((directory_ / module.system_path).lexically_normal(),
                                     module.build_id);
    std::vector<ElfSegment> segments;
    if (const std::optional<ElfFile> elf = ElfFile::open(found.contents))
      segments = elf->segments();
    // Linux links its per-CPU data for address 0.
    if (is_kernel) std::erase_if(segments, [](const ElfSegment& each) { return !each.executable; });
    if (segments.empty()) {
      if (found.contents.size() != 0) {
        capture_.problems.push_back({bundled ? copy.string() : module.system_path,
                                     "is not a linked ELF file",
                                     "put the file that ran in its place"});
      }
      capture_.code.map(0, {module.address, module.address, 0, found.image});
      return {};
    }

    std::vector<MappingInfo> result;
    const uint64_t lowest = std::ranges::min(segments, {}, &ElfSegment::address).address;
    for (const ElfSegment& segment : segments) {
      if (!segment.executable) continue;
      std::ranges::copy(system_files_.mappings(found, module.address + (segment.address - lowest),
                                               segment.size, segment.offset),
                        std::back_inserter(result));
    }
    return result;
  }

  void add_sources() {
    const size_t earlier_problems = capture_.problems.size();
    for (const TracedCpu& cpu : description_.cpus) {
      add_source(fmt::format("cpu{}", cpu.id), cpu.trace,
                 {.cpu = cpu.id, .timed = description_.clock.has_value()});
    }
    absl::flat_hash_set<int32_t> seen;
    for (const Process& process : description_.processes) {
      for (const TracedThread& thread : process.threads) {
        if (thread.trace.empty()) continue;
        if (!seen.insert(thread.tid).second)
          throw Error({file_, fmt::format("lists thread {} twice", thread.tid), "remove one"});
        add_source(fmt::format("thread{}", thread.tid), thread.trace, {.tid = thread.tid});
      }
    }
    if (!capture_.sources.empty()) return;
    if (capture_.problems.size() > earlier_problems)
      throw Error(capture_.problems[earlier_problems]);
    throw Error({file_, "names no iptTrace that holds any trace",
                 "run the program between `process trace start` and `trace save`"});
  }

  void add_source(std::string name, const std::string& trace, Viewpoint view) {
    const std::optional<Buffer> bytes = open(trace);
    if (!bytes || bytes->size() == 0) return;
    view.clock = description_.clock;
    Settings settings(file_);
    if (!description_.cpu.empty()) settings.set("CPU", description_.cpu);
    SourceInfo info{.name = std::move(name),
                    .file = directory_ / trace,
                    .cpu = view.cpu,
                    .ticks_per_second = view.clock ? 1'000'000'000U : 0U};
    info.script_columns.cpu = view.cpu.has_value();
    info.script_columns.time = view.clock.has_value();
    add_whole_source(std::move(info), *bytes, protocol_type("pt"), settings, options_,
                     std::make_shared<HistorySideband>(history_, view), capture_);
  }

  std::string file_;
  fs::path directory_;
  Description description_;
  const OpenOptions& options_;
  CaptureData& capture_;
  ImageFinder system_files_;
  ImageFinder own_files_;  // the bundle's, which --symfs does not stand for
  std::shared_ptr<History> history_;
};

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  std::error_code ignored;
  if (input.is_directory) return fs::exists(input.path / kDescriptionName, ignored);
  if (input.path.filename() == kDescriptionName) return true;
  // LLDB sorts the keys, which puts cpuInfo first and the type last.
  const std::string_view head = as_text(input.contents.part(0, 64 << 10).bytes());
  return head.find('\0') == std::string_view::npos && head.find('{') != std::string_view::npos &&
         (head.find("\"cpuInfo\"") != std::string_view::npos ||
          head.find("\"intel-pt\"") != std::string_view::npos);
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const fs::path file = input.is_directory ? input.path / kDescriptionName : input.path;
  const Buffer json = input.is_directory ? Buffer::map(file) : input.contents;
  Bundle(file, json, options, capture).read();
}

}  // namespace unspool::lldb
