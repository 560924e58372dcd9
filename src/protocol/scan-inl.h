// Scans packets onto a Tape with vector instructions, for a protocol whose common packets show
// their length in their first two bytes. Highway reads this file once for each instruction set.
//
// Where a packet starts depends on the one before, which would make a byte-serial loop. So every
// byte is first taken for a header. Within each 16 bytes, four rounds of pointer doubling then
// give, for every possible first packet, the starts that follow from it and where the next 16 bytes
// are entered. Only picking those answers is serial: one load for every 16 bytes.
#if defined(UNSPOOL_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef UNSPOOL_SCAN_INL_H
#undef UNSPOOL_SCAN_INL_H
#else
#define UNSPOOL_SCAN_INL_H
#endif

#include <hwy/highway.h>

#include "protocol/scan.h"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace unspool::scan::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<uint8_t, kBlock>;
using Vector = hn::Vec<Tag>;
using Mask = hn::Mask<Tag>;

// PacketForm for a vector of headers.
struct Forms {
  Vector length;
  Vector symbol;
  Mask kept;
  Mask known;
};

HWY_INLINE Vector all(uint8_t value) { return hn::Set(Tag(), value); }
HWY_INLINE Mask has(Vector bytes, uint8_t mask, uint8_t value) {
  return hn::Eq(hn::And(bytes, all(mask)), all(value));
}
template <int kBits>
HWY_INLINE Vector shifted_down(Vector bytes) {
  return hn::ShiftRight<kBits>(bytes);
}
// `table` has 16 entries.
HWY_INLINE Vector look_up(const uint8_t* table, Vector indices) {
  return hn::TableLookupBytes(hn::LoadDup128(Tag(), table), indices);
}

// What each byte would lead to, if a packet started there.
struct Chains {
  alignas(kBlock) uint8_t exit[kBlock];  // into the next 16 bytes
  alignas(kBlock) uint8_t low_starts[kBlock];
  alignas(kBlock) uint8_t high_starts[kBlock];
  alignas(kBlock) uint8_t symbols[kBlock];
  uint64_t kept;
  uint64_t known;
};

template <Forms kClassify(Vector, Vector)>
HWY_INLINE void follow_chains(const uint8_t* bytes, Chains& chains) {
  alignas(16) static constexpr uint8_t kBits[32] = {1, 2, 4, 8, 16, 32, 64, 128, 0,  0,  0,
                                                    0, 0, 0, 0, 0,  0,  0,  0,   0,  0,  0,
                                                    0, 0, 1, 2, 4,  8,  16, 32,  64, 128};
  const Tag tag;
  HWY_UNROLL(4)
  for (size_t at = 0; at < kBlock; at += hn::Lanes(tag)) {
    const Forms forms = kClassify(hn::LoadU(tag, bytes + at), hn::LoadU(tag, bytes + at + 1));
    // The top bit, which makes a look-up give 0, marks what lies beyond these 16 bytes.
    Vector next = hn::Add(hn::LoadDup128(tag, kIndices.data()), forms.length);
    next = hn::Add(next, hn::IfThenElseZero(hn::TestBit(next, all(16)), all(0x80 - 16)));
    Vector low = hn::LoadDup128(tag, kBits);
    Vector high = hn::LoadDup128(tag, kBits + 16);
    HWY_UNROLL(4)
    for (int round = 0; round < 4; ++round) {
      low = hn::Or(low, hn::TableLookupBytesOr0(low, next));
      high = hn::Or(high, hn::TableLookupBytesOr0(high, next));
      next = hn::Max(next, hn::TableLookupBytesOr0(next, next));
    }
    hn::Store(hn::And(next, all(0xf)), tag, chains.exit + at);
    hn::Store(low, tag, chains.low_starts + at);
    hn::Store(high, tag, chains.high_starts + at);
    hn::Store(forms.symbol, tag, chains.symbols + at);
    hn::StoreMaskBits(tag, forms.kept, reinterpret_cast<uint8_t*>(&chains.kept) + at / 8);
    hn::StoreMaskBits(tag, forms.known, reinterpret_cast<uint8_t*>(&chains.known) + at / 8);
  }
}

// Appends the symbols that `kept` has bits for, and returns the tape's new size.
HWY_INLINE size_t gather(const uint8_t* symbols, uint64_t kept, size_t place, Tape& tape,
                         size_t size) {
#if HWY_TARGET == HWY_AVX3_DL
  const Tag tag;
  const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const uint8_t*>(&kept));
  hn::StoreU(hn::Compress(hn::Load(tag, symbols), mask), tag, &tape.symbols[size]);
  const Vector indices = hn::Compress(hn::Load(tag, kIndices.data()), mask);
  const hn::Repartition<uint16_t, Tag> wide;
  const hn::Half<Tag> half;
  const auto first = hn::Set(wide, static_cast<uint16_t>(place));
  hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::LowerHalf(half, indices)), first), wide,
             &tape.places[size]);
  hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::UpperHalf(half, indices)), first), wide,
             &tape.places[size + kBlock / 2]);
  return size + hwy::PopCount(kept);
#else
  const hn::FixedTag<uint8_t, 8> narrow;
  const hn::FixedTag<uint16_t, 8> wide;
  auto first = hn::Set(wide, static_cast<uint16_t>(place));
  HWY_UNROLL(8)
  for (size_t at = 0; at < kBlock; at += 8) {
    const auto some = static_cast<uint8_t>(kept >> at);
    const auto indices = hn::Load(narrow, kSetBits[some].data());
    hn::StoreU(hn::TableLookupBytes(hn::Load(narrow, symbols + at), indices), narrow,
               &tape.symbols[size]);
    hn::StoreU(hn::Add(hn::PromoteTo(wide, indices), first), wide, &tape.places[size]);
    first = hn::Add(first, hn::Set(wide, 8));
    size += hwy::PopCount(some);
  }
  return size;
#endif
}

// As scan_portably(), with `kClassify` for the protocol's PacketForm.
template <Forms kClassify(Vector, Vector)>
HWY_INLINE void scan_packets(Bytes bytes, size_t limit, Tape& tape) {
  // A few blocks are worked out before any is picked from, by when their stores can be loaded.
  std::array<Chains, 4> group;
  size_t size = 0;
  size_t entry = 0;
  for (size_t at = 0;;) {
    for (size_t i = 0, ahead = at; i < group.size() && ahead < limit; ++i, ahead += kBlock) {
      const uint8_t* from = bytes.data() + ahead;
      uint8_t padded[kBlock + 1];
      if (HWY_UNLIKELY(bytes.size() - ahead <= kBlock)) from = pad(bytes.subspan(ahead), padded);
      follow_chains<kClassify>(from, group[i]);
    }
    for (const Chains& chains : group) {
      uint64_t starts = 0;
      HWY_UNROLL(4)
      for (size_t lane = 0; lane < kBlock; lane += 16) {
        starts |= uint64_t{chains.low_starts[lane + entry]} << lane |
                  uint64_t{chains.high_starts[lane + entry]} << (lane + 8);
        entry = chains.exit[lane + entry];
      }
      uint64_t ends = starts & ~chains.known;
      if (HWY_UNLIKELY(limit - at < kBlock)) ends |= starts >> (limit - at) << (limit - at);
      size = gather(chains.symbols, starts & chains.kept & (ends - 1) & ~ends, at, tape, size);
      if (HWY_UNLIKELY(ends != 0)) return close(tape, size, at + std::countr_zero(ends), limit);
      at += kBlock;
      if (HWY_UNLIKELY(at >= limit)) return close(tape, size, at + entry, limit);
    }
  }
}

}  // namespace unspool::scan::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
