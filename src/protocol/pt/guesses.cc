#include "protocol/guesswork.h"

namespace unspool {

// The packets describe themselves. The settings bear only on time and on errata.
Guesswork pt_guesswork() {
  return {.signs = [](const Batch& batch) {
    constexpr size_t kLongestPsbPlus = 256;  // packets, with padding
    return Signs{likeness_by_sync(listed_packets(batch), "psb", "psbend", kLongestPsbPlus)};
  }};
}

}  // namespace unspool
