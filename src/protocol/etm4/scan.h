// Atoms and addresses without a context go onto the tape. Cycle counts are passed over if they are
// not wanted: what they commit means nothing to a trace unit that does not speculate.
#pragma once

#include "protocol/etm4/forms.h"
#include "protocol/scan.h"

namespace unspool::etm4 {

// An atom packet's symbol is its header without the top bit.
inline constexpr Alphabet kAlphabet = [] {
  Alphabet words{};
  std::ranges::copy(kAtomWords, words.begin() + (kFirstAtomHeader & 0x7f));
  return words;
}();

// Chooses the scan for a source. `portable`: one without vector instructions.
[[nodiscard]] scan::Scan* choose_scan(bool passes_cycle_counts, bool portable = false);

}  // namespace unspool::etm4
