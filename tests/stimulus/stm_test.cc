#include "encoders/stm_encoder.h"
#include "stimulus/streams.h"

namespace unspool::test {
namespace {

// Enough to let the hot loop reach the packets before it.
constexpr std::string_view kPadding = "00000000000000000000000000000000000000000000000000000000";

Lines decode(const StmEncoder& stm, const ReadOptions& options = {}) {
  return checked(stream_of("stm", stm.bytes()), options);
}

StmEncoder started(bool gray = false) { return StmEncoder().sync(gray).select(1, 2); }

TEST(Stm, ValuesComeMostSignificantNibbleFirst) {
  EXPECT_EQ(
      decode(started().nibbles("c7 412 f91234 612345678 fb0123456789abcdef fe").nibbles(kPadding)),
      (Lines{"message master=1 channel=2 bits=4 payload=7",
             "message master=1 channel=2 bits=8 payload=12",
             "message master=1 channel=2 bits=16 payload=1234 marked",
             "message master=1 channel=2 bits=32 payload=12345678",
             "message master=1 channel=2 bits=64 payload=123456789abcdef marked",
             "message master=1 channel=2 marked"}));
}

TEST(Stm, ShortIdsKeepTheHighByteAndAMasterClearsTheChannel) {
  EXPECT_EQ(decode(started().nibbles("f31234 356 c1 f10201 c2 105 c3").nibbles(kPadding)),
            (Lines{"message master=1 channel=4694 bits=4 payload=1",
                   "message master=513 channel=0 bits=4 payload=2",
                   "message master=517 channel=0 bits=4 payload=3"}));
}

TEST(Stm, DataBeforeAnyMasterHasChannelZeroAndAVersionClearsBoth) {
  EXPECT_EQ(
      decode(StmEncoder().sync().data(1, 8).select(7, 9).sync().data(2, 8)),
      (Lines{"message channel=0 bits=8 payload=1", "message master=0 channel=0 bits=8 payload=2"}));
}

TEST(Stm, TimestampsOfEveryLengthInBothCodes) {
  for (const bool gray : {false, true}) {
    StmEncoder stm = started(gray);
    std::vector<uint64_t> times = {0x8123'4567'89ab'cdef, 0x8123'4567'89ab'cdef};
    for (unsigned shift = 0; shift < 64; shift += 4) times.push_back(times.back() ^ 5ULL << shift);
    for (const uint64_t time : times) stm.data(0, 0, true, time);
    const Capture capture = stream_of("stm", stm.nibbles(kPadding).bytes());
    std::vector<uint64_t> decoded;
    for (const Element& element : elements(capture)) {
      if (element.kind() == ElementKind::kTime) decoded.push_back(element.time().value);
    }
    EXPECT_EQ(decoded, times);
    EXPECT_EQ(difference_between_ways(capture), "");
  }
}

TEST(Stm, TriggersFrequenciesAndErrors) {
  StmEncoder stm = started();
  stm.trigger(3, 0x50).frequency(1000).null(0x51).master_error(9).data(1, 8).global_error(8);
  EXPECT_EQ(decode(stm.data(2, 8)),
            (Lines{"event trigger value=3 master=1 channel=2", "time timestamp value=50 attached",
                   "event frequency master=1 channel=2", "time frequency value=3e8 attached",
                   "event null master=1 channel=2", "time timestamp value=51 attached",
                   "event master_error value=9 master=1 channel=0", "fault overflow",
                   "message master=1 channel=0 bits=8 payload=1", "event global_error value=8",
                   "fault overflow", "message channel=0 bits=8 payload=2"}));
}

TEST(Stm, FrequenciesMayBeTimedOrOfFortyBits) {
  EXPECT_EQ(decode(started().nibbles("f09 00000010 17 f0f0 1000000000")),
            (Lines{"event frequency master=1 channel=2", "time frequency value=10 attached",
                   "time timestamp value=7 attached", "event frequency master=1 channel=2",
                   "time frequency value=1000000000 attached"}));
}

TEST(Stm, WithoutTimeOnlyTheWritesRemain) {
  EXPECT_EQ(decode(started().frequency(5).null(1).data(1, 8, false, 2).nibbles(kPadding),
                   {.time = false}),
            Lines{"message master=1 channel=2 bits=8 payload=1"});
}

TEST(Stm, ResumesAtTheNextAsync) {
  const std::pair<const char*, const char*> cases[] = {
      {"f0c", "fault bad_packet"},      // a reserved opcode
      {"f412f", "fault bad_packet"},    // a reserved timestamp length
      {"ffff1", "fault bad_packet"},    // an ASYNC that ends wrongly
      {"ffff0", "fault bad_packet"},    // a short one, and no VERSION
      {"f001", "fault unsupported"},    // STPv1 timestamps
      {"f021ab", "fault unsupported"},  // USER
  };
  for (const auto& [nibbles, fault] : cases) {
    StmEncoder stm = started().nibbles(nibbles).data(1, 8).nibbles(kPadding);
    EXPECT_EQ(decode(stm.sync().select(3, 4).data(2, 8)),
              (Lines{fault, "message master=3 channel=4 bits=8 payload=2"}))
        << nibbles;
  }
}

TEST(Stm, AnAsyncThatACutPacketRanIntoStillResynchronises) {
  EXPECT_EQ(decode(started().nibbles("51").sync().select(3, 4).data(2, 8)),
            (Lines{"message master=1 channel=2 bits=16 payload=1fff", "fault bad_packet",
                   "message master=3 channel=4 bits=8 payload=2"}));
}

TEST(Stm, AnAsyncMayStartAtEitherNibbleAndBeAnyLength) {
  for (const size_t extra : {0U, 1U, 42U, 43U, 500U}) {
    StmEncoder stm = StmEncoder().nibbles("412").nibbles(std::string(extra, 'f'));
    EXPECT_EQ(decode(stm.sync().data(2, 8)),
              (Lines{"fault no_sync", "message channel=0 bits=8 payload=2"}));
  }
}

TEST(Stm, SaysWhyTheEndIsMissing) {
  EXPECT_EQ(decode(started().nibbles("61234")), Lines{"fault cut_packet"});
  EXPECT_EQ(decode(StmEncoder().nibbles("412 412")), Lines{"fault no_sync"});
  EXPECT_EQ(decode(StmEncoder().nibbles(std::string(200, 'f'))), Lines{"fault no_sync"});
}

TEST(Stm, ListsPackets) {
  EXPECT_EQ(decode(started().data(5, 16, true, 0x77).frequency(9).null(), {.packets = true}),
            (Lines{"packet ASYNC", "packet VERSION version=3", "packet M8 master=1",
                   "packet C8 channel=2", "packet D16MTS data=5 timestamp=77 timestamp_bits=64",
                   "packet FREQ hertz=9", "packet NULL"}));
}

TEST(Stm, ASyntheticStreamDecodesToItsWritesAndSplits) {
  for (const bool gray : {false, true}) expect_writes_and_splits("stm", synthetic_stm, gray);
}

TEST(Stm, DamagedStreamsDecodeAlikeInEveryWay) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    std::vector<uint8_t> bytes;
    for (uint64_t part = 0; part < 12; ++part) {
      const auto more = synthetic_stm(200, seed * 100 + part, seed % 2 != 0, [](const Element&) {});
      bytes.insert(bytes.end(), more.begin(), more.end());
    }
    expect_damage_to_decode_alike("stm", bytes, seed, 0xff);
  }
}

}  // namespace
}  // namespace unspool::test
