#include <elf.h>
#include <fmt/core.h>
#include <zstd.h>

#include "archive.h"
#include "encoders/bts_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/perf_writer.h"
#include "encoders/pt_encoder.h"
#include "programs.h"
#include "seeds.h"

namespace unspool::fuzz {
namespace {

using test::Packed;
using test::PerfTraceUnit;
using test::PerfWriter;

constexpr uint64_t kKernelText = 0xffffffff81000000;

Seed as_file(const Seed& file) { return Archive{"input perf.data"}.add("perf.data", file).pack(); }

Seed user_pt(uint64_t time) {
  return test::encode_pt(x86_program().run(time, 120, 0), {.psb_period = 128,
                                                           .untraced_from = x86_program().kernel(),
                                                           .tsc = true,
                                                           .start_time = time});
}

// One thread runs on CPU 0, and another that it starts on CPU 1.
PerfWriter two_threads(PerfWriter perf, const std::string& program, const Seed& first,
                       const Seed& second, uint64_t flags = 0) {
  const uint64_t base = program == "/x86" ? x86_program().base() : 0x10000;
  perf.at(0, 0, 7, 7).comm("app", true).mmap(base, 0x30000, 0x1000, program);
  perf.at(50, 0, 7, 7).fork(7, 8).itrace_start().switch_in();
  perf.at(900'000, 0, 7, 7).switch_out().trace(first, flags);
  perf.at(950'000, 1, 7, 8).itrace_start().switch_in();
  perf.at(2'000'000, 1, 7, 8).switch_out().trace(second, flags).fork(9, 9).exit();
  return perf;
}

PerfWriter pt_recording(const test::PerfOptions& options = {}) {
  return two_threads(PerfWriter(options).intel_pt(options.timed), "/x86", user_pt(1000),
                     user_pt(1'000'000));
}

std::vector<PerfTraceUnit> trace_units(bool ete) {
  const Settings registers = test::Etm4Options{.ete = ete, .timestamps = true}.settings();
  std::vector<PerfTraceUnit> units;
  for (const uint64_t id : {0x10, 0x12}) {
    PerfTraceUnit unit{ete ? PerfTraceUnit::kEte : PerfTraceUnit::kEtm4};
    for (const char* name :
         {"TRCCONFIGR", "TRCTRACEIDR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8", "TRCAUTHSTATUS"})
      unit.parameters.push_back(registers.number(name).value_or(id));
    if (ete) unit.parameters.push_back(*registers.number("TRCDEVARCH"));
    unit.parameters.push_back(1);
    units.push_back(unit);
  }
  return units;
}

// A zstd frame that stores `bytes` as they are, so that a change to one is a change to the trace.
Seed as_zstd(const Seed& bytes) {
  Packed frame;
  frame.u32(ZSTD_MAGICNUMBER).u16(0x3800).number(bytes.size() << 3 | 1, 3).raw(bytes);
  return test::aligned_zstd(frame.bytes);
}

// A function is loaded, and then moved.
Seed jitdump() {
  const Bytes code = Bytes(x86_program().code()).first(64);
  Packed dump;
  dump.u32(0x4a695444).u32(1).u32(40).u32(EM_X86_64).u32(0).u32(7).u64(0).u64(1);
  dump.u32(0).u32(56 + 8 + code.size()).u64(10).u32(7).u32(7).u64(0x400000).u64(0x400000);
  dump.u64(code.size()).u64(1).text("jitted").raw(code);
  dump.u32(1).u32(64).u64(2000).u32(7).u32(7).u64(0).u64(0x400000).u64(0x500000).u64(64).u64(1);
  return dump.bytes;
}

}  // namespace

Seeds perf_intel_seeds() {
  const Seed bts = test::encode_bts(x86_program().run(1, 40, 0));
  return {
      as_file(pt_recording().build_id("/x86", "3e00000000000000").file()),
      as_file(pt_recording().file(true)), as_file(pt_recording({.snapshots = true}).pipe()),
      as_file(pt_recording({.per_cpu = false, .timed = false}).file()),
      as_file(two_threads(PerfWriter({.per_cpu = false}).intel_bts(), "/x86", bts, bts).file())};
}

Seeds perf_coresight_seeds() {
  constexpr uint64_t kRawFormat = 0x100;
  constexpr uint32_t kSimpleperfOwn = 32769;
  const auto begin = [](unsigned version, bool ete, bool snapshots) {
    PerfWriter perf({.snapshots = snapshots, .architecture = "aarch64"});
    perf.coresight(version, trace_units(ete));
    if (version == 2) perf.at(0, 0, 7, 7).hardware_id(0x10).at(0, 1, 7, 7).hardware_id(0x12);
    return perf;
  };
  const Seed raw = etm4_trace();
  const Seed first = test::framed(0x10, raw);
  const Seed second = test::framed(0x12, raw);
  PerfWriter simpleperf({.architecture = "aarch64", .simpleperf = true});
  simpleperf.coresight(1, trace_units(false)).record(kSimpleperfOwn, 0, {});
  return {as_file(two_threads(simpleperf, "/a64", as_zstd(first), second).file(true)),
          as_file(two_threads(begin(1, false, false), "/a64", first, second).file()),
          as_file(two_threads(begin(2, false, true), "/a64", first, second).pipe()),
          as_file(two_threads(begin(2, true, false), "/a64", raw, raw, kRawFormat).file())};
}

Seeds perf_directory_seeds() {
  PerfWriter kernel = pt_recording({.kernel = true});
  kernel.at(0, 0, -1, -1).kernel_mmap(kKernelText, 0x1000, kKernelText, "[kernel.kallsyms]_text");
  kernel.kernel_mmap(kKernelText + 0x10000, 0x1000, 0, "[module]");
  kernel.at(500, 0, 7, 7).text_poke(kKernelText + 1, Seed{0x90}, Seed{0xcc});
  const Seed kcore = ElfSeed{EM_X86_64, {kKernelText, Seed(32, 0x90)}, 64}.bytes();

  constexpr uint32_t kLost = 2;
  constexpr uint32_t kKsymbol = 17;
  kernel.record(kKsymbol, 0, Packed().u64(kKernelText + 0x20000).u32(64).u16(1).u16(0).text("bpf"));
  kernel.record(kLost, 0, Packed().u64(1).u64(3));

  PerfWriter jit = pt_recording();
  jit.at(60, 0, 7, 7).mmap(0x7000'0000, 0x1000, 0, "/jit/jit-7.dump");
  jit.at(70, 0, 9, 9).mmap(0x400000, 0x1000, 0, "//anon");
  return {Archive()
              .add("data", kernel.file())
              .add("kcore_dir/kcore", kcore)
              .add("kcore_dir/kallsyms", "ffffffff81000000 T _text\nffffffff81000010 t f\t[m]\n")
              .pack(),
          Archive{"elf vmlinux"}.add("data", kernel.file()).add("vmlinux", kcore).pack(),
          Archive()
              .add("data", jit.file())
              .add("jit-7.dump", jitdump())
              .add("perf-9.map", "400000 20 first one\r\n0x400020 10 second\n")
              .pack()};
}

Seeds perf_parts_seeds() {
  const PerfWriter perf = pt_recording();
  const std::string options = fmt::format(
      "input trace\nsideband events\nset SAMPLE_TYPE {}\nset TIME_SHIFT 1\nset TIME_MULT 1\n"
      "set TIME_ZERO {}",
      perf.sample_type(), PerfWriter::kTimeZero);
  return {Archive{options}.add("trace", user_pt(1000)).add("events", perf.sideband()).pack(),
          Archive()
              .add("perf.data-aux-idx0.bin", user_pt(1000))
              .add("perf.data-sideband-cpu0.pevent", perf.sideband())
              .pack()};
}

}  // namespace unspool::fuzz
