// How messages and samples read.
#include "encoders/itm_encoder.h"
#include "encoders/stm_encoder.h"
#include "stimulus/streams.h"
#include "support/files.h"
#include "unspool/listing.h"
#include "unspool/profile.h"

namespace unspool::test {
namespace {

// The text listing's message lines, from the channel on.
Lines messages(std::string_view protocol, const std::vector<uint8_t>& bytes) {
  const Capture capture = stream_of(protocol, bytes);
  std::string text;
  Sink sink([&](std::string_view more) { text += more; });
  const std::unique_ptr<Listing> listing = text_listing(capture, sink, {});
  Reader reader = capture.read();
  while (const auto batch = reader.next()) listing->write(*batch);
  listing->finish();
  sink.flush();
  Lines found;
  for (const std::string& line : lines(text)) {
    if (const size_t at = line.find("channel "); at != line.npos)
      found.push_back(line.substr(at + 8));
  }
  return found;
}

Lines messages(const ItmEncoder& itm) { return messages("itm", itm.bytes()); }

TEST(MessageText, InterleavedPortsReadAsTheirOwnLines) {
  ItmEncoder itm = ItmEncoder().sync().text(0, "hel").text(1, "ab").local_time(9).pc_sample(0x100);
  EXPECT_EQ(messages(itm.text(0, "lo\r\n\nnext").text(1, "c\n")),
            (Lines{R"(0: "hello")", R"(0: "")", R"(1: "abc")", R"(0: "next")"}));
}

TEST(MessageText, WordsHoldSeveralCharactersOrOne) {
  ItmEncoder itm = ItmEncoder()
                       .sync()
                       .stimulus(0, 0x6c6c6568, 4)
                       .stimulus(0, 0x62610a6f, 4)
                       .stimulus(0, 0x0a63, 4);
  for (const char each : std::string_view("wide\n")) itm.stimulus(2, static_cast<uint8_t>(each), 4);
  EXPECT_EQ(messages(itm), (Lines{R"(0: "hello")", R"(0: "abc")", R"(2: "wide")"}));
}

TEST(MessageText, NumbersStayNumbers) {
  ItmEncoder itm = ItmEncoder()
                       .sync()
                       .text(1, "Sort")
                       .stimulus(1, 0x23, 4)
                       .stimulus(1, 2, 4)
                       .stimulus(1, 0x41, 4);
  EXPECT_EQ(messages(itm.stimulus(3, 0xdeadbeef, 4).stimulus(3, 0x41424344, 4)),
            (Lines{R"(1: "Sort")", "1: 0x23 (32 bits)", "1: 0x2 (32 bits)", "1: 0x41 (32 bits)",
                   "3: 0xdeadbeef (32 bits)", "3: 0x41424344 (32 bits)"}));

  ItmEncoder counter = ItmEncoder().sync();
  for (uint32_t value = 0; value < 512; ++value) counter.stimulus(4, value % 256, 1);
  const Lines values = messages(counter);
  ASSERT_EQ(values.size(), 512U);
  EXPECT_EQ(values['A'], "4: 0x41 (8 bits) 'A'");
}

TEST(MessageText, ControlCharactersAreEscapedAndUtf8IsKept) {
  EXPECT_EQ(messages(ItmEncoder().sync().text(0,
                                              "\x1b]0;title\a 20 \xc2\xb0"
                                              "C \xff\n")),
            Lines{"0: \"\\x1b]0;title\\x07 20 \xc2\xb0"
                  "C \\xff\""});
}

TEST(MessageText, ALineEndsAtAGapAndAtItsLimit) {
  EXPECT_EQ(messages(ItmEncoder().sync().text(0, "one").raw({0x70}).text(0, "two\n")),
            (Lines{R"(0: "one")", R"(0: "two")"}));
  EXPECT_EQ(messages(ItmEncoder().sync().text(0, std::string(3000, 'x'))).size(), 3U);
}

TEST(MessageText, AFlagEndsARecordAndMastersAreKeptApart) {
  StmEncoder stm = StmEncoder().sync().select(1, 5).data(0x6968, 16, false, 7);
  stm.select(2, 5).data(0x6f6e, 16).select(1, 5).data('!', 8).data(0, 0, true);
  EXPECT_EQ(messages("stm", stm.bytes()), (Lines{R"(5: "hi!")", "5, marked", R"(5: "no")"}));
}

TEST(SampleProfile, SamplesAreNotInstructionsAndSleepHasItsOwnRow) {
  const Capture capture = stream_of(
      "itm", ItmEncoder().sync().pc_sample(0).hardware(2, 0, 1).hardware(2, 0, 1).bytes());
  const Profile profile = make_profile(capture.code(), capture.count());
  EXPECT_EQ(profile.instructions, 0U);
  EXPECT_EQ(profile.samples, 3U);
  ASSERT_EQ(profile.functions.size(), 2U);
  EXPECT_EQ(profile.functions[0].name, "[asleep]");
  EXPECT_EQ(profile.functions[0].samples, 2U);
}

}  // namespace
}  // namespace unspool::test
