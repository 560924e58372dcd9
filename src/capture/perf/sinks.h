// Since when a CoreSight sink has gathered the trace that an AUX record holds. Too late a time
// would choose the wrong code. Older kernels do not say which CPUs share a sink, and a machine may
// have one for all, for each cluster or for each CPU.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "capture/perf/events.h"
#include "capture/perf/trace_units.h"

namespace unspool::perf {

// Records are given in order of time. Each call returns the earliest time of the record's trace.
class Sinks {
 public:
  Sinks(const CoresightInfo& info, const Events& events, uint64_t start);

  // `cpu` wrote the record at `time`, with frames of the CPUs in `traced`.
  uint64_t empty_framed(int32_t cpu, std::span<const int32_t> traced, uint64_t time);
  // A TRBE is one CPU's.
  uint64_t empty_raw(int32_t cpu, uint64_t time);
  // A thread runs on one CPU at a time, so its records hold what came since its last.
  uint64_t empty_of_thread(int32_t tid, uint64_t time);

 private:
  // Follows `shares_with_` to the CPU that stands for all that are known to share its sink.
  int32_t leader(int32_t cpu);
  void join(int32_t a, int32_t b);
  uint64_t& emptied(std::map<int32_t, uint64_t>& times, int32_t key) const;
  [[nodiscard]] uint64_t latest_start(int32_t cpu, uint64_t time) const;

  uint64_t start_;
  std::map<int32_t, std::vector<uint64_t>> starts_;  // by CPU
  std::map<int32_t, int32_t> shares_with_;
  std::map<int32_t, uint64_t> by_leader_;
  std::map<int32_t, uint64_t> by_raw_cpu_;
  std::map<int32_t, uint64_t> by_thread_;
  uint64_t latest_framed_;
};

}  // namespace unspool::perf
