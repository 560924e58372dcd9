#include "capture/perf/parts.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "capture/configure.h"
#include "capture/image_check.h"
#include "capture/perf/replay.h"

namespace unspool::perf {
namespace {

// The settings override the clock that a record gave.
void set_clock(const Settings& settings, std::optional<ClockConversion>& clock) {
  const auto set = [&](const char* name, uint64_t ClockConversion::* field, uint64_t least,
                       uint64_t most) {
    const std::optional<uint64_t> value = settings.number(name);
    if (!value) return;
    if (*value < least || *value > most) {
      throw Error({settings.place(), fmt::format("{} is {}, which is out of range", name, *value),
                   fmt::format("give a value from {} to {}", least, most)});
    }
    if (!clock) clock = ClockConversion{};
    (*clock).*field = *value;
  };
  set("TIME_SHIFT", &ClockConversion::shift, 0, 63);
  set("TIME_MULT", &ClockConversion::multiplier, 1, UINT32_MAX);
  set("TIME_ZERO", &ClockConversion::zero, 0, UINT64_MAX);
}

bool lost_trace(const Events& events, std::optional<int32_t> cpu) {
  return std::ranges::any_of(events.buffers, [&](const auto& entry) {
    return (!cpu || entry.second.cpu == *cpu) &&
           std::ranges::any_of(entry.second.records, [](const AuxRecord& record) {
             return (record.flags & PERF_AUX_FLAG_TRUNCATED) != 0;
           });
  });
}

}  // namespace

Parts::Parts(LooseSideband& loose, const Settings& settings, TracedMachine machine,
             const OpenOptions& options, CaptureData& capture)
    : settings_(settings),
      options_(options),
      finder_(options, std::move(machine), capture),
      session_{settings.place(), loose.header, loose.events, nullptr, capture} {
  loose.finish(settings.place(), capture);
  set_clock(settings, loose.events.clock);
  session_.history = replay(loose.header, loose.events, "", finder_, capture);
  capture.shared_clock = loose.events.clock.has_value();
}

// For trace in which the switches of threads cannot be placed. Tracing may have been for one
// process, so the threads that it started in count before those that merely ran.
int32_t Parts::traced_thread(const std::string& trace, std::optional<int32_t> cpu) const {
  std::vector<TaskId> ran;
  for (const Change& change : session_.events.changes) {
    if (change.kind == Change::Kind::kSwitchIn && (!cpu || change.cpu == *cpu))
      ran.push_back(change.task);
  }
  std::vector<TaskId> traced;
  for (const Start& start : session_.events.starts)
    if (!cpu || start.cpu == *cpu) traced.push_back(start.task);
  if (traced.empty()) traced = ran;
  if (traced.empty()) return -1;

  const TaskId first = traced[0];
  const bool one_process =
      std::ranges::all_of(traced, [&](const TaskId& task) { return task.pid == first.pid; });
  if (std::ranges::any_of(ran, [&](const TaskId& task) { return task.tid != first.tid; })) {
    session_.capture.problems.push_back(
        {trace,
         "its sideband cannot say which of several threads ran when, so " +
             (one_process ? fmt::format("all is taken to be thread {}'s", first.tid)
                          : "no process's code is used"),
         "open the perf.data that it came from, or give the clock with TIME_SHIFT, TIME_MULT and "
         "TIME_ZERO, and the traced CPU's records first in SIDEBAND"});
  }
  return one_process ? first.tid : -1;
}

Source& Parts::add_trace(const ImageFinder::File& trace, const ProtocolType& type,
                         std::optional<int32_t> cpu, bool alone) {
  const Events& events = session_.events;
  if (lost_trace(events, cpu)) {
    session_.capture.problems.push_back({trace.path, "its sideband says that trace was lost",
                                         std::string(remedy(FaultCause::kLostData))});
  }
  Viewpoint view{.cpu = cpu, .clock = events.clock, .timed = events.timed && events.clock};
  if (cpu ? !view.timed : alone) view.tid = traced_thread(trace.path, cpu);
  const uint64_t start = session_.first_start(cpu.value_or(-1));
  if (view.timed) {
    view.start = start;
  } else {
    view.stretches = {{UINT64_MAX, 0, UINT64_MAX, view.tid,
                       std::make_shared<Blur>(session_.history->blur(start, UINT64_MAX))}};
  }

  const auto sideband = std::make_shared<HistorySideband>(session_.history, view);
  SourceInfo info = session_.source(view, *sideband, session_.header.attributes[0]).info;
  info.name = std::filesystem::path(trace.path).filename();
  info.file = trace.path;
  return add_whole_source(std::move(info), trace.contents, type, settings_, options_, sideband,
                          session_.capture);
}

void Parts::check_images() {
  reject_wrong_images(finder_.unverified(), options_, session_.capture);
}

bool recognises_parts(const Input& input, const OpenOptions& options) {
  return !input.is_directory && with_user_settings(Settings(), options).text("SIDEBAND");
}

void read_parts(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const Settings settings = with_user_settings(Settings(input.path), options);
  const std::optional<uint64_t> sample_type = settings.number("SAMPLE_TYPE");
  if (!sample_type) {
    throw Error({input.path, "sideband records cannot be read without their sample type",
                 "set SAMPLE_TYPE to the sample_type of the event that recorded them"});
  }
  // The first file is the traced CPU's. The others change memory, but not what this CPU runs.
  LooseSideband loose(*sample_type);
  int32_t cpu = 0;
  const std::vector<std::string> paths = absl::StrSplit(*settings.text("SIDEBAND"), ',');
  for (const std::string& path : paths) loose.add_file({path, Buffer::map(path)}, cpu++, capture);

  capture.kind = "Intel PT with perf sideband";
  Parts parts(loose, settings, {input.path.parent_path()}, options, capture);
  const ProtocolType& type = protocol_type(options.protocol.empty() ? "pt" : options.protocol);
  SourceInfo& info = parts.add_trace({input.path, input.contents}, type, 0, true).info;
  // The CPUs' numbers are only our own, and nothing says which columns perf would show.
  info.cpu.reset();
  info.script_columns = {};
  parts.check_images();
}

}  // namespace unspool::perf
