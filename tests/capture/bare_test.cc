#include <gtest/gtest.h>

#include <sstream>

#include "capture/raw/arm_profile.h"
#include "capture/raw/likely_settings.h"
#include "capture/traces.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/process.h"

namespace unspool::test {
namespace {

std::string framing_of(const Capture& capture) {
  for (const auto& [name, value] : capture.sources().front().details) {
    if (name == "framing") return value;
  }
  return "";
}

Capture open_bare(Bytes bytes, const OpenOptions& options = {.protocol = "itm"}) {
  const TempDir dir;
  return Capture::open(dir.write("swo.bin", bytes), options);
}

TEST(Open, SaysWhyAnInputIsOfNoUse) {
  const TempDir dir;
  EXPECT_HOLDS(refusal(dir / "absent"), "absent: cannot be read");
  EXPECT_HOLDS(refusal(dir.path()), "no snapshot.ini");
  EXPECT_HOLDS(refusal(dir.write("empty", ""), {.protocol = "itm"}), "empty: is empty");
  EXPECT_HOLDS(refusal(dir.write("program", "\177ELF....")), "give the program with --elf");
  EXPECT_HOLDS(refusal(dir.write("packed", "\x28\xb5\x2f\xfd....")), "is compressed");
  const std::string trace = dir.write("trace", itm_text("hello\n"));
  EXPECT_HOLDS(refusal(trace), "say which with --protocol");
  EXPECT_HOLDS(refusal(trace, {.protocol = "etm9"}), "no protocol \"etm9\"");
  EXPECT_HOLDS(refusal(trace, {.protocol = "itm", .framing = "swd"}), "no framing \"swd\"");
  EXPECT_HOLDS(refusal(trace, {.protocol = "pt", .framing = "tpiu"}),
               "does not come in CoreSight frames");
  EXPECT_HOLDS(refusal(trace, {.protocol = "itm", .settings = {{"itmtrc", "1"}}}),
               "itm has no setting itmtrc; use ITMTCR");
  EXPECT_HOLDS(refusal(trace, {.raws = {{trace, UINT64_MAX - 1}}, .protocol = "itm"}),
               "does not fit in memory");
}

TEST(Bare, FindsTheFramingAndEveryId) {
  std::mt19937 random(3);
  for (int round = 0; round < 12; ++round) {
    const Data first = itm_packets(random, 300);
    const Capture plain = open_bare(first);
    ASSERT_EQ(framing_of(plain), "none") << round;

    FrameEncoder encoder;
    for (size_t at = 0; at < first.size(); at += 20) {
      encoder.add(1, Bytes(first).subspan(at, std::min<size_t>(20, first.size() - at)));
      encoder.add(0x6f, itm_packets(random, 2));
    }
    const Data frames = encoder.finish();
    const Data port = with_port_syncs(frames, 4, 5);
    for (const auto& [bytes, framing] : {std::pair(frames, "memory"),
                                         {port, "tpiu"},
                                         {with_port_syncs(frames, 0, 7), "tpiu"},
                                         {in_dstream_blocks(port), "dstream"}}) {
      const Capture capture = open_bare(bytes);
      ASSERT_EQ(framing_of(capture), framing) << round;
      ASSERT_EQ(capture.sources().size(), 2U) << round;
      ASSERT_EQ(described(open_bare(bytes, {.selection = {.trace_id = 1}, .protocol = "itm"})),
                described(plain));
    }
  }
}

TEST(Bare, FindsFramesThatStartAnywhereWithoutASync) {
  std::mt19937 random(4);
  for (const bool padded : {false, true}) {
    FrameEncoder encoder;
    Data sent;
    for (int i = 0; i < 400; ++i) {
      const Data packets = itm_packets(random, 2);
      append(sent, packets);
      encoder.add(1, packets);
      if (padded) encoder.flush();
    }
    const Data frames = encoder.finish();
    const std::vector<std::string> whole = described(open_bare(sent), {.time = false});
    for (size_t lost = 1; lost < 16; ++lost) {
      const std::vector<std::string> got =
          described(open_bare(Bytes(frames).subspan(lost)), {.time = false});
      ASSERT_GT(got.size(), 1000U) << lost;
      EXPECT_TRUE(std::equal(got.end() - 1000, got.end(), whole.end() - 1000))
          << padded << " " << lost;
    }
  }
}

TEST(Bare, DoesNotTakeRepetitivePacketsForFrames) {
  for (const Data& packet : {Data{0x15, 0x00},
                             {0x17, 0x06, 0x02, 0x00, 0x08},
                             {0x17, 0x06, 0x03, 0x00, 0x08},
                             {0x09, 'a'},
                             {0x03, 0xff, 0xff, 0xff, 0x7f},
                             {0x03, 0, 0, 0, 0},
                             {0x0e, 0x10, 0x10, 0x0e, 0x10, 0x20},
                             {0x17, 0x06, 0x02, 0x00, 0x08, 0xc0, 0xfe, 0x7e}}) {
    for (const int count : {2, 8, 16, 500}) {
      Data bytes;
      for (int i = 0; i < count; ++i) append(bytes, packet);
      EXPECT_EQ(framing_of(open_bare(bytes)), "none")
          << int{packet[0]} << " " << packet.size() << " " << count;
    }
  }
}

TEST(Bare, ReportsAnIdOfAnotherProtocolUnlessItIsAskedFor) {
  std::mt19937 random(5);
  FrameEncoder encoder;
  encoder.add(1, itm_packets(random, 100));
  encoder.add(2, etm4_visits(Data(50, 0x31)));
  const Data frames = encoder.finish();
  for (const auto& [protocol, id] : {std::pair("itm", 1U), {"etm4", 2U}}) {
    const Capture capture = open_bare(frames, {.protocol = protocol});
    ASSERT_EQ(capture.sources().size(), 1U);
    EXPECT_EQ(capture.sources()[0].trace_id, id);
    EXPECT_HOLDS(problems_of(capture), "trace ID 0x" + std::to_string(3 - id) + " are left out");
    EXPECT_EQ(open_bare(frames, {.selection = {.trace_id = 3 - id}, .protocol = protocol})
                  .sources()[0]
                  .trace_id,
              3 - id);
  }
}

TEST(Bare, LargeTakesTheProfileFromTheElfFile) {
  const TempDir dir;
  dir.write("empty.s", "nop\n");
  for (const auto& [core, profile] :
       {std::pair("cortex-m33", 'M'), {"cortex-r5", 'R'}, {"cortex-a15", 'A'}}) {
    output_of({"clang-19", "--target=arm-none-eabi", std::string("-mcpu=") + core, "-c",
               dir / "empty.s", "-o", dir / "empty.o"});
    EXPECT_EQ(raw::arm_profile(ElfFile::open(Buffer::map(dir / "empty.o")).value()), profile);
  }
}

TEST(LikelySettings, LeaveOutWhatTheUserGaveAndNoMore) {
  using All = std::vector<SettingValues>;
  const auto etmcr = [](const char* value) { return SettingValues{{"ETMCR", value}}; };
  EXPECT_EQ(raw::likely_settings("etm3", {{"core", "Cortex-A7"}}),
            (All{etmcr("0x1000"), etmcr("0xc000"), etmcr("0xd000")}));
  const SettingValues timestamps = {{"ETMCCER", "0x8ea"}};
  EXPECT_EQ(raw::likely_settings("ptm", {{"ETMIDR", "0x411cf301"}, {"ETMCR", "0"}}),
            All{timestamps});
}

TEST(BareCorpus, ARefusalNamesTheSettingsThatGiveTheSnapshotsPackets) {
  NEEDS_CORPUS();
  struct Case {
    const char* folder;
    const char* file;
    const char* protocol;
    std::map<std::string, std::string> recorded;
  };
  for (const auto& [folder, file, protocol, recorded] : std::vector<Case>{
           {"TC2", "cstrace.bin", "etm3", {{"ETMCR", "0x10001860"}}},
           {"TC2", "cstrace.bin", "ptm", {{"ETMCCER", "0x34C01AC2"}}},
           {"Snowball", "cstrace.bin", "ptm", {{"ETMCCER", "0x8EA"}, {"ETMIDR", "0x411CF301"}}},
           {"a57_single_step", "CSTMC_TRACE_FIFO.bin", "etm4", {{"TRCIDR0", "0x08000CA1"}}}}) {
    const auto snapshot = corpus() / "coresight" / folder;
    OpenOptions options = {.protocol = protocol};
    const std::string message = refusal(snapshot / file, options);
    std::istringstream words(message.substr(message.find("give the trace unit's registers")));
    for (std::string word; words >> word;) {
      if (word.ends_with(',')) word.pop_back();
      if (recorded.contains(word)) options.settings[word] = recorded.at(word);
      if (const size_t equals = word.find('='); equals != word.npos)
        options.settings[word.substr(0, equals)] = word.substr(equals + 1);
    }
    const Capture bare = Capture::open(snapshot / file, options);
    const Capture whole = Capture::open(snapshot);
    Listings got = by_trace_id(bare, {.packets = true});
    Listings expected = by_trace_id(whole, {.packets = true});
    for (const SourceInfo& source : whole.sources()) {
      if (source.protocol != protocol) continue;
      EXPECT_TRUE(got[*source.trace_id] == expected[*source.trace_id])
          << source.name << ": " << message;
    }
  }
}

TEST(BareCorpus, LargeBuffersGiveThePacketsThatTheirSnapshotsDo) {
  NEEDS_CORPUS();
  struct Case {
    const char* folder;
    const char* file;
    const char* protocol;
    size_t ids;
    std::map<std::string, std::string> settings;
  };
  for (const Case& each : std::vector<Case>{
           {"swo/stm32f105-etm-itm", "swo.bin", "itm", 1},
           {"swo/stm32h747-dwt-watch", "swo.bin", "itm", 1},
           {"swo/stm32h747-etb-two-itm", "etb.bin", "itm", 2},
           {"swo/stm32h7b3-reset", "swo.bin", "itm", 1},
           {"coresight/csal-juno", "cstrace.bin", "stm", 1},
           {"coresight/stm_only-juno", "cstraceitm.bin", "stm", 1},
           {"coresight/a55-test-tpiu", "DSTREAM_0.bin", "etm4", 1, {{"TRCIDR0", "0x08000CA1"}}},
           {"coresight/mps2-m4", "DSTREAM.bin", "etm3", 1}}) {
    const auto folder = corpus() / each.folder;
    const Listings bare = by_trace_id(
        Capture::open(folder / each.file, {.protocol = each.protocol, .settings = each.settings}),
        {.packets = true});
    Listings described = by_trace_id(Capture::open(folder), {.packets = true});
    EXPECT_EQ(bare.size(), each.ids) << each.folder;
    for (const auto& [id, listing] : bare)
      EXPECT_TRUE(listing == (id == 0 ? described.begin()->second : described[id])) << each.folder;
  }
}

TEST(Bare, LargeTraceRefusesAnotherProgramUnlessInsistedOn) {
  NEEDS_CORPUS();
  const TempDir dir;
  const std::string trace = dir.write(
      "trace.bin", read_file(corpus() / "workloads/lua-aarch64/trace.bin.zst").substr(0, 1 << 20));
  const auto open = [&](const char* program, const char* check) {
    return Capture::open(trace, {.elfs = {{corpus() / "workloads" / program}},
                                 .protocol = "etm4",
                                 .settings = {{"check_images", check}}});
  };
  EXPECT_TRUE(open("lua-aarch64/lua", "1").problems().empty());
  const Capture wrong = open("zstd-aarch64/zstd", "1");
  EXPECT_EQ(wrong.code().images().at(0).status, ImageStatus::kMismatched);
  EXPECT_TRUE(wrong.count().ranges.empty());
  EXPECT_FALSE(open("zstd-aarch64/zstd", "0").count().ranges.empty());
}

}  // namespace
}  // namespace unspool::test
