// Finds packet boundaries without a synchronisation packet, which many SWO streams never send.
//
// Nearly any byte is a valid header, so validity proves little. A place is believed if the packets
// from there on are all of kinds that hardware really sends, and enough of them are unlikely by
// chance: text, well-formed DWT packets, a header that comes again.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "protocol/itm/packet.h"

namespace unspool::itm {

// Roughly how many bits unlikely it is that noise looks so; 0 for a packet that no hardware sends.
[[nodiscard]] unsigned evidence(const Parsed& packet);

enum class Verdict : uint8_t { kBoundary, kNoBoundary, kNeedMore };

// Whether a packet starts at the first byte. `expected` is for a place where one usually does, such
// as the start of a stream; one telling packet is then enough, so that live text appears at once.
// With `at_end` no bytes will follow, and the verdict is never kNeedMore.
[[nodiscard]] Verdict judge_boundary(Bytes bytes, bool expected, bool at_end);

}  // namespace unspool::itm
