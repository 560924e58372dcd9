// Given only the bytes and the code, against what the corpus knows of them.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "doctor/harness.h"
#include "support/paths.h"
#include "unspool/capture.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

std::string first_addresses(const Capture& capture, size_t size) {
  std::string bytes;
  Reader reader = capture.read({.threads = 1, .time = false});
  while (const auto batch = reader.next()) {
    for (const Element& element : batch->elements) {
      if (element.kind() != ElementKind::kRange) continue;
      const std::vector<uint64_t> more = capture.code().addresses(0, element.range());
      bytes.append(reinterpret_cast<const char*>(more.data()), 8 * more.size());
      if (bytes.size() >= size) return bytes.substr(0, size);
    }
  }
  return bytes;
}

struct Workload {
  std::string program;
  std::string machine;
  std::string trace;

  [[nodiscard]] fs::path folder() const {
    return corpus() / "workloads" / (program + "-" + machine);
  }
  [[nodiscard]] std::string elf() const { return folder() / program; }
  [[nodiscard]] std::string bytes() const { return read_file(folder() / (trace + ".zst")); }
};

TEST(DoctorCorpus, LargeWorkloads) {
  NEEDS_CORPUS();
  for (const char* program : {"sqlite", "lua", "zstd"}) {
    for (const Workload& workload :
         {Workload{program, "aarch64", "trace.bin"}, Workload{program, "x86_64", "timed.pt"},
          Workload{program, "x86_64", "plain.pt"}}) {
      SCOPED_TRACE(workload.elf() + " " + workload.trace);
      const TempDir dir;
      const std::string bytes = workload.bytes();
      const std::string trace = dir.write("bytes", std::string_view(bytes).substr(0, 48 << 10));
      const std::string line = last_line({trace, "--elf", workload.elf()});
      const Finished start = run_line(line, "-f addresses");
      ASSERT_EQ(start.status, 0) << line << start.err;
      ASSERT_GT(start.out.size(), 8U * 100'000);

      // The same command, once the file has all the trace.
      dir.write("bytes", bytes);
      const std::string truth = read_file(workload.folder() / "truth.json");
      const size_t at = truth.find("\"instructions\": ");
      const std::string count = truth.substr(at, truth.find(',', at) - at + 1);
      const Finished whole = run_line(std::string(line).replace(line.find("decode"), 6, "profile"),
                                      "--strict -f json");
      EXPECT_EQ(whole.status, 0) << whole.err;
      EXPECT_NE(whole.out.find(count), std::string::npos) << count;
      const Capture known = Capture::open(
          trace,
          {.elfs = {{workload.elf()}}, .protocol = workload.machine == "aarch64" ? "etm4" : "pt"});
      EXPECT_TRUE(start.out == first_addresses(known, start.out.size()));
    }
  }
}

TEST(DoctorCorpus, LargeWorkloadsWithOtherCode) {
  NEEDS_CORPUS();
  for (const Workload& workload :
       {Workload{"zstd", "aarch64", "trace.bin"}, Workload{"zstd", "x86_64", "timed.pt"}}) {
    SCOPED_TRACE(workload.elf());
    const TempDir dir;
    const std::string trace = dir.write("bytes", workload.bytes().substr(0, 256 << 10));
    const Diagnosis moved = diagnose(trace, {.elfs = {{workload.elf(), 0x7654000}}});
    EXPECT_EQ(moved.images.at(0).load_address, 0x400000U) << text_of(moved);

    // The same code, linked for another place than it ran from.
    const std::string relinked = dir / "relinked";
    output_of({workload.machine + "-linux-gnu-objcopy", "--change-addresses", "0x1230000",
               workload.elf(), relinked});
    const Diagnosis slid = diagnose(trace, {.elfs = {{relinked}}});
    EXPECT_EQ(slid.images.at(0).load_address,
              Capture::open(trace, slid.commands.at(0).options).code().mappings(0).at(0).start);
    EXPECT_EQ(slid.commands.at(0).instructions, moved.commands.at(0).instructions) << text_of(slid);

    const Diagnosis other = diagnose(trace, {.elfs = {{Workload{"lua", workload.machine}.elf()}}});
    EXPECT_EQ(other.images.at(0).verdict, ImageVerdict::kWrong) << text_of(other);
    EXPECT_FALSE(other.images.at(0).load_address);
    EXPECT_TRUE(other.commands.at(0).packets_only);

    // The right code as a dump, at a wrong address; and the code of the other machine.
    const std::string dump = dir.write("dump", read_file(workload.elf()).substr(64));
    const Diagnosis misplaced = diagnose(trace, {.raws = {{dump, 0x400000}}});
    EXPECT_EQ(misplaced.images.at(0).verdict, ImageVerdict::kWrong) << text_of(misplaced);
    EXPECT_EQ(misplaced.images.at(0).shift.value_or(CodeShift()).bytes, 64);
    EXPECT_TRUE(misplaced.commands.at(0).packets_only);
    const Workload foreign{"zstd", workload.machine == "aarch64" ? "x86_64" : "aarch64"};
    EXPECT_TRUE(diagnose(trace, {.elfs = {{foreign.elf()}}}).images.at(0).foreign);

    // The busiest conditional branch that is mostly not taken becomes an unconditional one.
    const Capture right = Capture::open(trace, moved.commands.at(0).options);
    const bool arm = workload.machine == "aarch64";
    const RangeCount busiest =
        std::ranges::max(right.count().ranges, {}, [&](const RangeCount& each) {
          return !each.range.taken && (arm || each.range.last_size == 2) ? each.count : 0;
        });
    const uint64_t address = busiest.range.last_address();
    const MappingInfo mapping = *right.code().mapping(0, address);
    std::string elf = read_file(workload.elf());
    const size_t offset = address - mapping.start + mapping.offset;
    arm ? elf.replace(offset, 4, "\x10\0\0\x14", 4) : elf.replace(offset, 1, "\xeb");
    const Diagnosis patched = diagnose(trace, {.elfs = {{dir.write("patched", elf)}}});
    const ImageFinding& image = patched.images.at(0);
    EXPECT_EQ(image.verdict, ImageVerdict::kOtherBuild) << text_of(patched);
    ASSERT_TRUE(image.first_disagreement);
    // Intel PT has no outcome for a jump, so there the trace contradicts the code a little later.
    const std::string function(right.code().symbol(0, address)->name);
    EXPECT_TRUE(arm ? image.first_disagreement->address == address
                    : std::ranges::count(image.first_disagreement->way, function) == 1)
        << function << text_of(patched);
  }
}

// Wrong code lasts a few branches after each sync point, and these have only a few.
TEST(DoctorCorpus, LargeShortTracesWithOtherCodeAreNeverTrusted) {
  NEEDS_CORPUS();
  for (const Workload& workload :
       {Workload{"lua", "aarch64", "trace.bin"}, Workload{"lua", "x86_64", "timed.pt"}}) {
    const std::string bytes = workload.bytes();
    const TempDir dir;
    for (size_t i = 0; i < 6; ++i) {
      const std::string trace =
          dir.write("bytes", bytes.substr(i << 20, i == 0 ? 64 : 80'000 >> i));
      const Diagnosis diagnosis =
          diagnose(trace, {.elfs = {{Workload{"sqlite", workload.machine}.elf()}}});
      SCOPED_TRACE(text_of(diagnosis));
      EXPECT_FALSE(diagnosis.images.empty() ? std::nullopt : diagnosis.images[0].load_address);
      for (const Prescription& command : diagnosis.commands)
        EXPECT_TRUE(command.packets_only || command.confidence == Confidence::kAmbiguous);
    }
  }
}

TEST(DoctorCorpus, LargeSeamOfARingIsNotPutDownToASetting) {
  NEEDS_CORPUS();
  const Workload workload{"lua", "aarch64", "trace.bin"};
  const std::string part = workload.bytes().substr(1 << 20, 40'000);
  const TempDir dir;
  const std::string ring = dir.write("ring", part.substr(16'000) + part.substr(0, 16'000));
  const Diagnosis diagnosis = diagnose(ring, {.elfs = {{workload.elf()}}});
  EXPECT_TRUE(diagnosis.commands.at(0).options.settings.empty()) << text_of(diagnosis);
}

// Without the names of sources and images, which bare bytes do not have.
std::string unnamed(const std::string& listing) {
  std::string rest;
  for (const std::string& line : lines(listing)) {
    const size_t from = line.find("\"offset\"");
    rest += line.substr(from, std::min(line.find(",\"image\""), line.size() - 1) - from) + "\n";
  }
  return rest;
}

TEST(DoctorCorpus, LargeSwoCaptures) {
  NEEDS_CORPUS();
  struct Case {
    const char* file;
    const char* framing;
    uint64_t first_frame;
    const char* sources;
  };
  for (const Case& each : {Case{"cortex-m-tpiu-unsynced/swo.bin", "unsynced", 34, "1 itm "},
                           Case{"stm32f105-etm-itm/swo.bin", "unsynced", 0, "1 itm 2 etm3 "},
                           Case{"stm32h747-dwt-watch/swo.bin", "none", 0, "0 itm "},
                           Case{"stm32h747-etb-two-itm/etb.bin", "memory", 0, "1 itm 2 itm "},
                           Case{"stm32h7b3-reset/swo.bin", "none", 0, "0 itm "}}) {
    const fs::path file = corpus() / "swo" / each.file;
    const Diagnosis diagnosis = diagnose(file);
    SCOPED_TRACE(text_of(diagnosis));
    std::string sources;
    for (const StreamFinding& stream : diagnosis.streams)
      sources += fmt::format("{} {} ", stream.trace_id.value_or(0), stream.protocol);
    EXPECT_EQ(sources, each.sources);
    EXPECT_EQ(diagnosis.framing, each.framing);
    EXPECT_EQ(diagnosis.first_frame, each.first_frame);
    for (const Prescription& command : diagnosis.commands)
      EXPECT_EQ(run_command(command).status, 0);

    // The corpus describes each by a snapshot, or else has its one stream without the frames.
    const std::string folder = file.parent_path();
    if (fs::exists(folder + "/snapshot.ini")) {
      const std::string only = each.framing == std::string("none") ? "" : " --trace-id 1";
      EXPECT_TRUE(unnamed(run_command(diagnosis.commands.at(0), "-f jsonl" + only).out) ==
                  unnamed(run_line("unspool decode " + folder, "-f jsonl" + only).out));
    } else {
      const Diagnosis plain = diagnose(folder + "/expected/stream.1.bin");
      EXPECT_EQ(diagnosis.commands.at(0).messages, plain.commands.at(0).messages);
    }
  }
}

std::vector<ImageOption> dumps_of(const Capture& snapshot) {
  std::vector<ImageOption> dumps;
  std::set<std::pair<uint32_t, uint64_t>> seen;
  const std::vector<ImageInfo> images = snapshot.code().images();
  for (SpaceId space = 0; space < snapshot.code().space_count(); ++space) {
    for (const MappingInfo& mapping : snapshot.code().mappings(space)) {
      const uint64_t address = mapping.start - mapping.offset;
      if (!images[mapping.image].path.empty() && seen.emplace(mapping.image, address).second)
        dumps.push_back({images[mapping.image].path, address});
    }
  }
  return dumps;
}

bool is_contradicted(const Capture& snapshot) {
  return std::ranges::any_of(snapshot.count().account.losses,
                             [](const Loss& loss) { return is_mismatch(loss.first.cause); });
}

// The protocol of each trace ID is the snapshot's, and its ranges are the reference's. With a dump
// that the trace contradicts, the command to follow it regardless gives what the snapshot gives.
bool is_right(const Diagnosis& diagnosis, const Capture& snapshot, const fs::path& folder) {
  const fs::path expected = folder / "expected";
  const bool contradicted = is_contradicted(snapshot);
  const std::vector<Prescription>& commands =
      contradicted ? diagnosis.regardless : diagnosis.commands;
  bool right = !commands.empty();
  for (const Prescription& command : diagnosis.commands) {
    if (command.instructions == 0) right &= run_command(command, ">/dev/null").status == 0;
  }
  for (const SourceInfo& source : snapshot.sources()) {
    const bool framed = diagnosis.framing != "none";
    const auto stream = std::ranges::find(
        diagnosis.streams, framed ? source.trace_id : std::nullopt, &StreamFinding::trace_id);
    const bool found = stream != diagnosis.streams.end() && !stream->protocol.empty();
    right &= !found || stream->protocol == source.protocol;
    const fs::path ranges =
        expected / fmt::format("{}.{:x}.ranges.zst", source.buffer, source.trace_id.value_or(0));
    if (!fs::exists(ranges)) continue;
    const std::string name =
        framed ? fmt::format("{}_{:#04x}", source.protocol, *source.trace_id) : source.protocol;
    const auto command = std::ranges::find_if(commands, [&](const Prescription& each) {
      return std::ranges::count(each.sources, name) != 0;
    });
    if (command == commands.end()) return false;
    const bool choose = framed && !command->options.selection.trace_id;
    const std::string wanted =
        contradicted ? run_unspool({"decode", folder, "-f", "ranges", "--buffer", source.buffer,
                                    "--trace-id", std::to_string(source.trace_id.value_or(0))})
                           .out
                     : read_file(ranges);
    right &= !wanted.empty() &&
             wanted == run_command(*command,
                                   choose ? fmt::format("-f ranges --trace-id {}", *source.trace_id)
                                          : "-f ranges")
                           .out;
  }
  return right;
}

TEST(DoctorCorpus, LargeCoreSightBuffers) {
  NEEDS_CORPUS();
  size_t buffers = 0;
  std::set<std::string> missed;
  std::set<std::string> contradicted;
  for (const auto& entry : fs::directory_iterator(corpus() / "coresight")) {
    const fs::path& folder = entry.path();
    if (!fs::exists(folder / "snapshot.ini")) continue;
    std::set<std::pair<std::string, std::string>> files;
    const Capture whole = Capture::open(folder);
    for (const SourceInfo& source : whole.sources()) files.emplace(source.buffer, source.file);
    for (const auto& [buffer, file] : files) {
      if (fs::file_size(file) < 4096) continue;
      ++buffers;
      const Capture snapshot = Capture::open(folder, {.selection = {.buffer = buffer}});
      const Diagnosis diagnosis = diagnose(file, {.raws = dumps_of(snapshot)});
      SCOPED_TRACE(text_of(diagnosis));
      if (is_contradicted(snapshot)) {
        contradicted.insert(folder.filename());
        EXPECT_EQ(diagnosis.images.at(0).verdict, ImageVerdict::kWrong);
        EXPECT_TRUE(diagnosis.commands.at(0).packets_only);
      }
      if (!is_right(diagnosis, snapshot, folder)) {
        missed.insert(folder.filename());
        EXPECT_LE(diagnosis.confidence, Confidence::kAmbiguous);
      }
    }
  }
  EXPECT_GE(buffers, 18U);
  // One capture is there twice, with the dump of another build of its kernel. The second is
  // labelled as ETE, which it is not, and so counts as missed.
  EXPECT_EQ(contradicted, (std::set<std::string>{"infrastructure", "juno_r1_1"}));
  EXPECT_LE(10 * missed.size(), buffers) << testing::PrintToString(missed);
}

TEST(DoctorCorpus, SnapshotsWithMissingOrWrongDumps) {
  NEEDS_CORPUS();
  const Diagnosis missing = diagnose(corpus() / "coresight/juno-ret-stck");
  EXPECT_EQ(missing.images.at(0).verdict, ImageVerdict::kMissing);
  EXPECT_TRUE(missing.commands.at(0).packets_only);

  const Diagnosis wrong =
      diagnose(corpus() / "coresight/juno_r1_1", {.selection = {.buffer = "ETB_0"}});
  EXPECT_EQ(wrong.images.at(0).verdict, ImageVerdict::kWrong);
  EXPECT_TRUE(wrong.images.at(0).first_disagreement);
  EXPECT_EQ(wrong.commands.at(0).instructions, 0U) << text_of(wrong);
  EXPECT_EQ(run_command(wrong.regardless.at(0)).status, 0);
  EXPECT_NE(text_of(wrong).find("instructions that did not run"), std::string::npos);
}

}  // namespace
}  // namespace unspool::test
