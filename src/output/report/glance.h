// The timeline at a glance: its longest calls, and as many events as a page has room for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/timeline/shapes.h"
#include "unspool/capture.h"

namespace unspool::report {

// Times count from 0. Units are those of page/data.ts, and names are not yet printable.
struct Glance {
  struct Item {
    int64_t start;
    int64_t length;
    uint32_t depth;
    uint64_t subject;  // an index into `names`, or a counter's level
  };
  struct Track {
    timeline::LaneKind kind;
    std::string title;
    std::vector<Item> items;
  };

  std::optional<std::string_view> unit;  // none if the sources differ in it
  int64_t length = 0;
  std::vector<std::string> names;
  std::vector<Track> tracks;
  uint64_t events = 0;    // shown or not
  uint64_t findings = 0;  // as Timeline::size
  std::vector<std::string> notes;
};

// `also` is given each batch that is read.
[[nodiscard]] Glance glance_at(const Capture& capture, const ReadOptions& read,
                               uint64_t ticks_per_second,
                               const std::function<void(const Batch&)>& also);

}  // namespace unspool::report
