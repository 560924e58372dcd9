#pragma once

#include <memory>
#include <string>

#include "capture/perf/events.h"
#include "capture/shedder.h"
#include "capture/system/history_sideband.h"

namespace unspool::perf {

// A recording that has been read, for making sources of its trace.
struct Session {
  const std::string& place;
  const Header& header;
  const Events& events;
  std::shared_ptr<History> history;
  CaptureData& capture;
  const Shedder* shedder = nullptr;  // to be told of trace that is read through

  // When the kernel first says that tracing started, on `cpu` if that is not -1; 0 if it does not.
  [[nodiscard]] uint64_t first_start(int32_t cpu) const;
  // For trace with no time: what happened up to this one is taken to have come before all of it.
  [[nodiscard]] uint64_t start_time() const;
  // A source, still with no recordings, that is seen from `view`.
  [[nodiscard]] Source source(const Viewpoint& view, const Sideband& sideband,
                              const Attribute& traced) const;
};

// Fills Events::clock from the AUXTRACE_INFO record, for recorders that wrote it nowhere else.
void prepare_intel_clock(Events& events);

// `info` is what follows the type in the AUXTRACE_INFO record.
void add_intel_pt_sources(const Session& session, Fields info, const OpenOptions& options);
void add_intel_bts_sources(const Session& session, Fields info, const OpenOptions& options);
void add_coresight_sources(const Session& session, Fields info, const OpenOptions& options);

}  // namespace unspool::perf
