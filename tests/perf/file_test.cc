// The forms of the file, and how its pieces of trace are joined.
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <zstd.h>

#include <random>

#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/pt_encoder.h"
#include "perf/harness.h"
#include "support/decoding.h"
#include "support/process.h"

namespace unspool::test {
namespace {

class PerfFile : public testing::Test {
 protected:
  PerfWriter begin(PerfOptions options = {}) {
    PerfWriter perf(std::move(options));
    perf.intel_pt().at(0, 1, 7, 7).comm("app");
    perf.mmap(program.base(), 0x100000, 0, directory.write("app", program.code()));
    return perf.at(100, 1, 7, 7).itrace_start();
  }
  std::vector<uint64_t> ran(Bytes file) { return addresses(open_bytes(directory, file)); }
  uint64_t losses(Bytes file) {
    return std::ranges::count(story(open_bytes(directory, file)), "lost_data");
  }
  Bytes part(size_t from, size_t to) const { return Bytes(trace).subspan(from, to - from); }
  // What the bare trace decodes to between those places, one after the other.
  std::vector<uint64_t> separately(const std::vector<std::pair<size_t, size_t>>& parts) {
    std::vector<uint64_t> all;
    for (const auto& [from, to] : parts) {
      const OpenOptions options{.raws = {{directory / "app", program.base()}}, .protocol = "pt"};
      for (const uint64_t address : addresses(open_bytes(directory, part(from, to), options)))
        all.push_back(address);
    }
    return all;
  }

  TempDir directory;
  X86Program program{3};
  std::vector<X86Step> steps = program.run(3, 12000);
  std::vector<uint8_t> trace = encode_pt(steps, {.psb_period = 256, .tsc = true, .mtc = true});
  std::vector<uint64_t> truth = addresses_of(steps);
};

TEST_F(PerfFile, PiecesCutInsidePacketsAreJoinedInEveryForm) {
  PerfWriter perf = begin();
  for (size_t at = 0; at < trace.size(); at += 203)
    perf.trace(part(at, std::min(at + 203, trace.size())));
  EXPECT_EQ(ran(perf.file()), truth);
  EXPECT_EQ(ran(perf.file(true)), truth);
  EXPECT_EQ(ran(perf.pipe()), truth);
  EXPECT_EQ(difference_between_ways(open_bytes(directory, perf.file())), "");

  const std::string piped = directory.write("piped", perf.pipe());
  const Finished finished =
      run_unspool({"decode", "-", "--format", "addresses"}, {.input_file = piped});
  EXPECT_EQ(finished.out.size(), 8 * truth.size()) << finished.err;
  directory.write("recording/data", perf.file());
  EXPECT_EQ(addresses(Capture::open(directory / "recording")), truth);
}

TEST_F(PerfFile, AThreadsBufferIsASource) {
  const Capture capture =
      open_bytes(directory, begin({.per_cpu = false, .timed = false}).trace(trace).file());
  ASSERT_EQ(capture.sources().size(), 1);
  EXPECT_EQ(capture.sources()[0].name, "thread7");
  EXPECT_EQ(capture.trace_bytes(), trace.size());
  EXPECT_EQ(addresses(capture), truth);
}

TEST_F(PerfFile, SimpleperfCompressesItsTraceToo) {
  std::vector<uint8_t> packed(ZSTD_compressBound(trace.size()));
  packed.resize(ZSTD_compress(packed.data(), packed.size(), trace.data(), trace.size(), 1));
  const std::vector<uint8_t> padded = aligned_zstd(packed);
  std::vector<uint8_t> file = begin().pipe();
  const std::vector<uint8_t> rest = PerfWriter().at(200, 1, 7, 7).auxtrace(0, padded).pipe();
  const Packed empty_compressed_record = Packed().u32(81).u16(0).u16(8);
  file.insert(file.end(), empty_compressed_record.bytes.begin(),
              empty_compressed_record.bytes.end());
  file.insert(file.end(), rest.end() - static_cast<ptrdiff_t>(48 + padded.size()), rest.end());
  EXPECT_EQ(ran(file), truth);
}

TEST_F(PerfFile, SimpleperfKeepsItsFirstMappingsInAFeature) {
  const std::vector<uint8_t> file = begin({.simpleperf = true}).trace(trace).file();
  EXPECT_EQ(open_bytes(directory, file).kind(), "simpleperf recording");
  EXPECT_EQ(ran(file), truth);
}

TEST_F(PerfFile, AFramingIsSaidToBeOfNoUse) {
  const std::vector<uint8_t> file = begin().trace(trace).file();
  EXPECT_TRUE(holds(problems(open_bytes(directory, file, {.framing = "tpiu"})), "is not used"));
  EXPECT_EQ(problems(open_bytes(directory, file, {.framing = "none"})), "");
}

TEST_F(PerfFile, AFullBufferIsAFaultAndTheDecoderStartsAfresh) {
  PerfWriter perf = begin();
  perf.aux(0, 1001, PERF_AUX_FLAG_TRUNCATED).aux(1001, trace.size() - 1500);
  const Packed both = Packed().raw(part(0, 1001)).raw(part(1500, trace.size()));
  perf.auxtrace(0, both.bytes);
  EXPECT_EQ(losses(perf.file()), 1);
  EXPECT_EQ(ran(perf.file()), separately({{0, 1001}, {1500, trace.size()}}));
}

TEST_F(PerfFile, TraceThatWasNotSavedIsAFault) {
  PerfWriter perf = begin();
  perf.aux(0, 500).aux(500, 501).auxtrace(500, part(500, 1001)).aux(1001, 499);
  perf.aux(1500, 503).auxtrace(1500, part(1500, 2003)).aux(2003, 100);
  EXPECT_EQ(losses(perf.file()), 3);
  EXPECT_EQ(ran(perf.file()), separately({{500, 1001}, {1500, 2003}}));
}

TEST_F(PerfFile, WhatSnapshotsShareIsDecodedOnce) {
  constexpr size_t kRing = 1024;
  for (const bool true_offsets : {true, false}) {
    PerfWriter perf = begin({.snapshots = true});
    perf.auxtrace(0, part(0, 605));
    for (const size_t head : {1201, 1201, 1803})
      perf.auxtrace(true_offsets ? head % kRing : 0, part(head - kRing, head));
    EXPECT_EQ(losses(perf.file()), 0);
    EXPECT_EQ(ran(perf.file()), separately({{0, 1803}}));

    ASSERT_GT(trace.size(), 3000);
    perf.auxtrace(true_offsets ? 3000 % kRing : 0, part(3000 - kRing, 3000));
    EXPECT_EQ(losses(perf.file()), 1);
    EXPECT_EQ(ran(perf.file()), separately({{0, 1803}, {3000 - kRing, 3000}}));
  }
}

TEST_F(PerfFile, OneFromAKilledPerfDecodesAsFarAsItGoes) {
  std::vector<uint8_t> file = begin().trace(part(0, 1000)).trace(part(1000, trace.size())).file();
  const auto second = std::ranges::search(file, part(1000, 1100)).begin() - file.begin();
  file.resize(static_cast<size_t>(second) + 700);
  for (const bool has_size : {true, false}) {
    if (!has_size) std::fill_n(file.begin() + 48, 8, 0);
    EXPECT_EQ(ran(file), separately({{0, 1700}}));
    EXPECT_EQ(losses(file), 1);
    EXPECT_PRED2(holds, problems(open_bytes(directory, file)), "ends inside trace data");
  }
}

TEST_F(PerfFile, OneWithNoTraceSaysHowToRecordOne) {
  const auto message = [&](const PerfWriter& perf) { return refusal(directory, perf.file()); };
  EXPECT_PRED2(holds, message(PerfWriter().comm("app")), "perf record -e intel_pt//u");
  EXPECT_PRED2(holds, message(PerfWriter({.architecture = "aarch64"}).comm("app")), "-e cs_etm//u");
  EXPECT_PRED2(holds, message(begin()), "holds no trace");
  EXPECT_PRED2(holds, refusal(directory, as_bytes("PERFILE2 and no more")), "header is cut short");
  EXPECT_PRED2(holds, refusal(directory, as_bytes("2ELIFREP")), "big-endian");
}

TEST_F(PerfFile, LostRecordsAreReported) {
  PerfWriter perf = begin();
  perf.record(PERF_RECORD_LOST, 0, Packed().u64(101).u64(12)).trace(trace);
  EXPECT_PRED2(holds, problems(open_bytes(directory, perf.file())), "dropped 12 records");
}

TEST_F(PerfFile, RecordsWithGapsAreReported) {
  const Capture capture = open_bytes(directory, begin().trace(trace, PERF_AUX_FLAG_PARTIAL).file());
  EXPECT_PRED2(holds, problems(capture), "marked 1 of its AUX records as having gaps");
  EXPECT_EQ(addresses(capture), truth);
}

TEST_F(PerfFile, OffsetsGoPastFourGibibytes) {
  constexpr uint64_t kStart = (uint64_t{1} << 32) - 1000;
  PerfWriter perf = begin();
  perf.auxtrace(kStart, part(0, 1504)).auxtrace(kStart + 1504, part(1504, trace.size()));
  const Capture capture = open_bytes(directory, perf.file());
  EXPECT_EQ(addresses(capture), truth);
  EXPECT_GT(elements(capture).back().offset(), kStart + 1504);
}

TEST_F(PerfFile, BranchTraceStore) {
  Packed records;
  for (const uint64_t to : {0x1000, 0x1000})
    records.u64(0xffffffff81000000).u64(to).u64(0).u64(0x1002).u64(0x1000).u64(0);
  PerfWriter perf({.per_cpu = false});
  perf.intel_bts().at(0, 0, 7, 7).comm("app");
  perf.mmap(0x1000, 0x1000, 0, directory.write("loop", "\x90\x90\x75\xfc\x0f\x05"));
  const Capture capture = open_bytes(directory, perf.at(100, 0, 7, 7).trace(records.bytes).file());
  EXPECT_EQ(capture.sources()[0].protocol, "bts");
  EXPECT_EQ(std::ranges::count(story(capture), "7 app loop 3"), 2);
}

class PerfCoresight : public testing::Test {
 protected:
  static PerfTraceUnit unit(uint64_t trace_id, bool ete = false, bool timestamps = false) {
    const Settings registers =
        Etm4Options{.ete = ete, .timestamps = timestamps, .context_ids = true}.settings();
    return PerfTraceUnit::of(ete ? PerfTraceUnit::kEte : PerfTraceUnit::kEtm4, registers, trace_id);
  }
  PerfWriter begin(unsigned version, const std::vector<PerfTraceUnit>& units,
                   bool snapshots = false, bool timed = true) {
    Packed nops;
    for (int i = 0; i < 16; ++i) nops.u32(0xd503201f);
    PerfWriter perf({.timed = timed, .snapshots = snapshots, .architecture = "aarch64"});
    perf.coresight(version, units).at(0, 0, 7, 7).comm("app");
    perf.mmap(0x1000, 0x1000, 0, directory.write("app", nops.bytes));
    return perf.at(50, 0, 7, 7).fork(7, 8);
  }
  // A thread runs some instructions and is interrupted. Only then does a timestamp come.
  static std::vector<uint8_t> slice(uint32_t tid, uint64_t instructions,
                                    std::optional<uint64_t> time = {}) {
    Etm4Writer writer;
    writer.sync().trace_on().address(0x1000, {.context_id = tid});
    writer.exception(14).address(0x1000 + 4 * instructions);
    return time ? writer.timestamp(*time).bytes() : writer.bytes();
  }
  Lines told(const PerfWriter& perf) { return story(open_bytes(directory, perf.file())); }

  TempDir directory;
};

TEST_F(PerfCoresight, EachRecordStartsAfreshAndThreadsAreFollowedAcrossCpus) {
  for (const unsigned version : {0, 1, 2}) {
    PerfWriter perf = begin(version, {unit(0x10), unit(0x12)});
    std::vector<uint8_t> cut = slice(7, 1);
    cut.push_back(0x9d);  // the header of a long address
    const std::vector<uint8_t> first = framed(0x10, cut);
    const Packed both = Packed().raw(first).raw(framed(0x10, slice(7, 3)));
    perf.at(100, 0, 7, 7).aux(0, first.size());
    perf.at(300, 0, 7, 7)
        .aux(first.size(), both.bytes.size() - first.size())
        .auxtrace(0, both.bytes);
    perf.at(200, 1, 7, 7).trace(framed(0x12, slice(7, 2)));
    EXPECT_EQ(told(perf), (Lines{"7 app app 1", "cut_packet", "7 app app 2", "7 app app 3"}));
  }
}

TEST_F(PerfCoresight, ASharedSinkHoldsSeveralCpusWhoseIdsTheKernelGave) {
  PerfWriter perf = begin(2, {unit(0x80000010), unit(0x80000012), unit(0x80000014)});
  perf.at(60, 0, 7, 7).hardware_id(0x14).at(60, 1, 7, 8).hardware_id(0x01);
  FrameEncoder frames;
  frames.add(0x01, slice(8, 2));
  frames.flush();
  frames.add(0x14, slice(7, 1));
  frames.add(0x33, slice(7, 9));
  const Capture capture =
      open_bytes(directory, perf.at(100, 0, 7, 7).trace(frames.finish()).file());
  EXPECT_EQ(story(capture), (Lines{"8 app app 2", "7 app app 1"}));
  ASSERT_EQ(capture.sources().size(), 2);
  EXPECT_EQ(capture.sources()[0].cpu, 0);
  EXPECT_EQ(capture.sources()[0].trace_id, 0x14);
  EXPECT_PRED2(holds, problems(capture), "trace ID 0x33");
}

TEST_F(PerfCoresight, WithNoTimeAtAllCpusAreStillKeptApart) {
  PerfWriter perf = begin(1, {unit(0x10), unit(0x12)}, false, false);
  const Packed shared = Packed().raw(framed(0x10, slice(7, 1))).raw(framed(0x12, slice(8, 2)));
  perf.at(100, 0, 7, 7).trace(shared.bytes);
  perf.at(200, 1, 7, 8).trace(framed(0x12, slice(8, 3)));
  const Capture capture = open_bytes(directory, perf.file());
  EXPECT_EQ(story(capture), (Lines{"7 app app 1", "8 app app 2", "8 app app 3"}));
  ASSERT_EQ(capture.sources().size(), 2);
  EXPECT_EQ(capture.sources()[1].cpu, 1);
  EXPECT_EQ(capture.sources()[1].trace_id, 0x12);
}

TEST_F(PerfCoresight, EachRecordSaysWhetherItIsFramed) {
  PerfWriter perf = begin(1, {unit(0x10, true), unit(0x12, true)});
  perf.at(100, 0, 7, 7).trace(slice(7, 1), PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
  perf.at(200, 1, 7, 8).trace(framed(0x12, slice(8, 2)), PERF_AUX_FLAG_TRUNCATED);
  perf.at(250, 1, 7, 8).trace(slice(8, 3), PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
  perf.at(300, 0, 7, 7).aux(0x1000, 64, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
  EXPECT_EQ(told(perf),
            (Lines{"7 app app 1", "8 app app 2", "lost_data", "8 app app 3", "lost_data"}));
}

TEST_F(PerfCoresight, TraceIsDatedByTheTimestampThatFollowsItsStart) {
  PerfWriter perf = begin(1, {unit(0x10, false, true), unit(0x12, false, true)});
  perf.at(100, 0, 7, 7).trace(framed(0x10, slice(7, 1, 10))).trace(framed(0x10, slice(7, 3, 30)));
  perf.at(200, 1, 7, 7).trace(framed(0x12, slice(7, 2, 20))).trace(framed(0x12, slice(7, 4, 40)));
  EXPECT_EQ(told(perf), (Lines{"7 app app 1", "7 app app 2", "7 app app 3", "7 app app 4"}));
  EXPECT_EQ(difference_between_ways(open_bytes(directory, perf.file())), "");
}

TEST_F(PerfCoresight, CodeIsChosenByTheTimestampThatFollowsItsStart) {
  PerfTraceUnit timed = unit(0x10, false, true);
  timed.parameters.push_back(1);  // its timestamps are the kernel's clock source
  PerfWriter perf = begin(1, {timed});
  perf.at(100, 0, 7, 7).itrace_start().at(300, 0, 7, 7).comm("new", true);
  perf.mmap(0x1000, 0x1000, 0, directory.write("new", read_file(directory / "app")));
  Etm4Writer writer;
  writer.sync();
  for (const uint64_t time : {200, 400})
    writer.trace_on()
        .address(0x1000, {.context_id = 7})
        .exception(2)
        .address(0x1008)
        .timestamp(time);
  perf.at(500, 0, 7, 7).trace(framed(0x10, writer.bytes()));
  EXPECT_EQ(told(perf), (Lines{"7 app app 2", "7 new new 2"}));
}

// CPU 1's record comes in the middle of CPU 0's slice, after an exec, and empties another sink.
TEST_F(PerfCoresight, ARecordOfAnotherSinkDoesNotDateThisOne) {
  for (const bool timed : {true, false}) {
    std::vector<PerfTraceUnit> units;
    for (const uint64_t id : {0x10, 0x12, 0x14}) {
      units.push_back(unit(id, false, timed));
      units.back().parameters.push_back(1);
    }
    for (const bool in_a_cluster : {false, true}) {
      PerfWriter perf = begin(1, units);
      perf.at(60, 1, 7, 7).fork(9, 9).at(70, 1, 9, 9).itrace_start();
      perf.at(100, 0, 7, 7).itrace_start().at(300, 0, 7, 7).comm("new", true);
      perf.mmap(0x1000, 0x1000, 0, directory.write("new", read_file(directory / "app")));
      const auto when = [timed](uint64_t time) {
        return timed ? std::optional(time) : std::nullopt;
      };
      perf.at(400, 1, 9, 9).trace(framed(0x12, slice(9, 1, when(80))));
      Packed last = Packed().raw(framed(0x10, slice(7, 2, when(200))));
      if (in_a_cluster) last.raw(framed(0x14, slice(9, 3, when(450))));
      const Lines lines = told(perf.at(500, 0, 7, 7).trace(last.bytes));
      EXPECT_EQ(std::ranges::count(lines, "7 app app 2"), timed ? 1 : 0);
      EXPECT_EQ(std::ranges::count(lines, "7 new new 2"), 0);
      EXPECT_EQ(std::ranges::count(lines, "9 app app 1"), 1);
    }
  }
}

TEST_F(PerfCoresight, OverlappingSnapshotsGiveEachRecordOnce) {
  PerfWriter perf = begin(1, {unit(0x10)}, true);
  Packed all;
  std::vector<size_t> ends;
  for (uint64_t length = 1; length <= 4; ++length) {
    const std::vector<uint8_t> frames = framed(0x10, slice(7, length));
    ends.push_back(all.raw(frames).bytes.size());
    perf.at(100 * length, 0, 7, 7).aux(ends.back(), frames.size(), PERF_AUX_FLAG_OVERWRITE);
  }
  perf.auxtrace(ends[0], Bytes(all.bytes).first(ends[2]).subspan(ends[0]));
  perf.auxtrace(ends[1], Bytes(all.bytes).subspan(ends[1]));
  EXPECT_EQ(told(perf), (Lines{"7 app app 2", "7 app app 3", "7 app app 4"}));
}

TEST_F(PerfCoresight, TheIdRegisterTellsPtmFromEtm3) {
  PerfWriter perf = begin(0, {{PerfTraceUnit::kEtm3, {0, 0x10, 0, 0x410cf250}},
                              {PerfTraceUnit::kEtm3, {0, 0x12, 0, 0x411cf312}}});
  const std::vector<uint8_t> sync = {0, 0, 0, 0, 0, 0x80};
  perf.at(100, 0, 7, 7).trace(framed(0x10, sync)).at(200, 1, 7, 7).trace(framed(0x12, sync));
  const Capture capture = open_bytes(directory, perf.file());
  ASSERT_EQ(capture.sources().size(), 2);
  EXPECT_EQ(capture.sources()[0].protocol, "etm3");
  EXPECT_EQ(capture.sources()[1].protocol, "ptm");
  EXPECT_PRED2(holds, refusal(directory, begin(3, {unit(0x10)}).trace(sync).file()), "version 3");
}

// Any outcome will do that is not a crash, a hang or another exception than Error.
TEST_F(PerfCoresight, DamagedFilesAreDecodedOrRefused) {
  PerfWriter arm = begin(1, {unit(0x10), unit(0x12)});
  arm.at(100, 0, 7, 7).itrace_start().comm("new", true).trace(framed(0x10, slice(7, 1)));
  PerfWriter intel({.snapshots = true});
  intel.intel_pt()
      .kernel_mmap(~uint64_t{0xffff}, 0x1000, 0, "[kernel.kallsyms]_text")
      .at(5, 0, 7, 7);
  intel.mmap(0x1000, 0x1000, 0, directory.write("x86", code_of_length(3))).switch_in().fork(9, 9);
  intel.text_poke(~uint64_t{0xffff}, code_of_length(1), code_of_length(2));
  intel.trace(pt_visits({{10, 0x1000}})).trace(pt_visits({{20, 0x1000}}));

  std::mt19937 random(1);
  size_t refused = 0;
  for (const std::vector<uint8_t>& whole :
       {arm.file(), intel.file(), intel.file(true), intel.pipe()}) {
    for (int round = 0; round < 400; ++round) {
      std::vector<uint8_t> file = whole;
      for (int i = 0; i < 3; ++i)
        file[8 + random() % (file.size() - 8)] = random() % 2 ? 0xff : random();
      if (round % 4 == 0) file.resize(8 + random() % (file.size() - 8));
      refused += !refusal(directory, file).empty();
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 1200);
}

}  // namespace
}  // namespace unspool::test
