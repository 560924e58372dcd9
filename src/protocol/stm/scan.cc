#include "protocol/stm/scan.h"

#include <algorithm>

#include "protocol/dispatch.h"
#include "protocol/stm/opcodes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "protocol/stm/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef UNSPOOL_STM_SCAN_TABLES  // this file is read once for each instruction set
#define UNSPOOL_STM_SCAN_TABLES
namespace unspool::stm {
namespace {

constexpr uint8_t kTimedBit = 0x80;

// By opcode: its nibbles and its value's, with kTimedBit if a timestamp follows; or 0.
alignas(16) constexpr auto kSizes = [] {
  std::array<uint8_t, 32> sizes{};
  for (unsigned code = 0; code < sizes.size(); ++code) {
    const Opcode& opcode = kOpcodes[code / 16][code % 16];
    if (opcode.kind > Kind::kData) continue;
    sizes[code] = static_cast<uint8_t>(1 + code / 16 + opcode.value_nibbles +
                                       (opcode.timed() ? kTimedBit : 0));
  }
  return sizes;
}();

// By opcode: what Scan::opcodes has for it.
alignas(16) constexpr auto kCodes = [] {
  std::array<uint8_t, 32> codes{};
  for (unsigned code = 0; code < codes.size(); ++code) {
    const Opcode& opcode = kOpcodes[code / 16][code % 16];
    const unsigned elements = opcode.kind != Kind::kData ? 0 : opcode.timed() ? 2 : 1;
    codes[code] = static_cast<uint8_t>(code + elements * Scan::kPerElement);
  }
  return codes;
}();

void scan_portably(const uint8_t* bytes, size_t size, Scan& out) {
  const auto nibble = [&](size_t at) { return bytes[at / 2] >> (at % 2 * 4) & 15U; };
  for (size_t at = 0; at < 2 * size; ++at) {
    out.in_order[Scan::kLead + Scan::place(at)] =
        static_cast<uint8_t>(nibble(at) << 4 | nibble(at + 1));
    const unsigned code = nibble(at) == 15 ? 16 + nibble(at + 1) : nibble(at);
    out.opcodes[at] = kCodes[code];
    unsigned length = kSizes[code];
    if (length >= kTimedBit) {
      length -= kTimedBit;
      const unsigned stated = nibble(at + length);
      length = stated == kReservedTimestampLength ? 0 : length + 1 + timestamp_nibbles(stated);
    }
    out.lengths[at] = static_cast<uint8_t>(length);
  }
}

}  // namespace
}  // namespace unspool::stm
#endif

HWY_BEFORE_NAMESPACE();
namespace unspool::stm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET == HWY_SCALAR

void scan(const uint8_t* bytes, size_t size, Scan& out) { scan_portably(bytes, size, out); }

#else

void scan(const uint8_t* bytes, size_t size, Scan& out) {
  const hn::CappedTag<uint8_t, 32> d;
  const size_t lanes = hn::Lanes(d);
  const auto low = hn::Set(d, 15);
  alignas(64) std::array<uint8_t, 2 * Scan::kRoom> nibbles;
  for (size_t at = 0; at < size + lanes; at += lanes) {
    const auto here = hn::LoadU(d, bytes + at);
    const auto first = hn::And(here, low);
    const auto second = hn::ShiftRight<4>(here);
    hn::StoreInterleaved2(first, second, d, &nibbles[2 * at]);
    hn::StoreU(hn::Or(hn::ShiftLeft<4>(first), second), d, &out.in_order[Scan::kLead + at]);
    hn::StoreU(hn::Or(hn::AndNot(low, here), hn::And(hn::LoadU(d, bytes + at + 1), low)), d,
               &out.in_order[Scan::kLead + Scan::place(1) + at]);
  }

  const auto short_sizes = hn::LoadDup128(d, kSizes.data());
  const auto long_sizes = hn::LoadDup128(d, kSizes.data() + 16);
  const auto short_codes = hn::LoadDup128(d, kCodes.data());
  const auto long_codes = hn::LoadDup128(d, kCodes.data() + 16);
  const auto lane_less_one = hn::Sub(hn::And(hn::Iota(d, 0), low), hn::Set(d, 1));
  for (size_t at = 0; at < 2 * size; at += lanes) {
    const auto first = hn::LoadU(d, &nibbles[at]);
    const auto second = hn::LoadU(d, &nibbles[at + 1]);
    const auto longer = hn::Eq(first, low);
    hn::StoreU(hn::IfThenElse(longer, hn::TableLookupBytes(long_codes, second),
                              hn::TableLookupBytes(short_codes, first)),
               d, &out.opcodes[at]);
    const auto sizes = hn::IfThenElse(longer, hn::TableLookupBytes(long_sizes, second),
                                      hn::TableLookupBytes(short_sizes, first));
    // The length of a timestamp is the nibble after those. A look-up reaches 16 nibbles, so two do
    // for all but the longest packet.
    const auto untimed = hn::And(sizes, hn::Set(d, kTimedBit - 1));
    const auto place = hn::Add(untimed, lane_less_one);
    const auto index = hn::And(place, low);
    auto stated = hn::IfThenElse(hn::Eq(place, index), hn::TableLookupBytes(second, index),
                                 hn::TableLookupBytes(hn::LoadU(d, &nibbles[at + 17]), index));
    stated =
        hn::IfThenElse(hn::Eq(untimed, hn::Set(d, 18)), hn::LoadU(d, &nibbles[at + 18]), stated);
    stated = hn::IfThenZeroElse(hn::Eq(sizes, untimed), stated);
    const auto time = hn::Add(hn::Add(stated, hn::SaturatedSub(stated, hn::Set(d, 12))),
                              hn::ShiftRight<7>(sizes));
    hn::StoreU(hn::IfThenZeroElse(hn::Eq(stated, low), hn::Add(untimed, time)), d,
               &out.lengths[at]);
  }
}

#endif

}  // namespace unspool::stm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace unspool::stm {

void Scan::fill(Bytes bytes, bool portably) {
  // Whole vectors are read, so the end is padded.
  std::array<uint8_t, kRoom> padded;
  std::fill_n(std::ranges::copy(bytes, padded.begin()).out, 2 * 64, 0);
  for (const size_t parity : {0U, 1U}) std::fill_n(&in_order[place(parity)], kLead, 0);
  (portably ? scan_portably : UNSPOOL_DISPATCH(scan))(padded.data(), bytes.size(), *this);
}

}  // namespace unspool::stm
#endif
