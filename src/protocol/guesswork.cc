#include "protocol/guesswork.h"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/registry.h"

namespace unspool {

std::optional<Guesswork> guesswork_for(std::string_view protocol) {
  for (const ProtocolType& type : protocol_types()) {
    if (type.name == protocol && type.guesswork != nullptr) return type.guesswork();
  }
  return std::nullopt;
}

const Field* ListedPacket::field(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  return found != fields_.end() ? &*found : nullptr;
}

std::vector<ListedPacket> listed_packets(const Batch& batch) {
  std::vector<ListedPacket> packets;
  packets.reserve(batch.elements.size());
  for (const Element& element : batch.elements) {
    if (element.kind() == ElementKind::kPacket) packets.emplace_back(batch, element.packet());
  }
  return packets;
}

Likeness likeness_by_sync(std::span<const ListedPacket> packets, std::string_view sync,
                          std::string_view sequel, size_t within) {
  size_t syncs = 0;
  size_t followed = 0;
  std::optional<size_t> latest;
  for (size_t i = 0; i < packets.size(); ++i) {
    if (packets[i].name() == sync) {
      // An idle trace unit can send nothing else.
      syncs += latest && *latest + 1 == i ? 0 : 1;
      latest = i;
    } else if (latest && packets[i].name().starts_with(sequel)) {
      followed += i - *latest <= within ? 1 : 0;
      latest.reset();
    }
  }
  return followed != 0 && 2 * followed >= syncs ? Likeness::kStrong : Likeness::kNone;
}

// Any bytes are valid records. In real ones, each branch lies a little after the last one's target,
// and some go backwards, which tells them from a sorted table.
Signs signs_of_branch_records(const Batch& batch, std::string_view from, std::string_view to) {
  constexpr uint64_t kLongestStretch = 2048;
  constexpr size_t kFewestRecords = 8;
  size_t records = 0;
  size_t chained = 0;
  size_t backward = 0;
  size_t forward = 0;
  std::optional<uint64_t> target;
  for (const ListedPacket& packet : listed_packets(batch)) {
    const Field* source = packet.field(from);
    const Field* destination = packet.field(to);
    if (source != nullptr && destination != nullptr) {
      ++records;
      if (target && source->value - *target < kLongestStretch) {
        ++chained;
        backward += destination->value < source->value ? 1 : 0;
        forward += destination->value > source->value ? 1 : 0;
      }
    }
    target = destination != nullptr && destination->value != 0 ? std::optional(destination->value)
                                                               : std::nullopt;
  }
  const bool alike = records >= kFewestRecords && 8 * chained >= 7 * (records - 1) &&
                     16 * backward >= records && 8 * (backward + forward) >= 7 * chained;
  return {alike ? Likeness::kWeak : Likeness::kNone, alike ? 0 : records - chained};
}

std::string register_value(uint64_t value) { return fmt::format("{:#x}", value); }

}  // namespace unspool
