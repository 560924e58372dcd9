#include "protocol/etm3/parser.h"

#include "protocol/etm3/cursor.h"

namespace unspool::etm3 {
namespace {

void parse_atoms(const Config& config, uint8_t header, TracedPacket& packet) {
  const PHeader& meaning = kPHeaders[config.cycle_accurate][header];
  if (meaning.atoms == 0) {
    packet.problem = "a reserved P-header";
    return;
  }
  packet.kind = PacketKind::kAtoms;
  packet.atoms = Outcomes::from_word(meaning.atoms);
  if (config.cycle_accurate) packet.cycles = meaning.cycles;
}

void parse_sync(const Config& config, uint8_t header, Cursor& in, TracedPacket& packet) {
  if (header == 0x70) packet.cycles = in.continued(32).value;
  in.context_id(packet);
  const uint8_t information = in.byte();
  in.sync_information(information, packet);
  if (config.data_only) return;
  packet.address = Cursor::sync_address(in.little_endian(4), bit(information, 4));
  if (bit(information, 7))
    in.address(in.byte(), config.alternative_branches, packet.current_address, packet);
}

// False if `header` is not that of a data packet.
bool parse_data(const Config& config, uint8_t header, Cursor& in, TracedPacket& packet) {
  const auto address = [&](unsigned flag) {
    if (!bit(header, flag) || !config.data_addresses) return;
    packet.low = in.continued(33);
    packet.big_endian = bit(packet.low.value, 32);
  };
  // Leading zero bytes are left out, so the size is not that of the access.
  const auto value = [&] {
    if (config.data_values) packet.value = in.little_endian((1U << bits(header, 3, 2)) / 2);
  };
  if ((header & 0xd3) == 0x02) {
    packet.kind = PacketKind::kNormalData;
    address(5);
    value();
  } else if ((header & 0x93) == 0x00 && bits(header, 6, 5) != 0) {
    packet.kind = PacketKind::kOutOfOrderData;
    packet.tag = static_cast<uint8_t>(bits(header, 6, 5));
    value();
  } else if ((header & 0xd3) == 0x50 && bits(header, 3, 2) != 0) {
    packet.kind = PacketKind::kPlaceholder;
    packet.tag = static_cast<uint8_t>(bits(header, 3, 2));
    address(5);
  } else if ((header & 0xef) == 0x6a) {
    packet.kind = PacketKind::kValueNotTraced;
    address(4);
  } else if (header == 0x50) {
    packet.kind = PacketKind::kStoreFailed;
  } else if (header == 0x62) {
    packet.kind = PacketKind::kDataSuppressed;
  } else {
    return false;
  }
  if (!config.traces_data()) packet.problem = "a data packet, though ETMCR has data trace off";
  return true;
}

}  // namespace

TracedPacket parse(const Config& config, Bytes bytes) {
  Cursor in(config, bytes);
  TracedPacket packet;
  const uint8_t header = in.byte();
  if (bit(header, 0)) {
    in.branch(header, packet);
  } else if (bit(header, 7)) {
    parse_atoms(config, header, packet);
  } else if (header == 0x08 || header == 0x70) {
    parse_sync(config, header, in, packet);
  } else if (header == 0x04) {
    packet.kind = PacketKind::kCycleCount;
    packet.cycles = in.continued(32).value;
  } else if (header == 0x7e) {
    packet.kind = PacketKind::kExceptionEntry;
  } else if (!parse_data(config, header, in, packet)) {
    in.common(header, packet);
  }
  if (config.m_profile && packet.address.isa == Isa::kA32)
    packet.problem = "A32 code, which a Cortex-M cannot run: set CORE to the core that was traced";
  // Atoms are encoded differently in that mode, so reading on would give wrong instructions.
  if (header == 0x70 && !config.cycle_accurate)
    packet.problem =
        "an I-sync with a cycle count, though ETMCR has cycle-accurate tracing off: set ETMCR to "
        "the trace unit's";
  in.finish(packet);
  return packet;
}

}  // namespace unspool::etm3
