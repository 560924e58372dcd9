#include "damage/subjects.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "capture/stored.h"
#include "encoders/bts_encoder.h"
#include "encoders/etm3_encoder.h"
#include "encoders/etm4_encoder.h"
#include "encoders/etrace_writer.h"
#include "encoders/frames.h"
#include "encoders/itm_encoder.h"
#include "encoders/linux_run.h"
#include "encoders/pt_encoder.h"
#include "encoders/stm_encoder.h"
#include "encoders/ttrace_writer.h"
#include "protocol/etrace/record_format.h"
#include "protocol/registry.h"
#include "support/files.h"

namespace unspool::test {
namespace {

using Trace = std::vector<uint8_t>;

void append(Trace& trace, Bytes more) { trace.insert(trace.end(), more.begin(), more.end()); }

template <typename Plain>
void append_plain(Trace& trace, const Plain& value) {
  append(trace, Bytes(reinterpret_cast<const uint8_t*>(&value), sizeof value));
}

Settings settings_from(const Registers& registers) {
  Settings settings;
  for (const auto& [name, value] : registers) settings.set(name, value);
  return settings;
}

Subject bare(std::string_view name, const Settings& settings, Trace trace,
             const std::vector<CodeAt>& code = {}) {
  const auto protocol = protocol_type(name).make(settings, std::make_shared<Sideband>());
  return {std::move(trace),
          [=](Trace bytes) { return make_capture(protocol, std::move(bytes), code); }};
}

// Opened as a file is.
Subject stored(OpenOptions options, Trace trace, const std::vector<CodeAt>& code, size_t header) {
  const auto directory = std::make_shared<TempDir>();
  for (const CodeAt& piece : code)
    options.raws.push_back(
        {directory->write(std::to_string(piece.address), piece.bytes), piece.address});
  return {std::move(trace),
          [directory, options](Trace bytes) {
            return Capture(open_stored({"trace", false, Buffer(std::move(bytes))}, options));
          },
          header};
}

template <bool kEte>
Subject etm4(uint32_t seed) {
  const auto kind = static_cast<ArmCode>(seed % (kEte ? 4 : 5));
  const Etm4Options options{.ete = kEte,
                            .m_profile = kind == ArmCode::kMProfile,
                            .return_stack = bit(seed, 0),
                            .branch_broadcast = seed % 7 == 3,
                            .cycle_counts = bit(seed, 1),
                            .timestamps = bit(seed, 2),
                            .context_ids = kind != ArmCode::kMProfile && bit(seed, 3),
                            .implied_targets = bit(seed, 4),
                            .speculation = seed % 3 == 2 ? 1 + seed % 8 : 0,
                            .sync_period = 100,
                            .seed = seed};
  const ArmProgram program(kind, seed);
  Subject subject = bare(options.protocol(), options.settings(),
                         encode_etm4(program.run(seed, {.steps = 700}), options), program.code());
  // An exception's address is listed as a packet of its own, and speculation can be cancelled.
  subject.unsettled = options.speculation == 0 ? 1 : 8 + 6 * options.speculation;
  return subject;
}

template <bool kPtm>
Subject etm3(uint32_t seed) {
  const Etm3Options options{.ptm = kPtm,
                            .cycle_accurate = bit(seed, 0),
                            .broadcast = bit(seed, 1),
                            .timestamps = bit(seed, 2),
                            .sync_period = 100,
                            .return_stack = kPtm && bit(seed, 3),
                            .m_profile = !kPtm && seed % 3 == 0,
                            .alternative_branches = !kPtm && bit(seed, 3),
                            .cancels = true};
  const ArmProgram program(options.m_profile ? ArmCode::kMProfile : ArmCode::kInterworking, seed);
  Subject subject = bare(options.protocol(), settings_from(options.registers()),
                         encode_etm3(program.run(seed, {.steps = 600}), options), program.code());
  subject.unsettled = kPtm ? 0 : 8;  // an exception can cancel the latest instruction
  return subject;
}

// PTM in formatter frames, from memory or from a trace port.
template <bool kPort>
Subject frames(uint32_t seed) {
  const Etm3Options unit{.ptm = true, .cycle_accurate = bit(seed, 0), .sync_period = 100};
  const ArmProgram program(ArmCode::kInterworking, seed);
  FrameEncoder encoder(2);
  encoder.add(0x10, encode_etm3(program.run(seed, {.steps = 900}), unit));
  const Trace memory = encoder.finish();
  const OpenOptions options{.selection = {.trace_id = 0x10},
                            .protocol = "ptm",
                            .framing = kPort ? "tpiu" : "memory",
                            .settings = unit.registers()};
  Subject subject = stored(options, kPort ? with_port_syncs(memory, 2, seed % 3 * 5) : memory,
                           program.code(), 160);
  subject.unsettled = kPort ? 48 : 16;  // a frame's last byte holds bits of the others
  return subject;
}

Subject mtb(uint32_t seed) {
  const ArmProgram program(ArmCode::kMProfile, seed);
  const MtbDump dump = encode_mtb(program.run(seed, {.steps = 400}), 4096);
  const Trace used(dump.ram.begin(), dump.ram.begin() + dump.position);
  Subject subject = bare("mtb", Settings(), used, program.code());
  subject.unsettled = 1;
  return subject;
}

Subject pt(uint32_t seed) {
  const X86Program program(seed);
  const PtOptions options = varied_pt_options(seed, program, 100);
  return bare("pt", Settings(), encode_pt(program.run(seed, 900), options),
              {{program.base(), program.code()}});
}

Subject bts(uint32_t seed) {
  const LinuxRun run(seed, 400);
  return bare("bts", Settings(),
              encode_bts(run.steps, 64, bit(seed, 0) ? LinuxRun::kKernel : UINT64_MAX), run.code);
}

// Each synthetic stream starts with a sync.
template <bool kStm>
Subject stimulus(uint32_t seed) {
  Trace trace;
  for (uint32_t part = 0; part < 6; ++part) {
    append(trace, (kStm ? synthetic_stm : synthetic_itm)(
                      100, 6 * seed + part, !kStm || bit(seed, 0), [](const auto&) {}));
  }
  return bare(kStm ? "stm" : "itm", Settings(), trace);
}

Subject ttrace(uint32_t seed) {
  TtraceDriver driver;
  Trace trace;
  for (uint32_t kick = 0; kick < 3; ++kick)
    append(trace, ttrace_stream(driver.kick(1 + (seed + kick) % 3, seed + kick + 1, seed + kick)));
  return bare("ttrace", Settings(), trace);
}

// An AArch64 run as QEMU sees it: blocks that end at branches.
struct GuestRun {
  explicit GuestRun(uint32_t seed)
      : program(ArmCode::kA64, seed),
        path(program.run(seed, {.steps = 300, .steps_per_exception = 0})) {
    bool open = false;
    for (const ArmStep& step : path) {
      if (!open) blocks.push_back({step.address, step.address});
      blocks.back().end += step.size;
      open = !is_branch(step.kind);
    }
  }

  [[nodiscard]] Bytes code(const RanBlock& block) const {
    const auto piece = std::ranges::find_if(program.code(), [&](const CodeAt& each) {
      return block.start - each.address < each.bytes.size();
    });
    return Bytes(piece->bytes).subspan(block.start - piece->address, block.end - block.start);
  }
  [[nodiscard]] Subject subject(const char* protocol, Trace trace, size_t header) const {
    Subject result = stored({.protocol = protocol, .settings = {{"ISA", "a64"}}}, std::move(trace),
                            program.code(), header);
    result.unsettled = 2;  // only the next block tells how one ended
    return result;
  }

  ArmProgram program;
  ArmPath path;
  std::vector<RanBlock> blocks;
};

Subject etrace(uint32_t seed) {
  const GuestRun run(seed);
  EtraceWriter writer(bit(seed, 0) ? 32 : 64, bit(seed, 1));
  const size_t header = writer.begin().bytes.size();
  for (auto block = run.blocks.begin(); run.blocks.end() - block >= 8; block += 8)
    writer.exec({block, block + 8});
  Subject subject = run.subject("etrace", writer.bytes, header + 64);
  subject.unsettled += 10;  // each entry is listed, but an EXEC of the wrong length goes as a whole
  return subject;
}

Subject qemu_log(uint32_t seed) {
  const GuestRun run(seed);
  std::string text;
  for (const RanBlock& block : run.blocks) {
    // Each is translated afresh, since a damaged listing holds for as long as its block does.
    text += "----------------\nIN: \n";
    for (uint64_t at = block.start; at < block.end; at += 4)
      text += fmt::format("{:#010x}:  {:08x}  op\n", at, load_all(run.code({at, at + 4})));
    text += "\n";
    text += fmt::format("Trace 0: {:#x} [00000000/{:016x}/00000000/00000200] \n", block.start << 8,
                        block.start);
  }
  return run.subject("qemu-log", {text.begin(), text.end()}, 400);
}

Subject qemu_simple(uint32_t seed) {
  constexpr std::string_view kEvent = "tb_enter_exec";
  const GuestRun run(seed);
  Trace trace;
  append_plain(trace, std::array<uint64_t, 5>{UINT64_MAX, 0xf2b177cb0aa429b4, 4, 0, 7});
  append_plain(trace, uint32_t{kEvent.size()});
  append(trace, as_bytes(kEvent));
  const size_t header = trace.size();
  for (const RanBlock& block : run.blocks)
    append_plain(trace, std::array<uint64_t, 7>{1, 7, trace.size(), 48, 0, block.start, block.end});
  return run.subject("qemu-simple", trace, header);
}

Subject ascii_hex(uint32_t seed) {
  const GuestRun run(seed);
  std::string text;
  for (const ArmStep& step : run.path) text += fmt::format("{:x}\n", step.address);
  return run.subject("ascii-hex", {text.begin(), text.end()}, 1);
}

// The trace is a thread's flow, which is put into a file with the blocks that it names.
Subject recording(uint32_t seed) {
  constexpr uint32_t kChunkSize = 4 * kRecordAlignment;
  const GuestRun run(seed);
  Trace file;
  RecordHeader header{.version = kRecordVersion, .system = 1, .target = "aarch64"};
  std::copy_n(RECORD_MAGIC, sizeof header.magic, header.magic);
  append_plain(file, header);
  file.resize(kRecordAlignment);
  append_plain(file, RecordChunk{kChunkOfItems, kChunkSize, 1, kStateExited});
  append_plain(file, RecordProcess{{kItemProcess, sizeof(RecordProcess), 1}, 100});

  Trace flow;
  std::map<std::pair<uint64_t, uint64_t>, uint32_t> ids;
  for (size_t i = 0; i < run.blocks.size(); ++i) {
    const RanBlock& block = run.blocks[i];
    const auto [entry, is_new] = ids.try_emplace({block.start, block.end}, ids.size() + 2);
    if (is_new) {
      const auto size = static_cast<uint16_t>(block.end - block.start);
      const auto whole = static_cast<uint16_t>((sizeof(RecordBlock) + size + 7) & ~7U);
      const size_t end = file.size() + whole;
      append_plain(file, RecordBlock{{kItemBlock, whole, entry->second},
                                     block.start,
                                     size,
                                     static_cast<uint16_t>(size / 4)});
      append(file, run.code(block));
      file.resize(end);
    }
    if (i % 12 == 0) {
      append(flow, as_bytes(RECORD_SYNC));
      append_plain(flow, static_cast<uint32_t>(ids.size() + 1));
    }
    flow.push_back(kTokenBlock);
    append_plain(flow, entry->second);
  }
  file.resize(kRecordAlignment + kChunkSize);
  append_plain(file, RecordChunk{kChunkOfFlow, kRecordAlignment, 1, kStateInKernel, 1});
  return {flow,
          [file](const Trace& bytes) {
            Trace whole = file;
            append(whole, bytes);
            whole.resize(2 * kRecordAlignment + kChunkSize);
            return Capture(open_stored({"trace", false, Buffer(std::move(whole))}, {}));
          },
          1, 2};
}

constexpr DamageRow kRows[] = {
    {"etm4", etm4<false>, "I_ASYNC", 16},
    {"ete", etm4<true>, "I_ASYNC", 16},
    {"etm3", etm3<false>, "A_SYNC", 16},
    {"ptm", etm3<true>, "ASYNC", 16},
    {"frames", frames<false>, "ASYNC", 80, 16},
    {"port", frames<true>, "ASYNC", 160},
    {"mtb", mtb},
    {"stm", stimulus<true>, "ASYNC", 16},
    {"itm", stimulus<false>, "ITM_ASYNC", 8},
    {"pt", pt, "psb", 16},
    {"bts", bts, "BRANCH", 48, 24, true},
    {"ttrace", ttrace},
    {"etrace", etrace, "BARRIER", 16},
    {"qemu_log", qemu_log, "TRACE", 80},
    {"qemu_simple", qemu_simple},
    {"ascii_hex", ascii_hex, "PC", 16},
    {"record", recording, "SYNC", 8},
};

}  // namespace

std::span<const DamageRow> damage_rows() { return kRows; }

}  // namespace unspool::test
