// QEMU's forms, and PowerVR's.
#include <fmt/format.h>

#include "archive.h"
#include "encoders/etrace_writer.h"
#include "encoders/perf_writer.h"
#include "encoders/ttrace_writer.h"
#include "programs.h"
#include "protocol/etrace/record_format.h"
#include "seeds.h"

namespace unspool::fuzz {
namespace {

using test::Packed;
using test::RanBlock;

template <typename Contents>
Seed lone_file(const std::string& options, const Contents& contents) {
  return Archive{"input trace\n" + options}.add("trace", contents).pack();
}

// The start of the path through the A64 program.
std::vector<RanBlock> ran_blocks() {
  std::vector<RanBlock> blocks;
  bool open = false;
  for (const test::ArmStep& step : arm_path(test::ArmCode::kA64)) {
    if (!step.is_exception()) {
      if (!open) blocks.push_back({step.address, 0, 3});
      blocks.back().end = step.address + step.size;
    }
    open = !step.is_exception() && !is_branch(step.kind);
  }
  blocks.resize(std::min<size_t>(blocks.size(), 16));
  return blocks;
}

Bytes code_of(const RanBlock& block) {
  for (const auto& [address, bytes] : arm_program(test::ArmCode::kA64).code()) {
    if (block.start - address < bytes.size())
      return Bytes(bytes).subspan(block.start - address, block.end - block.start);
  }
  return {};
}

test::TtraceRing ring_after(uint32_t kicks) {
  test::TtraceDriver driver;
  test::TtraceRing ring;
  for (uint32_t i = 0; i < kicks; ++i) ring.write(driver.kick(1 + i % 3, i, i));
  return ring;
}

}  // namespace

Seeds etrace_seeds() {
  test::EtraceWriter with_code;
  with_code.begin();
  for (const RanBlock& block : ran_blocks()) with_code.tb(block.start, code_of(block));
  with_code.exec(ran_blocks(), 0, 5).note(9, "note\n").mem(10, 0x2000, 1, 4, true);
  with_code.event(11, 0, "uart", "irq", 1, 0).old_event(12, 1, "uart", "irq", 0).unknown(99, 4);
  return {lone_file("", with_code.exec(ran_blocks(), 1, 20).bytes),
          lone_file("elf ../a64", test::EtraceWriter().begin().exec(ran_blocks()).bytes),
          lone_file("elf ../a64", test::EtraceWriter(32, true).begin().exec(ran_blocks()).bytes)};
}

Seeds qemu_log_seeds() {
  std::string log;
  for (const RanBlock& block : ran_blocks()) {
    log += fmt::format(
        "----------------\nIN: main\n{0:#010x}:\nOBJD-T: {1:02x}\n\n"
        "Trace 0: {2:#x} [00000000/{0:016x}/00000000/00000200] main\n",
        block.start, fmt::join(code_of(block), ""), 0x7f00'0000 + block.start);
  }
  const std::string thumb =
      "IN: loop\n0x00001000:  3801       subs     r0, #1\n0x00001002:  f47f affd  bne.w #0x1000\n\n"
      "Trace 0: 0x7f00 [00000000/00001000/00000000/00000200] loop\r\n"
      "Trace 1: 0x7f00 [00000000/00001000/00000000/00000200]\n"
      "cpu_io_recompile: rewound execution of TB to 00001002\n"
      "Trace 0: 0x7f00 [00000000/00001000/00000000/00000200]\n"
      "Stopped execution of TB chain before 0x7f00 [00001000]\n";
  return {lone_file("elf ../a64", log), lone_file("set ISA a64", log), lone_file("", thumb)};
}

Seeds simpletrace_seeds() {
  const std::string_view name = "tb_enter_exec";
  Packed file;
  file.u64(UINT64_MAX).u64(0xf2b177cb0aa429b4).u64(4);
  file.u64(0).u64(1).u32(name.size()).raw(as_bytes(name)).u64(0).u64(2).u32(1).number('x', 1);
  uint64_t time = 0;
  for (const RanBlock& block : ran_blocks())
    file.u64(1).u64(1).u64(++time).u32(48).u32(7).u64(0).u64(block.start).u64(block.end);
  file.u64(1).u64(2).u64(time).u32(24).u32(7);
  return {lone_file("elf ../a64", file.bytes)};
}

Seeds address_list_seeds() {
  std::string arm = "\xef\xbb\xbf# a run\r\n";
  for (const uint64_t address : test::addresses(arm_path(test::ArmCode::kMProfile)))
    if (arm.size() < 600) arm += fmt::format("{:#x}: text\r\n", address);
  std::string x86;
  for (const uint64_t address : test::addresses_of(x86_program().run(1, 80, 30)))
    x86 += fmt::format("{:x}\n", address);
  return {lone_file("elf ../t32", arm), lone_file("elf ../x86", x86),
          lone_file("elf ../x86\nprotocol ascii-hex-le32", x86)};
}

Seeds record_seeds() {
  Packed header;
  header.raw(as_bytes(RECORD_MAGIC)).u32(kRecordVersion).u32(0).text("aarch64", 24);
  header.bytes.resize(offsetof(RecordHeader, size));
  header.u64(0).u32(99).u32(1).u32(0).u32(11);

  const auto chunk = [](RecordChunkKind kind, RecordState state) {
    return Packed().u32(kind).u32(kRecordAlignment).u32(1).u32(state).u32(1).u32(7).u32(4).u32(0);
  };
  Packed items = chunk(kChunkOfItems, kStateExited);
  uint32_t id = 0;
  const auto item = [&](RecordItemKind kind, Packed body) {
    body.bytes.resize((body.bytes.size() + 7) / 8 * 8);
    items.u16(kind).u16(sizeof(RecordItem) + body.bytes.size()).u32(++id).raw(body.bytes);
  };
  item(kItemProcess, Packed().u32(7).u32(0));
  item(kItemProgram, Packed().raw(Seed(64)).text("/a64"));
  item(kItemMapping, Packed().u64(0x10000).u64(0x40000).u64(0x1000).raw(Seed(40)).text("/a64"));
  item(kItemHandler, Packed().u64(0x10000 + 23 * 0x2000).u64(10));
  const uint32_t first = id + 1;
  for (const RanBlock& block : ran_blocks()) {
    const Bytes code = code_of(block);
    Packed body = Packed().u64(block.start).u16(code.size()).u16(code.size() / 4).u32(id + 2);
    item(kItemBlock, body.raw(Seed(4 * (kRecordSuccessors - 1))).raw(code));
  }

  Packed flow = chunk(kChunkOfFlow, kStateRunning);
  for (int round = 0; round < 2; ++round) {
    flow.raw(as_bytes(RECORD_SYNC)).u32(id).number(kTokenBlock, 1).u32(first).number(0x40, 1);
    flow.number(kTokenSuccessor, 1).number(kTokenLeft, 1).u16(0);
    flow.number(kTokenShortBlock | first, 1).u16(0).number(kTokenSystemCall, 1).u32(64);
  }
  Archive archive{"input trace"};
  return {archive.add("", header.bytes).add("", items.bytes).add("", flow.bytes).add("", "").pack(),
          archive.add("", flow.bytes).pack()};
}

Seeds powervr_log_seeds() {
  Seeds seeds;
  for (const bool old : {false, true}) {
    std::string log;
    for (const uint32_t kicks : {1, 2}) {
      for (const std::string& line : ring_after(kicks).printed(812, old))
        log += (old ? "<6>[   12.345678] " : "") + line + "\n";
    }
    seeds.push_back(lone_file("", log));
  }
  std::string utf16 = "\xff\xfe";
  for (const std::string& line : ring_after(1).printed(812)) {
    for (const char letter : "\x1b[32m" + line + "\r\n") utf16 += {letter, 0};
  }
  seeds.push_back(lone_file("", utf16));
  return seeds;
}

Seeds powervr_ring_seeds() {
  return {lone_file("", ring_after(2).image()),
          lone_file("protocol ttrace", test::ttrace_stream(test::TtraceDriver().kick(1, 0, 0))),
          lone_file("protocol ttrace\nset PID 7", ring_after(30).image())};
}

}  // namespace unspool::fuzz
