#include "capture/perf/perf.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include "capture/image_check.h"
#include "capture/perf/file.h"
#include "capture/perf/replay.h"
#include "capture/perf/session.h"
#include "capture/shedder.h"

namespace unspool::perf {
namespace {

// By the type in the AUXTRACE_INFO record, from 1.
constexpr void (*kSourceMakers[])(const Session&, Fields, const OpenOptions&) = {
    add_intel_pt_sources, add_intel_bts_sources, add_coresight_sources};

Problem no_trace(const std::string& place, const Header& header, const Events& events) {
  if (std::ranges::any_of(header.attributes, [](const Attribute& attribute) {
        return (attribute.sample_type & PERF_SAMPLE_AUX) != 0;
      }))
    return {place, "has trace only inside its samples", "record without --aux-sample"};
  if (!events.auxtrace_info.empty()) {
    return {place, "was recorded with tracing on, but holds no trace",
            "check its address filters and that the program ran; with --snapshot, send perf "
            "SIGUSR2 or use -Se"};
  }
  const bool arm = header.architecture.starts_with("a");
  std::string command = "perf record -e intel_pt//u -- PROGRAM";
  if (arm) command = "perf record -e cs_etm//u -- PROGRAM";
  if (header.architecture.empty()) command += "` or `perf record -e cs_etm//u -- PROGRAM";
  if (header.simpleperf) command = "simpleperf record -e cs-etm:u PROGRAM";
  return {place, "is a perf recording with no processor trace in it",
          fmt::format("record one with `{}`", command)};
}

}  // namespace

bool recognises(const Input& input, const OpenOptions& /*options*/) {
  if (!input.is_directory) return has_magic(input.contents.bytes());
  const auto data = ImageFinder::open(input.path / "data");
  return data && has_magic(data->contents.bytes());
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const std::string place = input.is_directory ? input.path / "data" : input.path;
  capture.files.push_back(place);
  const Buffer file = input.is_directory ? Buffer::map(place) : input.contents;
  Header header;
  Events events(header);
  const Shedder shedder({place, false, file, input.is_directory || input.is_mapped});
  const auto add = [&](const Record& record) {
    events.add(record);
    shedder.reached(record.body);
  };
  read_file(file, place, header, add, capture.problems);
  events.finish();
  capture.kind = header.simpleperf ? "simpleperf recording" : "perf recording";

  const auto refuse_as_empty = [&] {
    // Damage that hid the trace matters more than how to record one.
    throw Error(capture.problems.empty()
                    ? no_trace(place, header, events)
                    : Problem{capture.problems[0].place,
                              capture.problems[0].cause + "; no processor trace is left",
                              capture.problems[0].remedy});
  };
  Fields info(events.auxtrace_info);
  const auto type = static_cast<uint32_t>(info.u64());
  if (type > std::size(kSourceMakers)) {
    throw Error({place,
                 type == 4 ? "holds Arm SPE samples, which are not a trace of execution"
                           : fmt::format("holds AUX data of type {}, which is not supported", type),
                 "record with -e intel_pt//, -e intel_bts// or -e cs_etm//"});
  }
  if (type == 0 || events.buffers.empty()) refuse_as_empty();

  // The data file of a directory may be named in its place.
  const std::filesystem::path directory = std::filesystem::path(place).parent_path();
  const bool in_directory = std::filesystem::path(place).filename() == "data";
  ImageFinder finder(options, {directory, header.architecture, header.release}, capture);
  prepare_intel_clock(events);
  const std::vector<Problem> damage = capture.problems;
  const Session session{
      place,   header,
      events,  replay(header, events, in_directory ? directory / "." : "", finder, capture),
      capture, &shedder};
  kSourceMakers[type - 1](session, info, options);
  if (capture.sources.empty()) {
    capture.problems = damage;
    refuse_as_empty();
  }
  report_lost_records(events, place, capture.problems);
  reject_wrong_images(finder.unverified(), options, capture);
}

}  // namespace unspool::perf
