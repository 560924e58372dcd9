#include "protocol/search.h"

#include <bit>
#include <cstring>

#define UNSPOOL_AVX512
#include "protocol/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "protocol/search.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace unspool::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
size_t search(Bytes bytes, Bytes pattern) { return find_bytes_portably(bytes, pattern); }
#else
namespace hn = hwy::HWY_NAMESPACE;

// Each lane is a place where the pattern could start. Only where both its ends match is the rest
// compared, so the loop has one branch for a vector, which is hardly ever taken.
size_t search(Bytes bytes, Bytes pattern) {
  const hn::CappedTag<uint8_t, 64> d;
  const size_t lanes = hn::Lanes(d);
  const size_t reach = pattern.size() - 1;
  const auto first = hn::Set(d, pattern.front());
  const auto last = hn::Set(d, pattern.back());
  if (bytes.size() < lanes + reach) return find_bytes_portably(bytes, pattern);
  const size_t final = bytes.size() - lanes - reach;
  for (size_t next = 0; next < final + lanes; next += lanes) {
    const size_t at = next < final ? next : final;  // the last vector overlaps the one before
    const auto both = hn::And(hn::Eq(hn::LoadU(d, &bytes[at]), first),
                              hn::Eq(hn::LoadU(d, &bytes[at + reach]), last));
    if (HWY_LIKELY(hn::AllFalse(d, both))) continue;
    uint8_t stored[8] = {};
    hn::StoreMaskBits(d, both, stored);
    for (auto places = load<uint64_t>(stored); places != 0; places &= places - 1) {
      const size_t place = at + static_cast<size_t>(std::countr_zero(places));
      if (std::memcmp(&bytes[place], pattern.data(), reach) == 0) return place;
    }
  }
  return bytes.size();
}
#endif

}  // namespace unspool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace unspool {

size_t find_bytes(Bytes bytes, Bytes pattern) { return UNSPOOL_DISPATCH(search)(bytes, pattern); }

size_t find_bytes_portably(Bytes bytes, Bytes pattern) {
  if (bytes.empty()) return 0;
  const void* found = memmem(bytes.data(), bytes.size(), pattern.data(), pattern.size());
  return found != nullptr ? static_cast<const uint8_t*>(found) - bytes.data() : bytes.size();
}

}  // namespace unspool
#endif
