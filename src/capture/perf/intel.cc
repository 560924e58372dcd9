// Intel PT and BTS: each buffer is one source, whose pieces continue each other.
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

#include "capture/configure.h"
#include "capture/perf/session.h"
#include "capture/perf/splice.h"
#include "protocol/protocol.h"
#include "protocol/registry.h"

namespace unspool::perf {
namespace {

constexpr uint32_t kIntelPt = 1;
constexpr unsigned kTscPacketBits = 56;

// Both begin their AUXTRACE_INFO so.
struct Common {
  explicit Common(Fields& info) : pmu_type(info.u64()) {
    const ClockConversion stated{info.u64(), info.u64(), info.u64()};
    if (info.u64() != 0 && stated.multiplier != 0) clock = stated;
  }

  uint64_t pmu_type;
  std::optional<ClockConversion> clock;
};

struct Configuration {
  std::string_view protocol;
  Settings settings;
  Attribute traced;
  std::optional<ClockConversion> clock;  // if the trace has timestamps
  bool snapshots = false;
};

// Trace with no time is placed by the AUX record that it belongs to.
std::vector<Stretch> stretches_of(const Session& session, const AuxBuffer& buffer, bool snapshots) {
  std::vector<Stretch> stretches;
  uint64_t from = session.start_time();
  const auto add = [&](uint64_t end_offset, uint64_t to, int32_t tid) {
    from = std::min(from, to);
    stretches.push_back({end_offset, from, to, buffer.tid < 0 ? -1 : tid,
                         std::make_shared<Blur>(session.history->blur(from, to))});
    from = to;
  };
  if (!snapshots) {
    for (const AuxRecord& record : buffer.records) {
      const uint64_t end = record.offset + record.size;
      if (stretches.empty() || end > stretches.back().end_offset)
        add(end, record.time, record.task.tid);
    }
  }
  add(UINT64_MAX, UINT64_MAX, buffer.cpu < 0 ? buffer.tid : -1);
  return stretches;
}

Viewpoint viewpoint_of(const Session& session, const AuxBuffer& buffer,
                       const Configuration& config) {
  Viewpoint view{.clock = config.clock, .timed = config.clock && session.events.timed};
  if (buffer.cpu >= 0)
    view.cpu = buffer.cpu;
  else
    view.tid = buffer.tid;
  if (view.clock && !buffer.pieces.empty())
    view.clock->widen(kTscPacketBits, buffer.pieces[0].reference);
  if (view.timed)
    view.start = session.first_start(buffer.cpu);
  else
    view.stretches = stretches_of(session, buffer, config.snapshots);
  return view;
}

// The packets on either side of such a gap are whole, and nothing says where in the record it is.
void report_partial_records(const Session& session, const AuxBuffer& buffer,
                            const std::string& place) {
  const auto count = std::ranges::count_if(buffer.records, [](const AuxRecord& record) {
    return (record.flags & PERF_AUX_FLAG_PARTIAL) != 0;
  });
  if (count == 0) return;
  session.capture.problems.push_back(
      {place, fmt::format("the kernel marked {} of its AUX records as having gaps", count),
       "record while no virtual machine runs, as some processors cannot trace beside one"});
}

void add_sources(const Session& session, const OpenOptions& options, const Configuration& config) {
  for (const auto& [key, buffer] : session.events.buffers) {
    std::vector<Extent> extents = splice(buffer, config.snapshots);
    if (extents.empty()) continue;
    const Viewpoint view = viewpoint_of(session, buffer, config);
    const auto sideband = std::make_shared<HistorySideband>(session.history, view);
    const auto protocol =
        configure(protocol_type(config.protocol), config.settings, options, sideband);

    Source source = session.source(view, *sideband, config.traced);
    source.info.protocol = config.protocol;
    source.info.buffer = buffer.name();
    source.info.file = fmt::format("{}({})", session.place, buffer.name());
    source.info.details = protocol->details();
    report_partial_records(session, buffer, source.info.file);
    for (Extent& extent : extents) {
      source.buffer_bytes += extent.size;
      source.recordings.push_back(
          {std::make_shared<PlainStream>(std::move(extent.parts), extent.offset), protocol});
      if (extent.loss != nullptr)
        source.recordings.back().fault_after =
            Fault{.cause = FaultCause::kLostData, .detail = extent.loss};
    }
    session.capture.sources.push_back(std::move(source));
  }
}

}  // namespace

void prepare_intel_clock(Events& events) {
  Fields info(events.auxtrace_info);
  if (static_cast<uint32_t>(info.u64()) == kIntelPt && !events.clock)
    events.clock = Common(info).clock;
}

void add_intel_pt_sources(const Session& session, Fields info, const OpenOptions& options) {
  const Common common(info);
  Configuration config{"pt", Settings(session.place), session.header.attribute_of(common.pmu_type)};
  const bool has_tsc = (config.traced.config & info.u64()) != 0;
  if (has_tsc) config.clock = common.clock;
  info.bytes(16);  // the bit that turns return compression off, and how switches are recorded
  config.snapshots = info.u64() != 0;
  info.u64();  // whether buffers are by CPU
  const bool has_mtc = (config.traced.config & info.u64()) != 0;
  const uint64_t mtc_bits = info.u64();
  if (has_mtc && mtc_bits != 0)
    config.settings.set("MTC_FREQ",
                        (config.traced.config & mtc_bits) >> std::countr_zero(mtc_bits));
  // For these three, 0 is unknown.
  config.settings.set("CPUID_15_EBX", info.u64());
  config.settings.set("CPUID_15_EAX", info.u64());
  info.u64();  // the bit that turns CYC packets on
  config.settings.set("NOMINAL_RATIO", info.u64());

  const std::vector<std::string> cpu = absl::StrSplit(session.header.cpu_id, ',');
  if (cpu.size() >= 4 && cpu[0] == "GenuineIntel")
    config.settings.set("CPU", fmt::format("{}/{}/{}", cpu[1], cpu[2], cpu[3]));
  session.capture.shared_clock = has_tsc;
  add_sources(session, options, config);
}

void add_intel_bts_sources(const Session& session, Fields info, const OpenOptions& options) {
  const Common common(info);
  add_sources(session, options,
              {.protocol = "bts",
               .settings = Settings(session.place),
               .traced = session.header.attribute_of(common.pmu_type),
               .snapshots = info.u64() != 0});
}

}  // namespace unspool::perf
