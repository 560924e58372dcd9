// A frame is one vector: restore the data bytes' low bits, work out which bytes are wanted, and
// gather those with a shuffle whose indices are also their distances. With AVX-512 four
// frames are one vector, and an instruction does the gathering.
#include "protocol/coresight/unpack.h"

#define UNSPOOL_AVX512
#include "protocol/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "protocol/coresight/unpack.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef UNSPOOL_UNPACK_TABLES  // this file is read once for each instruction set
#define UNSPOOL_UNPACK_TABLES
namespace unspool::coresight {
namespace {

// A slot is an even byte and the one after it. Masks have a bit for each slot.
struct Tables {
  alignas(16) uint8_t low_bits[256][16];    // by the auxiliary byte
  alignas(16) uint8_t data_bytes[256][16];  // by the slots that hold an ID
  alignas(16) uint8_t half_frame[256][8];   // by the wanted even bytes, and above them the odd ones
};

constexpr Tables kTables = [] {
  Tables tables{};
  for (unsigned mask = 0; mask < 256; ++mask) {
    unsigned data = 0;
    unsigned wanted = 0;
    for (uint8_t at = 0; at < kFrameSize - 1; ++at) {
      const bool marked = at % 2 == 0 && bit(mask, at / 2);
      tables.low_bits[mask][at] = marked ? 1 : 0;
      if (!marked) tables.data_bytes[mask][data++] = at;
      if (at < 8 && bit(mask, at / 2 + at % 2 * 4)) tables.half_frame[mask][wanted++] = at;
    }
  }
  return tables;
}();

}  // namespace
}  // namespace unspool::coresight
#endif

HWY_BEFORE_NAMESPACE();
namespace unspool::coresight::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
size_t unpack_frames(Bytes frames, uint8_t id, uint8_t current, Unpacked out) {
  return unpack_portably(frames, id, current, out);
}
#else
namespace hn = hwy::HWY_NAMESPACE;
using FrameTag = hn::Full128<uint8_t>;
using SlotTag = hn::Full128<uint16_t>;

HWY_INLINE unsigned slots(hn::Mask<SlotTag> mask) {
  uint8_t stored[8];
  hn::StoreMaskBits(SlotTag(), mask, stored);
  return stored[0];
}

// Always writes kWidth entries. The caller counts those that are wanted.
template <size_t kWidth>
HWY_INLINE void gather(hn::Vec<FrameTag> frame, const uint8_t* indices, uint32_t distance,
                       uint8_t* bytes, uint32_t* distances) {
  const hn::FixedTag<uint8_t, kWidth> narrow;
  hn::StoreU(hn::TableLookupBytes(frame, hn::Load(narrow, indices)), narrow, bytes);
  const hn::CappedTag<uint32_t, kWidth> wide;
  const hn::Rebind<uint8_t, decltype(wide)> part;
  for (size_t i = 0; i < kWidth; i += hn::Lanes(wide)) {
    const auto within = hn::PromoteTo(wide, hn::LoadU(part, indices + i));
    hn::StoreU(hn::Add(within, hn::Set(wide, distance)), wide, distances + i);
  }
}

#if HWY_TARGET == HWY_AVX3_DL
using FourTag = hn::Full512<uint8_t>;

HWY_INLINE uint64_t lanes(hn::Mask<FourTag> mask) {
  uint8_t stored[8];
  hn::StoreMaskBits(FourTag(), mask, stored);
  return load<uint64_t>(stored);
}

HWY_INLINE hn::Mask<FourTag> mask_of(uint64_t lanes) {
  return hn::LoadMaskBits(FourTag(), reinterpret_cast<const uint8_t*>(&lanes));
}

// Takes frames four at a time, and moves `at` past them. It has no branch that a change of ID
// decides, since in interleaved trace those cannot be predicted. Masks have a bit for each byte.
HWY_INLINE size_t unpack_fours(Bytes frames, uint8_t id, unsigned& ours, size_t& at, Unpacked out) {
  constexpr uint64_t kEven = 0x5555'5555'5555'5555;
  constexpr uint64_t kAuxiliary = 0x8000'8000'8000'8000;
  alignas(16) static constexpr uint8_t kOwnBit[] = {1,  0, 2,  0, 4,  0, 8,   0,
                                                    16, 0, 32, 0, 64, 0, 128, 0};
  const FourTag d;
  const hn::Full512<uint32_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> quarter;
  const auto one = hn::Set(d, 1);
  const auto own_bit = hn::LoadDup128(d, kOwnBit);
  const auto places = hn::Iota(d, 0);
  size_t count = 0;
  for (; at + 64 <= frames.size(); at += 64) {
    const auto raw = hn::LoadU(d, &frames[at]);
    const uint64_t starts = lanes(hn::Eq(raw, hn::Set(d, id_byte(id)))) & kEven;
    if ((ours | starts) == 0) continue;

    const uint64_t ids = lanes(hn::TestBit(raw, one)) & kEven;
    const auto marked = hn::TestBit(hn::TableLookupBytes(raw, hn::Set(d, kFrameSize - 1)), own_bit);
    // Ownership travels along the bytes as a carry does: our ID generates it, data passes it on.
    const uint64_t passes = starts | ~ids;
    const uint64_t before = (passes + starts + ours) ^ passes ^ starts;
    const uint64_t delayed = (ids & lanes(marked) & ~lanes(hn::Eq(raw, hn::Set(d, 0xff)))) << 1;
    const uint64_t wanted = ((before & ~delayed) | (before << 1 & delayed)) & ~ids & ~kAuxiliary;
    ours = static_cast<unsigned>(before >> 63);

    const auto keep = mask_of(wanted);
    hn::StoreU(hn::Compress(hn::IfThenElse(marked, hn::Or(raw, one), raw), keep), d,
               out.bytes + count);
    alignas(64) uint8_t kept[64];
    hn::Store(hn::Compress(places, keep), d, kept);
    const auto distance = hn::Set(wide, static_cast<uint32_t>(out.first_distance + at));
#pragma GCC unroll 4
    for (size_t i = 0; i < 64; i += 16) {
      hn::StoreU(hn::Add(hn::PromoteTo(wide, hn::Load(quarter, kept + i)), distance), wide,
                 out.distances + count + i);
    }
    count += hwy::PopCount(wanted);
  }
  return count;
}
#endif

size_t unpack_frames(Bytes frames, uint8_t id, uint8_t current, Unpacked out) {
  const FrameTag frame_tag;
  const SlotTag slot_tag;
  const auto low_byte = hn::Set(slot_tag, 0xff);
  const auto our_id = hn::Set(slot_tag, id_byte(id));
  unsigned ours = current == id ? 1 : 0;
  size_t count = 0;
  size_t at = 0;
#if HWY_TARGET == HWY_AVX3_DL
  count = unpack_fours(frames, id, ours, at, out);
#endif
  for (; at < frames.size(); at += kFrameSize) {
    const auto raw = hn::LoadU(frame_tag, &frames[at]);
    const auto even = hn::And(hn::BitCast(slot_tag, raw), low_byte);
    const unsigned starts = slots(hn::Eq(even, our_id));
    if ((ours | starts) == 0) continue;

    const unsigned ids = slots(hn::TestBit(even, hn::Set(slot_tag, 1)));
    const unsigned auxiliary = frames[at + kFrameSize - 1];
    const auto frame = hn::Or(raw, hn::Load(frame_tag, kTables.low_bits[auxiliary]));
    const auto distance = static_cast<uint32_t>(out.first_distance + at);
    if (HWY_LIKELY(ours != 0 && ids == starts)) {
      gather<16>(frame, kTables.data_bytes[ids], distance, out.bytes + count,
                 out.distances + count);
      count += kFrameSize - 1 - hwy::PopCount(ids);
      continue;
    }

    // Ownership travels along the slots as a carry does: our ID generates it, data passes it on.
    const unsigned passes = starts | (ids ^ 0xff);
    const unsigned before = (passes + starts + ours) ^ passes ^ starts;
    const unsigned delayed = ids & auxiliary & ~slots(hn::Eq(even, low_byte));
    const unsigned evens = before & ~ids & 0xff;
    const unsigned odds = ((before & delayed) | (before >> 1 & ~delayed)) & 0x7f;
    ours = before >> 8;

    const unsigned first = (evens & 0xf) | (odds & 0xf) << 4;
    gather<8>(frame, kTables.half_frame[first], distance, out.bytes + count, out.distances + count);
    count += hwy::PopCount(first);
    const unsigned second = evens >> 4 | (odds & 0xf0);
    gather<8>(hn::ShiftRightBytes<8>(frame_tag, frame), kTables.half_frame[second], distance + 8,
              out.bytes + count, out.distances + count);
    count += hwy::PopCount(second);
  }
  return count;
}
#endif

}  // namespace unspool::coresight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace unspool::coresight {

size_t unpack(Bytes frames, uint8_t id, uint8_t current, Unpacked out) {
  return UNSPOOL_DISPATCH(unpack_frames)(frames, id, current, out);
}

size_t unpack_portably(Bytes frames, uint8_t id, uint8_t current, Unpacked out) {
  size_t count = 0;
  for (size_t at = 0; at < frames.size(); at += kFrameSize) {
    for_each_byte(&frames[at], current, [&](uint8_t owner, uint8_t byte, unsigned index) {
      if (owner != id) return;
      out.bytes[count] = byte;
      out.distances[count++] = static_cast<uint32_t>(out.first_distance + at + index);
    });
  }
  return count;
}

}  // namespace unspool::coresight
#endif
