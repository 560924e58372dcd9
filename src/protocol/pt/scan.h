// Short TNT and TIP go onto the tape; CYC, MTC and PAD are passed over.
#pragma once

#include "protocol/pt/packet.h"
#include "protocol/scan.h"

namespace unspool::pt {

// A short TNT's symbol is its payload.
inline constexpr Alphabet kAlphabet = [] {
  Alphabet words{};
  for (unsigned i = 1; i < words.size(); ++i)
    words[i] = static_cast<uint32_t>(tnt_outcomes(i).word());
  return words;
}();

// With `timing`, the tape has CYC and MTC in their place. `portable`: no vector instructions.
[[nodiscard]] scan::Scan* choose_scan(bool timing, bool portable = false);

}  // namespace unspool::pt
