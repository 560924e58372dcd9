#include "encoders/perf_writer.h"

#include <absl/strings/escaping.h>
#include <linux/perf_event.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "encoders/pt_encoder.h"

namespace unspool::test {
namespace {

constexpr uint32_t kPmuType = 8;
constexpr uint64_t kEventId = 101;
constexpr uint32_t kAuxtraceInfo = 70;
constexpr uint32_t kAuxtrace = 71;
constexpr unsigned kTimeShift = 31;
constexpr uint64_t kTimeMultiplier = uint64_t{1} << 30;
constexpr unsigned kMachineCpus = 8;

Packed with_header(uint32_t type, uint16_t misc, const Packed& body) {
  return Packed().u32(type).u16(misc).u16(8 + body.bytes.size()).raw(body.bytes);
}

Packed counted(std::string_view text) {
  const Packed padded = Packed().text(text, 64);
  return Packed().u32(padded.bytes.size()).raw(padded.bytes);
}

Packed padded_id(std::string_view hex) {
  std::string id = absl::HexStringToBytes(std::string(hex));
  id.resize(20);
  return Packed().raw(as_bytes(id));
}

void add_compressed(Packed& out, Bytes records) {
  std::vector<uint8_t> packed(ZSTD_compressBound(records.size()));
  packed.resize(ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
  out.raw(with_header(81, 0, Packed().raw(packed)).bytes);
}

}  // namespace

Packed& Packed::number(uint64_t value, unsigned size) {
  for (unsigned i = 0; i < size; ++i) bytes.push_back(static_cast<uint8_t>(value >> 8 * i));
  return *this;
}

Packed& Packed::raw(Bytes more) {
  for (const uint8_t byte : more) bytes.push_back(byte);
  return *this;
}

Packed& Packed::text(std::string_view text, size_t alignment) {
  raw(as_bytes(text));
  bytes.resize(bytes.size() + alignment - text.size() % alignment);
  return *this;
}

PerfTraceUnit PerfTraceUnit::of(uint64_t magic, const Settings& registers, uint64_t trace_id) {
  PerfTraceUnit unit{magic, {registers.number("TRCCONFIGR").value_or(0), trace_id}};
  for (const char* name : {"TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8", "TRCAUTHSTATUS"})
    unit.parameters.push_back(registers.number(name).value_or(0));
  if (magic == kEte) unit.parameters.push_back(registers.number("TRCDEVARCH").value_or(0));
  return unit;
}

PerfWriter& PerfWriter::add(uint32_t type, uint16_t misc, const Packed& body) {
  entries_.push_back(
      {type, with_header(type, misc, body).bytes, options_.simpleperf && type < 64 && time_ == 0});
  return *this;
}

uint64_t PerfWriter::sample_type() const {
  return PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
         (options_.timed ? PERF_SAMPLE_TIME : 0) | (options_.per_cpu ? PERF_SAMPLE_CPU : 0);
}

PerfWriter& PerfWriter::record(uint32_t type, uint16_t misc, Packed body) {
  body.u32(pid_).u32(tid_);
  if (options_.timed) body.u64(time_);
  if (options_.per_cpu) body.u64(cpu_);
  return add(type, misc, body.u64(kEventId));
}

PerfWriter& PerfWriter::intel_pt(bool timestamps) {
  constexpr uint64_t kTsc = 0x400;
  constexpr uint64_t kMtc = 0x200;
  event_ = "intel_pt//";
  pmu_type_ = kPmuType;
  config_ = 0x2001 | (timestamps ? kTsc | kMtc | PtOptions::kMtcFreq << 14 : 0);
  Packed info;
  info.u64(1).u64(kPmuType).u64(kTimeShift).u64(kTimeMultiplier).u64(kTimeZero).u64(1);
  info.u64(kTsc).u64(0x800).u64(options_.per_cpu ? 2 : 0).u64(options_.snapshots);
  info.u64(options_.per_cpu).u64(kMtc).u64(0x3c000).u64(PtOptions::kCpuid15Ebx);
  info.u64(PtOptions::kCpuid15Eax).u64(2).u64(PtOptions::kNominalRatio).u64(0);
  return add(kAuxtraceInfo, 0, info);
}

PerfWriter& PerfWriter::intel_bts() {
  event_ = "intel_bts//";
  pmu_type_ = kPmuType;
  Packed info;
  info.u64(2).u64(kPmuType).u64(kTimeShift).u64(kTimeMultiplier).u64(kTimeZero).u64(1);
  return add(kAuxtraceInfo, 0, info.u64(options_.snapshots));
}

PerfWriter& PerfWriter::coresight(unsigned version, const std::vector<PerfTraceUnit>& units) {
  event_ = "cs_etm//";
  pmu_type_ = kPmuType;
  config_ = 1 << 14 | (options_.timed ? 1 << 28 : 0);  // context IDs, timestamps
  add(79, 0, Packed().u64(kTimeShift).u64(kTimeMultiplier).u64(kTimeZero).u64(0).u64(0).u64(1));
  Packed info;
  info.u64(3).u64(version).u32(units.size()).u32(kPmuType).u64(options_.snapshots);
  for (size_t cpu = 0; cpu < units.size(); ++cpu) {
    info.u64(units[cpu].magic).u64(cpu);
    if (version != 0) info.u64(units[cpu].parameters.size());
    for (const uint64_t parameter : units[cpu].parameters) info.u64(parameter);
  }
  return add(kAuxtraceInfo, 0, info);
}

PerfWriter& PerfWriter::at(uint64_t ticks, int32_t cpu, int32_t pid, int32_t tid) {
  time_ = ticks == 0 ? 0 : nanoseconds(ticks);
  cpu_ = cpu;
  pid_ = pid;
  tid_ = tid;
  return *this;
}

PerfWriter& PerfWriter::comm(std::string_view name, bool exec) {
  return record(PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
                Packed().u32(pid_).u32(tid_).text(name));
}

PerfWriter& PerfWriter::mmap(uint64_t start, uint64_t size, uint64_t offset, std::string_view name,
                             std::string_view build_id) {
  Packed body;
  body.u32(pid_).u32(tid_).u64(start).u64(size).u64(offset);
  body.u32(build_id.size() / 2).raw(padded_id(build_id).bytes).u32(5).u32(2).text(name);
  return record(PERF_RECORD_MMAP2,
                PERF_RECORD_MISC_USER | (build_id.empty() ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID),
                body);
}

PerfWriter& PerfWriter::kernel_mmap(uint64_t start, uint64_t size, uint64_t offset,
                                    std::string_view name) {
  return record(PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
                Packed().u32(-1).u32(0).u64(start).u64(size).u64(offset).text(name));
}

PerfWriter& PerfWriter::fork(int32_t pid, int32_t tid) {
  return record(PERF_RECORD_FORK, 0, Packed().u32(pid).u32(pid_).u32(tid).u32(tid_).u64(time_));
}

PerfWriter& PerfWriter::exit() {
  return record(PERF_RECORD_EXIT, 0, Packed().u32(pid_).u32(pid_).u32(tid_).u32(tid_).u64(time_));
}

PerfWriter& PerfWriter::text_poke(uint64_t address, Bytes before, Bytes after) {
  Packed body;
  body.u64(address).u16(before.size()).u16(after.size()).raw(before).raw(after);
  body.bytes.resize((body.bytes.size() + 7) / 8 * 8);
  return record(PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL, body);
}

PerfWriter& PerfWriter::aux(uint64_t offset, uint64_t size, uint64_t flags) {
  return record(PERF_RECORD_AUX, 0, Packed().u64(offset).u64(size).u64(flags));
}

PerfWriter& PerfWriter::auxtrace(uint64_t offset, Bytes trace) {
  const size_t padded = (trace.size() + 7) / 8 * 8;
  const uint64_t ticks = time_ == 0 ? 0 : 2 * (time_ - kTimeZero);
  Packed body;
  body.u64(padded).u64(offset).u64(ticks).u32(options_.per_cpu ? cpu_ : 0).u32(tid_);
  add(kAuxtrace, 0, body.u32(options_.per_cpu ? cpu_ : -1).u32(0));
  std::vector<uint8_t>& bytes = entries_.back().bytes;
  const size_t first = bytes.size();
  bytes.resize(first + padded);
  std::ranges::copy(trace, bytes.data() + first);
  return *this;
}

PerfWriter& PerfWriter::trace(Bytes trace, uint64_t flags) {
  uint64_t& written = written_[options_.per_cpu ? cpu_ : tid_];
  aux(written, trace.size(), flags).auxtrace(written, trace);
  written += trace.size();
  return *this;
}

PerfWriter& PerfWriter::build_id(std::string_view name, std::string_view hex) {
  const uint16_t mode =
      name.starts_with("[kernel") ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  build_ids_.raw(
      with_header(
          67, mode | 1 << 15,
          Packed().u32(-1).raw(padded_id(hex).bytes).u32(hex.size() / 2).text(name, 64).u32(0))
          .bytes);
  return *this;
}

Packed PerfWriter::attribute() const {
  perf_event_attr attribute{};
  attribute.type = pmu_type_;
  attribute.size = sizeof attribute;
  attribute.config = config_;
  attribute.sample_period = 1;
  attribute.sample_type = sample_type();
  attribute.exclude_kernel = attribute.exclude_hv = !options_.kernel;
  attribute.enable_on_exec = options_.enable_on_exec;
  attribute.sample_id_all = attribute.mmap = attribute.mmap2 = attribute.comm = attribute.task = 1;
  attribute.context_switch = options_.per_cpu;
  return Packed().raw({reinterpret_cast<const uint8_t*>(&attribute), sizeof attribute});
}

std::map<unsigned, Packed> PerfWriter::features() const {
  std::map<unsigned, Packed> all;
  if (!build_ids_.bytes.empty()) all[2] = build_ids_;
  all[4] = counted("0.0-test");
  all[6] = counted(options_.architecture);
  all[7].u32(kMachineCpus).u32(kMachineCpus);
  if (options_.architecture == "x86_64") all[9] = counted("GenuineIntel,6,158,13");
  all[12].u32(1).u32(sizeof(perf_event_attr)).raw(attribute().bytes).u32(1);
  all[12].raw(counted(event_ + (options_.kernel ? "" : "u")).bytes).u64(kEventId);
  if (options_.simpleperf) all[129].text("simpleperf_version", 1).text("test", 1);
  for (const Entry& entry : entries_)
    if (entry.is_initial_map) all[134].raw(entry.bytes);
  return all;
}

std::vector<uint8_t> PerfWriter::file(bool compressed) const {
  constexpr size_t kHeaderSize = 104;
  constexpr size_t kCompressedPiece = 100;
  const size_t attribute_size = sizeof(perf_event_attr) + 16;
  const size_t data_offset = kHeaderSize + 8 + attribute_size;

  Packed data;
  Packed index;
  for (const Entry& entry : entries_) {
    if (entry.type == kAuxtrace) index.u64(data_offset + data.bytes.size()).u64(48);
    if (!entry.is_initial_map && (!compressed || entry.type >= 64)) data.raw(entry.bytes);
  }
  if (compressed) {
    const std::vector<uint8_t> records = sideband();
    for (size_t at = 0; at < records.size(); at += kCompressedPiece)
      add_compressed(data,
                     Bytes(records).subspan(at, std::min(kCompressedPiece, records.size() - at)));
  }
  std::map<unsigned, Packed> all = features();
  all[18].u64(index.bytes.size() / 16).raw(index.bytes);
  std::array<uint8_t, 32> present{};
  for (const auto& [feature, contents] : all) present.at(feature / 8) |= 1 << feature % 8;

  Packed out;
  out.raw(as_bytes("PERFILE2")).u64(kHeaderSize).u64(attribute_size);
  out.u64(kHeaderSize + 8)
      .u64(attribute_size)
      .u64(data_offset)
      .u64(data.bytes.size())
      .u64(0)
      .u64(0);
  out.raw(present);
  out.u64(kEventId).raw(attribute().bytes).u64(kHeaderSize).u64(8).raw(data.bytes);
  uint64_t next = out.bytes.size() + 16 * all.size();
  for (const auto& [feature, contents] : all) {
    out.u64(next).u64(contents.bytes.size());
    next += contents.bytes.size();
  }
  for (const auto& [feature, contents] : all) out.raw(contents.bytes);
  return out.bytes;
}

std::vector<uint8_t> PerfWriter::pipe() const {
  Packed out;
  out.raw(as_bytes("PERFILE2")).u64(16).raw(with_header(64, 0, attribute().u64(kEventId)).bytes);
  for (const auto& [feature, contents] : features())
    out.raw(feature == 2 ? contents.bytes
                         : with_header(80, 0, Packed().u64(feature).raw(contents.bytes)).bytes);
  for (const Entry& entry : entries_) out.raw(entry.bytes);
  return out.bytes;
}

std::vector<uint8_t> PerfWriter::sideband() const {
  Packed out;
  for (const Entry& entry : entries_)
    if (entry.type < 64 && !entry.is_initial_map) out.raw(entry.bytes);
  return out.bytes;
}

std::vector<uint8_t> aligned_zstd(Bytes frame) {
  const size_t filler = (8 - frame.size() % 8) % 8;
  return Packed().raw(frame).u32(ZSTD_MAGIC_SKIPPABLE_START).u32(filler).number(0, filler).bytes;
}

}  // namespace unspool::test
