#include "protocol/etm4/scan.h"

#define UNSPOOL_AVX512
#include "protocol/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "protocol/etm4/scan.cc"
#include <hwy/foreach_target.h>

#include "protocol/scan-inl.h"

#ifndef UNSPOOL_ETM4_SCAN_FORMS  // this file is read once for each instruction set
#define UNSPOOL_ETM4_SCAN_FORMS
namespace unspool::etm4 {
namespace {

// By an Address packet's low four bits and the top bit of its next byte; 0 if it is not one.
alignas(16) constexpr auto kAddressLengths = [] {
  std::array<std::array<uint8_t, 16>, 2> lengths{};
  for (size_t i = 0; i < 32; ++i) {
    const AddressForm& form = kAddressForms[0][i % 16][i / 16];
    lengths[i / 16][i % 16] = form.valid ? 1 + form.size : 0;
  }
  return lengths;
}();

template <bool kPassesCycleCounts>
scan::PacketForm form_of(uint8_t header, uint8_t second) {
  if (header >= kFirstAtomHeader) return {1, static_cast<uint8_t>(header & 0x7f)};
  if (header >> 4 == 0x9) return {kAddressLengths[second >> 7][header & 0xf], Tape::kTarget};
  if (kPassesCycleCounts && header >> 4 == 0x1) return {1};
  if (kPassesCycleCounts && header >> 1 == 0x6) return {2};
  return {};
}

}  // namespace
}  // namespace unspool::etm4
#endif

HWY_BEFORE_NAMESPACE();
namespace unspool::etm4::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
template <bool kPassesCycleCounts>
void scan_vectors(Bytes bytes, size_t limit, Tape& tape) {
  scan::scan_portably<form_of<kPassesCycleCounts>>(bytes, limit, tape);
}
#else
using namespace scan::HWY_NAMESPACE;

template <bool kPassesCycleCounts>
HWY_INLINE Forms classify(Vector header, Vector second) {
  const Vector low = hn::And(header, all(0xf));
  const Vector address_length = hn::IfThenElseZero(
      has(header, 0xf0, 0x90),
      hn::IfThenElse(hn::TestBit(second, all(0x80)), look_up(kAddressLengths[1].data(), low),
                     look_up(kAddressLengths[0].data(), low)));
  const Mask atoms = has(header, kFirstAtomHeader, kFirstAtomHeader);
  const Mask kept = hn::Or(atoms, hn::Ne(address_length, all(0)));
  Forms forms{.length = hn::Max(address_length, all(1)),
              .symbol = hn::IfThenElse(atoms, hn::And(header, all(0x7f)), all(Tape::kTarget)),
              .kept = kept,
              .known = kept};
  if constexpr (kPassesCycleCounts) {
    const Mask format2 = has(header, 0xfe, 0x0c);
    forms.length = hn::IfThenElse(format2, all(2), forms.length);
    forms.known = hn::Or(kept, hn::Or(format2, has(header, 0xf0, 0x10)));
  }
  return forms;
}

template <bool kPassesCycleCounts>
void scan_vectors(Bytes bytes, size_t limit, Tape& tape) {
  scan_packets<classify<kPassesCycleCounts>>(bytes, limit, tape);
}
#endif

scan::Scan* vector_scan(bool passes_cycle_counts) {
  return passes_cycle_counts ? scan_vectors<true> : scan_vectors<false>;
}

}  // namespace unspool::etm4::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace unspool::etm4 {

scan::Scan* choose_scan(bool passes_cycle_counts, bool portable) {
  if (!portable) return UNSPOOL_DISPATCH(vector_scan)(passes_cycle_counts);
  return passes_cycle_counts ? scan::scan_portably<form_of<true>>
                             : scan::scan_portably<form_of<false>>;
}

}  // namespace unspool::etm4
#endif
