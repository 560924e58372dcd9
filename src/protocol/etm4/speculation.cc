#include "protocol/etm4/speculation.h"

#include <algorithm>

#include "protocol/etm4/conditional.h"

namespace unspool::etm4 {
namespace {

// These tell of the trace unit, not of the instructions around them. Conditional packets stay
// too, because each one's keys count on from the last one's.
bool outlives_cancel(Type type) {
  return type == Type::kTraceInfo || type == Type::kTimestamp || type == Type::kTimestampMarker ||
         type == Type::kCycleCount || type == Type::kEvent || type == Type::kInstrumentation ||
         is_annotation(type);
}

}  // namespace

void Speculation::erase_resolved() {
  packets_.erase(packets_.begin(), packets_.begin() + static_cast<ptrdiff_t>(oldest_));
  oldest_ = 0;
}

void Speculation::cancel(uint32_t count) {
  depth_ -= count;
  auto cancelled = packets_.end();
  while (count != 0) {
    Packet& packet = cancelled[-1];
    const uint32_t elements = p0_elements(packet);
    if (elements > count) {
      packet = split(packet, elements - count);
      break;
    }
    count -= elements;
    --cancelled;
  }
  packets_.erase(std::remove_if(cancelled, packets_.end(),
                                [](const Packet& packet) { return !outlives_cancel(packet.type); }),
                 packets_.end());
}

bool Speculation::mispredict() {
  for (size_t after = packets_.size(); after != oldest_; --after) {
    Packet& packet = packets_[after - 1];
    if (packet.type == Type::kUnseen) return true;
    if (packet.type == Type::kAtoms) {
      const uint64_t newest = uint64_t{1} << (packet.atoms.size() - 1);
      packet.atoms = Outcomes::from_word(packet.atoms.word() ^ newest);
      return true;
    }
    if (packet.type == Type::kAddress) {  // it was the target of the wrong outcome
      packet.type = packet.has_context ? Type::kContext : Type::kIgnore;
    }
  }
  return false;
}

bool Speculation::operator==(const Speculation& other) const {
  return std::ranges::equal(std::span(packets_).subspan(oldest_),
                            std::span(other.packets_).subspan(other.oldest_));
}

}  // namespace unspool::etm4
