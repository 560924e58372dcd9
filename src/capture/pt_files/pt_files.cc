#include "capture/pt_files/pt_files.h"

#include <absl/strings/numbers.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "capture/configure.h"
#include "capture/image_check.h"
#include "capture/perf/file.h"
#include "capture/perf/loose_sideband.h"
#include "capture/perf/replay.h"
#include "capture/perf/session.h"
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
    if (paths.size() == kMaxEntries) return {};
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
uint64_t sample_type(const std::vector<File>& sidebands) {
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

// Where tracing started says whose a lone trace is.
Viewpoint viewpoint_of(const File& trace, const Files& files, const perf::Session& session) {
  const perf::Events& events = session.events;
  Viewpoint view{.clock = events.clock};
  std::optional<int32_t> cpu = number_after("-idx", trace.path);
  const auto elsewhere = [&](const perf::Start& start) {
    return start.cpu != events.starts[0].cpu;
  };
  if (!cpu && files.traces.size() == 1 && !events.starts.empty() &&
      std::ranges::none_of(events.starts, elsewhere))
    cpu = events.starts[0].cpu;

  const auto starts_there = [&](const perf::Start& start) { return start.cpu == cpu; };
  view.timed = events.timed && events.clock;
  if (view.timed && cpu >= 0 && std::ranges::any_of(events.starts, starts_there)) {
    view.cpu = *cpu;
  } else if (files.traces.size() == 1) {
    const auto start =
        std::ranges::find(events.changes, perf::Change::Kind::kSwitchIn, &perf::Change::kind);
    if (start != events.changes.end()) view.tid = start->task.tid;
  }
  if (view.timed) {
    view.start = session.first_start(view.cpu ? *cpu : -1);
  } else {
    view.stretches = {
        {UINT64_MAX, 0, UINT64_MAX, view.tid,
         std::make_shared<Blur>(session.history->blur(session.start_time(), UINT64_MAX))}};
  }
  return view;
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  return input.is_directory && !find_files(input.path).traces.empty();
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const std::string place = input.path;
  Files files = find_files(input.path);
  const uint64_t type = sample_type(files.sidebands);
  if (type == 0 && !files.sidebands.empty()) {
    capture.problems.push_back(
        {files.sidebands[0].path,
         "the sideband is left out, as it does not say where tracing started",
         "open the perf.data that it came from, or name the code with --elf"});
    files.sidebands.clear();
  }
  capture.kind = files.sidebands.empty() ? "bare trace" : "Intel PT with perf sideband";

  perf::LooseSideband loose(type);
  for (const File& file : files.sidebands)
    loose.add_file(file.contents, file.path, number_after("-cpu", file.path), capture);
  loose.finish(place, capture);
  auto& [header, events] = loose;
  ImageFinder finder(options, {input.path, "x86_64"}, capture);
  const perf::Session session{place, header, events,
                              perf::replay(header, events, "", finder, capture), capture};
  capture.shared_clock = events.clock.has_value();

  for (const File& trace : files.traces) {
    const Viewpoint view = viewpoint_of(trace, files, session);
    const auto sideband = std::make_shared<HistorySideband>(session.history, view);
    SourceInfo info = session.source(view, *sideband, header.attributes[0]).info;
    info.name = fs::path(trace.path).filename();
    info.file = trace.path;
    add_whole_source(std::move(info), trace.contents, protocol_type("pt"), Settings(trace.path),
                     options, sideband, capture);
  }
  reject_wrong_images(finder.unverified(), options, capture);
}

}  // namespace unspool::pt_files
