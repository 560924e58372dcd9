// A recording that was taken apart, as libipt's scripts and DynamoRIO do it.
#include <absl/strings/str_split.h>
#include <linux/perf_event.h>

#include "capture/configure.h"
#include "capture/image_check.h"
#include "capture/perf/loose_sideband.h"
#include "capture/perf/perf.h"
#include "capture/perf/replay.h"
#include "capture/system/history_sideband.h"
#include "protocol/registry.h"

namespace unspool::perf {
namespace {

Settings settings_of(const Input& input, const OpenOptions& options) {
  Settings settings(input.path);
  for (const auto& [name, value] : options.settings) settings.set(name, value);
  return settings;
}

}  // namespace

bool recognises_parts(const Input& input, const OpenOptions& options) {
  return !input.is_directory && settings_of(input, options).text("SIDEBAND");
}

void read_parts(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const Settings settings = settings_of(input, options);
  const std::optional<uint64_t> sample_type = settings.number("SAMPLE_TYPE");
  if (!sample_type) {
    throw Error({input.path, "sideband records cannot be read without their sample type",
                 "set SAMPLE_TYPE to the sample_type of the event that recorded them"});
  }
  LooseSideband loose(*sample_type);
  Events& events = loose.events;
  events.clock = {settings.number("TIME_SHIFT").value_or(0),
                  settings.number("TIME_MULT").value_or(1),
                  settings.number("TIME_ZERO").value_or(0)};

  // The first file is the traced CPU's. The others change memory, but not what this CPU runs.
  int32_t cpu = 0;
  const std::vector<std::string> paths = absl::StrSplit(*settings.text("SIDEBAND"), ',');
  for (const std::string& path : paths) loose.add_file(Buffer::map(path), path, cpu++, capture);
  loose.finish(input.path, capture);
  if (const auto own = events.buffers.find({0, -1}); own != events.buffers.end()) {
    if (std::ranges::any_of(own->second.records, [](const AuxRecord& record) {
          return (record.flags & PERF_AUX_FLAG_TRUNCATED) != 0;
        }))
      capture.problems.push_back({input.path, "its sideband says that trace was lost",
                                  std::string(remedy(FaultCause::kLostData))});
  }

  ImageFinder finder(options, {input.path.parent_path()}, capture);
  const std::shared_ptr<History> history = replay(loose.header, events, "", finder, capture);
  Viewpoint view{.cpu = 0, .clock = events.clock, .timed = events.timed};
  if (!events.timed) {
    view.stretches.push_back({UINT64_MAX, 0, UINT64_MAX, history->running(0, 0).tid,
                              std::make_shared<Blur>(history->blur(0, UINT64_MAX))});
  }
  const auto sideband = std::make_shared<HistorySideband>(history, view);
  capture.kind = "Intel PT with perf sideband";
  add_whole_source({.name = input.path.filename(),
                    .file = input.path,
                    .ticks_per_second = settings.text("TIME_MULT") ? 1'000'000'000U : 0U},
                   input.contents,
                   protocol_type(options.protocol.empty() ? "pt" : options.protocol), settings,
                   options, sideband, capture);
  reject_wrong_images(finder.unverified(), options, capture);
}

}  // namespace unspool::perf
