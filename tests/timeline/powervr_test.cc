// All of these traces are synthetic: no real dump is public.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "cli/sample.h"
#include "encoders/ttrace_writer.h"
#include "support/decoding.h"
#include "support/process.h"

namespace unspool::test {
namespace {

using Lines = std::vector<std::string>;
using Items = std::vector<TtraceItem>;

Capture open(Bytes bytes, const OpenOptions& options = {.protocol = "ttrace"}) {
  const TempDir directory;
  const Capture capture = Capture::open(directory.write("dump", bytes), options);
  EXPECT_EQ(difference_between_ways(capture), "");
  return capture;
}

Capture open(const Lines& log) { return open(as_bytes(absl::StrJoin(log, "\n")), {}); }

Lines decode(const Items& items) { return described(open(ttrace_stream(items))); }

Lines holding(Lines lines, std::string_view part) {
  std::erase_if(lines, [&](const std::string& line) { return !holds(line, part); });
  return lines;
}

Lines operator+(Lines a, const Lines& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The items' own words, without what pairing adds.
Lines items_of(const Capture& capture) {
  return holding(described(capture, {.packets = true}), "uid=");
}

// It has wrapped, after 30 kicks or so. `written` gets all that was ever in it.
TtraceRing filled_ring(int kicks, uint32_t size = 4096, Items* written = nullptr) {
  TtraceDriver driver;
  TtraceRing ring(size);
  for (int i = 0; i < kicks; ++i) {
    const Items kick = driver.kick(1 + i % 3, i, i);
    ring.write(kick);
    if (written != nullptr) written->insert(written->end(), kick.begin(), kick.end());
  }
  return ring;
}

// These three owe nothing to our writer.
using Words = std::vector<uint32_t>;
constexpr uint32_t kNow = 120'000;

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A kick's destination, with one write outstanding.
Words sync_item(uint32_t uid, uint32_t id) {
  return joined({0x0002'0006, kNow, uid, 0x002c'f001},
                {id, 3, 2, 0, 0, 0xf00'1000, 0xf00'1004, 0, 0, 0, 0xf00'1008});
}

Lines printed(int pid, const Words& words) {
  Lines log = {fmt::format("PVR_K: TTB for PID {}:", pid)};
  for (size_t i = 0; i < words.size(); ++i) {
    if (i % 4 == 0) log.push_back(fmt::format("PVR_K: \t(TTB-{:X})", 4 * (words.size() - i)));
    log.back() += fmt::format(" {:08X}", words[i]);
  }
  return log;
}

TEST(PowerVr, ReadsALogThatOurWriterDidNotMake) {
  const Capture capture = open(Lines{
      "PVR_K: TTB\u00a0for PID 812:", "", "PVR_K: \t(TTB-24) 00000000 0001D4C0 00000007 00000000 [",
      "PVR_K: \t(TTB-14) 00030001 0001D4C0 00000008 00042001 [", "PVR_K: \t(TTB-4) 00000140 ["});
  EXPECT_EQ(holding(described(capture), "event"),
            (Lines{"event DOKICK group=KICK class=FUNCTION_ENTER token=DOKICK uid=7 begin=7",
                   "event CCB_OFFSET group=KICK class=CCB token=CCB_OFFSET uid=8 ccb_offset=140",
                   "event unfinished group=KICK class=FUNCTION_ENTER token=DOKICK uid=7 end=7"}));
  EXPECT_EQ(elements(capture).front().time().value, 120'000);
  EXPECT_EQ(capture.thread(capture.sources()[0].thread).pid, 812);
  EXPECT_TRUE(capture.problems().empty());
}

TEST(PowerVr, GivesEveryTypeOfPayloadAndSkipsUnknownOnesBySize) {
  const Lines lines = holding(decode({{2, 255, 10, 5, 1, 0, 3, {1, 2, 0xff}},
                                      {2, 255, 10, 5, 2, 1, 1, {0x34, 0x12}},
                                      {0, 9, 9, 5, 3, 3, 1, {1, 0, 0, 0, 2, 0, 0, 0}},
                                      {9, 77, 300, 5, 4, 7, 1, {0xab, 0xcd, 0xef, 1, 2}},
                                      {5, 8, 6, 5, 5}}),
                              "event");
  EXPECT_EQ(
      lines,
      (Lines{
          ("event COMMAND_TYPE group=QUEUE class=NONE token=COMMAND_TYPE uid=1 type=0 count=3 0x1 "
           "0x2 0xff"),
          "event COMMAND_TYPE group=QUEUE class=NONE token=COMMAND_TYPE uid=2 value=1234",
          "event HWRTDATASET group=KICK class=DEVVADDR token=HWRTDATASET uid=3 address=200000001",
          "event ITEM group=9 class=77 token=300 uid=4 type=7 count=1 abcdef0102",
          "event READ2_SYNC group=MODOBJ class=FLAGS token=READ2_SYNC uid=5"}));
}

TEST(PowerVr, FollowsSyncObjectsOfBothSizesAndNamesThoseLeftOutstanding) {
  TtraceDriver driver;
  const auto sync = [&](const std::vector<uint32_t>& words) {
    return driver.item(2, 2, 6).with_words(15, words);
  };
  const Lines lines =
      decode({sync({1, 5, 3, 0, 0, 0xa0, 0xa4, 0}),
              sync({2, 1, 0xffffffff, 4, 4, 0xb0, 0xb4, 0, 9, 8, 0xb8}),
              sync({1, 5, 5, 0, 0, 0xa0, 0xa4, 1}), sync({3, 7, 7, 0, 0, 0xc0, 0xc4, 0})});
  EXPECT_TRUE(lines[1].ends_with(
      "sync=1 operation=SAMPLE write_pending=5 write_complete=3 write_address=a0 read_pending=0 "
      "read_complete=0 read_address=a4 counter=1 level=2 arrow=1"))
      << lines[1];
  EXPECT_TRUE(
      holds(lines[2], "read2_pending=9 read2_complete=8 read2_address=b8 counter=2 level=3"));
  EXPECT_EQ(
      holding(lines, "event sync_"),
      (Lines{"event sync_unconfirmed sync=3 last_uid=3 lane=0",
             "event sync_outstanding sync=2 writes=2 reads=0 reads2=1 last_uid=1 lane=2 arrow=2"}));
}

TEST(PowerVr, PairsBracketsAndSaysWhichDoNotMatch) {
  // An end whose start was overwritten, an error path, and a completion.
  const Lines lines = decode({{1, 5, 0, 10, 1},
                              {0, 0, 0, 10, 2},
                              {0, 4, 0, 10, 3},
                              {0, 1, 0, 50, 4},
                              {2, 6, 5, 50, 5},
                              {2, 7, 5, 57, 6}});
  Lines tails;
  for (const std::string& line : holding(lines, "event"))
    tails.push_back(line.substr(line.find("uid")));
  EXPECT_EQ(tails,
            (Lines{"uid=1 unpaired=1", "uid=2 begin=2", "uid=3 begin=3", "uid=3 end=3",
                   "uid=4 end=2 microseconds=40", "uid=5 begin=5", "uid=6 end=5 microseconds=7"}));
  EXPECT_EQ(holding(lines, "unfinished").size(), 1);

  Items entries;
  for (uint32_t uid = 1; uid <= 1000; ++uid) entries.push_back({0, 0, 0, 10, uid});
  EXPECT_EQ(holding(decode(entries), "unfinished").size(), 1000);
}

TEST(PowerVr, TimeRisesThroughWrapsAndLongSilences) {
  std::vector<uint64_t> times;
  const Items items = {{0, 8, 7, 0xffff'fff0, 1}, {0, 8, 7, 0x10, 2},
                       {0, 8, 7, 0xffff'fff8, 3}, {0, 8, 7, 0x20, 4},
                       {0, 8, 7, 0xc000'0000, 5}, {0, 8, 7, 5, 6}};
  for (const Element& element : elements(open(ttrace_stream(items))))
    if (element.kind() == ElementKind::kTime) times.push_back(element.time().value);
  EXPECT_EQ(times, (std::vector<uint64_t>{0xffff'fff0, 0x1'0000'0010, 0xffff'fff8, 0x1'0000'0020,
                                          0x1'c000'0000, 0x2'0000'0005}));
}

TEST(PowerVr, ARingAndItsLogGiveTheNewestItemsAlike) {
  for (const auto& [kicks, size] :
       {std::pair{3, 4096U}, {17, 4096U}, {40, 4096U}, {3, 8192U}, {75, 8192U}}) {
    SCOPED_TRACE(kicks);
    Items written;
    const TtraceRing ring = filled_ring(kicks, size, &written);
    const Capture image = open(ring.image(), {});
    const size_t kept = items_of(image).size();
    EXPECT_TRUE(kept == written.size() || kept > size / 24);
    const Lines expected = decode({written.end() - static_cast<ptrdiff_t>(kept), written.end()});
    EXPECT_EQ(described(image), expected);

    for (const bool old : {false, true}) {
      std::string log = "\xef\xbb\xbf";
      for (std::string line : ring.printed(812, old)) {
        if (const size_t tab = line.find('\t'); tab != line.npos)
          line.replace(tab, 1, old ? "  " : "#011");
        log += "Mar  3 10:11:12 board kernel: <6>[   12.345678] " + line + "\r\n";
        log += "Mar  3 10:11:12 board kernel: usb 1-1: reset 00000000 DEADBEEF\r\n";
      }
      const Capture text = open(as_bytes(log), {});
      EXPECT_EQ(described(text), expected);
      EXPECT_TRUE(text.problems().empty());
    }
  }
}

TEST(PowerVr, MergesProcessesByUidAndDropsRepeatedDumps) {
  TtraceDriver driver{.uid = 0xffff'ffe0};
  TtraceRing first;
  TtraceRing second;
  Items all;
  Lines log;
  for (int round = 0; round < 6; ++round) {
    const Items kick = driver.kick(1, round, round);
    (round % 2 == 0 ? first : second).write(kick);
    all.insert(all.end(), kick.begin(), kick.end());
    if (round == 3 || round == 5)
      log = log + second.printed(0xffffffff) + TtraceRing().printed(5) + first.printed(812);
  }
  const Capture capture = open(log);
  EXPECT_EQ(items_of(capture), items_of(open(ttrace_stream(all))));
  EXPECT_EQ(holding(described(capture), "context").size(), 5);
  EXPECT_EQ(capture.thread(2).name, "interrupt");
  EXPECT_EQ(
      holding(described(open(as_bytes(absl::StrJoin(log, "\n")), {.selection = {.pid = 812}})),
              "FRAMENUM")
          .size(),
      3);

  // The same rings, somewhere in a dump of memory.
  std::vector<uint8_t> memory(1000, 0x5a);
  for (const TtraceRing* ring : {&second, &first}) {
    std::ranges::copy(ring->image(), std::back_inserter(memory));
    memory.resize(memory.size() + 100);
  }
  EXPECT_EQ(items_of(open(memory)), items_of(capture));
}

TEST(PowerVr, KeepsTheBootsOfOneLogApart) {
  const Capture capture =
      open(filled_ring(2).printed(7) + Lines{"[    0.000000] Linux version 6.1.0"} +
           filled_ring(3).printed(7));
  EXPECT_EQ(capture.sources().size(), 2);
  EXPECT_EQ(items_of(capture).size(), 55);
}

TEST(PowerVr, WarnsIfTheDriverWasLoadedAgain) {
  const auto submit_at = [](uint32_t time) {
    return printed(7, {0x0100'0000, time, 1, 0, 0x0101'0000, time, 2, 0});
  };
  const Capture capture = open(submit_at(kNow) + submit_at(60'000'000));
  ASSERT_EQ(capture.problems().size(), 1);
  EXPECT_TRUE(holds(capture.problems()[0].cause, "loaded again"));
  EXPECT_TRUE(open(submit_at(kNow) + submit_at(kNow + 10'000)).problems().empty());
}

TEST(PowerVr, ALostLineCostsOnlyNearbyItemsAndIsReported) {
  const Lines log = filled_ring(17).printed(812);
  const Lines whole = items_of(open(log));
  const std::set<std::string> real(whole.begin(), whole.end());
  for (size_t line = 2; line < log.size(); line += line < 36 || line + 36 > log.size() ? 1 : 40) {
    SCOPED_TRACE(line);
    Lines damaged = log;
    damaged.erase(damaged.begin() + static_cast<ptrdiff_t>(line));
    const TempDir directory;
    const Capture capture = Capture::open(directory.write("log", absl::StrJoin(damaged, "\n")));
    const Lines left = items_of(capture);
    EXPECT_GE(left.size() + 3, whole.size());
    for (const std::string& item : left) EXPECT_TRUE(real.contains(item)) << item;
    if (line == 2) continue;  // nothing says how long a dump should have been
    ASSERT_EQ(capture.problems().size(), 1);
    EXPECT_TRUE(holds(capture.problems()[0].cause, "bytes of the dump are missing"));
    EXPECT_EQ(holding(described(capture), "fault").size(), 1);
  }
}

TEST(PowerVr, ALostFirstLineIsReportedAndMakesUpNoItems) {
  const Words rest = {0x0005'0000, kNow, 0x5001, 0, 0x0001'0000, kNow, 0x5002, 0,
                      0x0100'0000, kNow, 0x5003, 0, 0x0101'0000, kNow, 0x5004, 0};
  // What is left of each looks like items: of no payload, or of an unknown type.
  for (const Words& first : {sync_item(0x5000, 5), sync_item(0x5000, 0),
                             Words{0x0003'0001, kNow, 0x5000, 0x4'2001, 0}}) {
    Lines log = printed(812, joined(first, rest));
    log.erase(log.begin() + 1);
    const Capture capture = open(log);
    EXPECT_EQ(items_of(capture), items_of(open(printed(812, rest))));
    ASSERT_EQ(capture.problems().size(), 1);
    EXPECT_TRUE(holds(capture.problems()[0].cause, "lines are missing before"));
  }
}

TEST(PowerVr, WhatIsLeftAtTheEndBelongsToItsOwnProcess) {
  const Lines log = printed(812, joined({0, kNow, 6, 0}, sync_item(7, 5))) +
                    printed(813, {0x0100'0000, kNow, 8, 0, 0x0101'0000, kNow, 9, 0});
  const auto seen_by = [&](int32_t pid, std::string_view event) {
    const Capture capture = open(as_bytes(absl::StrJoin(log, "\n")), {.selection = {.pid = pid}});
    return holding(described(capture), event).size();
  };
  for (const char* event : {"unfinished", "sync_outstanding"}) {
    EXPECT_EQ(seen_by(812, event), 1);
    EXPECT_EQ(seen_by(813, event), 0);
  }
}

TEST(PowerVr, ReadsALogAsPeopleSaveIt) {
  const Lines log = printed(812, sync_item(7, 5));
  std::string wide = "\xff\xfe";
  for (const char c : absl::StrJoin(log, "\r\n")) wide += {c, '\0'};
  // As grep colours what it has found.
  const std::string coloured =
      absl::StrReplaceAll(absl::StrJoin(log, "\n"), {{"TTB", "\33[01;31m\33[KTTB\33[m\33[K"}});
  for (const std::string& text : {wide, coloured, absl::StrJoin(log, "\r") + "\n"})
    EXPECT_EQ(described(open(as_bytes(text), {})), described(open(log)));
}

TEST(PowerVr, APidNamesOnlyTheBuffersThatHaveNone) {
  const OpenOptions options{.settings = {{"PID", "5"}}};
  const Capture ring = open(filled_ring(3).image(), options);
  EXPECT_EQ(ring.thread(ring.sources()[0].thread).pid, 5);
  EXPECT_TRUE(ring.problems().empty());
  const Capture log = open(as_bytes(absl::StrJoin(printed(812, sync_item(7, 5)), "\n")), options);
  EXPECT_EQ(log.thread(log.sources()[0].thread).pid, 812);
  ASSERT_EQ(log.problems().size(), 1);
  EXPECT_TRUE(holds(log.problems()[0].cause, "PID is not used"));
}

TEST(PowerVr, FindsRingsAmongOtherMemoryTornOnesToo) {
  const auto ring = [](const Words& items) {
    const auto size = static_cast<uint32_t>(4 * items.size());
    Words image = joined({size, 0, size}, items);
    image.resize(4108 / 4);
    return image;
  };
  const auto bytes = [](const Words& words) {
    return std::string(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  };
  const Words torn = ring(joined(joined(sync_item(8, 1), Words(4, 0xeeee'eeee)), sync_item(10, 1)));
  const Words chance = ring({0xc000'1000, 0xc000'2000, 0xc000'3000, 0});
  const std::string memory = "the driver's own strings: TTB for PID %u" + bytes(chance) + "...." +
                             bytes(ring(sync_item(7, 1))) + "...." + bytes(torn);
  const Capture capture = open(as_bytes(memory));
  EXPECT_EQ(items_of(capture).size(), 3);
  EXPECT_EQ(holding(items_of(capture), "DST_SYNC").size(), 3);
  ASSERT_EQ(capture.problems().size(), 1);
  EXPECT_TRUE(holds(capture.problems()[0].cause, "16 bytes of this buffer are not whole items"));
  EXPECT_EQ(items_of(open(as_bytes(bytes(torn)), {})).size(), 2);
}

TEST(PowerVr, ARepeatedDumpMendsAnother) {
  const Lines log = filled_ring(5).printed(812);
  Lines damaged = log;
  damaged.erase(damaged.begin() + 20, damaged.begin() + 25);
  EXPECT_EQ(described(open(damaged + log)), described(open(log)));

  Lines doubled;
  for (const std::string& line : log) doubled = doubled + Lines{line, line};
  EXPECT_EQ(described(open(doubled)), described(open(log)));

  const Capture headless = open(Lines(log.begin() + 1, log.end()));
  EXPECT_EQ(described(headless), described(open(log)));
  EXPECT_TRUE(holds(headless.problems()[0].cause, "heading is missing"));
}

TEST(PowerVr, ADamagedRingGivesWhatIsLeftAndAMessage) {
  const std::vector<uint8_t> image = filled_ring(40).image();
  const Lines whole = items_of(open(image));
  const auto check = [&](const std::vector<uint8_t>& damaged, size_t least,
                         std::string_view message) {
    const Lines left = items_of(open(damaged));
    EXPECT_GE(
        std::ranges::count_if(left, [&](auto& item) { return std::ranges::count(whole, item); }),
        least);
    const TempDir directory;
    const Finished run =
        run_unspool({"decode", directory.write("ring", damaged), "--protocol", "ttrace"});
    EXPECT_EQ(run.status, 0);
    EXPECT_TRUE(holds(run.err, message)) << run.err;
  };
  std::vector<uint8_t> torn = image;
  std::fill_n(torn.begin() + 1000, 100, 0xee);
  check(torn, whole.size() - 8, "are not whole items");
  check({image.begin(), image.begin() + 3000}, whole.size() * 2 / 3,
        "the file ends inside this ring");
  std::vector<uint8_t> headless = image;
  headless[5] ^= 0x44;
  check(headless, whole.size() - 2, "offsets do not add up");
}

TEST(PowerVr, ABareStreamRecoversFromDamage) {
  Items items;
  filled_ring(8, 4096, &items);
  const std::vector<uint8_t> stream = ttrace_stream(items);
  std::mt19937 random(1);
  for (int round = 0; round < 12; ++round) {
    std::vector<uint8_t> damaged = stream;
    const auto at = damaged.begin() + 100 + static_cast<ptrdiff_t>(random() % 1500);
    if (round % 3 == 0) damaged.insert(at, 200, 0);
    if (round % 3 == 1) damaged.erase(at, at + 23);
    if (round % 3 == 2) std::generate_n(at, 70, [&] { return static_cast<uint8_t>(random()); });
    const Capture capture = open(damaged);
    EXPECT_NEAR(items_of(capture).size(), items.size(), 6) << round;
    EXPECT_FALSE(holding(described(capture), "fault").empty()) << round;
  }
  EXPECT_EQ(holding(described(open(Bytes(stream).first(50))), "cut_packet").size(), 1);
}

TEST(PowerVr, NothingToShowIsAFailureWithACause) {
  const TempDir directory;
  const auto error = [&](Bytes bytes) {
    const Finished run =
        run_unspool({"decode", directory.write("dump", bytes), "--protocol", "ttrace"});
    EXPECT_EQ(run.status, 1);
    return run.err;
  };
  EXPECT_TRUE(holds(error(TtraceRing().image()), "the trace is empty"));
  EXPECT_TRUE(holds(error(as_bytes("PVR_K: TTB for PID 5:\n\n")), "the trace is empty"));
  EXPECT_TRUE(holds(error(as_bytes("[    1.0] usb 1-1: new device\n")), "TTRACE=1"));
  EXPECT_TRUE(holds(error(std::vector<uint8_t>(5000, 0xee)), "not a Timed Trace item"));
}

}  // namespace
}  // namespace unspool::test
