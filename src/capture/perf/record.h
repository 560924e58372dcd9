// The records of perf.data: <linux/perf_event.h> defines the kernel's, and
// tools/perf/Documentation/perf.data-file-format.txt those that perf adds.
#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/buffer.h"
#include "base/plain_text.h"

namespace unspool::perf {

enum class RecordType : uint32_t {
  kMmap = 1,
  kLost = 2,
  kComm = 3,
  kFork = 7,
  kSample = 9,
  kMmap2 = 10,
  kAux = 11,
  kItraceStart = 12,
  kSwitch = 14,
  kSwitchCpuWide = 15,
  kKsymbol = 17,
  kTextPoke = 20,
  kAuxOutputHwId = 21,

  kAttribute = 64,  // the first that is not the kernel's
  kTracingData = 66,
  kBuildId = 67,
  kAuxtraceInfo = 70,
  kAuxtrace = 71,
  kTimeConversion = 79,
  kFeature = 80,
  kCompressed = 81,
  kCompressed2 = 83,

  kSimpleperfFirst = 32768,  // from here on, `misc` is the high half of the size
};

inline constexpr size_t kRecordHeaderSize = 8;

// Of a record's `misc`: it tells of a virtual machine's memory, and not of the recorder's own.
[[nodiscard]] constexpr bool is_from_guest(uint16_t misc) {
  const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

struct Record {
  RecordType type{};
  uint16_t misc = 0;
  Bytes body;        // after the header; valid only while it is being visited
  Buffer payload;    // what follows an AUXTRACE record, as far as the file goes
  bool cut = false;  // the file ends inside the payload
};

using Visitor = std::function<void(const Record&)>;

// Reads fields in order. Those past the end are zero, which is what a field means that an older
// recorder did not have.
class Fields {
 public:
  explicit Fields(Bytes bytes) : rest_(bytes) {}

  Bytes bytes(uint64_t size) {
    const Bytes taken = rest_.first(std::min<uint64_t>(size, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  uint16_t u16() { return static_cast<uint16_t>(load_all(bytes(2))); }
  uint32_t u32() { return static_cast<uint32_t>(load_all(bytes(4))); }
  int32_t i32() { return static_cast<int32_t>(u32()); }
  uint64_t u64() {
    return rest_.size() >= 8 ? load<uint64_t>(bytes(8).data()) : load_all(bytes(8));
  }
  // Up to the first NUL of the next `size` bytes.
  std::string_view text(uint64_t size = UINT64_MAX) { return before_nul(as_text(bytes(size))); }
  std::string_view counted_text() { return text(u32()); }

  [[nodiscard]] size_t left() const { return rest_.size(); }

 private:
  Bytes rest_;
};

}  // namespace unspool::perf
