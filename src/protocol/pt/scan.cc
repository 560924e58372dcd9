#include "protocol/pt/scan.h"

#define UNSPOOL_AVX512
#include "protocol/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "protocol/pt/scan.cc"
#include <hwy/foreach_target.h>

#include "protocol/scan-inl.h"

#ifndef UNSPOOL_PT_SCAN_FORMS  // this file is read once for each instruction set
#define UNSPOOL_PT_SCAN_FORMS
namespace unspool::pt {
namespace {

template <bool kTiming>
scan::PacketForm form_of(uint8_t header, uint8_t second) {
  const auto branch = [](int length, int symbol) {
    return scan::PacketForm{static_cast<uint8_t>(length),
                            static_cast<uint8_t>(kTiming ? 0 : symbol)};
  };
  const uint8_t timing = kTiming ? header : 0;
  if (is_short_tnt(header)) return branch(1, header >> 1);
  if (is_tip(header) && kIpSize[header >> 5] != 0)
    return branch(1 + kIpSize[header >> 5], Tape::kTarget);
  if (header == 0 || (is_cyc(header) && !bit(header, 2))) return {1, timing};
  if (header == kMtcHeader || (is_cyc(header) && !bit(second, 0))) return {2, timing};
  return {};
}

}  // namespace
}  // namespace unspool::pt
#endif

HWY_BEFORE_NAMESPACE();
namespace unspool::pt::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
template <bool kTiming>
void scan_vectors(Bytes bytes, size_t limit, Tape& tape) {
  scan::scan_portably<form_of<kTiming>>(bytes, limit, tape);
}
#else
using namespace scan::HWY_NAMESPACE;

template <bool kTiming>
HWY_INLINE Forms classify(Vector header, Vector second) {
  alignas(16) static constexpr uint8_t kSizes[16] = {kIpSize[0], kIpSize[1], kIpSize[2],
                                                     kIpSize[3], kIpSize[4], kIpSize[5],
                                                     kIpSize[6], kIpSize[7]};
  const Mask even = has(header, 1, 0);
  const Mask tnt = hn::AndNot(has(header, 0xfd, 0), even);
  const Vector ip_size =
      hn::IfThenElseZero(has(header, 0x1f, 0x0d), look_up(kSizes, shifted_down<5>(header)));
  const Mask tip = hn::Ne(ip_size, all(0));
  const Mask two_bytes =
      hn::Or(hn::And(has(header, 7, 7), has(second, 1, 0)), hn::Eq(header, all(kMtcHeader)));
  const Mask one_byte =
      hn::Or(hn::AndNot(hn::Eq(header, all(kExtendedHeader)), even), has(header, 7, 3));
  return {
      .length = hn::Add(ip_size, hn::IfThenElse(two_bytes, all(2), all(1))),
      .symbol = kTiming ? header : hn::IfThenElse(tip, all(Tape::kTarget), shifted_down<1>(header)),
      .kept = kTiming ? hn::Or(two_bytes, has(header, 7, 3)) : hn::Or(tnt, tip),
      .known = hn::Or(hn::Or(one_byte, two_bytes), tip)};
}

template <bool kTiming>
void scan_vectors(Bytes bytes, size_t limit, Tape& tape) {
  scan_packets<classify<kTiming>>(bytes, limit, tape);
}
#endif

scan::Scan* vector_scan(bool timing) { return timing ? scan_vectors<true> : scan_vectors<false>; }

}  // namespace unspool::pt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace unspool::pt {

scan::Scan* choose_scan(bool timing, bool portable) {
  if (!portable) return UNSPOOL_DISPATCH(vector_scan)(timing);
  return timing ? scan::scan_portably<form_of<true>> : scan::scan_portably<form_of<false>>;
}

}  // namespace unspool::pt
#endif
