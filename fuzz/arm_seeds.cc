#include <fmt/core.h>

#include "archive.h"
#include "encoders/etm3_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/itm_encoder.h"
#include "encoders/stm_encoder.h"
#include "programs.h"
#include "seeds.h"

namespace unspool::fuzz {
namespace {

// Under the trace IDs 0x10 and 0x11, by turns.
Seed interleaved(const Seed& first, const Seed& second, bool barrier = false) {
  constexpr size_t kTurn = 37;
  test::FrameEncoder frames;
  for (size_t at = 0; at < std::max(first.size(), second.size()); at += kTurn) {
    for (const Seed* trace : {&first, &second}) {
      if (at >= trace->size()) continue;
      frames.add(trace == &first ? 0x10 : 0x11,
                 Bytes(*trace).subspan(at, std::min(kTurn, trace->size() - at)));
    }
    if (barrier && at == 4 * kTurn) frames.barrier();
  }
  return frames.finish();
}

Seed itm_trace() {
  return test::synthetic_itm(200, 1, true, [](const Element&) {});
}

Seed stm_trace() {
  return test::synthetic_stm(200, 1, false, [](const Element&) {});
}

// Of a core, its trace unit with the ID 0x10, and a stimulus source with 0x11.
Archive snapshot_of(const std::string& core, const std::string& unit, const std::string& stimulus,
                    const std::string& buffer) {
  Archive archive;
  archive.add("snapshot.ini",
              "[snapshot]\nversion=1.0\n[device_list]\ndevice0=core.ini\ndevice1=unit.ini\n"
              "device2=stimulus.ini\n[trace]\nmetadata=trace.ini\n[timestamp]\nfrequency=1000\n");
  archive.add("core.ini", "[device]\nname=cpu_0\nclass=core\nlocation=address:0x1000\n" + core);
  archive.add("unit.ini",
              "\xef\xbb\xbf; saved\r\n[device]\r\nname=unit\nclass=trace_source\n" + unit);
  archive.add("stimulus.ini", "[device]\nname=stimulus\nclass=trace_source\n" + stimulus);
  archive.add("trace.ini",
              "[trace_buffers]\nbuffers=buffer0\n[source_buffers]\nunit=ETB\nstimulus=ETB\n"
              "[core_trace_sources]\ncpu_0=unit\n[buffer0]\nname=ETB\n" +
                  buffer);
  return archive;
}

}  // namespace

Seeds frame_seeds() {
  const std::string etm4 = "input trace\nelf ../a64\nprotocol etm4\n";
  const Seed frames = interleaved(etm4_trace(), etm4_trace(), true);
  const Seed port = test::with_port_syncs(interleaved(etm4_trace(), {}), 4, 11);
  const Seed swo = interleaved(itm_trace(), stm_trace());
  const auto bare = [](const std::string& options, const Seed& trace) {
    return Archive{options}.add("trace", trace).pack();
  };
  return {bare(etm4, frames),
          bare(etm4 + "framing memory\ntrace-id 0x11", frames),
          bare(etm4, port),
          bare(etm4 + "framing tpiu", port),
          bare(etm4 + "framing dstream", test::in_dstream_blocks(port)),
          bare(etm4 + "framing none\nset TRCIDR8 0", etm4_trace()),
          bare("input trace\nprotocol itm", test::with_port_syncs(swo, 8)),
          bare("input trace\nprotocol itm\nframing unsynced", swo),
          bare("input trace\nprotocol stm\nframing memory", swo)};
}

Seeds snapshot_seeds() {
  std::string etm4 = "type=ETM4\n[regs]\nTRCTRACEIDR(id:0x10,size:32)=0x10\n";
  for (const auto& [name, value] : test::Etm4Options{.timestamps = true}.registers())
    etm4 += fmt::format("{}={:#x}\n", name, value);
  const test::Etm3Options m4{.m_profile = true, .alternative_branches = true};
  std::string etm3 = "type=ETM3.5\n[regs]\nETMTRACEIDR=0x10\n";
  for (const auto& [name, value] : m4.registers())
    if (name != "ETMTRACEIDR") etm3 += fmt::format("{}={}\n", name, value);

  const std::string a64 =
      "type=Cortex-A53\n[dump0]\nfile=../a64\naddress=0x10000\noffset=0x1000\nlength=0x2f000\n"
      "[dump1]\nfile=more.bin\nspace=EL2\naddress=0x10000\n";
  const std::string stm = "type=STM\n[regs]\nSTMTCSR=0x110007\n";
  const std::string itm = "type=ITM\n[regs]\nITMTCR=0x110007\n";
  const Seed frames = interleaved(etm4_trace(), stm_trace());
  const Seed& more = arm_program(test::ArmCode::kA64).code().front().bytes;
  const Seed m4_frames =
      interleaved(test::encode_etm3(arm_path(test::ArmCode::kMProfile), m4), itm_trace());
  return {snapshot_of(a64, etm4, stm, "file=1.bin,2.bin\nformat=coresight\n")
              .add("more.bin", more)
              .add("1.bin", Bytes(frames).first(64))
              .add("2.bin", Bytes(frames).subspan(64))
              .pack(),
          snapshot_of(a64, etm4, stm, "file=1.bin\nformat=dstream_coresight\n")
              .add("1.bin", test::in_dstream_blocks(test::with_port_syncs(frames, 4)))
              .pack(),
          snapshot_of("type=Cortex-M4\n[dump0]\nfile=../t32\naddress=0x10000\n", etm3, itm,
                      "file=1.bin\nformat=coresight\n")
              .add("1.bin", m4_frames)
              .pack()};
}

}  // namespace unspool::fuzz
