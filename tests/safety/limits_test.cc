// The limits of programs, captures and protocols.
#include <absl/strings/str_replace.h>
#include <elf.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include <cstring>
#include <fstream>
#include <functional>

#include "encoders/etm4_writer.h"
#include "encoders/etrace_writer.h"
#include "encoders/frames.h"
#include "encoders/itm_encoder.h"
#include "encoders/ttrace_writer.h"
#include "protocol/etrace/record_format.h"
#include "safety/limit.h"

namespace unspool::test {
namespace {

using namespace std::string_literals;
std::string text_of(Bytes bytes) { return std::string(as_text(bytes)); }

std::function<void(Dir)> adding(const char* file, const std::string& text, size_t count = 1) {
  return [=](Dir dir) { dir.write(file, read_file(dir / file) + repeated(count, text)); };
}

std::function<void(Dir)> huge(const char* file, const std::string& start = "") {
  return [=](Dir dir) { write_huge(dir, file, start); };
}

void change_program(Dir dir, std::vector<std::string> flags) {
  flags.insert(flags.begin(), "aarch64-linux-gnu-objcopy");
  flags.emplace_back("queens");
  output_of(flags, {.directory = dir.path()});
}

void claim_huge_debug_section(Dir dir) {
  change_program(dir, {"--compress-debug-sections=zlib"});
  std::string program = read_file(dir / "queens");
  const size_t header = program.find("\1\0\0\0\0\0\0\0\x65\4\0\0"s);
  ASSERT_NE(header, std::string::npos);
  program[header + offsetof(Elf64_Chdr, ch_size) + 4] = 1;
  dir.write("queens", program);
}

template <typename Number>
void overwrite(std::string& bytes, uint64_t at, Number value) {
  std::memcpy(&bytes[at], &value, sizeof value);
}

// `change` is given the program and the offset of its section headers.
std::function<void(Dir)> huge_program(void (*change)(std::string&, uint64_t)) {
  return [=](Dir dir) {
    std::string program = read_file(dir / "queens");
    change(program, load<Elf64_Ehdr>(as_bytes(program).data()).e_shoff);
    write_huge(dir, "queens", program);
  };
}

void claim_many_sections(std::string& program, uint64_t sections) {
  overwrite(program, offsetof(Elf64_Ehdr, e_shnum), uint16_t{0});
  overwrite(program, sections + offsetof(Elf64_Shdr, sh_size), uint64_t{2} << 20);
}

void claim_many_segments(std::string& program, uint64_t sections) {
  overwrite(program, offsetof(Elf64_Ehdr, e_phnum), uint16_t{PN_XNUM});
  overwrite(program, sections + offsetof(Elf64_Shdr, sh_info), uint32_t{1} << 30);
}

void claim_many_symbols(std::string& program, uint64_t at) {
  while (load<Elf64_Shdr>(&as_bytes(program)[at]).sh_type != SHT_SYMTAB) at += sizeof(Elf64_Shdr);
  overwrite(program, at + offsetof(Elf64_Shdr, sh_size), uint64_t{48} << 30);
}

// A unit over all the code, with one lexical block inside another.
void nest_debug_entries(Dir dir) {
  constexpr size_t kDepth = 1'000'000;
  dir.write("abbrev", "\1\x11\1\x11\1\x12\7\0\0\2\x0b\1\0\0\0"s);
  Packed unit;
  unit.u32(25 + 2 * kDepth).u16(4).u32(0).number(8, 1).number(1, 1).u64(0x400000).u64(0x10000);
  dir.write("info", text_of(unit.bytes) + std::string(kDepth, 2) + std::string(kDepth + 1, 0));
  change_program(
      dir, {"--update-section", ".debug_abbrev=abbrev", "--update-section", ".debug_info=info"});
}

// Each parameter is a pair of the one before.
std::string doubling_symbol() {
  std::string symbol = "_Z1f1pIiiE";
  for (const char before : "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"s)
    symbol += fmt::format("S_IS{0}_S{0}_E", before);
  return symbol;
}

std::function<void(Dir)> renaming(const std::string& symbol) {
  return [=](Dir dir) { change_program(dir, {"--redefine-sym", "solve=" + symbol}); };
}

std::vector<LimitRow> program_rows() {
  const std::string long_symbol = "_Z1f" + repeated(30'000, "P") + "i";
  return {
      {"Sections",
       huge_program(claim_many_sections),
       {{"profile trace.bin --protocol etm4 --elf queens", "ELF"}}},
      {"Segments", huge_program(claim_many_segments), {{"info .", "queens"}}},
      {"Symbols", huge_program(claim_many_symbols), {{"profile .", "38,330 instructions"}}},
      {"CompressedDebugSections",
       claim_huge_debug_section,
       {{"coverage .", "would unpack to over 256 MiB"}}},
      {"NestedDebugEntries", nest_debug_entries, {{"decode . --source --last 9", "solve+0x98"}}},
      {"ALongSymbol",
       renaming(long_symbol),
       {{"profile . -f json", long_symbol}, {"report . -o page.html", ""}}},
      {"ASymbolThatDoubles",
       renaming(doubling_symbol()),
       {{"profile . -f json", doubling_symbol()}}},
      {"ASourceFile", huge("queens.c"), {{"decode . --source --last 9", "queens.c"}}},
      {"ASourceLine",
       writing("queens.c", "", "<" + repeated(100'000, "x") + "\n", 80),
       {{"decode . --source --last 9", "<" + repeated(199, "x") + "\n"}}},
      {"AnExcludeFile", huge("list"), {{"coverage . --exclude-from list", "over 16 MiB"}}}};
}

void share_dumps_widely(Dir dir) {
  std::string dumps;
  for (unsigned i = 0; i < 12'000; ++i)
    dumps += fmt::format("[dump]\nfile=queens\nlength=4\naddress={}\n", 8 * i);
  adding("cpu_0.ini", dumps)(dir);
  const std::string unit = read_file(dir / "etm_0.ini");
  std::string devices = "[device_list]\n";
  std::string buffers = "[source_buffers]\n";
  for (unsigned i = 0x11; i < 0x70; ++i) {
    const std::string name = fmt::format("ETM_{}", i);
    dir.write(name,
              absl::StrReplaceAll(unit, {{"ETM_0", name}, {"IDR=0x10", fmt::format("IDR={}", i)}}));
    devices += fmt::format("{0}={0}\n", name);
    buffers += name + "=ETB_0\n";
  }
  replace_in(dir, "snapshot.ini", "[device_list]\n", devices);
  replace_in(dir, "trace.ini", "[source_buffers]\n", buffers);
}

Etm4Writer etm4_at(uint64_t address) { return Etm4Writer().sync().trace_on().address(address, {}); }

void leave_packets_uncommitted(Dir dir) {
  Etm4Writer trace = etm4_at(0x1000).atoms("E");
  for (int i = 0; i < 100'000; ++i) trace.address(0x1000);
  dir.write("trace", trace.bytes());
}

std::vector<LimitRow> coresight_rows() {
  const std::string port_sync = "\xff\xff\xff\x7f";
  return {
      {"AnIniFile", huge("snapshot.ini"), {{"profile .", "larger than 16 MiB"}}},
      {"AnIniLine", adding("cpu_0.ini", "a", 70'000), {{"profile .", "longer than 65536 bytes"}}},
      {"Devices",
       [](Dir dir) {
         replace_in(dir, "snapshot.ini", "device0=cpu_0.ini\n",
                    repeated(4096, "device=cpu_0.ini\n"));
       },
       {{"profile .", "more than 4096 devices"}}},
      {"Buffers",
       [](Dir dir) { replace_in(dir, "trace.ini", "=buffer0", "=" + repeated(4097, "buffer0,")); },
       {{"profile .", "more than 4096 buffers"}}},
      {"DumpsLarge",
       adding("cpu_0.ini", "[dump]\na=1\n", 65'536),
       {{"profile .", "more than 65536 dumps"}}},
      {"DumpsSeenLarge", share_dumps_widely, {{"profile .", "more than 1048576 dumps in all"}}},
      {"FramesOutOfStepLarge",
       writing("trace", "", port_sync + "\x21\1", 1'100'000),
       {{"info trace --protocol etm4 --framing tpiu", "out of step more than 1048576 times"}}},
      {"SpeculationDepth", adding("etm_0.ini", "[regs]\nTRCIDR8=1025\n"), {{"profile .", "1024"}}},
      {"PacketsThatWait",
       leave_packets_uncommitted,
       {{"decode trace --protocol etm4 --framing none --set TRCIDR8=8", "commit"}}},
      {"AMicroTraceBuffer",
       writing("trace", "", std::string(1 << 20, 0), 17),
       {{"decode trace --protocol mtb", "16 MiB"}}},
      {"ALineOfText",
       writing("trace", text_of(ItmEncoder().sync().bytes()), "\1a", 5000),
       {{"decode trace --protocol itm --framing none", '"' + repeated(1024, "a") + '"'}}}};
}

void fill_directory(Dir dir) {
  dir.write("many/0.pt", pt_at_start().bytes());
  for (int i = 0; i < 4096; ++i) dir.write(fmt::format("many/{}", i), "");
}

std::vector<LimitRow> intel_rows() {
  const auto one_outcome = [](PtPackets& trace) { trace.tnt("t").tip(0x1000); };
  const auto beside_simple_pt = [](const char* file) {
    return [=](Dir dir) {
      dir.write("ptout.0", pt_at_start().bytes());
      dir.write("ptout.sideband", "meta family 6\n");
      write_huge(dir, file, "");
    };
  };
  return {
      {"SearchForAPsbLarge", huge("trace"), {{"decode trace", "is no kind of capture"}}},
      {"ACyc",
       writing("trace", text_of(pt_at_start().bytes()), "\xff", 1 << 20),
       {{"packets trace", "17  !! not a valid packet"}}},
      {"InstructionsWithNoBranch",
       running(repeated(140'000, "\x90") + "\x74\0"s, one_outcome),
       {{"decode" + kOfCode, "never needs another packet"}}},
      {"DirectBranches",
       running("\xeb\xfe", one_outcome),
       {{"decode" + kOfCode, "never needs another packet"}}},
      {"EventsThatWait",
       running("\x90\xff\xe0",
               [](PtPackets& trace) {
                 for (int i = 0; i < 20'000; ++i) trace.mwait(1, 0);
                 trace.pwre(1, 0).exstop(true).fup(0x1001).tip(0x1000);
               }),
       {{"decode" + kOfCode, "mwait"}}},
      {"BtraceXml",
       huge("reply.xml", "<btrace>" + std::string(70'000, ' ')),
       {{"decode reply.xml", "over 1 GiB"}}},
      {"BtraceTags",
       writing("reply.xml", "<btrace>", repeated(1000, "<a>"), 2000),
       {{"decode reply.xml", "more tags"}}},
      {"ABundle", huge("trace.json", "{"), {{"decode trace.json", "over 16 MiB"}}},
      {"NestingInABundle",
       writing("trace.json", "", std::string(1 << 20, '['), 15),
       {{"decode trace.json", "nested more than 64 deep"}}},
      {"SimplePtSideband", beside_simple_pt("ptout.sideband"), {{"decode ptout.0", "over 64 MiB"}}},
      {"SimplePtCpuid", beside_simple_pt("ptout.cpuid"), {{"decode ptout.0", "over 64 MiB"}}},
      {"ADirectoryOfPtFiles", fill_directory, {{"decode many", "4096"}}}};
}

void use_many_buffers(Dir dir) {
  PerfWriter perf({.per_cpu = false});
  perf.intel_pt();
  for (int32_t tid = 1; tid <= 65'537; ++tid) perf.at(1, 0, 1, tid).auxtrace(0, {});
  dir.write("perf.data", perf.file());
}

// Offsets in a perf.data's header.
constexpr size_t kAttributeSize = 16;
constexpr size_t kAttributes = 24;
constexpr uint64_t kVast = uint64_t{32} << 30;

void claim_many_events(Dir dir) {
  std::string file = text_of(recording_of("/app").file());
  overwrite(file, kAttributes, file.size());
  overwrite(file, kAttributes + 8, kVast);
  write_huge(dir, "perf.data", file);
}

void claim_many_event_ids(Dir dir) {
  std::string file = text_of(recording_of("/app").file());
  const auto field = [&](size_t at) { return load<uint64_t>(&as_bytes(file)[at]); };
  overwrite(file, field(kAttributes) + field(kAttributeSize) - 8, kVast);
  write_huge(dir, "perf.data", file);
}

void claim_many_event_names(Dir dir) {
  constexpr uint64_t kEventNames = 1 << 12;
  Packed file;
  file.raw(as_bytes("PERFILE2")).u64(104).u64(80).u64(104).u64(80).u64(184).u64(8);
  file.u64(0).u64(0).u64(kEventNames).bytes.resize(184);
  file.u32(68).u16(0).u16(8).u64(208).u64(kVast).u32(UINT32_MAX);
  write_huge(dir, "perf.data", as_text(file.bytes));
}

void replace_a_mapping_often(Dir dir) {
  PerfWriter perf = recording_of("/app");
  for (uint64_t i = 0; i < 270'000; ++i) perf.at(1000 + 2 * i, 0, 7, 7).mmap(0x1000, 1, i, "/app");
  dir.write("perf.data", perf.file());
}

void fork_children_that_map(PerfWriter& perf, int32_t count) {
  for (int32_t child = 100; child < 100 + count; ++child) {
    perf.at(100'000 + 4 * child, 0, 7, 7).fork(child, child);
    perf.at(100'002 + 4 * child, 0, child, child).mmap(0x8000, 1, 2, "/app");
  }
}

// The parent's mappings lie in two layers, which each child's first mapping folds into one.
void copy_mappings_often(Dir dir) {
  constexpr uint64_t kEach = 4096;
  PerfWriter perf = recording_of("/app");
  for (uint64_t i = 0; i < 2 * kEach; ++i) {
    if (i == kEach) perf.mmap(0x1000, 1, 1, "/app");
    perf.at(1000 + 2 * i, 0, 7, 7).mmap(0x100000 + 0x2000 * i, 0x1000, 0, "/app");
  }
  fork_children_that_map(perf, 1100);
  dir.write("perf.data", perf.file());
}

// No limit but the replay's is passed, yet the spaces have a billion mappings between them. Only
// the last has the program that runs, and is contradicted. stripped.data has a poorer copy of it.
void share_mappings_widely(Dir dir) {
  const auto run_in = [&](PerfWriter& perf, int32_t pid, const char* program, const char* flag) {
    const std::string path = assemble(dir, program, "jmp *%rax\n", flag);
    PtPackets trace = pt_at_start();
    for (int i = 0; i < 1000; ++i) trace.tip(0x1000);
    perf.at(1'000'000, 0, pid, pid).mmap(0x1000, 0x1000, 0x1000, path).itrace_start();
    return perf.at(2'000'000, 0, pid, pid).trace(trace.tnt("tttttt").pgd().bytes()).file();
  };
  dir.write("stripped.data", run_in(PerfWriter().intel_pt(), 7, "stripped", "-s"));
  PerfWriter perf;
  perf.intel_pt();
  for (uint64_t i = 0; i < 20'000; ++i)
    perf.at(1000 + 2 * i, 0, 7, 7).mmap(0x100000 + 0x2000 * i, 0x1000, 0, "/app");
  fork_children_that_map(perf, 50'000);
  dir.write("perf.data", run_in(perf, 50'099, "whole", "-g"));
}

// Records that say nothing, 4 GiB of them.
void compress_idle_records(Dir dir) {
  const std::string idle = repeated(512, "\x44\0\0\0\0\0\0\x80"s + std::string(0x7ff8, 0));
  std::string frame(1 << 15, 0);
  frame.resize(ZSTD_compress(frame.data(), frame.size(), idle.data(), idle.size(), 1));
  ASSERT_LT(frame.size(), size_t{1} << 15);
  const std::string record = text_of(Packed().u32(81).u16(0).u16(8 + frame.size()).bytes) + frame;
  dir.write("perf.data", "PERFILE2\x10\0\0\0\0\0\0\0"s + repeated(256, record));
}

void copy_huge_kallsyms(Dir dir) {
  PerfWriter perf = recording_of("/app", {.kernel = true});
  perf.at(0, 0, -1, -1).kernel_mmap(0x400000, 0x1000, 0x400000, "[kernel.kallsyms]_text");
  dir.write("recording/data", perf.file());
  dir.write("recording/kcore_dir/kcore", read_file(dir / "queens"));
  write_huge(dir, "recording/kcore_dir/kallsyms", "400000 T _text\n");
}

std::vector<LimitRow> perf_rows() {
  return {
      {"TraceBuffersLarge", use_many_buffers, {{"info perf.data", "more than 65536 trace"}}},
      {"Events", claim_many_events, {{"info perf.data", "more than 65536 events"}}},
      {"EventNames", claim_many_event_names, {{"info perf.data", "no processor trace"}}},
      {"EventIds", claim_many_event_ids, {{"info perf.data", "header is cut short or damaged"}}},
      {"AddressSpacesLarge", replace_a_mapping_often, {{"info perf.data", "262144"}}},
      {"MappingsLarge", copy_mappings_often, {{"info perf.data", "8388608 mappings"}}},
      {"SharedMappingsLarge",
       share_mappings_widely,
       {{"info perf.data", "and 20000 more"},
        {"profile stripped.data perf.data", "_start"},
        {"doctor perf.data", "first disagree"},
        {"report perf.data -o page.html", ""},
        {"replay perf.data", ""}}},
      {"CompressedRecordsLarge", compress_idle_records, {{"info perf.data", "grows beyond"}}},
      {"APerfMap",
       [](Dir dir) {
         write_huge(dir, "perf-7.map", "");
         dir.write("perf.data", recording_of("//anon").file());
       },
       {{"decode perf.data", "is over 1 GiB"}}},
      {"ALineOfAPerfMap",
       [](Dir dir) {
         dir.write("perf-7.map", "2000 10 " + std::string(8 << 20, 'a') + "\n1000 10 after\n");
         dir.write("perf.data", recording_of("//anon").file());
       },
       {{"decode perf.data", "after"}}},
      {"KallsymsLarge", copy_huge_kallsyms, {{"info recording", "kcore"}}}};
}

std::function<void(Dir)> etrace_with(const std::function<void(EtraceWriter&)>& add) {
  return [=](Dir dir) {
    EtraceWriter trace;
    add(trace.begin().exec({{0x400000, 0x400004}}));
    dir.write("trace", trace.bytes);
  };
}

std::function<void(Dir)> ttrace_with(size_t count,
                                     const std::function<TtraceItem(TtraceDriver&)>& item) {
  return [=](Dir dir) {
    TtraceDriver driver;
    std::string trace = text_of(ttrace_stream(driver.kick(1, 0, 0)));
    for (size_t i = 0; i < count; ++i) trace += as_text(item(driver).bytes());
    dir.write("trace", trace);
  };
}

void record_many_threads(Dir dir) {
  std::ofstream file(dir / "trace", std::ios::binary);
  file << as_text(
      Packed().raw(as_bytes(RECORD_MAGIC)).u32(kRecordVersion).u32(0).text("aarch64").bytes);
  for (uint32_t thread = 1; thread <= 65'537; ++thread) {
    file.seekp(std::streamoff{thread} * kRecordAlignment);
    file << as_text(Packed()
                        .u32(kChunkOfFlow)
                        .u32(kRecordAlignment)
                        .u32(1)
                        .u32(0)
                        .u32(thread)
                        .u64(0)
                        .u32(0)
                        .bytes);
  }
}

std::vector<LimitRow> other_format_rows() {
  const std::string decode = "decode trace --elf queens";
  Packed simpletrace;
  simpletrace.u64(UINT64_MAX).u64(0xf2b177cb0aa429b4).u64(4);
  simpletrace.u64(0).u64(1).u32(13).raw(as_bytes("tb_enter_exec"));
  simpletrace.u64(1).u64(1).u64(1).u32(48).u32(7).u64(0).u64(0x400000).u64(0x400004);
  simpletrace.u64(1).u64(1).u64(2).u32(300 << 10).u32(7);
  return {
      {"AnEtracePacket",
       etrace_with([](auto& trace) { trace.note(1, std::string(3 << 20, 'a')); }),
       {{decode, "over the limit of 2 MiB"}}},
      {"ABlock",
       etrace_with([](auto& trace) { trace.exec({{0x400000, 0x420004}}); }),
       {{decode, "is no block"}}},
      {"Cpus",
       etrace_with([](auto& trace) {
         for (uint16_t cpu = 1; cpu <= 1024; ++cpu) trace.exec({{0x1000, 0x1004}}, cpu);
       }),
       {{decode, "1024"}}},
      {"RunsLarge",
       etrace_with([](auto& trace) {
         for (int i = 0; i < 65'536; ++i) trace.begin();
       }),
       {{decode, "more than 65536 runs"}}},
      {"ThreadsOfARecordingLarge",
       record_many_threads,
       {{"info trace", "more than 65536 threads"}}},
      {"RunsOfAListener", [](Dir) {}, {{"decode listen:socket --set RUNS=10001", "1 to 10000"}}},
      {"ALineOfAList",
       writing("trace", "400000\n400004\n400008 ", std::string(1 << 20, 'a'), 8),
       {{"packets trace --protocol ascii-hex --elf queens", "400008"}}},
      {"ASimpletraceRecord",
       writing("trace", text_of(simpletrace.bytes), std::string(1 << 10, 0), 400),
       {{decode, "kind or length is wrong"}}},
      {"APowerVrItem",
       ttrace_with(1,
                   [](TtraceDriver& driver) {
                     TtraceItem item = driver.item(0, 8, 7);
                     item.payload.resize(8192);
                     item.type = 2;
                     item.count = 2048;
                     return item;
                   }),
       {{"decode trace --protocol ttrace", "not a Timed Trace item"}}},
      {"ALineOfALog",
       [](Dir dir) {
         TtraceRing ring;
         ring.write(TtraceDriver().kick(1, 0, 0));
         std::string log;
         for (const std::string& line : ring.printed(812)) log += line + "\n";
         dir.write("log", log + std::string(8 << 20, 'a') + "\n" + log);
       },
       {{"info log", "buffers: 2"}}},
      {"OpenBrackets",
       ttrace_with(5000, [](TtraceDriver& driver) { return driver.item(0, 0, 0); }),
       {{"decode trace --protocol ttrace", "unfinished"}}},
      {"SyncObjectsLarge",
       ttrace_with(66'000,
                   [](TtraceDriver& driver) {
                     return driver.item(0, 2, 6).with_words(15, {driver.uid, 1, 0, 0, 0, 0, 0, 0});
                   }),
       {{"timeline trace --protocol ttrace -o out", ""}}}};
}

std::vector<LimitRow> input_rows() {
  std::vector<LimitRow> all;
  for (const auto group : {program_rows, coresight_rows, intel_rows, perf_rows, other_format_rows})
    for (LimitRow& row : group()) all.push_back(std::move(row));
  return all;
}

INSTANTIATE_TEST_SUITE_P(OfInput, Limit, testing::ValuesIn(input_rows()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace unspool::test
