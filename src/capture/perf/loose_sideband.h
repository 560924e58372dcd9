// The kernel's records, in files with no header: what is left when a recording is taken apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capture/capture_data.h"
#include "capture/perf/events.h"
#include "capture/perf/file.h"

namespace unspool::perf {

struct LooseSideband {
  // `sample_type` says what ends each record.
  explicit LooseSideband(uint64_t sample_type) : header(header_for(sample_type)) {}
  LooseSideband(const LooseSideband&) = delete;
  LooseSideband& operator=(const LooseSideband&) = delete;

  // `cpu` overrides what the records say.
  void add_file(const Buffer& records, const std::string& path, std::optional<int32_t> cpu,
                CaptureData& capture) {
    const auto add = [&](const Record& record) { events.add(record, cpu); };
    read_records(records, path, header, add, capture.problems);
    capture.files.push_back(path);
  }

  void finish(const std::string& place, CaptureData& capture) {
    events.finish();
    report_lost_records(events, place, capture.problems);
  }

  Header header;
  Events events{header};

 private:
  static Header header_for(uint64_t sample_type) {
    Header result;
    result.attributes.push_back(
        {.sample_type = sample_type, .flags = uint64_t{1} << Attribute::kSampleIdAll});
    return result;
  }
};

}  // namespace unspool::perf
