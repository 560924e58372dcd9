// The traces that QEMU writes. None of them names the guest's architecture or has a sync point, so
// src/capture/qemu surveys a trace first, and configures these protocols with what it found.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "code/sideband.h"
#include "protocol/etrace/guest.h"
#include "protocol/etrace/packet.h"

namespace unspool {
class Protocol;
class Settings;
}  // namespace unspool

namespace unspool::etrace {

inline constexpr Fault kChained{
    .cause = FaultCause::kUnsupported,
    .detail =
        "QEMU chained its blocks, so the trace does not say what ran (-d nochain prevents that)"};

inline constexpr Fault kCutShort{
    .cause = FaultCause::kCutPacket,
    .detail =
        "the trace is cut short inside a packet, as when QEMU is killed, or the packet's "
        "length is wrong"};

// Packets that continue each other, and so a part of one run of QEMU.
struct Part {
  uint64_t begin = 0;
  uint64_t end = 0;
  Layout layout;
  uint64_t arch_offset = 0;
  // No packet is at this offset, nor between it and `end`.
  uint64_t damage_offset = UINT64_MAX;
  Fault damage{};
};

// One CPU's view of a Part.
struct Config {
  std::shared_ptr<const Guest> guest;
  Part part;
  uint16_t unit = 0;
  uint16_t first_unit = 0;                                    // it also gets the packets of no CPU
  std::shared_ptr<const std::vector<uint16_t>> units;         // sorted
  std::shared_ptr<const std::vector<uint64_t>> exec_offsets;  // of some of its packets; sorted
};

[[nodiscard]] std::shared_ptr<const Protocol> make_protocol(Config config);
// ProtocolType::make for all of them. It throws Error, since settings cannot stand in for a survey.
std::shared_ptr<const Protocol> refuse_bare(const Settings& settings,
                                            std::shared_ptr<const Sideband> sideband);

}  // namespace unspool::etrace
