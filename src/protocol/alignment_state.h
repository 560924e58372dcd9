#pragma once

#include <cstdint>

namespace unspool {

// Whether a decoder of software trace knows where packets start.
enum class Alignment : uint8_t {
  kStart,  // nothing has been read
  kAligned,
  kDoubtful,  // after a damaged synchronisation packet, until what follows confirms it
  kLost,      // and that has been reported
};

}  // namespace unspool
