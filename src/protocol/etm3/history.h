// The earlier values that compressed ones are completed from.
#pragma once

#include "protocol/coresight/gray.h"
#include "protocol/etm3/packet.h"

namespace unspool::etm3 {

// The last instruction address that was sent. Branches that only atoms trace do not change it.
struct AddressHistory {
  uint32_t address = 0;
  Isa stated_isa = Isa::kUnknown;  // kUnknown until there has been a whole address
  bool thumb_ee = false;

  [[nodiscard]] bool known() const { return stated_isa != Isa::kUnknown; }
  [[nodiscard]] Isa isa() const {
    return thumb_ee && stated_isa == Isa::kT32 ? Isa::kThumbEE : stated_isa;
  }
  // What a partial address stands for.
  [[nodiscard]] uint32_t completed(const BranchAddress& low) const {
    const unsigned shift = alignment_bits(stated_isa);
    return static_cast<uint32_t>(
        replace_low(address, uint64_t{low.value} << shift, low.width + shift));
  }
  void update(const BranchAddress& low) {
    if (low.isa != Isa::kUnknown) stated_isa = low.isa;
    if (known()) address = completed(low);
  }
  void update(const TracedPacket& packet) {
    thumb_ee = packet.thumb_ee.value_or(thumb_ee);
    update(packet.address);
  }

  bool operator==(const AddressHistory&) const = default;
};

// A timestamp or a data address.
struct ValueHistory {
  uint64_t value = 0;
  bool whole = false;  // its high bits have been sent

  void update(const LowBits& low, unsigned width) {
    value = replace_low(value, low.value, low.width) & low_mask(width);
    whole = whole || low.width >= width;
  }
  // Timestamps are compressed in the code that they are sent in.
  [[nodiscard]] uint64_t time(const Config& config) const {
    return config.gray_timestamps ? coresight::from_gray(value) : value;
  }

  bool operator==(const ValueHistory&) const = default;
};

}  // namespace unspool::etm3
