// The packets of ETMv3 (Arm IHI 0014Q, 7.2) and PTM (Arm IHI 0035B, 4.5). How one is parsed depends
// on the configuration alone, so a decoder can read ahead without disturbing anything.
#pragma once

#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "flow/outcomes.h"
#include "protocol/etm3/config.h"
#include "unspool/element.h"

namespace unspool::etm3 {

enum class PacketKind : uint8_t {
  kCut,  // the bytes end before the packet does
  kBad,
  kPadding,  // a zero that the A-sync after it does not need
  kASync,
  kISync,
  kAtoms,
  kBranch,
  kTrigger,
  kIgnore,
  kContextId,
  kVmid,
  kTimestamp,
  kExceptionExit,
  kWaypointUpdate,  // PTM only
  // ETMv3 only.
  kCycleCount,
  kExceptionEntry,
  kNormalData,
  kPlaceholder,
  kOutOfOrderData,
  kValueNotTraced,
  kStoreFailed,
  kDataSuppressed,
};

constexpr bool is_data(PacketKind kind) { return kind >= PacketKind::kNormalData; }

enum class SyncReason : uint8_t { kPeriodic, kEnabled, kOverflow, kDebugExit };

// The low bits of a value, whose others are as they were last time.
struct LowBits {
  uint64_t value = 0;
  uint8_t width = 0;
};

// Without the low bits that the instruction set makes zero. Only a whole one names that set, and
// it says T32 for ThumbEE as well.
struct BranchAddress {
  uint32_t value = 0;
  uint8_t width = 0;
  Isa isa = Isa::kUnknown;
};

constexpr unsigned alignment_bits(Isa isa) {
  return isa == Isa::kA32 ? 2 : isa == Isa::kJazelle ? 0 : 1;
}

struct TracedPacket {
  PacketKind kind = PacketKind::kBad;
  uint8_t size = 0;
  const char* problem = nullptr;  // of a kBad

  Outcomes atoms;
  std::optional<uint32_t> cycles;

  BranchAddress address;
  BranchAddress current_address;  // of an I-sync whose `address` is a load or store in progress
  SyncReason reason = SyncReason::kPeriodic;
  std::optional<bool> non_secure;
  std::optional<bool> hyp;
  std::optional<bool> thumb_ee;
  uint16_t exception = 0;  // 0 for none
  bool cancel = false;
  uint8_t resume = 0;

  std::optional<uint32_t> value;  // a context ID, a VMID or data
  LowBits low;                    // a timestamp or a data address
  bool clock_changed = false;
  bool big_endian = false;  // stated by a whole data address
  uint8_t tag = 0;

  [[nodiscard]] bool complete() const { return kind > PacketKind::kBad; }
};

// The packet at the start of `bytes`.
using Parse = TracedPacket (*)(const Config& config, Bytes bytes);

}  // namespace unspool::etm3
