#include <fmt/core.h>

#include "archive.h"
#include "encoders/bts_encoder.h"
#include "encoders/perf_writer.h"
#include "encoders/pt_packets.h"
#include "programs.h"
#include "seeds.h"

namespace unspool::fuzz {
namespace {

constexpr const char* kWithX86 = "input trace\nelf ../x86\n";

std::vector<test::X86Step> short_path() { return x86_program().run(1, 60, 0); }

// A PERF_RECORD_SWITCH_CPU_WIDE.
Seed switch_to(uint32_t pid, uint32_t tid, uint64_t time) {
  return test::Packed().u32(15).u16(0).u16(32).u64(0).u32(pid).u32(tid).u64(time).bytes;
}

}  // namespace

Seeds bare_intel_seeds() {
  const std::string options = kWithX86;
  return {Archive{options + "set HEAD 48\nset CPU 6/85/4"}.add("trace", pt_trace()).pack(),
          Archive{"input trace\nraw code 0x400000"}
              .add("trace", pt_trace())
              .add("code", Bytes(x86_program().code()).first(256))
              .pack(),
          Archive{options + "protocol bts\nset HEAD 48"}
              .add("trace", test::encode_bts(short_path()))
              .pack()};
}

Seeds btrace_seeds() {
  std::vector<bts::CodeBlock> blocks = test::blocks_of(short_path());
  const std::string whole = test::btrace_xml(blocks);
  blocks.front().begin = 0;
  return {Archive{kWithX86}.add("trace", whole).pack(),
          Archive{kWithX86}.add("trace", "log\r\n" + whole + test::btrace_xml(blocks)).pack(),
          Archive{kWithX86}.add("trace", test::btrace_pt_xml(pt_trace())).pack()};
}

Seeds lldb_seeds() {
  const std::string by_thread = R"({"type": "intel-pt",
"cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4}, "cpus": null,
"processes": [{"pid": 5, "triple": "x86_64-*-linux", "threads": [{"tid": 7, "iptTrace": "7.pt"}],
"modules": [{"systemPath": "/x86", "file": "../x86", "loadAddress": "0x400000",
"uuid": "3E000000-00000000"}]}]})";
  const std::string by_cpu = R"({"type": "intel-pt",
"cpus": [{"id": 3, "iptTrace": "7.pt", "contextSwitchTrace": "switches"}],
"tscPerfZeroConversion": {"timeMult": 8, "timeShift": 3, "timeZero": "100"},
"processes": [{"pid": 5, "threads": [], "modules": [{"systemPath": "/x86", "loadAddress": 4194304}]},
{"pid": 6, "threads": [], "modules": []}]})";
  const std::string kernel = R"({"type": "intel-pt", "cpus": [{"id": 0, "iptTrace": "7.pt"}],
"kernel": {"file": "../x86", "loadAddress": "0x400000"}})";
  Seeds seeds;
  for (const std::string& json : {by_thread, by_cpu, kernel}) {
    seeds.push_back(Archive()
                        .add("trace.json", json)
                        .add("switches", switch_to(5, 5, 100) + switch_to(6, 6, 1'000'500))
                        .add("7.pt", pt_trace())
                        .pack());
  }
  return seeds;
}

Seeds simple_pt_seeds() {
  const Seed trace = test::PtPackets().psb().pip(0xa000).psbend().bytes() + pt_trace();
  return {Archive()
              .add("ptout.sideband",
                   "meta family 6\nmeta model 94\nmeta mtc_freq 2\nmeta tsc_ratio 2 292\n# mine\n"
                   "1.5 40 a000 400000 4096 1000\t/x86\n1.6 41 c000 500000 0\t/a64\n")
              .add("ptout.cpuid", "Family: 6\r\nStepping: 3\nMax non Turbo Ratio: 30\n")
              .add("ptout.0", trace)
              .pack()};
}

}  // namespace unspool::fuzz
