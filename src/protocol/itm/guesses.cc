#include <bitset>

#include "protocol/guesswork.h"
#include "protocol/itm/alignment.h"
#include "protocol/itm/itm.h"
#include "protocol/itm/packet.h"

namespace unspool {
namespace {

// A quarter of the packets in noise are of kinds that no hardware sends. A program also uses few
// kinds, where noise has them all.
Signs itm_signs(const Batch& batch) {
  constexpr size_t kFewestPackets = 8;
  constexpr size_t kManyPackets = 256;
  const std::vector<ListedPacket> packets = listed_packets(batch);
  Signs result;
  size_t syncs = 0;
  size_t sourced = 0;
  std::bitset<256> headers;
  for (const ListedPacket& listed : packets) {
    const itm::Parsed packet = itm::parse(listed.bytes());
    if (packet.kind == itm::Kind::kSync) {
      ++syncs;
    } else if (itm::evidence(packet) == 0) {
      ++result.oddities;
    } else if (packet.kind == itm::Kind::kStimulus || packet.kind == itm::Kind::kHardware) {
      ++sourced;
      headers.set(packet.header);
    }
  }
  const bool few_kinds = 3 * headers.count() <= sourced;
  if (sourced < kFewestPackets || 20 * result.oddities > packets.size() ||
      (syncs == 0 && !few_kinds))
    return result;
  const bool clean = sourced >= kManyPackets && kManyPackets * result.oddities <= packets.size();
  result.likeness = syncs != 0 && clean ? Likeness::kStrong : Likeness::kWeak;
  return result;
}

}  // namespace

Guesswork itm_guesswork() {
  return {.signs = itm_signs, .needs_sync = false, .follows_code = false};
}

}  // namespace unspool
