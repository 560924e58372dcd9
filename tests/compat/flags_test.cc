#include <absl/strings/match.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compat/listing.h"
#include "encoders/itm_encoder.h"
#include "encoders/stimulus_snapshot.h"
#include "encoders/stm_encoder.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/reference_listing.h"

namespace unspool::test {
namespace {

// OpenCSD 1.3.3 decodes Gray code in 32 bits, and keeps the master and channel over a VERSION.
std::vector<uint8_t> every_kind_of_packet(bool gray) {
  std::mt19937_64 random(gray);
  StmEncoder stm;
  uint64_t now = 0;
  stm.sync(gray).frequency(1).data(1, 8);
  for (int i = 0; i < 3000; ++i) {
    now += random() >> (gray ? 46 : random() % 60 + 4);
    const StmEncoder::Stamp time = random() % 2 == 0 ? StmEncoder::Stamp(now) : std::nullopt;
    const uint64_t value = random();
    const auto byte = static_cast<uint8_t>(value);
    const uint64_t kind = random() % 24;
    if (kind == 0) stm.sync(gray).select(1, 0).frequency(static_cast<uint32_t>(value));
    if (kind == 1) stm.trigger(byte, time);
    if (kind == 2) stm.master_error(byte);
    if (kind == 3) stm.global_error(byte);
    if (kind == 4) stm.null(time);
    if (kind == 5) stm.data(0, 0, true, time);
    if (kind >= 6 && kind < 12) stm.select(byte % 3, static_cast<uint16_t>(value >> 8) % 700);
    if (kind >= 12) stm.data(value, 4U << random() % 5, kind % 2 == 0, time);
  }
  return stm.bytes();
}

TEST(ListerStm, DebiansListerReadsOurEncodersStreamsAlike) {
  for (const auto& bytes : {every_kind_of_packet(false), every_kind_of_packet(true),
                            synthetic_stm(10'000, 3, false, [](const Element&) {})}) {
    const TempDir snapshot;
    write_stimulus_snapshot(snapshot, "STM", bytes);
    const Lines expected = element_lines(debian_lister(snapshot.path(), "-decode_only"))[0x20];
    EXPECT_GT(expected.size(), 1500U);
    EXPECT_EQ(
        first_difference(expected, element_lines(lister(snapshot.path(), "-decode").out)[0x20]),
        "");
  }
}

// Bit n of a time is the XOR of its Gray code's bits from n up. OpenCSD works that out in an int.
TEST(ListerStm, WideGrayTimestampsKeepTheirHighBitsWhereDebiansListerLosesThem) {
  const TempDir snapshot;
  // FLAGTS with the code c0000000, and then with 180000000.
  write_stimulus_snapshot(
      snapshot, "STM",
      StmEncoder().sync(true).select(1, 2).nibbles("e 8 c0000000 e 9 180000000 0000").bytes());
  const std::string ours = lister(snapshot.path(), "-decode_only").out;
  const std::string debians = debian_lister(snapshot.path(), "-decode_only");
  EXPECT_TRUE(absl::StrContains(ours, "TS=0x000080000000") &&
              absl::StrContains(ours, "TS=0x000100000000"))
      << ours;
  EXPECT_TRUE(absl::StrContains(debians, "TS=0x000000000001")) << debians;
}

TEST(ListerStm, BytesBeforeTheFirstSyncAreOneLineWithNoBytes) {
  const TempDir snapshot;
  write_stimulus_snapshot(snapshot, "STM",
                          StmEncoder().nibbles(std::string(100, '4')).sync().data(1, 8).bytes());
  const auto unsynced = [](const std::string& listing) {
    Lines found = lines(listing);
    std::erase_if(found,
                  [](const std::string& line) { return !absl::StrContains(line, "NOTSYNC"); });
    return found;
  };
  const Lines ours = unsynced(lister(snapshot.path(), "-pkt_mon").out);
  ASSERT_EQ(ours.size(), 1U);
  EXPECT_TRUE(ours[0].starts_with("Idx:0; ID:0; [];")) << ours[0];
}

TEST(ListerOrder, IdxIsThePacketsOffsetAndARangeFollowsItsOwnPacket) {
  NEEDS_CORPUS();
  const std::filesystem::path snapshot = corpus() / "coresight/TC2";
  const std::string trace = read_file(snapshot / "cstrace.bin");
  // How many packets are not where Idx says, and how many ranges come after a later packet.
  const auto strays = [&](const std::string& listing) {
    std::pair<size_t, size_t> count;
    std::map<uint32_t, uint64_t> latest;
    size_t ranges = 0;
    for (const ReferenceRecord& record : parse_reference_listing(listing)) {
      if (record.is_packet) {
        latest[record.trace_id] = record.offset;
        // A frame keeps bit 0 of its even bytes elsewhere.
        const std::vector<uint8_t> bytes = record.packet_bytes();
        count.first +=
            !bytes.empty() && (bytes[0] ^ static_cast<uint8_t>(trace.at(record.offset))) > 1;
      } else if (record.name == "INSTR_RANGE") {
        ++ranges;
        count.second += record.offset != latest[record.trace_id];
      }
    }
    EXPECT_GT(ranges, 1000U);
    return count;
  };
  EXPECT_EQ(strays(lister(snapshot, "-decode").out), (std::pair<size_t, size_t>()));
  const auto [misplaced, late] = strays(read_file(snapshot / "expected/ETB_0.listing.zst"));
  EXPECT_GT(misplaced, 0U);
  EXPECT_GT(late, 0U);
}

class ListerFlags : public testing::Test {
 protected:
  ListerFlags() {
    ItmEncoder itm;
    itm.sync().text(0, "a").raw({0x04}).sync().stimulus(33, 2, 2).sync().stimulus(1, 3, 4);
    write_stimulus_snapshot(snapshot_, "ITM", itm.bytes());
  }

  Finished run_here(Lines arguments) {
    arguments.insert(arguments.begin(), {"compat", "trc_pkt_lister"});
    return run_unspool(arguments, {.directory = snapshot_.path()});
  }

  TempDir snapshot_;
};

TEST_F(ListerFlags, ItRecoversAfterABadPacketUnlessToldToHalt) {
  EXPECT_EQ(
      element_lines(lister(snapshot_.path(), "-decode_only").out)[0x20],
      (Lines{"NO_SYNC( [init-decoder])", "ITMTRACE(ITM_SWIT (ch: 0x0; Data: 0x61) )",
             "NO_SYNC( [bad-packet])", "ITMTRACE(ITM_SWIT (ch: 0x21; Data: 0x0002) )",
             "ITMTRACE(ITM_SWIT (ch: 0x1; Data: 0x00000003) )", "EO_TRACE( [end-of-trace])"}));
  const std::string halted = lister(snapshot_.path(), "-decode_only -halt_err").out;
  EXPECT_EQ(element_lines(halted)[0x20].back(), "NO_SYNC( [bad-packet])");
  EXPECT_TRUE(absl::StrContains(halted, "Data Path fatal error"));
}

TEST_F(ListerFlags, APacketComesBeforeWhatItMeans) {
  const auto sixth = [&](const char* flags) {
    return starting_with(lister(snapshot_.path(), flags).out, {"Idx:6;"});
  };
  const std::string packet = "\tITM_SWIT:  port=0 size=1 value=0x61";
  const std::string element =
      "Idx:6; ID:20; OCSD_GEN_TRC_ELEM_ITMTRACE(ITM_SWIT (ch: 0x0; Data: 0x61) )";
  EXPECT_EQ(sixth(""), Lines{"Idx:6; ID:0;" + packet});
  EXPECT_EQ(sixth("-pkt_mon"), Lines{"Idx:6; ID:0; [0x01 0x61 ];" + packet});
  EXPECT_EQ(sixth("-decode"), (Lines{"Idx:6; ID:0; [0x01 0x61 ];" + packet, element}));
  EXPECT_EQ(sixth("-decode_only"), Lines{element});
}

TEST_F(ListerFlags, TheLogFlagsChooseWhereItGoes) {
  const std::string log = snapshot_ / "trc_pkt_lister.ppl";
  EXPECT_TRUE(absl::StrContains(run_here({"-logstdout"}).out, " seconds."));
  const Finished to_stderr = run_here({"-logstderr"});
  EXPECT_TRUE(to_stderr.out.empty() && absl::StrContains(to_stderr.err, "ITM_ASYNC"));
  EXPECT_EQ(run_here({"-logfilename", "mine"}).out, "");
  EXPECT_TRUE(absl::StrContains(read_file(snapshot_ / "mine"), "ITM_ASYNC"));
  EXPECT_EQ(run_here({"-profile", "-decode"}).out, "");
  EXPECT_FALSE(std::filesystem::exists(log));

  const std::string first = run_here({}).out;
  EXPECT_EQ(read_file(log), first);
  EXPECT_EQ(run_here({"-src_name", "none"}).status, 1);
  EXPECT_EQ(read_file(log), first);
  EXPECT_EQ(run_here({"-logfile"}).out, "");
  EXPECT_TRUE(read_file(log).starts_with(first + "Trace Packet Lister"));
  EXPECT_EQ(run_here({"-logfilename", "no/such/file"}).status, 1);
}

TEST_F(ListerFlags, MistakesAreExplained) {
  EXPECT_TRUE(absl::StrContains(lister(snapshot_.path(), "-src_name x").err, "one of ETB_0"));
  EXPECT_TRUE(absl::StrContains(lister(snapshot_.path(), "-id 5").err, "unspool info"));
  EXPECT_EQ(lister(snapshot_ / "absent", "").status, 1);
  EXPECT_EQ(lister(snapshot_.path(), "-id x").status, 2);
  EXPECT_EQ(lister(snapshot_.path(), "-src_name").status, 2);
  EXPECT_EQ(run_unspool({"compat", "nothing"}).status, 2);
  const Finished odd =
      lister(snapshot_.path(), "-macc_cache_p_size 64 -test_waits 2 -ss_verbose -odd");
  EXPECT_EQ(odd.status, 0);
  EXPECT_EQ(starting_with(odd.out, {"Trace Packet Lister : Warning"}),
            Lines{"Trace Packet Lister : Warning: Ignored unknown option -odd."});
}

TEST_F(ListerFlags, TheProgramsNameChoosesIt) {
  std::filesystem::create_symlink(unspool_path(), snapshot_ / "trc_pkt_lister");
  EXPECT_TRUE(absl::StrContains(
      output_of({snapshot_ / "trc_pkt_lister", "-ss_dir", snapshot_.path(), "-logstdout"}),
      "ITM_SWIT"));
  EXPECT_TRUE(
      absl::StrContains(output_of({snapshot_ / "trc_pkt_lister", "-help"}), "-decode_only"));
}

TEST(ListerFrames, FramesAndStatisticsAreAsDebiansListerHasThem) {
  NEEDS_CORPUS();
  const std::string snapshot = corpus() / "coresight/juno_r1_1";
  const std::string frames = "-id 0x11 -o_raw_packed -o_raw_unpacked";
  const Lines expected = starting_with(debian_lister(snapshot, frames), {"Frame Data"});
  EXPECT_GT(expected.size(), 4000U);
  EXPECT_EQ(first_difference(expected, starting_with(lister(snapshot, frames).out, {"Frame Data"})),
            "");

  const Lines counts = {"Decode stats", "Total", "Bad ", "Trace data", "Frame demux"};
  EXPECT_EQ(starting_with(lister(snapshot, "-stats").out, counts),
            starting_with(debian_lister(snapshot, "-stats"), counts));
}

TEST(ListerFrames, APortsFramesHoldTheReferencesBytes) {
  NEEDS_CORPUS();
  const std::filesystem::path snapshot = corpus() / "coresight/a55-test-tpiu";
  const auto unpacked = [](const std::string& listing) {
    Lines found;
    for (const std::string& line : lines(listing)) {
      if (absl::StrContains(line, "ID_DATA")) found.push_back(line.substr(line.find("ID_DATA")));
    }
    return found;
  };
  const Lines expected =
      unpacked(read_file(snapshot / "expected/raw_frames/DSTREAM_0.listing.zst"));
  EXPECT_GT(expected.size(), 2000U);
  EXPECT_EQ(
      first_difference(expected, unpacked(lister(snapshot, "-dstream_format -o_raw_unpacked").out)),
      "");
}

TEST(ListerFrames, IdsSelectSources) {
  NEEDS_CORPUS();
  const std::string snapshot = corpus() / "coresight/TC2";
  const auto chosen = element_lines(lister(snapshot, "-decode_only -id 0x12 -id 19").out);
  auto all = element_lines(lister(snapshot, "-decode_only").out);
  EXPECT_TRUE(chosen == (std::map<uint32_t, Lines>{{0x12, all[0x12]}, {0x13, all[0x13]}}));
}

}  // namespace
}  // namespace unspool::test
