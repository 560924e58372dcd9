#include <algorithm>

#include "encoders/itm_encoder.h"
#include "stimulus/streams.h"

namespace unspool::test {
namespace {

Lines decode(const ItmEncoder& itm, const ReadOptions& options = {}) {
  return checked(stream_of("itm", itm.bytes()), options);
}

// The payloads of port 0, with a '!' for each fault and a '?' for anything else.
std::string console(const std::vector<uint8_t>& bytes) {
  const Capture capture = stream_of("itm", bytes);
  EXPECT_EQ(difference_between_ways(capture), "");
  std::string text;
  for (const Element& each : elements(capture)) {
    const bool is_text = each.kind() == ElementKind::kMessage && each.message().channel == 0;
    const char other = each.kind() == ElementKind::kFault ? '!' : '?';
    text += is_text ? static_cast<char>(each.message().payload) : other;
  }
  return text;
}

TEST(Itm, PortsHavePagesUntilTheNextSync) {
  EXPECT_EQ(
      decode(ItmEncoder()
                 .sync()
                 .stimulus(3, 0x12, 1)
                 .stimulus(255, 0x1234, 2)
                 .sync()
                 .stimulus(1, 0x89abcdef, 4)),
      (Lines{"message channel=3 bits=8 payload=12", "message channel=255 bits=16 payload=1234",
             "message channel=1 bits=32 payload=89abcdef"}));
}

TEST(Itm, LocalTimestampsLoseEveryContinuationBit) {
  ItmEncoder itm = ItmEncoder().sync().raw({0x60, 0xc0, 0xff, 0x7f, 0xc0, 0x80, 0x80, 0x02});
  EXPECT_EQ(decode(itm.raw({0xe0, 0xff, 0xff, 0xff, 0x7f}).sync()),
            (Lines{"time cycles cycles=6", "time cycles cycles=16383", "time cycles cycles=32768",
                   "event timestamp_delay timestamp_late=0 packet_late=1",
                   "time cycles cycles=268435455"}));
  EXPECT_EQ(decode(itm, {.time = false}), Lines{});
  // A bit that is left in would fall on a zero.
  EXPECT_EQ(decode(ItmEncoder().sync().raw({0xc0, 0x80, 0x80, 0x80, 0x02})),
            Lines{"time cycles cycles=4194304"});
}

TEST(Itm, ThePrescalerTurnsTicksIntoCycles) {
  Settings settings;
  settings.set("ITMTCR", 3);  // as a snapshot spells it
  settings.set("itm_tcr", 0x203);
  EXPECT_EQ(checked(stream_of("itm", ItmEncoder().sync().local_time(3).bytes(), settings)),
            Lines{"time cycles cycles=48"});
}

TEST(Itm, AGlobalTimestampWaitsForItsHighBits) {
  ItmEncoder itm =
      ItmEncoder().sync().raw({0x94, 0x01}).global_time(0x8000'0001'0000'0100).raw({0x94, 0x05});
  EXPECT_EQ(decode(itm.raw({0x94, 0x87, 0x80, 0x80, 0x20})),
            (Lines{"time timestamp value=8000000100000100", "time timestamp value=8000000100000105",
                   "time timestamp value=8000000100000007 frequency_changed"}));
}

TEST(Itm, ExceptionsHaveNames) {
  ItmEncoder itm =
      ItmEncoder().sync().hardware(1, 0x100f, 2).hardware(1, 0x200f, 2).hardware(1, 0x3000, 2);
  itm.hardware(1, 0x31ff, 2).hardware(1, 0x3010, 2).hardware(1, 0x3008, 2);
  EXPECT_EQ(decode(itm),
            (Lines{"exception number=f", "exception_return number=f",
                   "event exception_resume number=Thread", "event exception_resume number=IRQ495",
                   "event exception_resume number=IRQ0", "event exception_resume number=8"}));
  EXPECT_STREQ(elements(stream_of("itm", itm.bytes()))[0].exception().name, "SysTick");
}

TEST(Itm, SamplesAreCountedAwakeAndAsleep) {
  ItmEncoder itm =
      ItmEncoder().sync().pc_sample(0x1002).pc_sample(0x1000).hardware(2, 0, 1).pc_sample(0x1002);
  // NOP, then BL.
  const Capture capture = stream_of("itm", itm.pc_sample(0x2000).bytes(), Settings(),
                                    {{0x1000, {0x00, 0xbf, 0x00, 0xf0, 0x00, 0xf8}}});
  EXPECT_EQ(checked(capture),
            (Lines{"range 1002-1006 1 t32 other sample", "range 1000-1002 1 t32 other sample",
                   "range 0-0 0 t32 wait not_taken sample", "range 1002-1006 1 t32 other sample",
                   "range 2000-2002 1 t32 other sample"}));
  std::vector<uint64_t> counts;
  for (const RangeCount& each : capture.count().ranges) counts.push_back(each.count);
  EXPECT_EQ(counts, (std::vector<uint64_t>{1, 1, 2, 1}));
}

TEST(Itm, WatchpointsNameTheirComparator) {
  ItmEncoder itm =
      ItmEncoder().sync().hardware(8, 0x800'0100, 4).hardware(17, 7, 4).hardware(17, 8, 4);
  itm.hardware(11, 0x1234, 2).hardware(22, 9, 1).hardware(12, 1, 1).hardware(9, 0x2000'0000, 4);
  EXPECT_EQ(
      decode(itm),
      (Lines{"event watchpoint comparator=0 pc=8000100 counter=0", "data write value=7 size=4",
             "event watchpoint comparator=0 counter=0", "data write value=8 size=4",
             "event watchpoint comparator=1 address_low16=1234 counter=1",
             "event watchpoint comparator=3 counter=3", "data read value=9 size=1",
             "event watchpoint comparator=2 match=1 counter=2",
             "event watchpoint comparator=0 address=20000000 counter=0"}));
}

TEST(Itm, CountersOverflowAndPacketsWithNoDefinedMeaning) {
  ItmEncoder itm = ItmEncoder().sync().hardware(0, 0x25, 1).hardware(3, 0x81, 1).raw({0x70});
  itm.hardware(30, 5, 2).pc_sample(0x1001).raw({0x9c, 0x81, 0x80, 0x80, 0xff});
  EXPECT_EQ(decode(itm),
            (Lines{"event counter_wrap counters=cpi+sleep+cycle", "event pmu_overflow counters=81",
                   "fault overflow", "event dwt discriminator=30 size=2 value=5",
                   "event dwt discriminator=2 size=4 value=1001",
                   "event extension hardware=1 value=ff000009"}));
}

TEST(Itm, WithNoSyncItDecodesFromTheFirstByte) {
  EXPECT_EQ(console(ItmEncoder().text(0, "hi\n").bytes()), "hi\n");
  EXPECT_EQ(decode(ItmEncoder().stimulus(9, 0x1234, 2)),
            Lines{"message channel=9 bits=16 payload=1234"});
}

TEST(Itm, TextIsNotHeldBackForMoreBytes) {
  const std::vector<uint8_t> bytes = ItmEncoder().text(0, "h").bytes();
  const CodeMap code;
  Walker walker(code, {}, {}, nullptr);
  Output output;
  walker.direct(output, 1);
  const auto protocol = protocol_type("itm").make(Settings(), nullptr);
  EXPECT_EQ(protocol->decoder({})->decode({bytes}, walker), bytes.size());
  EXPECT_EQ(output.size(), 1U);
}

TEST(Itm, ALetterAtTheStartIsNotTakenForAPage) {
  EXPECT_EQ(console(ItmEncoder().raw({'H'}).text(0, "ello, world\n").bytes()), "!ello, world\n");
}

TEST(Itm, RecoversAfterABadPacketWithNoSync) {
  using Junk = std::initializer_list<uint8_t>;
  for (const Junk junk : {Junk{0x04}, Junk{0x00}, Junk{0x00, 0x00, 0x80},
                          Junk{0xa0, 0xfe, 0xfe, 0xc6}, Junk{0xc0, 0x84, 0x84, 0x84, 0x84}}) {
    EXPECT_EQ(console(ItmEncoder().text(0, "one").raw(junk).text(0, "two and three").bytes()),
              "one!two and three");
    EXPECT_EQ(console(ItmEncoder().text(0, "one").raw(junk).text(0, "2").bytes()), "one!2");
  }
}

TEST(Itm, NoiseGivesAFaultAndNoElements) {
  std::mt19937_64 random(1);
  ItmEncoder itm = ItmEncoder().sync().text(0, "a").raw({0x04});
  for (int i = 0; i < 4000; ++i) itm.raw({static_cast<uint8_t>(random())});
  EXPECT_EQ(console(itm.raw({0x04, 0x04, 0x04, 0x04, 0x04}).sync().text(0, "b").bytes()), "a!b");
}

TEST(Itm, ZerosMayPadASyncOrTheEnd) {
  ItmEncoder itm = ItmEncoder();
  for (const char* text : {"a", "b"}) {
    for (int i = 0; i < 100; ++i) itm.raw({0});
    itm.sync().text(0, text);
  }
  EXPECT_EQ(console(itm.raw({0, 0, 0}).bytes()), "ab");
  EXPECT_EQ(console(std::vector<uint8_t>(100, 0)), "!");
  EXPECT_EQ(decode(ItmEncoder().sync().raw({0x03, 1, 2})), Lines{"fault cut_packet"});
}

TEST(Itm, ListsPackets) {
  EXPECT_EQ(
      decode(ItmEncoder().sync().stimulus(33, 5, 2).pc_sample(0x10).local_time(200).raw({0x70}),
             {.packets = true}),
      (Lines{
          "packet ITM_ASYNC", "packet ITM_EXTENSION page=1",
          "packet ITM_SWIT port=1 size=2 value=5", "packet ITM_DWT discriminator=2 size=4 value=10",
          "packet ITM_TS_LOCAL ticks=200 timestamp_late=0 packet_late=0", "packet ITM_OVERFLOW"}));
}

TEST(Itm, ASyntheticStreamDecodesToItsWritesAndSplitsWithOrWithoutSyncs) {
  for (const bool syncs : {false, true}) expect_writes_and_splits("itm", synthetic_itm, syncs);
}

TEST(Itm, AStreamEnteredAtAnyByteSoonAgreesWithTheWhole) {
  Lines expected;
  const auto bytes = synthetic_itm(
      600, 2, false, [&](const Element& each) { expected.push_back(describe({}, each)); });
  for (ptrdiff_t skip = 1; skip < 100; ++skip) {
    const Lines decoded = described(stream_of("itm", {bytes.begin() + skip, bytes.end()}));
    const auto wrong =
        std::mismatch(decoded.rbegin(), decoded.rend(), expected.rbegin(), expected.rend());
    EXPECT_LE(decoded.rend() - wrong.first, 4) << skip;
    EXPECT_GT(decoded.size(), expected.size() * 2 / 3) << skip;
  }
}

TEST(Itm, DamagedStreamsDecodeAlikeInEveryWay) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const auto bytes = synthetic_itm(2500, seed, seed % 2 != 0, [](const Element&) {});
    expect_damage_to_decode_alike("itm", bytes, seed, 0);
  }
}

}  // namespace
}  // namespace unspool::test
