// An input is a byte for compare_ways(), one that picks the program, and one that counts the words
// to put over its start. Then come five bytes for each setting, those words, and the trace.
#include <algorithm>

#include "encoders/bts_encoder.h"
#include "encoders/etm3_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/etm4_writer.h"
#include "encoders/itm_encoder.h"
#include "encoders/pt_encoder.h"
#include "encoders/pt_packets.h"
#include "encoders/stm_encoder.h"
#include "encoders/ttrace_writer.h"
#include "programs.h"
#include "protocol/registry.h"
#include "target.h"

namespace unspool::fuzz {
namespace {

using test::ArmCode;
using test::Registers;

constexpr uint8_t kX86Program = 5;  // the others are ArmCodes

struct Knob {
  std::string name;
  std::vector<std::string> words;  // to choose from; none for a number
};

struct Sample {
  uint8_t program;
  Registers settings;
  Seed trace;
};
using Samples = std::vector<Sample>;

std::vector<test::CodeAt> code_numbered(uint64_t number) {
  if (number == kX86Program) return {{x86_program().base(), x86_program().code()}};
  return arm_program(static_cast<ArmCode>(number)).code();
}

void decode(const std::string& protocol, const std::vector<Knob>& knobs, Bytes input) {
  const uint8_t choice = take(input, 1);
  std::vector<test::CodeAt> code = code_numbered(take(input, 1) % (kX86Program + 1));
  const uint64_t own_words = take(input, 1) % 32;
  Settings settings("input");
  for (const auto& [name, words] : knobs) {
    const bool given = bit(take(input, 1), 0);
    const uint64_t value = take(input, 4);
    if (given)
      settings.set(name, words.empty() ? std::to_string(value) : words[value % words.size()]);
  }
  if (const Bytes own = input.first(std::min(4 * own_words, input.size())); !own.empty()) {
    code.push_back({code.front().address, Seed() + own});
    input = input.subspan(own.size());
  }
  const auto made = protocol_type(protocol).make(settings, std::make_shared<Sideband>());
  static_cast<void>(made->details());
  compare_ways(test::make_capture(made, {input.begin(), input.end()}, code), choice);
}

Seed with_header(const std::vector<Knob>& knobs, const Sample& sample, uint8_t choice) {
  Seed header = {choice, sample.program, 0};
  for (const auto& [name, words] : knobs) {
    const auto given = sample.settings.find(name);
    uint64_t value = 0;
    if (given != sample.settings.end()) {
      value = words.empty() ? std::stoull(given->second, nullptr, 0)
                            : std::ranges::find(words, given->second) - words.begin();
    }
    header.push_back(given != sample.settings.end());
    for (unsigned i = 0; i < 4; ++i) header.push_back(value >> 8 * i);
  }
  return header + sample.trace;
}

Target protocol_target(const std::string& name, const std::vector<Knob>& knobs,
                       const std::function<Samples()>& samples) {
  return {name, [=](Bytes input) { decode(name, knobs, input); },
          [=] {
            Seeds seeds;
            for (const Sample& sample : samples())
              for (const uint8_t choice : {0x00, 0x09, 0x03, 0x0c, 0x72})
                seeds.push_back(with_header(knobs, sample, choice));
            return seeds;
          }};
}

Samples etm4_samples(bool ete) {
  Samples samples;
  const auto add = [&](ArmCode code, test::Etm4Options options) {
    options.ete = ete;
    options.sync_period = 128;
    Registers settings = {{"PROFILE", options.m_profile ? "M" : "A"}};
    for (const auto& [name, value] : options.registers()) settings[name] = std::to_string(value);
    samples.push_back(
        {static_cast<uint8_t>(code), settings, test::encode_etm4(arm_path(code), options)});
  };
  add(ArmCode::kA64, {});
  add(ArmCode::kA64, {.cycle_counts = true, .timestamps = true, .speculation = 8});
  add(ArmCode::kInterworking, {.return_stack = true, .context_ids = true, .implied_targets = true});
  add(ArmCode::kT32, {.branch_broadcast = true, .conditionals = !ete});
  if (!ete) add(ArmCode::kMProfile, {.m_profile = true});

  const uint64_t start = arm_path(ArmCode::kA64).front().address;
  test::Etm4Writer rare;
  rare.sync({.in_transaction = ete}).trace_on().address(start, {}).q(2, start + 8);
  rare.q(1).address(start).overflow().sync().address(start, {}).discard().address(start);
  if (ete) rare.source_address(start + 4).address(start).raw({0x0a}).atoms("E").raw({0x0b});
  samples.push_back(samples.front());
  samples.back().settings["TRCIDR0"] = std::to_string(0x2801'8ea1);  // with Q elements
  samples.back().trace = rare.bytes();
  return samples;
}

Samples etm3_samples(bool ptm) {
  Samples samples;
  const auto add = [&](ArmCode code, test::Etm3Options options) {
    options.ptm = ptm;
    options.sync_period = 128;
    const test::ArmPath path = arm_path(code);
    std::vector<std::vector<Data>> accesses(options.data ? path.size() : 0);
    for (size_t i = 0; i < accesses.size(); i += 8) {
      if (path[i].is_exception() || !path[i].taken) continue;
      Data& access = accesses[i].emplace_back();
      access.has_address = access.has_value = true;
      access.address = access.value = 0x2000'0000 + 4 * i;
    }
    samples.push_back({static_cast<uint8_t>(code), options.registers(),
                       test::encode_etm3(path, options, accesses)});
  };
  add(ArmCode::kInterworking, {.return_stack = ptm});
  add(ArmCode::kA32, {.cycle_accurate = true, .timestamps = true});
  add(ArmCode::kT32, {.broadcast = true, .cancels = !ptm});
  if (ptm) return samples;
  add(ArmCode::kMProfile, {.m_profile = true, .alternative_branches = true});
  add(ArmCode::kA32, {.data = true, .misses = true});
  return samples;
}

Samples mtb_samples() {
  const test::MtbDump dump = test::encode_mtb(arm_path(ArmCode::kMProfile), 256);
  constexpr auto kProgram = static_cast<uint8_t>(ArmCode::kMProfile);
  return {{kProgram, {{"POSITION", std::to_string(dump.position)}, {"MASTER", "4"}}, dump.ram},
          {kProgram, {}, dump.ram}};
}

Samples pt_samples() {
  using test::PtOptions;
  const Registers clocks = {{"MTC_FREQ", std::to_string(PtOptions::kMtcFreq)},
                            {"NOMINAL_RATIO", std::to_string(PtOptions::kNominalRatio)},
                            {"CPUID_15_EAX", std::to_string(PtOptions::kCpuid15Eax)},
                            {"CPUID_15_EBX", std::to_string(PtOptions::kCpuid15Ebx)}};
  const auto trace = [](PtOptions options) {
    options.psb_period = 128;
    return test::encode_pt(x86_path(), options);
  };
  test::PtEncoder overflowing({.psb_period = 128});
  size_t count = 0;
  for (const test::X86Step& step : x86_path()) {
    if (++count % 100 == 0) overflowing.overflow();
    overflowing.add(step);
  }
  overflowing.stop();
  const uint64_t start = x86_path().front().address;
  test::PtPackets rare;
  rare.psb().mode_exec(64).pip(0xa000).vmcs(0xb000).psbend().pge(start).mode_tsx(true).fup(start);
  rare.mwait(1, 0).pwre(1, 0).exstop(true).fup(start).pwrx(1, 1, 1).ptw(7, 4, true).fup(start);
  rare.bbp(1, 8).bip(0, 5).bep(true).fup(start).evd(0, 9).cfe(1, 14, true).fup(start).tip(start);
  rare.mode_tsx(false, true).fup(start).tip(start).trig(1, 2).mnt(3).pip(0xc000).pgd().stop();
  return {
      {kX86Program,
       {{"ADDR0_A", std::to_string(start)}, {"ADDR0_B", std::to_string(start + 8)}},
       rare.bytes()},
      {kX86Program, {}, trace({.untraced_from = x86_program().kernel()})},
      {kX86Program, clocks, trace({.tsc = true, .mtc = true, .cyc = true})},
      {kX86Program, {}, trace({.return_compression = false, .long_tnt = true, .padding = true})},
      {kX86Program, {{"DEFERRED_TIPS", "1"}}, trace({.deferred_tips = true})},
      {kX86Program, {{"CPU", "6/78/3"}}, overflowing.bytes()}};
}

Samples bts_samples() {
  const std::vector<test::X86Step> path = x86_program().run(1, 100, 40);
  return {{kX86Program, {}, test::encode_bts(path, 64, x86_program().kernel())},
          {kX86Program, {{"BITS", "32"}, {"ISA", "x86-64"}}, test::encode_bts(path, 32)}};
}

Samples stm_samples() {
  const auto any = [](const Element&) {};
  test::StmEncoder rare;
  rare.sync().frequency(1000).select(3, 300).trigger(1, 5).master_error(1).global_error(2).null(9);
  return {{0, {}, test::synthetic_stm(300, 1, false, any)},
          {0, {}, test::synthetic_stm(300, 2, true, any) + rare.bytes()}};
}

Samples itm_samples() {
  const auto any = [](const Element&) {};
  constexpr auto kProgram = static_cast<uint8_t>(ArmCode::kMProfile);
  test::ItmEncoder rare;
  rare.sync().pc_sample(0x10000).global_time(1ULL << 40).stimulus(70, 1, 2).hardware(8, 4, 4);
  return {{kProgram, {}, test::synthetic_itm(300, 1, false, any)},
          {kProgram, {}, test::synthetic_itm(300, 2, true, any) + rare.bytes()}};
}

Samples ttrace_samples() {
  test::TtraceDriver driver;
  const Seed first = test::ttrace_stream(driver.kick(1, 0, 0));
  return {{0, {}, first + test::ttrace_stream(driver.kick(1, 1, 1))}};
}

}  // namespace

std::vector<Target> protocol_targets() {
  const Knob profile = {"PROFILE", {"A", "R", "M"}};
  const std::vector<Knob> etm4 = {profile,
                                  {"TRCCONFIGR"},
                                  {"TRCIDR0"},
                                  {"TRCIDR1"},
                                  {"TRCIDR2"},
                                  {"TRCIDR8"},
                                  {"TRCDEVARCH"},
                                  {"SPLIT_SOURCE_RANGES"},
                                  {"REPEAT_MISSING_CODE"}};
  const std::vector<Knob> etm3 = {profile, {"ETMCR"}, {"ETMIDR"}, {"ETMCCER"}};
  const std::vector<Knob> pt = {{"CPU", {"6/78/3", "6/61/4", "6/92/9", "6/85/4", "6/151/2"}},
                                {"DEFERRED_TIPS"},
                                {"MTC_FREQ"},
                                {"NOMINAL_RATIO"},
                                {"CPUID_15_EAX"},
                                {"CPUID_15_EBX"},
                                {"ADDR0_A"},
                                {"ADDR0_B"}};
  const std::vector<Knob> bts = {{"BITS"}, {"ISA", {"x86-64", "a64", "a32", "t32"}}, {"PC"}};
  return {protocol_target("etm4", etm4, [] { return etm4_samples(false); }),
          protocol_target("ete", etm4, [] { return etm4_samples(true); }),
          protocol_target("etm3", etm3, [] { return etm3_samples(false); }),
          protocol_target("ptm", etm3, [] { return etm3_samples(true); }),
          protocol_target("mtb", {{"POSITION"}, {"MASTER"}, {"PC"}}, mtb_samples),
          protocol_target("stm", {}, stm_samples),
          protocol_target("itm", {{"ITMTCR"}}, itm_samples),
          protocol_target("pt", pt, pt_samples),
          protocol_target("bts", bts, bts_samples),
          protocol_target("ttrace", {}, ttrace_samples)};
}

}  // namespace unspool::fuzz
