// The packets of Intel Processor Trace (Intel SDM, volume 3).
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "flow/outcomes.h"
#include "protocol/pt/config.h"
#include "unspool/element.h"

namespace unspool::pt {

// Each with what Packet::value and Packet::extra hold.
enum class PacketType : uint8_t {
  kPad,
  kTnt,     // Outcomes::word()
  kTip,     // the address; the IPBytes field, 0 if the address is suppressed
  kTipPge,  // likewise
  kTipPgd,
  kFup,
  kModeExec,  // the mode byte
  kModeTsx,   // likewise
  kPip,       // CR3; 1 in VMX non-root operation
  kVmcs,      // its address
  kTsc,
  kTma,  // the crystal clock's low 16 bits; the fast counter
  kMtc,
  kCyc,
  kCbr,
  kPsb,
  kPsbEnd,
  kOvf,
  kTraceStop,
  kMnt,
  kPtw,  // the operand; its size in bytes
  kExStop,
  kMwait,  // hints; extensions
  kPwre,   // the payload as it is
  kPwrx,   // likewise
  kBbp,    // the block's type; the size of its items in bytes
  kBip,    // the item; its ID
  kBep,
  kCfe,      // the vector; a CfeType
  kEvd,      // the payload; its type
  kTrig,     // the instruction count; the two bytes before it
  kCorrupt,  // of no use, by an erratum
};

enum class CfeType : uint8_t {
  kInterrupt = 1,
  kIret,
  kSmi,
  kRsm,
  kSipi,
  kInit,
  kVmEntry,
  kVmExit,
  kVmExitInterrupt,
  kShutdown,
  kUserInterrupt = 12,
  kUiret,
  kSoftwareInterrupt,
  kSyscall,
};

struct Packet {
  uint64_t value = 0;
  uint32_t extra = 0;
  PacketType type = PacketType::kPad;
  uint8_t size = 0;
  bool fup_follows = false;  // the IP bit of PTW, EXSTOP, BEP, CFE and TRIG

  [[nodiscard]] bool has_ip() const { return extra != 0; }
  [[nodiscard]] Isa isa() const {
    return bit(value, 0) ? Isa::kX86_64 : bit(value, 1) ? Isa::kX86_32 : Isa::kX86_16;
  }
  [[nodiscard]] bool interrupt_flag() const { return bit(value, 2); }
  [[nodiscard]] bool in_transaction() const { return bit(value, 0); }
  [[nodiscard]] bool aborted() const { return bit(value, 1); }
  [[nodiscard]] CfeType cfe_type() const { return static_cast<CfeType>(extra); }
  [[nodiscard]] bool has_vector() const;
  [[nodiscard]] bool has_instruction_count() const { return bit(extra, 6); }

  bool operator==(const Packet&) const = default;
};

// What earlier packets contribute to the reading of a later one.
struct ParserState {
  uint64_t last_ip = 0;
  uint8_t item_size = 0;  // of BIPs, which look like short TNTs; 0 outside a block

  bool operator==(const ParserState&) const = default;
};

enum class Parse : uint8_t { kPacket, kNeedMore, kInvalid };

// `bytes` is not empty. The state changes only with kPacket.
[[nodiscard]] Parse parse(Bytes bytes, const Errata& errata, ParserState& state, Packet& packet);

// The rest is shared with the hot loop.

inline constexpr size_t kPsbSize = 16;
inline constexpr uint8_t kExtendedHeader = 0x02;
inline constexpr uint8_t kMtcHeader = 0x59;
inline constexpr uint8_t kOvfOpcode = 0xf3;

constexpr bool is_short_tnt(uint8_t header) {
  return (header & 1) == 0 && header > kExtendedHeader;
}
constexpr bool is_cyc(uint8_t header) { return (header & 3) == 3; }
constexpr bool is_tip(uint8_t header) { return (header & 0x1f) == 0x0d; }

// A TNT's payload has the oldest outcome highest, just below a stop bit.
constexpr Outcomes tnt_outcomes(uint64_t payload) {
  uint64_t word = 1;
  for (; payload > 1; payload >>= 1) word = word << 1 | (payload & 1);
  return Outcomes::from_word(word);
}

// By the IPBytes field. 5 and 7 are reserved.
inline constexpr std::array<uint8_t, 8> kIpSize = {0, 2, 4, 6, 6, 0, 8, 0};
inline constexpr auto kIpMask = [] {
  std::array<uint64_t, 8> masks{};
  for (size_t i = 0; i < masks.size(); ++i) masks[i] = low_mask(8 * kIpSize[i]);
  return masks;
}();

constexpr uint64_t expand_ip(unsigned ip_bytes, uint64_t payload, uint64_t last_ip) {
  if (ip_bytes == 3) return sign_extend(payload, 48);
  return last_ip ^ ((last_ip ^ payload) & kIpMask[ip_bytes]);
}

}  // namespace unspool::pt
