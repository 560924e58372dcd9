#include "protocol/guesswork.h"
#include "protocol/pt/pt.h"

namespace unspool {
namespace {

Signs pt_signs(const Batch& batch) {
  constexpr size_t kLongestPsbPlus = 256;  // packets, with padding
  return {likeness_by_sync(listed_packets(batch), "psb", "psbend", kLongestPsbPlus)};
}

}  // namespace

// The packets describe themselves. The settings bear only on time and on errata.
Guesswork pt::guesswork() {
  return {.signs = pt_signs, .to_list_addresses = {{"DEFERRED_TIPS", "0"}}};
}

}  // namespace unspool
