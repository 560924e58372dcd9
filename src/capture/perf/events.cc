#include "capture/perf/events.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <bit>

namespace unspool::perf {
namespace {

constexpr uint64_t kSampleIdFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                     PERF_SAMPLE_IDENTIFIER;

TaskId read_task(Fields& fields) { return {fields.i32(), fields.i32()}; }

std::optional<ClockConversion> read_time_conversion(Fields fields) {
  ClockConversion clock{fields.u64(), fields.u64(), fields.u64()};
  const bool has_capabilities = fields.left() != 0;
  const uint64_t base = fields.u64();
  const uint64_t mask = fields.u64();
  const uint16_t capabilities = fields.u16();
  if (clock.multiplier == 0 || (has_capabilities && (capabilities & 0xff) == 0))
    return std::nullopt;
  if (capabilities >> 8 != 0) {
    clock.base = base;
    clock.mask = mask;
  }
  return clock;
}

template <typename T>
uint32_t append(std::vector<T>& list, T value) {
  list.push_back(std::move(value));
  return static_cast<uint32_t>(list.size() - 1);
}

}  // namespace

std::string AuxBuffer::name() const {
  return cpu >= 0 ? fmt::format("cpu{}", cpu) : fmt::format("thread{}", tid);
}

// The kernel ends each record with the fields that its event's samples would have.
Events::SampleId Events::take_sample_id(Bytes& body) {
  uint64_t type = 0;
  if (!header_.attributes.empty() && header_.attributes[0].has(Attribute::kSampleIdAll))
    type = header_.attributes[0].sample_type;
  if ((type & PERF_SAMPLE_IDENTIFIER) != 0 && body.size() >= 8) {
    const auto known = header_.attribute_by_id.find(load<uint64_t>(body.last(8).data()));
    if (known != header_.attribute_by_id.end())
      type = header_.attributes[known->second].sample_type;
  }
  const size_t size = std::min<size_t>(8 * std::popcount(type & kSampleIdFields), body.size());
  Fields fields(body.last(size));
  body = body.first(body.size() - size);

  SampleId id;
  if ((type & PERF_SAMPLE_TID) != 0) id.task = read_task(fields);
  if ((type & PERF_SAMPLE_TIME) != 0) id.time = fields.u64();
  if ((type & PERF_SAMPLE_ID) != 0) fields.u64();
  if ((type & PERF_SAMPLE_STREAM_ID) != 0) fields.u64();
  if ((type & PERF_SAMPLE_CPU) != 0) id.cpu = fields.i32();
  if (id.time == UINT64_MAX) id.time = 0;
  return id;
}

void Events::add_map(const Record& record, Fields fields, Change change) {
  change.task = read_task(fields);
  Map map{fields.u64(), fields.u64(), fields.u64()};
  if (record.type == RecordType::kMmap2) {
    Fields identity(fields.bytes(24));
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      const size_t size = identity.u32() & 0xff;
      map.build_id = absl::BytesToHexString(std::string(as_text(identity.bytes(size))));
    }
    // Some writers leave the protection 0.
    if (const uint32_t protection = fields.u32(); protection != 0 && (protection & PROT_EXEC) == 0)
      return;
    fields.u32();  // flags
  }
  if ((record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return;
  map.name = fields.text();
  change.kind = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL
                    ? Change::Kind::kMapKernel
                    : Change::Kind::kMap;
  change.detail = append(maps, std::move(map));
  changes.push_back(change);
}

void Events::add_switch(const Record& record, Fields fields, Change change) {
  if (change.cpu < 0) return;
  const bool out = (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
  change.kind = out ? Change::Kind::kSwitchOut : Change::Kind::kSwitchIn;
  changes.push_back(change);
  if (!out || record.type != RecordType::kSwitchCpuWide) return;
  change.kind = Change::Kind::kSwitchIn;
  change.task = read_task(fields);
  changes.push_back(change);
}

void Events::add_from_kernel(const Record& record, std::optional<int32_t> cpu) {
  if (is_from_guest(record.misc)) return;
  if (count_++ == 0) {
    timed = !header_.attributes.empty() &&
            std::ranges::all_of(header_.attributes, [](const Attribute& attribute) {
              return attribute.has(Attribute::kSampleIdAll) &&
                     (attribute.sample_type & PERF_SAMPLE_TIME) != 0;
            });
  }
  Bytes body = record.body;
  const SampleId id = take_sample_id(body);
  Fields fields(body);
  Change change{.time = timed ? id.time : count_, .cpu = cpu.value_or(id.cpu), .task = id.task};
  const auto add_change = [&](Change::Kind kind, uint32_t detail = 0) {
    change.kind = kind;
    change.detail = detail;
    changes.push_back(change);
  };

  switch (record.type) {
    case RecordType::kMmap:
    case RecordType::kMmap2:
      return add_map(record, fields, change);
    case RecordType::kComm:
      change.task = read_task(fields);
      return add_change((record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Change::Kind::kExec
                                                                        : Change::Kind::kName,
                        append(names, std::string(fields.text())));
    case RecordType::kFork:
      change.task.pid = fields.i32();
      change.parent.pid = fields.i32();
      change.task.tid = fields.i32();
      change.parent.tid = fields.i32();
      return add_change((record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0
                            ? Change::Kind::kAlreadyForked
                            : Change::Kind::kFork);
    case RecordType::kSwitch:
    case RecordType::kSwitchCpuWide:
      return add_switch(record, fields, change);
    case RecordType::kItraceStart:
      change.task = read_task(fields);
      starts.push_back({change.time, change.cpu, change.task});
      return add_change(Change::Kind::kSwitchIn);
    case RecordType::kAux:
      return aux_records_.push_back(
          {fields.u64(), fields.u64(), fields.u64(), change.time, change.cpu, change.task});
    case RecordType::kAuxOutputHwId:
      hardware_ids[change.cpu] = fields.u64();
      return;
    case RecordType::kKsymbol: {
      Map map{fields.u64(), fields.u32()};
      fields.u16();  // BPF or out of line
      if ((fields.u16() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0) return;
      map.name = fields.text();
      return add_change(Change::Kind::kKernelSymbol, append(maps, std::move(map)));
    }
    case RecordType::kTextPoke: {
      const Poke poke{fields.u64(), poked_bytes.size(), fields.u16(), fields.u16()};
      const Bytes bytes = fields.bytes(poke.old_size + poke.new_size);
      if (bytes.size() != size_t{poke.old_size} + poke.new_size) return;
      poked_bytes.insert(poked_bytes.end(), bytes.begin(), bytes.end());
      return add_change(Change::Kind::kPoke, append(pokes, poke));
    }
    case RecordType::kLost:
      fields.u64();  // the event
      lost_records += fields.u64();
      return;
    default:
      return;
  }
}

AuxBuffer* Events::buffer_for(int32_t cpu, int32_t tid) {
  const std::pair key = cpu >= 0 ? std::pair(cpu, -1) : std::pair(-1, tid);
  if (buffers.size() == kMaxBuffers && !buffers.contains(key)) return nullptr;
  return &buffers.try_emplace(key, AuxBuffer{key.first, tid}).first->second;
}

void Events::add_piece(const Record& record) {
  Fields fields(record.body);
  fields.u64();  // size
  AuxPiece piece{fields.u64(), record.payload, fields.u64(), record.cut};
  fields.u32();  // the buffer's index
  const int32_t tid = fields.i32();
  AuxBuffer* buffer = buffer_for(fields.i32(), tid);
  if (buffer == nullptr) {
    throw Error({"the recording", fmt::format("has more than {} trace buffers", kMaxBuffers),
                 "record by CPU, without --per-thread"});
  }
  buffer->pieces.push_back(std::move(piece));
}

void Events::add(const Record& record, std::optional<int32_t> cpu) {
  if (record.type == RecordType::kAuxtrace) {
    add_piece(record);
  } else if (record.type == RecordType::kAuxtraceInfo) {
    auxtrace_info.assign(record.body.begin(), record.body.end());
  } else if (record.type == RecordType::kTimeConversion) {
    clock = read_time_conversion(Fields(record.body));
  } else if (record.type < RecordType::kAttribute && record.type != RecordType::kSample) {
    add_from_kernel(record, cpu);
  }
}

void Events::finish() {
  std::ranges::stable_sort(changes, {}, &Change::time);
  std::ranges::stable_sort(starts, {}, &Start::time);
  // The records of a thread's buffer may name a CPU too.
  const bool by_thread = !buffers.empty() && buffers.begin()->first.first < 0;
  for (const AuxRecord& record : std::exchange(aux_records_, {})) {
    const bool anonymous = record.cpu < 0 && record.task.tid < 0;
    AuxBuffer* buffer = buffers.size() == 1 && (anonymous || (!by_thread && record.cpu < 0))
                            ? &buffers.begin()->second
                            : buffer_for(by_thread ? -1 : record.cpu, record.task.tid);
    if (buffer != nullptr) buffer->records.push_back(record);
  }
}

void report_lost_records(const Events& events, const std::string& place,
                         std::vector<Problem>& problems) {
  if (events.lost_records == 0) return;
  problems.push_back(
      {place,
       fmt::format(
           "the kernel dropped {} records, so some mappings and switches of threads may be unknown",
           events.lost_records),
       "record with a larger first number after -m"});
}

}  // namespace unspool::perf
