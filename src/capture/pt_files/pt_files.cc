#include "capture/pt_files/pt_files.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "capture/configure.h"
#include "capture/perf/file.h"
#include "capture/perf/parts.h"
#include "capture/raw/setup.h"

namespace unspool::pt_files {
namespace {

namespace fs = std::filesystem;
using File = ImageFinder::File;

constexpr size_t kMaxEntries = 4096;
// Trace has a PSB every few KiB, and a directory may hold large files of other kinds.
constexpr uint64_t kLongestSearch = 4 << 20;

struct Files {
  std::vector<File> traces;
  std::vector<File> sidebands;
};

Files find_files(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    if (paths.size() == kMaxEntries) {
      throw Error(
          {directory,
           fmt::format("has more than {} entries, and is not searched for trace", kMaxEntries),
           "name a trace file, or put the capture in a directory of its own"});
    }
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  Files files;
  for (const fs::path& path : paths) {
    const std::optional<File> file = ImageFinder::open(path);
    if (!file || perf::has_magic(file->contents.bytes())) continue;
    if (path.extension() == ".pevent") {
      files.sidebands.push_back(*file);
    } else if (raw::protocol_name(file->contents.part(0, kLongestSearch).bytes(), {}) == "pt") {
      files.traces.push_back(*file);
    }
  }
  return files;
}

// The N of a name such as perf.data-aux-idxN.bin or perf.data-sideband-cpuN.pevent.
std::optional<int32_t> number_after(std::string_view label, const fs::path& path) {
  const std::string stem = path.stem();
  const size_t at = stem.rfind(label);
  int32_t number = 0;
  if (at == std::string::npos || !absl::SimpleAtoi(stem.substr(at + label.size()), &number) ||
      number < 0)
    return std::nullopt;
  return number;
}

// The files lack the attributes that say what ends each record. For Intel PT perf asks for the
// thread, then for the time and the CPU if it records by CPU, and for an identifier; the length of
// a record whose own fields are of a fixed size tells which.
uint64_t likely_sample_type(const std::vector<File>& sidebands) {
  size_t words = 0;
  for (const File& file : sidebands) {
    perf::Header header;
    std::vector<Problem> ignored;
    const auto measure = [&](const perf::Record& record) {
      if (record.type == perf::RecordType::kItraceStart && record.body.size() >= 8)
        words = record.body.size() / 8 - 1;
    };
    perf::read_records(file.contents, file.path, header, measure, ignored);
  }
  constexpr uint64_t kById = PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
  if (words == 2) return kById;
  if (words == 3) return kById | PERF_SAMPLE_TIME;
  return words == 4 ? kById | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU : 0;
}

// By its name or, for a trace that is alone, by where tracing started. If it never started on the
// CPU that the name gives, the number is a thread's.
std::optional<int32_t> traced_cpu(const File& trace, bool alone, const perf::Events& events) {
  const auto starts_on = [&](int32_t cpu) {
    return cpu < 0 ? 0 : std::ranges::count(events.starts, cpu, &perf::Start::cpu);
  };
  if (const std::optional<int32_t> named = number_after("-idx", trace.path))
    return starts_on(*named) != 0 ? named : std::nullopt;
  if (!alone || events.starts.empty()) return std::nullopt;
  const int32_t first = events.starts[0].cpu;
  return starts_on(first) == std::ssize(events.starts) ? std::optional(first) : std::nullopt;
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  return input.is_directory && !find_files(input.path).traces.empty();
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const Settings settings = with_user_settings(Settings(input.path), options);
  Files files = find_files(input.path);
  const std::optional<uint64_t> given = settings.number("SAMPLE_TYPE");
  const uint64_t type = given ? *given : likely_sample_type(files.sidebands);
  if (!given && type == 0 && !files.sidebands.empty()) {
    capture.problems.push_back(
        {files.sidebands[0].path,
         "the sideband is left out, as it does not say where tracing started",
         "open the perf.data that it came from, set SAMPLE_TYPE, or name the code with --elf"});
    files.sidebands.clear();
  }
  capture.kind = files.sidebands.empty() ? "bare trace" : "Intel PT with perf sideband";

  perf::LooseSideband loose(type);
  for (const File& file : files.sidebands)
    loose.add_file(file, number_after("-cpu", file.path), capture);
  perf::Parts parts(loose, settings, {input.path, "x86_64"}, options, capture);
  const bool alone = files.traces.size() == 1;
  for (const File& trace : files.traces)
    parts.add_trace(trace, protocol_type("pt"), traced_cpu(trace, alone, loose.events), alone);
  parts.check_images();
}

}  // namespace unspool::pt_files
