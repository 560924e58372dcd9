// The kernel's records, in files with no header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capture/capture_data.h"
#include "capture/perf/events.h"
#include "capture/perf/file.h"
#include "capture/system/image_finder.h"

namespace unspool::perf {

struct LooseSideband {
  // `sample_type` says what ends each record.
  explicit LooseSideband(uint64_t sample_type) {
    header.attributes.push_back(
        {.sample_type = sample_type, .flags = uint64_t{1} << Attribute::kSampleIdAll});
  }
  LooseSideband(const LooseSideband&) = delete;
  LooseSideband& operator=(const LooseSideband&) = delete;

  // `cpu` overrides what the records say.
  void add_file(const ImageFinder::File& file, std::optional<int32_t> cpu, CaptureData& capture) {
    const auto add = [&](const Record& record) { events.add(record, cpu); };
    read_records(file.contents, file.path, header, add, capture.problems);
    capture.files.push_back(file.path);
  }

  void finish(const std::string& place, CaptureData& capture) {
    events.finish();
    report_lost_records(events, place, capture.problems);
  }

  Header header;
  Events events{header};
};

}  // namespace unspool::perf
