// CoreSight trace. The trace unit is started afresh for each AUX record, so each is a Recording.
// Where CPUs share a sink, one CPU's record holds the trace of several. So a source is a trace unit
// (or a traced thread) and not a buffer, and offsets count through all records in time order.
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <set>

#include "capture/configure.h"
#include "capture/perf/session.h"
#include "capture/perf/sinks.h"
#include "capture/perf/splice.h"
#include "capture/perf/start_times.h"
#include "capture/perf/trace_units.h"
#include "protocol/coresight/framed_buffer.h"
#include "protocol/protocol.h"
#include "protocol/registry.h"

namespace unspool::perf {
namespace {

// An AUX record with its trace.
struct Fragment {
  const AuxBuffer* buffer = nullptr;
  AuxRecord record;
  Buffer bytes;
  const char* loss = nullptr;

  [[nodiscard]] bool raw() const {
    return (record.flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW) != 0;
  }
};

class Cutter {
 public:
  Cutter(const AuxBuffer& buffer, bool snapshots, std::vector<Fragment>& fragments)
      : buffer_(buffer), snapshots_(snapshots), fragments_(fragments), pieces_(buffer.pieces) {
    std::ranges::stable_sort(pieces_, {}, &AuxPiece::offset);
  }

  void cut() {
    for (const AuxRecord& record : buffer_.records) add(record);
    // Old kernels have no AUX records, and a killed recorder may not have saved the last ones.
    for (const AuxPiece& piece : pieces_) {
      const uint64_t done = reached_ - std::min(reached_, piece.offset);
      if (done != 0 && piece.bytes.part(done).size() <= kMaxPadding) continue;
      if (done == 0 && piece.bytes.size() == 0) continue;
      AuxRecord record{.time = UINT64_MAX, .cpu = buffer_.cpu};
      if (!buffer_.records.empty())
        record.flags = buffer_.records.back().flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
      fragments_.push_back(
          {&buffer_, record, piece.bytes.part(done), piece.cut ? kFileEnds : nullptr});
      if (!buffer_.records.empty() || snapshots_) reached_ = piece.offset + piece.bytes.size();
    }
  }

 private:
  void add(const AuxRecord& record) {
    // In a buffer that is overwritten, the offset is where the record ends.
    const bool backwards = (record.flags & PERF_AUX_FLAG_OVERWRITE) != 0;
    const uint64_t end = backwards ? record.offset : record.offset + record.size;
    uint64_t start = end - std::min(end, record.size);
    Fragment fragment{&buffer_, record};
    if ((record.flags & PERF_AUX_FLAG_PARTIAL) != 0) fragment.loss = kHasGaps;
    if ((record.flags & PERF_AUX_FLAG_TRUNCATED) != 0) fragment.loss = kBufferFull;

    // Of snapshots that overlap, the first that reaches the record's end has the most of it.
    auto piece = std::ranges::lower_bound(
        pieces_, end, {}, [](const AuxPiece& each) { return each.offset + each.bytes.size(); });
    if (piece == pieces_.end() && !pieces_.empty() && pieces_.back().cut) --piece;
    if (start < end && piece != pieces_.end() && piece->offset < end) {
      if (start < piece->offset && !snapshots_)
        fragments_.push_back({&buffer_, record, {}, kNotCopied});
      // Frames are counted from the record's start.
      const uint64_t step = fragment.raw() ? 1 : coresight::kFrameSize;
      if (start < piece->offset) start += (piece->offset - start + step - 1) / step * step;
      fragment.bytes = piece->bytes.part(start - piece->offset, end - std::min(start, end));
      if (piece->cut && fragment.bytes.size() < end - start) fragment.loss = kFileEnds;
      reached_ = std::max(reached_, end);
    } else if (start < end) {
      if (snapshots_) return;
      fragment.loss = kNotCopied;
    }
    if (fragment.bytes.size() != 0 || fragment.loss != nullptr) fragments_.push_back(fragment);
  }

  const AuxBuffer& buffer_;
  bool snapshots_;
  std::vector<Fragment>& fragments_;
  std::vector<AuxPiece> pieces_;
  uint64_t reached_ = 0;
};

class SourceMaker {
 public:
  SourceMaker(const Session& session, CoresightInfo info, const OpenOptions& options)
      : session_(session),
        options_(options),
        info_(std::move(info)),
        sinks_(info_, session.events, session.start_time()) {
    for (const auto& [cpu, unit] : info_.units)
      if (unit.trace_id) cpus_by_id_[*unit.trace_id].push_back(cpu);
  }

  void add(const Fragment& fragment) {
    const int32_t cpu = cpu_of(fragment);
    const auto whole = std::make_shared<PlainStream>(fragment.bytes, offset_);
    offset_ = whole->end();

    Recordings parts;
    if (fragment.raw()) {
      parts.push_back({cpu, {whole}});
    } else if (fragment.bytes.size() != 0) {
      const auto frames = coresight::FramedBuffer::make(whole, coresight::Framing::kMemory);
      for (const uint8_t id : frames->survey().ids()) {
        if (const std::optional<int32_t> owner = cpu_with(id, cpu))
          parts.push_back({*owner, {frames->stream(id)}});
        else
          unknown_ids_.insert(id);
      }
    }
    if (parts.empty() && fragment.loss != nullptr)
      parts.push_back({cpu, {std::make_shared<PlainStream>(Buffer(), offset_)}});
    const Stretch stretch = stretch_of(fragment, cpu, parts);
    for (auto& [owner, recording] : parts) {
      if (fragment.loss != nullptr)
        recording.fault_after = Fault{.cause = FaultCause::kLostData, .detail = fragment.loss};
      keep(fragment, owner, stretch, recording);
    }
  }

  void finish() {
    for (auto& [key, draft] : drafts_) session_.capture.sources.push_back(make(key, draft));
    for (const uint8_t id : unknown_ids_) {
      session_.capture.problems.push_back(
          {session_.place, fmt::format("trace ID {:#x} is no CPU's, so its trace is left out", id),
           "record with a perf that is as new as the kernel, and no other source on that sink"});
    }
    session_.capture.shared_clock =
        std::ranges::all_of(info_.units, [](const auto& entry) { return entry.second.timestamps; });
    session_.capture.offsets_follow_time = true;
  }

 private:
  using Key = std::pair<int32_t, int32_t>;                        // as that of Events::buffers
  using Recordings = std::vector<std::pair<int32_t, Recording>>;  // with the CPU of each
  struct Draft {
    Recordings recordings;
    std::vector<Stretch> stretches;
  };

  [[nodiscard]] int32_t cpu_of(const Fragment& fragment) const {
    const int32_t cpu = fragment.buffer->cpu >= 0 ? fragment.buffer->cpu : fragment.record.cpu;
    return info_.units.contains(cpu) ? cpu : info_.units.begin()->first;
  }

  // Whether its timestamps convert to the clock of the other records.
  [[nodiscard]] bool is_timed(const TraceUnit& unit) const {
    return unit.timestamps && unit.virtual_time && session_.events.clock && session_.events.timed &&
           !info_.traced.has(Attribute::kUseClockId);
  }

  // An ID is unique only among the CPUs of one sink.
  [[nodiscard]] std::optional<int32_t> cpu_with(uint8_t id, int32_t neighbour) const {
    const auto known = cpus_by_id_.find(id);
    if (known == cpus_by_id_.end()) return std::nullopt;
    if (info_.units.at(neighbour).trace_id == id) return neighbour;
    for (const int32_t cpu : known->second)
      if (info_.units.at(cpu).sink == info_.units.at(neighbour).sink) return cpu;
    return known->second.front();
  }

  Stretch stretch_of(const Fragment& fragment, int32_t cpu, const Recordings& parts) {
    const uint64_t to = fragment.record.time;
    std::vector<int32_t> traced;
    for (const auto& [owner, recording] : parts) traced.push_back(owner);
    const AuxBuffer& buffer = *fragment.buffer;
    const uint64_t from = buffer.cpu < 0   ? sinks_.empty_of_thread(buffer.tid, to)
                          : fragment.raw() ? sinks_.empty_raw(buffer.cpu, to)
                                           : sinks_.empty_framed(cpu, traced, to);
    return {offset_, from, to, -1, std::make_shared<Blur>(session_.history->blur(from, to))};
  }

  void keep(const Fragment& fragment, int32_t cpu, Stretch stretch, const Recording& recording) {
    const AuxBuffer& buffer = *fragment.buffer;
    // When only some tasks are traced, a record is written as the one that ran is switched out.
    if (buffer.tid >= 0 && buffer.cpu == cpu) stretch.tid = fragment.record.task.tid;
    const TraceUnit& unit = info_.units.at(cpu);
    if (is_timed(unit) && std::ranges::any_of(stretch.blur->by_process, [](const auto& entry) {
          return entry.second.ambiguous;
        })) {
      stretch.start_times =
          find_start_times(*recording.bytes, *configure(protocol_type(unit.protocol), unit.settings,
                                                        options_, std::make_shared<Sideband>()));
    }
    Draft& draft = drafts_[buffer.cpu >= 0 ? Key(cpu, -1) : Key(-1, buffer.tid)];
    if (fragment.bytes.size() != 0) draft.stretches.push_back(std::move(stretch));
    draft.recordings.emplace_back(cpu, recording);
  }

  Source make(Key key, Draft& draft) const {
    const TraceUnit& first = info_.units.at(draft.recordings.front().first);
    Viewpoint view{.tid = key.second, .thread_in = first.thread_in};
    if (key.first >= 0) view.cpu = key.first;
    if (first.timestamps && first.virtual_time) view.clock = session_.events.clock;
    view.timed = is_timed(first);
    view.stretches = std::move(draft.stretches);
    const auto sideband = std::make_shared<HistorySideband>(session_.history, view);

    Source source = session_.source(view, *sideband, info_.traced);
    std::map<int32_t, std::shared_ptr<const Protocol>> protocols;
    for (auto& [cpu, recording] : draft.recordings) {
      const TraceUnit& unit = info_.units.at(cpu);
      std::shared_ptr<const Protocol>& protocol = protocols[cpu];
      if (!protocol)
        protocol = configure(protocol_type(unit.protocol), unit.settings, options_, sideband);
      recording.protocol = protocol;
      source.recordings.push_back(std::move(recording));
    }
    source.buffer_bytes = offset_;
    source.info.protocol = first.protocol;
    source.info.buffer = "aux";
    source.info.file = session_.place + "(aux)";
    if (protocols.size() == 1) source.info.trace_id = first.trace_id;
    source.info.details = source.recordings.front().protocol->details();
    return source;
  }

  const Session& session_;
  const OpenOptions& options_;
  CoresightInfo info_;
  Sinks sinks_;
  std::map<uint8_t, std::vector<int32_t>> cpus_by_id_;
  std::map<Key, Draft> drafts_;
  std::set<uint8_t> unknown_ids_;
  uint64_t offset_ = 0;
};

}  // namespace

void add_coresight_sources(const Session& session, Fields info, const OpenOptions& options) {
  CoresightInfo described =
      read_coresight_info(info, session.header, session.events, session.place);
  std::vector<Fragment> fragments;
  for (const auto& [key, buffer] : session.events.buffers)
    Cutter(buffer, described.snapshots, fragments).cut();
  std::ranges::stable_sort(fragments, {}, [](const Fragment& each) { return each.record.time; });

  SourceMaker maker(session, std::move(described), options);
  for (const Fragment& fragment : fragments) {
    maker.add(fragment);
    if (session.shedder != nullptr) session.shedder->passed(fragment.bytes.size());
  }
  maker.finish();
}

}  // namespace unspool::perf
