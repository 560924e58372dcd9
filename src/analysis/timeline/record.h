#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "analysis/timeline/call_pool.h"
#include "analysis/timeline/mark_pool.h"
#include "unspool/timeline.h"

namespace unspool::timeline {

// What is kept of all the inputs: at least as much as the budget has room for.
struct Record {
  CallPool calls;
  MarkPool marks;
  std::vector<Lane> lanes;
  std::vector<std::string> functions;
  std::vector<std::string> notes;  // on what the time means
  std::set<AxisUnit> units;        // of the sources in which anything happened
  uint32_t sources = 0;
  uint64_t sequence = 0;  // for Mark::first and Mark::last
  uint64_t findings = 0;  // calls once an instruction has run, and marks not about gaps

  uint32_t add_lane(Lane lane) {
    lanes.push_back(std::move(lane));
    return static_cast<uint32_t>(lanes.size() - 1);
  }
};

// `also` is given each batch, for a caller that would otherwise read the capture again.
Account record(const Capture& capture, const TimelineInput& input, ReadOptions options,
               bool inlined, Record& into, const std::function<void(const Batch&)>& also = {});

}  // namespace unspool::timeline
