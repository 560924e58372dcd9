#include "protocol/itm/alignment.h"

#include <bitset>

#include "protocol/itm/packet.h"

namespace unspool::itm {
namespace {

// Evidence is roughly in bits: how unlikely it is that noise looks so.
constexpr unsigned kTelling = 6;
constexpr unsigned kConvincing = 40;
constexpr size_t kWindow = 96;  // bytes in which to find it

bool is_text(const Parsed& packet) {
  for (unsigned i = 0; i < packet.payload_size(); ++i) {
    const uint64_t byte = bits(packet.value, 8 * i + 7, 8 * i);
    if ((byte < ' ' || byte > '~') && byte != '\n' && byte != '\r' && byte != '\t') return false;
  }
  return true;
}

}  // namespace

unsigned evidence(const Parsed& packet) {
  switch (packet.kind) {
    case Kind::kStimulus:
      return 1 + (packet.source() == 0 ? 4 : 0) + (is_text(packet) ? packet.payload_size() : 0);
    case Kind::kHardware:
      if (!is_defined_hardware(packet)) return 0;
      return packet.source() < kPmuOverflow ? 8 : 1;
    case Kind::kLocalTime:
      return packet.value != 0 ? 1 : 0;
    case Kind::kGlobalTime2:
      return packet.payload_size() == 4 || packet.payload_size() == 6 ? kTelling : 0;
    case Kind::kExtension:
      return packet.is_page() ? 1 : 0;
    case Kind::kGlobalTime1:
    case Kind::kOverflow:
      return 1;
    default:
      return 0;
  }
}

Verdict judge_boundary(Bytes bytes, bool expected, bool at_end) {
  const Parsed first = parse(bytes);
  if (first.kind == Kind::kSync) return Verdict::kBoundary;
  // Several letters read as a page packet, and a false one would renumber every port after it.
  if (first.kind == Kind::kExtension) return Verdict::kNoBoundary;

  // A false packet soon runs into the true ones, so what follows does not vouch for the first.
  bool first_vouched = expected || evidence(first) >= kTelling;
  unsigned total = 0;
  std::bitset<256> seen;
  for (size_t at = 0; at < kWindow;) {
    const Parsed packet = parse(bytes.subspan(at));
    if (packet.kind == Kind::kNeedMore && !at_end) return Verdict::kNeedMore;
    if (packet.kind == Kind::kNeedMore || packet.kind == Kind::kSync ||
        packet.kind == Kind::kFill) {
      // No more evidence will come. Ending on a boundary is some.
      const bool cut = packet.kind == Kind::kNeedMore && at < bytes.size() && bytes[at] != 0;
      const bool enough = expected || !cut || total >= kConvincing / 2;
      return at > 0 && first_vouched && enough ? Verdict::kBoundary : Verdict::kNoBoundary;
    }
    const unsigned weight = evidence(packet);
    if (weight == 0) return Verdict::kNoBoundary;
    total += weight + (seen[packet.header] ? kTelling : 0);
    first_vouched |= at > 0 && packet.header == first.header;
    if (first_vouched && total >= (expected ? kTelling : kConvincing)) return Verdict::kBoundary;
    seen[packet.header] = true;
    at += packet.size;
  }
  return Verdict::kNoBoundary;
}

}  // namespace unspool::itm
