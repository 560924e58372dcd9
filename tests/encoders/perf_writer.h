// Writes a perf.data as Linux perf would have recorded it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "protocol/settings.h"

namespace unspool::test {

// Little-endian fields, one after another.
struct Packed {
  Packed& u16(uint64_t value) { return number(value, 2); }
  Packed& u32(uint64_t value) { return number(value, 4); }
  Packed& u64(uint64_t value) { return number(value, 8); }
  Packed& raw(Bytes more);
  // With a NUL, and more of them up to a multiple of `alignment`.
  Packed& text(std::string_view text, size_t alignment = 8);
  Packed& number(uint64_t value, unsigned size);

  std::vector<uint8_t> bytes;
};

// A frame that zstd skips brings `frame` to a multiple of eight bytes, so that it is not padded.
std::vector<uint8_t> aligned_zstd(Bytes frame);

struct PerfOptions {
  bool per_cpu = true;
  bool timed = true;  // the records have times
  bool kernel = false;
  bool snapshots = false;
  bool enable_on_exec = false;
  std::string architecture = "x86_64";
  bool simpleperf = false;  // a file holds what came before the recording as a feature
};

// A CPU's CoreSight trace unit.
struct PerfTraceUnit {
  static constexpr uint64_t kEtm3 = 0x3030303030303030;
  static constexpr uint64_t kEtm4 = 0x4040404040404040;
  static constexpr uint64_t kEte = 0x5050505050505050;

  // An ETMv4 or ETE unit that has these registers.
  static PerfTraceUnit of(uint64_t magic, const Settings& registers, uint64_t trace_id);

  uint64_t magic = kEtm4;
  std::vector<uint64_t> parameters;
};

class PerfWriter {
 public:
  // A trace's clock converts to perf's as `kTimeZero + ticks / 2`.
  static constexpr uint64_t kTimeZero = 5'000'000'000;
  static constexpr uint64_t nanoseconds(uint64_t ticks) { return kTimeZero + ticks / 2; }

  explicit PerfWriter(PerfOptions options = {}) : options_(std::move(options)) {}

  // One of these first. The PT clocks are those of PtOptions.
  PerfWriter& intel_pt(bool timestamps = true);
  PerfWriter& intel_bts();
  PerfWriter& coresight(unsigned version, const std::vector<PerfTraceUnit>& units);

  // When, where and in which thread the records after it were made. 0 ticks: before the recording.
  PerfWriter& at(uint64_t ticks, int32_t cpu, int32_t pid, int32_t tid);
  PerfWriter& comm(std::string_view name, bool exec = false);
  PerfWriter& mmap(uint64_t start, uint64_t size, uint64_t offset, std::string_view name,
                   std::string_view build_id = {});
  PerfWriter& kernel_mmap(uint64_t start, uint64_t size, uint64_t offset, std::string_view name);
  PerfWriter& fork(int32_t pid, int32_t tid);
  PerfWriter& exit();
  PerfWriter& switch_in() { return record(14, 0, {}); }
  PerfWriter& switch_out() { return record(14, 1 << 13, {}); }
  PerfWriter& itrace_start() { return record(12, 0, Packed().u32(pid_).u32(tid_)); }
  PerfWriter& hardware_id(uint64_t id) { return record(21, 0, Packed().u64(id)); }
  PerfWriter& text_poke(uint64_t address, Bytes before, Bytes after);
  PerfWriter& aux(uint64_t offset, uint64_t size, uint64_t flags = 0);
  PerfWriter& auxtrace(uint64_t offset, Bytes trace);
  // An AUX record and its trace, after what this buffer had so far.
  PerfWriter& trace(Bytes trace, uint64_t flags = 0);
  // One of the kernel's, which gets the sample's fields after `body`.
  PerfWriter& record(uint32_t type, uint16_t misc, Packed body);
  PerfWriter& build_id(std::string_view name, std::string_view hex);

  // If `compressed`, as perf record -z does it, in pieces that end inside records.
  [[nodiscard]] std::vector<uint8_t> file(bool compressed = false) const;
  [[nodiscard]] std::vector<uint8_t> pipe() const;
  // The kernel's records alone, and their sample type.
  [[nodiscard]] std::vector<uint8_t> sideband() const;
  [[nodiscard]] uint64_t sample_type() const;

 private:
  struct Entry {
    uint32_t type;
    std::vector<uint8_t> bytes;
    bool is_initial_map = false;
  };

  PerfWriter& add(uint32_t type, uint16_t misc, const Packed& body);
  [[nodiscard]] Packed attribute() const;
  [[nodiscard]] std::map<unsigned, Packed> features() const;

  PerfOptions options_;
  std::string event_ = "cycles";
  uint32_t pmu_type_ = 0;
  uint64_t config_ = 0;
  std::vector<Entry> entries_;
  Packed build_ids_;
  std::map<int32_t, uint64_t> written_;  // by buffer
  uint64_t time_ = 0;
  int32_t cpu_ = 0;
  int32_t pid_ = 0;
  int32_t tid_ = 0;
};

}  // namespace unspool::test
