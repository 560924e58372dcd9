#include "encoders/frames.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "protocol/coresight/framed_buffer.h"
#include "support/files.h"
#include "support/paths.h"

namespace unspool::test {
namespace {

using coresight::FramedBuffer;
using coresight::Framing;
using Data = std::vector<uint8_t>;
using Offsets = std::vector<uint64_t>;

std::shared_ptr<const FramedBuffer> buffer_of(Data bytes, Framing framing, uint64_t base = 0,
                                              uint64_t skip = 0) {
  return FramedBuffer::make(std::make_shared<PlainStream>(Buffer(std::move(bytes)), base), framing,
                            skip);
}

struct Picked {
  Data bytes;
  Offsets offsets;
};

// Reads from the end backwards, so that no read can lean on the one before.
Picked pick(const FramedBuffer& buffer, uint8_t id, uint64_t step = 4096) {
  const auto stream = buffer.stream(id);
  Picked picked;
  ChunkStorage storage;
  for (uint64_t to = stream->end(); to > stream->begin();) {
    const uint64_t from = to - std::min(step, to - stream->begin());
    const Chunk chunk = stream->read(from, to, storage);
    for (size_t i = chunk.bytes.size(); i-- > 0;) {
      picked.bytes.push_back(chunk.bytes[i]);
      picked.offsets.push_back(chunk.offset(i));
    }
    to = from;
  }
  std::ranges::reverse(picked.bytes);
  std::ranges::reverse(picked.offsets);
  return picked;
}

Data counting(size_t size) {
  Data bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(i * 7 + i / 256);
  return bytes;
}

TEST(Frames, FollowTheAuxiliaryBits) {
  // Two bytes before any ID; 0x10 at once; 0x11 after one more byte; the null ID; 0x10 in byte 14.
  const auto buffer = buffer_of({0xaa, 0xbb, 0x21, 0x01, 0x02, 0x03, 0x23, 0x04, 0x06, 0x07, 0x01,
                                 0x00, 0x00, 0x00, 0x21, 0x0c, 0x08, 0x09, 0xfb, 0x00, 0xe1, 0x55,
                                 0x23, 0xff, 0x0a, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f, 0xfe, 0x80},
                                Framing::kMemory, 1000);
  EXPECT_EQ(pick(*buffer, 0x10).bytes, (Data{1, 3, 3, 4, 8, 9}));
  EXPECT_EQ(pick(*buffer, 0x10).offsets, (Offsets{1003, 1004, 1005, 1007, 1016, 1017}));
  EXPECT_EQ(pick(*buffer, 0x11).bytes, (Data{6, 7, 0xff, 10, 11, 12, 13, 14, 15, 0xff}));
  const coresight::Survey survey = buffer->survey();
  EXPECT_EQ(survey.ids(), (Data{0x10, 0x11}));
  EXPECT_EQ(survey.bytes[coresight::kNoId], 2U);
  EXPECT_EQ(survey.bytes[coresight::kTriggerId], 1U);
}

TEST(Frames, EveryFramingGivesBackWhatWasEncodedWithTrueOffsets) {
  std::mt19937 random(2);
  for (int round = 0; round < 48; ++round) {
    FrameEncoder encoder(round % 3 * 8);
    std::map<uint8_t, Data> sent;
    for (int run = 0; run < 200; ++run) {
      const auto id = static_cast<uint8_t>(0x6d + random() % 3);
      Data bytes(1 + random() % (round % 2 == 0 ? 4 : 60));
      for (uint8_t& byte : bytes) byte = random() % 2 == 0 ? 0xff >> random() % 2 : random();
      encoder.add(id, bytes);
      sent[id].insert(sent[id].end(), bytes.begin(), bytes.end());
    }
    const Data frames = encoder.finish();
    const Data port = with_port_syncs(frames, 1 + random() % 5, random() % 12);
    for (const auto& [bytes, framing] : {std::pair(frames, Framing::kMemory),
                                         {frames, Framing::kUnsynced},
                                         {port, Framing::kTpiu},
                                         {in_dstream_blocks(port), Framing::kDstream}}) {
      constexpr uint64_t kBase = (uint64_t{5} << 32) + 3;
      const auto buffer = buffer_of(bytes, framing, kBase);
      for (const auto& [id, expected] : sent) {
        const Picked picked = pick(*buffer, id, 300 + random() % 5000);
        ASSERT_EQ(picked.bytes, expected) << round << " " << static_cast<int>(framing);
        ASSERT_EQ(buffer->survey().bytes[id], expected.size());
        for (size_t i = 0; i < expected.size(); ++i)
          ASSERT_EQ(bytes.at(picked.offsets[i] - kBase) | 1, expected[i] | 1);
      }
    }
  }
}

TEST(Frames, ABarrierIsABreakAndGivesNoByte) {
  FrameEncoder encoder;
  encoder.add(0x10, counting(14));
  encoder.barrier();
  encoder.add(0x10, counting(3));
  const auto buffer = buffer_of(encoder.finish(), Framing::kMemory);
  EXPECT_EQ(pick(*buffer, 0x10, 1).bytes.size(), 17U);
  EXPECT_EQ(buffer->find_break(0, 16), std::nullopt);
  EXPECT_EQ(buffer->find_break(0, 17), 16U);
  EXPECT_EQ(buffer->find_break(17, 48), std::nullopt);
}

TEST(Frames, AFullSyncInsideAFrameDropsThatFrame) {
  const Data frame = framed(0x10, counting(14));
  for (ptrdiff_t kept = 1; kept < 16; ++kept) {
    Data port = with_port_syncs(frame, 1);
    port.insert(port.end(), frame.begin(), frame.begin() + kept);
    for (const uint8_t byte : with_port_syncs(frame, 1)) port.push_back(byte);
    const auto buffer = buffer_of(port, Framing::kTpiu);
    EXPECT_EQ(pick(*buffer, 0x10, 3).bytes.size(), 28U) << kept;
    EXPECT_EQ(buffer->find_break(0, port.size()), 20U) << kept;
  }
}

TEST(Frames, ABufferCanEndAnywhere) {
  const Data sent = counting(44);
  const Data frames = framed(0x10, sent);
  for (const auto& [bytes, framing] :
       {std::pair(frames, Framing::kMemory), {with_port_syncs(frames, 1, 4), Framing::kTpiu}}) {
    for (auto end = bytes.begin(); end != bytes.end(); ++end) {
      const Data got = pick(*buffer_of({bytes.begin(), end}, framing), 0x10).bytes;
      ASSERT_TRUE(got.empty() || got.size() % 15 == 14);
      ASSERT_TRUE(std::equal(got.begin(), got.end(), sent.begin()));
    }
  }
  EXPECT_EQ(buffer_of({frames.begin(), frames.end() - 3}, Framing::kMemory)->survey().cut_bytes,
            13U);
}

TEST(Frames, HalfSyncsCanSpreadAFrameFar) {
  Data port = framed(0x10, counting(44));
  for (int i = 0; i < 5000; ++i) port.insert(port.begin() + 22, {0xff, 0x7f});
  const Picked picked = pick(*buffer_of(port, Framing::kTpiu), 0x10, 1000);
  EXPECT_EQ(picked.bytes, counting(44));
  EXPECT_EQ(picked.offsets[20], 10022U);
}

TEST(Frames, AreFoundAgainAfterAPortLosesOrAddsBytes) {
  FrameEncoder encoder;
  for (int i = 0; i < 80; ++i) {
    encoder.add(1, Data{0x17, static_cast<uint8_t>(2 * i), 0x02, 0x00, 0x08});
    encoder.flush();
  }
  const Data frames = encoder.finish();
  const Data whole = pick(*buffer_of(frames, Framing::kMemory), 1).bytes;
  for (int change = -15; change < 16; ++change) {
    Data port = frames;
    if (change < 0) port.erase(port.begin() + 640, port.begin() + 640 - change);
    if (change > 0) port.insert(port.begin() + 640, change, 0);
    const auto buffer = buffer_of(port, Framing::kUnsynced);
    const Data got = pick(*buffer, 1).bytes;
    ASSERT_GE(got.size(), 5 * 76U) << change;
    EXPECT_TRUE(std::equal(got.begin(), got.begin() + 200, whole.begin())) << change;
    EXPECT_TRUE(std::equal(got.end() - 180, got.end(), whole.end() - 180)) << change;
    EXPECT_EQ(buffer->find_break(0, port.size()).has_value(), change != 0) << change;
  }
}

// Counts what is read of a buffer that names its ID only once.
class LongBuffer final : public ByteStream {
 public:
  explicit LongBuffer(uint64_t size, uint64_t named_at) : size_(size), named_at_(named_at) {}
  [[nodiscard]] uint64_t begin() const override { return 0; }
  [[nodiscard]] uint64_t end() const override { return size_; }
  [[nodiscard]] Chunk read(uint64_t from, uint64_t to, ChunkStorage& storage) const override {
    bytes_read += to - from;
    storage.bytes.assign(to - from, 0);
    if (from <= named_at_ && named_at_ < to) storage.bytes[named_at_ - from] = 0x21;
    return {storage.bytes, from};
  }

  mutable uint64_t bytes_read = 0;

 private:
  uint64_t size_;
  uint64_t named_at_;
};

TEST(Frames, TheSearchForTheIdIsNotRepeated) {
  const auto raw = std::make_shared<LongBuffer>(4 << 20, 0);
  const auto stream = FramedBuffer::make(raw, Framing::kMemory)->stream(0x10);
  EXPECT_EQ(raw->bytes_read, 0U);
  ChunkStorage storage;
  for (uint64_t to = raw->end(); to > 1 << 16; to -= 1 << 16)
    ASSERT_EQ(stream->read(to - 4096, to, storage).bytes.size(), 4096U / 16 * 15);
  EXPECT_LT(raw->bytes_read, 2 * raw->end());
}

TEST(Frames, AreReadPastFourGibibytesWithoutWhatComesBefore) {
  constexpr uint64_t kAt = uint64_t{9} << 30;
  const auto raw = std::make_shared<LongBuffer>(kAt + 4096, kAt);
  ChunkStorage storage;
  const Chunk chunk =
      FramedBuffer::make(raw, Framing::kMemory)->stream(0x10)->read(kAt + 32, kAt + 48, storage);
  ASSERT_EQ(chunk.bytes.size(), 15U);
  EXPECT_EQ(chunk.offset(14), kAt + 46);
  EXPECT_LT(raw->bytes_read, 1U << 16);
}

TEST(Frames, GiveTheStreamsThatOtherToolsTookFromRealCaptures) {
  NEEDS_CORPUS();
  const auto check = [](const char* name, const char* file, uint8_t id, uint64_t skip) {
    const auto folder = corpus() / "swo" / name;
    for (const Framing framing : {Framing::kMemory, Framing::kTpiu, Framing::kUnsynced}) {
      EXPECT_TRUE(pick(*buffer_of(read_bytes(folder / file), framing, 0, skip), id).bytes ==
                  read_bytes(folder / "expected" / ("stream." + std::to_string(id) + ".bin")))
          << name << " " << static_cast<int>(framing);
    }
  };
  check("cortex-m-tpiu-unsynced", "swo.bin", 1, 34);
  for (const uint8_t id : {1, 2}) {
    check("stm32f105-etm-itm", "swo.bin", id, 0);
    check("stm32h747-etb-two-itm", "etb.bin", id, 0);
  }
}

}  // namespace
}  // namespace unspool::test
