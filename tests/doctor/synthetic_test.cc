// Traces from our own encoders, and bytes that are no trace.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "doctor/harness.h"
#include "encoders/bts_encoder.h"
#include "encoders/etm3_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/pt_encoder.h"
#include "encoders/pt_packets.h"
#include "support/paths.h"
#include "support/qemu.h"
#include "support/recording.h"
#include "support/text.h"

namespace unspool::test {
namespace {

using Trace = std::vector<uint8_t>;

struct Sample {
  Trace trace;
  OpenOptions truth;  // with which it decodes, unframed
};

class Maker {
 public:
  explicit Maker(uint32_t seed) : seed_(seed), random_(seed) {}

  [[nodiscard]] const TempDir& dir() const { return dir_; }
  bool toss(unsigned one_in = 2) { return random_() % one_in == 0; }

  Sample etm4() {
    Etm4Options options{toss(), false,  toss(), toss(4), toss(),
                        toss(), toss(), toss(), 0,       size_t{256} << random_() % 5};
    options.m_profile = !options.ete && !options.context_ids && toss();
    if (toss(3)) options.speculation = 1 + random_() % 40;
    const ArmProgram program(options.m_profile ? ArmCode::kMProfile
                             : toss()          ? ArmCode::kA64
                                               : ArmCode::kInterworking,
                             seed_);
    Sample sample{encode_etm4(program.run(seed_, {.steps = 20'000}), options),
                  {.raws = write(program.code()), .protocol = options.protocol()}};
    for (const auto& [name, value] : options.registers())
      sample.truth.settings[name] = std::to_string(value);
    sample.truth.settings["PROFILE"] = options.m_profile ? "M" : "A";
    return sample;
  }

  Sample etm3(bool ptm) {
    Etm3Options options{ptm, toss(), toss(4), toss(), size_t{256} << random_() % 3, ptm && toss()};
    options.m_profile = !ptm && toss();
    options.alternative_branches = !ptm && toss();
    options.cancels = !ptm && toss();
    const ArmProgram program(options.m_profile ? ArmCode::kMProfile : ArmCode::kInterworking,
                             seed_);
    return {encode_etm3(program.run(seed_, {.steps = 10'000}), options),
            {.raws = write(program.code()),
             .protocol = options.protocol(),
             .settings = options.registers()}};
  }

  Sample mtb() {
    const ArmProgram program(ArmCode::kMProfile, seed_);
    return {encode_mtb(program.run(seed_, {.steps = 1000}), 8192).ram,
            {.raws = write(program.code()), .protocol = "mtb"}};
  }

  Sample pt() {
    const X86Program program(seed_);
    PtOptions options{size_t{256} << random_() % 5, toss(), toss(), toss(), toss()};
    options.tsc = options.mtc = options.cyc = toss();
    return {encode_pt(program.run(seed_, 10'000), options),
            {.raws = write({{program.base(), program.code()}}), .protocol = "pt"}};
  }

  Sample bts() {
    const X86Program program(seed_);
    return {encode_bts(program.run(seed_, 2000)),
            {.raws = write({{program.base(), program.code()}}),
             .protocol = "bts",
             .settings = {{"ISA", std::string(name(Isa::kX86_64))}}}};
  }

  Trace in_any_framing(const Trace& trace) {
    Trace frames = framed(static_cast<uint8_t>(1 + random_() % 0x6f), trace);
    switch (random_() % 5) {
      case 0:
        return frames;
      case 1:
        return with_port_syncs(frames, 8, toss() ? 0 : 11);
      case 2:
        return in_dstream_blocks(with_port_syncs(frames, 8));
      case 3:
        frames.insert(frames.begin(), 1 + random_() % 15, 0x5a);
        return frames;
      default:
        return trace;
    }
  }

 private:
  std::vector<ImageOption> write(const std::vector<CodeAt>& code) {
    std::vector<ImageOption> images;
    images.reserve(code.size());
    for (const CodeAt& part : code)
      images.push_back(
          {dir_.write(fmt::format("{:x}.bin", part.address), part.bytes), part.address});
    return images;
  }

  uint32_t seed_;
  std::mt19937 random_;
  TempDir dir_;
};

// --gtest_random_seed gives others.
TEST(Doctor, LargeRandomConfigurations) {
  constexpr uint32_t kCases = 48;
  const auto first = static_cast<uint32_t>(GTEST_FLAG_GET(random_seed)) * kCases;
  unsigned right = 0;
  for (uint32_t seed = first; seed < first + kCases; ++seed) {
    Maker maker(seed);
    const uint32_t kind = seed % 12;
    const Sample sample = kind < 5       ? maker.etm4()
                          : kind < 10    ? maker.etm3(kind < 7)
                          : kind > 10    ? maker.pt()
                          : maker.toss() ? maker.mtb()
                                         : maker.bts();
    const std::vector<uint64_t> truth =
        addresses(Capture::open(maker.dir().write("plain", sample.trace), [&] {
          OpenOptions options = sample.truth;
          options.framing = "none";
          return options;
        }()));
    const std::string file =
        maker.dir().write("bytes", kind < 10 ? maker.in_any_framing(sample.trace) : sample.trace);
    const Diagnosis diagnosis = diagnose(file, {.raws = sample.truth.raws});
    SCOPED_TRACE(fmt::format("seed {}: {} {}\n{}", seed, sample.truth.protocol,
                             testing::PrintToString(sample.truth.settings), text_of(diagnosis)));
    ASSERT_GT(truth.size(), 500U);
    const bool same = !diagnosis.commands.empty() &&
                      addresses(Capture::open(file, diagnosis.commands[0].options)) == truth;
    right += same ? 1 : 0;
    EXPECT_TRUE(same || diagnosis.confidence == Confidence::kAmbiguous);

    // With no code the settings stay open, but the protocol is never wrong without a word.
    if (seed % 4 != seed / 12 % 4) continue;
    const Diagnosis blind = diagnose(file);
    for (const StreamFinding& stream : blind.streams) {
      EXPECT_TRUE(stream.protocol == sample.truth.protocol ||
                  stream.confidence <= Confidence::kAmbiguous)
          << text_of(blind);
    }
  }
  EXPECT_GE(right, kCases - 2);
}

TEST(Doctor, GivesEachProtocolOfABufferItsCommand) {
  const ArmProgram program(ArmCode::kInterworking, 1);
  const TempDir dir;
  OpenOptions options;
  for (const CodeAt& part : program.code())
    options.raws.push_back({dir.write(std::to_string(part.address), part.bytes), part.address});
  const ArmPath paths[] = {program.run(1), program.run(2), program.run(3), program.run(4)};
  const Trace traces[] = {encode_etm3(paths[0], {}), encode_etm3(paths[1], {.ptm = true}),
                          encode_etm3(paths[2], {.ptm = true, .return_stack = true}),
                          encode_etm4(paths[3], {})};
  FrameEncoder frames;
  for (size_t at = 0; at < 8192; at += 50) {
    for (uint8_t i = 0; i < 4; ++i) {
      const Bytes rest = Bytes(traces[i]).subspan(std::min(at, traces[i].size()));
      frames.add(0x10 + i, rest.first(std::min<size_t>(rest.size(), 50)));
    }
  }
  const std::string file = dir.write("bytes", frames.finish());
  const Diagnosis diagnosis = diagnose(file, options);
  SCOPED_TRACE(text_of(diagnosis));
  std::vector<uint32_t> decoded;
  for (const Prescription& command : diagnosis.commands) {
    const Capture capture = Capture::open(file, command.options);
    for (const SourceInfo& source : capture.sources()) {
      OpenOptions one = command.options;
      one.selection.trace_id = decoded.emplace_back(*source.trace_id);
      EXPECT_TRUE(addresses(Capture::open(file, one)) == addresses(paths[decoded.back() - 0x10]));
    }
  }
  std::ranges::sort(decoded);
  EXPECT_EQ(decoded, (std::vector<uint32_t>{0x10, 0x11, 0x12, 0x13}));
}

TEST(Doctor, LargeFindsNoTraceInOtherData) {
  const TempDir dir;
  std::mt19937 random(1);
  std::vector<std::string> inputs;
  for (const size_t size : {1, 7, 64, 300, 4096, 100'000}) {
    std::string& noise = inputs.emplace_back(size, '\0');
    std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
    for (const char fill : {'\0', '\xff', 'a', '\1'}) inputs.emplace_back(size, fill);
  }
  std::string& table = inputs.emplace_back();
  for (uint32_t value = 0x8000; table.size() < 8192; value += random() % 64)
    table.append(reinterpret_cast<const char*>(&value), 4);
  inputs.push_back(read_file(source_dir() / "docs/architecture.md"));
  inputs.push_back(read_file(source_dir() / "src/capture/open.cc"));
  // Whole, and without the first bytes that give them away.
  const std::string program = source_dir() / "samples/queens/queens";
  for (const std::string& data :
       {read_file(program), read_file("/bin/bash"), output_of({"gzip", "-1c", "/bin/bash"})}) {
    inputs.push_back(data);
    for (size_t at = 16; at < data.size(); at += 150'000) inputs.push_back(data.substr(at, 65'536));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Diagnosis diagnosis = diagnose(dir.write("bytes", inputs[i]));
    EXPECT_LE(diagnosis.confidence, Confidence::kAmbiguous) << i << text_of(diagnosis);
    EXPECT_FALSE(diagnosis.problems.empty()) << i;
  }
}

constexpr const char* kProgram = R"(
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int order(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
__attribute__((noinline)) int changed(int x) {
#ifdef OTHER
  if (x % 7 == 3) return rand() % 5;
  if (x % 5 == 1) return rand() % 7;
#endif
  return x % 3 ? x * 7919 % 101 : rand() % 100;
}
int main(void) {
  int values[40];
  char text[400] = "";
  for (int i = 0; i < 40; ++i) values[i] = changed(i);
  qsort(values, 40, sizeof(int), order);
  for (int i = 0; i < 8; ++i) sprintf(text + strlen(text), "%d %.2f,", values[i], strtod(text, 0));
  free(strdup(text));
  return 0;
})";

TEST(Doctor, LargeLoadAddressAndAnotherBuild) {
  const TempDir dir;
  const TempDir other_dir;
  const std::string program =
      build_program(dir, Target::kAArch64, "a.c", kProgram, {"-O1", "-static"});
  const std::string other =
      build_program(other_dir, Target::kAArch64, "a.c", kProgram, {"-O1", "-static", "-DOTHER"});
  const std::vector<uint64_t> ran = addresses_under_qemu("qemu-aarch64", program);
  const auto trace_at = [&](uint64_t slide) {
    CodeMap code;
    code.map_elf(0, code.add_image({}, Buffer::map(program)), 0x400000 + slide);
    Etm4Encoder encoder({.sync_period = 1024});
    for (size_t i = 0; i + 1 < ran.size(); ++i)
      encoder.add(arm_step(code, 0, Isa::kA64, ran[i] + slide, ran[i + 1] + slide, Isa::kA64));
    return dir.write(std::to_string(slide), encoder.finish());
  };

  constexpr uint64_t kSlide = 0xaaaa'b7c3'5000;
  const Diagnosis moved = diagnose(trace_at(kSlide), {.elfs = {{program}}});
  EXPECT_EQ(moved.images.at(0).load_address, 0x400000 + kSlide) << text_of(moved);
  EXPECT_EQ(moved.confidence, Confidence::kCertain);
  EXPECT_EQ(moved.commands.at(0).instructions, ran.size() - 1);

  const Diagnosis rebuilt = diagnose(trace_at(0), {.elfs = {{other}}});
  SCOPED_TRACE(text_of(rebuilt));
  const ImageFinding& image = rebuilt.images.at(0);
  EXPECT_EQ(image.verdict, ImageVerdict::kOtherBuild);
  EXPECT_FALSE(image.load_address);
  ASSERT_TRUE(image.first_disagreement);
  EXPECT_FALSE(image.first_disagreement->place.empty());
  // All that is linked after the function has moved by what it grew.
  const auto address_of = [](const std::string& file) {
    const std::string symbols = output_of({triple(Target::kAArch64) + "-nm", file});
    return std::stoll(symbols.substr(symbols.find(" T main\n") - 16, 16), nullptr, 16);
  };
  ASSERT_TRUE(image.shift);
  EXPECT_LT(image.shift->bytes, 0);
  EXPECT_NEAR(static_cast<double>(image.shift->bytes),
              static_cast<double>(address_of(program) - address_of(other)), 64);
}

std::string sample(const std::string& name) { return source_dir() / "samples/queens" / name; }

TEST(Doctor, QuotesItsCommandForTheShell) {
  const TempDir dir;
  const std::string expected = run_unspool({"decode", sample(""), "-f", "ranges"}).out;
  ASSERT_FALSE(expected.empty());
  for (const std::string name : {"it's a $(echo x) `y` *;é", "line\nbreak\x1b[2J\xff'1"}) {
    const std::string trace = dir.write(name + ".bin", read_file(sample("trace.bin")));
    const std::string program = dir.write(name + "@1", read_file(sample("queens")));
    const Finished doctor = run_unspool({"doctor", trace, "--elf", program});
    EXPECT_EQ(doctor.status, 0);
    EXPECT_FALSE(holds(doctor.out, "\x1b"));
    EXPECT_TRUE(run_line(lines(doctor.out).back(), "-f ranges").out == expected) << doctor.out;
  }
}

TEST(Doctor, PutsWrongHintsRight) {
  const Finished doctor =
      run_unspool({"doctor", sample("trace.bin"), "--elf", sample("queens"), "--protocol", "ptm",
                   "--framing", "none", "--set", "ETMCR=0x1000"});
  for (const char* hint : {"--protocol ptm", "--framing none", "--set ETMCR=0x1000"})
    EXPECT_TRUE(holds(doctor.out, std::string(hint) + " does not fit")) << doctor.out;
  EXPECT_EQ(run_line(lines(doctor.out).back(), "--strict -f ranges").status, 0);
  EXPECT_EQ(run_unspool({"doctor", sample("trace.bin"), "--protocol", "etm9"}).status, 2);
}

TEST(Doctor, KnowsAHexDumpOfTraceForText) {
  const TempDir dir;
  for (const char* form : {"-tx4", "-tx1z"}) {
    const std::string dump = dir.write("dump", output_of({"od", "-An", form, sample("trace.bin")}));
    const Diagnosis diagnosis = diagnose(dump, {.elfs = {{sample("queens")}}});
    EXPECT_LE(diagnosis.confidence, Confidence::kAmbiguous) << text_of(diagnosis);
    EXPECT_TRUE(holds(text_of(diagnosis), "turn it into bytes")) << text_of(diagnosis);
  }
  std::string list;
  for (const uint64_t address : addresses(Capture::open(sample(""))))
    list += fmt::format("{:x}\n", address);
  EXPECT_EQ(diagnose(dir.write("list", list), {.elfs = {{sample("queens")}}}).confidence,
            Confidence::kCertain);
}

TEST(Doctor, AProgramForAnotherProcessorIsNotUsedHoweverShortTheTrace) {
  const TempDir dir;
  const uint64_t entry = addresses(Capture::open(sample(""))).at(0);
  PtPackets trace = PtPackets().psb().mode_exec(64).psbend();
  for (uint64_t at = entry; at < entry + 3; ++at) trace.pge(at).tnt("n").pgd();
  const std::string file = dir.write("bytes", trace.bytes());
  const Diagnosis diagnosis = diagnose(file, {.elfs = {{sample("queens")}}});
  EXPECT_TRUE(diagnosis.images.at(0).foreign) << text_of(diagnosis);
  EXPECT_EQ(diagnosis.images.at(0).verdict, ImageVerdict::kWrong);
  const Finished decode = run_unspool({"decode", file, "--elf", sample("queens"), "-f", "ranges"});
  EXPECT_EQ(decode.out, "");
  EXPECT_TRUE(holds(decode.err, "another kind of processor")) << decode.err;
}

TEST(Doctor, SaysWhereTraceWasLost) {
  const X86Program program(1);
  PtEncoder encoder;
  const std::vector<X86Step> steps = program.run(1, 4000, 0);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (i == 2000) encoder.overflow();
    if (i < 2000 || i > 2500) encoder.add(steps[i]);
  }
  encoder.stop();
  const TempDir dir;
  const Diagnosis diagnosis =
      diagnose(dir.write("bytes", encoder.bytes()),
               {.raws = {{dir.write("code", program.code()), program.base()}}});
  ASSERT_FALSE(diagnosis.losses.empty());
  const auto overflow =
      std::ranges::find(diagnosis.losses, FaultCause::kOverflow, &LossFinding::cause);
  ASSERT_NE(overflow, diagnosis.losses.end());
  EXPECT_EQ(as_text(encoder.bytes()).substr(overflow->places.at(0).offset, 2), "\x02\xf3");
  EXPECT_TRUE(holds(text_of(diagnosis), std::string(remedy(FaultCause::kOverflow))));
}

// The rest of the file is a hole, which would take minutes to read.
TEST(Doctor, LargeReadsOnlySamplesOfAHugeInput) {
  const TempDir dir;
  const std::string trace = dir.write("bytes", read_file(sample("trace.bin")));
  std::filesystem::resize_file(trace, uint64_t{1} << 40);
  const Diagnosis diagnosis = diagnose(trace, {.elfs = {{sample("queens")}}});
  EXPECT_TRUE(diagnosis.sampled);
  EXPECT_EQ(diagnosis.commands.at(0).options.protocol, "etm4");
}

TEST(Doctor, HasTheMannersOfACommand) {
  const TempDir dir;
  const std::string trace = dir.write("bytes", read_file(sample("trace.bin")));
  const Finished json =
      run_unspool({"doctor", "-", "--elf", sample("queens"), "-f", "json"}, {.input_file = trace});
  EXPECT_EQ(json.status, 0);
  EXPECT_TRUE(holds(json.out, R"("command": "unspool decode - --protocol etm4 --elf )"))
      << json.out;
  EXPECT_TRUE(holds(json.out, R"("verdict": "matches")"));

  EXPECT_EQ(run_unspool({"doctor", trace, "-o", trace}).status, 2);
  EXPECT_EQ(run_unspool({"doctor", dir / "absent"}).status, 1);
  const Finished empty = run_unspool({"doctor", dir.write("empty", "")});
  EXPECT_EQ(empty.status, 1);
  EXPECT_TRUE(holds(lines(empty.out).back(), "check that tracing was on")) << empty.out;
  EXPECT_TRUE(holds(last_line({sample("queens")}), "give the program with --elf"));
  EXPECT_TRUE(holds(last_line({sample("")}), "unspool decode "));

  // The others point here.
  EXPECT_TRUE(holds(run_unspool({"decode", trace}).err, "unspool doctor"));
  EXPECT_TRUE(holds(run_unspool({"decode", trace, "--protocol", "stm"}).err, "unspool doctor"));
  EXPECT_TRUE(holds(run_unspool({"profile", trace, "--protocol", "etm4"}).err, "unspool doctor"));
  EXPECT_FALSE(holds(run_unspool({"profile", sample("")}).err, "unspool doctor"));
}

}  // namespace
}  // namespace unspool::test
