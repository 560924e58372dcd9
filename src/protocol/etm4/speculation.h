#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "protocol/etm4/packet.h"

namespace unspool::etm4 {

// The elements that a speculating trace unit can still take back. Only P0 elements are counted by
// commits and cancels; the others share the fate of the P0 element before them. So the queue always
// starts with an uncommitted P0 element, and nothing need wait while it is empty.
class Speculation {
 public:
  // Bounds the memory, and the work of one cancel.
  static constexpr size_t kMaxPackets = 4096;

  explicit Speculation(const Config& config) : config_(&config) {}

  [[nodiscard]] bool empty() const { return oldest_ == packets_.size(); }
  [[nodiscard]] bool full() const { return packets_.size() - oldest_ >= kMaxPackets; }
  [[nodiscard]] uint32_t depth() const { return depth_; }
  [[nodiscard]] uint32_t p0_elements(const Packet& packet) const {
    // Any other packet has no atoms, and the common ones take no jump through a table.
    if (packet.type <= Type::kAddress || packet.type == Type::kCycleCount) [[likely]]
      return packet.atoms.size();
    switch (packet.type) {
      case Type::kUnseen:
        return packet.count;
      case Type::kSourceAddress:
      case Type::kQ:
      case Type::kException:
      case Type::kFunctionReturn:
        return 1;
      case Type::kExceptionReturn:
        return config_->profile == Profile::kM;
      case Type::kTransactionStart:
        return config_->transaction_start_is_p0;
      default:
        return 0;
    }
  }

  void push(const Packet& packet) { add(p0_elements(packet)) = packet; }
  // For the caller to fill in.
  Packet& add(uint32_t p0_elements) {
    constexpr size_t kWorthErasing = 128;
    if (oldest_ >= kWorthErasing && 2 * oldest_ >= packets_.size()) [[unlikely]]
      erase_resolved();
    depth_ += p0_elements;
    return packets_.emplace_back();
  }

  // Passes `resolved` the oldest `count` P0 elements, at most depth(), and what follows each.
  template <typename Resolved>
  void commit(uint32_t count, Resolved resolved) {
    depth_ -= count;
    for (; !empty(); ++oldest_) {
      Packet& packet = packets_[oldest_];
      const uint32_t elements = p0_elements(packet);
      if (elements > count) {
        if (count != 0) resolved(split(packet, count));
        break;
      }
      count -= elements;
      resolved(packet);
    }
  }
  // Takes back the newest `count` P0 elements, at most depth(). Commit 0 afterwards: what outlives
  // them may have nothing left to wait for.
  void cancel(uint32_t count);
  // Turns the newest atom into its opposite. False if there is none.
  [[nodiscard]] bool mispredict();

  bool operator==(const Speculation& other) const;

 private:
  void erase_resolved();
  // Takes the oldest `count` P0 elements out of a packet that has more.
  static Packet split(Packet& packet, uint32_t count) {
    Packet older = packet;
    if (packet.type == Type::kAtoms) {
      older.atoms = packet.atoms.first(count);
      packet.atoms.drop(count);
    } else {
      older.count = count;
      packet.count -= count;
    }
    return older;
  }

  const Config* config_;
  std::vector<Packet> packets_;
  size_t oldest_ = 0;  // those before it are resolved, and only wait to be erased in bulk
  uint32_t depth_ = 0;
};

}  // namespace unspool::etm4
