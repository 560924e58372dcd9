#include "inputs/hard.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "code/elf_file.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/perf_writer.h"
#include "encoders/pt_encoder.h"
#include "inputs/flow.h"
#include "support/recording.h"

namespace unspool::bench {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kKernel = 0xffffffff81000000;
constexpr uint8_t kFirstTraceId = 0x10;

constexpr const char* kCompilerInput = R"(
template <int N> struct Factorial { static constexpr long value = N * Factorial<N - 1>::value; };
template <> struct Factorial<0> { static constexpr long value = 1; };
struct Shape { virtual ~Shape() {} virtual long area() const = 0; };
template <typename T> T sum(const T* p, int n) { T s{}; while (n--) s += *p++; return s; }
long total(const long* p, int n, Shape& s) { return sum(p, n) + Factorial<5>::value + s.area(); }
)";

constexpr const char* kCoinTosses = R"(
#define TOSS if ((bits >>= 1) & 1) __asm__ volatile("nop; nop"); else __asm__ volatile("nop");
#define TEN(x) x x x x x x x x x x
#define DRAW state ^= state << 13; state ^= state >> 7; bits = state ^= state << 17;
int main(void) {
  unsigned long state = 1, bits;
  for (int i = 0; i < 8000; ++i) { TEN(TEN(DRAW TEN(TOSS))) }
})";

struct Mapped {
  MappingInfo mapping;
  std::string path;
  bool moves;  // it is position-independent
  uint64_t base;

  [[nodiscard]] std::string name() const { return fs::path(path).filename(); }
};

struct Recording {
  Flow flow;
  std::vector<Mapped> files;
};

Recording record(const test::TempDir& scratch, const std::vector<std::string>& command) {
  const Capture capture = Capture::open(test::record_program(scratch, command).trace);
  Recording recording{Flow::of(capture)};
  for (const MappingInfo& mapping : capture.code().mappings(recording.flow.space)) {
    const std::string path = capture.code().images().at(mapping.image).path;
    const ElfFile elf = ElfFile::open(Buffer::map(path)).value();
    recording.files.push_back({mapping, path, elf.type() == ET_DYN,
                               mapping.start - elf.address_of(mapping.offset).value()});
  }
  return recording;
}

// Only user mode is traced.
void add_user_step(test::PtEncoder& encoder, test::X86Step step) {
  if (step.kind == InstructionKind::kFarCall) step.next = kKernel;
  encoder.add(step);
}

void write_pt(const test::TempDir& directory, const Recording& recording) {
  test::PtEncoder encoder({.untraced_from = kKernel, .tsc = true, .mtc = true});
  const uint64_t instructions = recording.flow.play(
      0, recording.flow.length(), [&](const test::X86Step& step) { add_user_step(encoder, step); });
  encoder.stop();
  directory.write("pt/trace.pt", encoder.bytes());
  directory.write("pt/instructions", std::to_string(instructions));
  std::string elfs;
  for (const Mapped& file : recording.files) {
    fs::copy_file(file.path, directory / ("pt/" + file.name()));
    elfs += file.moves ? fmt::format("{}@{:#x}\n", file.name(), file.base) : file.name() + "\n";
  }
  directory.write("pt/elfs", elfs);
}

// A funnel takes a few bytes from each source in turn.
std::vector<uint8_t> interleaved(const std::vector<std::vector<uint8_t>>& traces) {
  std::vector<Bytes> rests(traces.begin(), traces.end());
  std::mt19937 random(1);
  test::FrameEncoder frames;
  while (!std::ranges::all_of(rests, &Bytes::empty)) {
    const size_t source = random() % rests.size();
    Bytes& rest = rests[source];
    const size_t size = std::min<size_t>(4 + 4 * (random() % 16), rest.size());
    frames.add(static_cast<uint8_t>(kFirstTraceId + source), rest.first(size));
    rest = rest.subspan(size);
  }
  return frames.finish();
}

void write_etm4(const test::TempDir& directory, const A64Program& program,
                const test::Etm4Options& options, size_t cores) {
  std::vector<std::vector<uint8_t>> traces;
  uint64_t instructions = 0;
  std::string devices;
  std::string buffers;
  std::string sources;
  const size_t share = program.flow.length() / cores;
  for (size_t core = 0; core < cores; ++core) {
    test::Etm4Encoder encoder(options);
    instructions += program.flow.play(core * share, (core + 1) * share, [&](const auto& step) {
      encoder.add({step.address, step.next, Isa::kA64, Isa::kA64, step.size, step.kind,
                   step.conditional, step.taken});
    });
    traces.push_back(encoder.finish());

    std::string unit =
        fmt::format("[device]\nname=etm{}\nclass=trace_source\ntype=ETM4\n[regs]\nTRCTRACEIDR={}\n",
                    core, kFirstTraceId + core);
    for (const auto& [name, value] : options.registers())
      unit += fmt::format("{}={:#x}\n", name, value);
    directory.write(fmt::format("etm4/etm{}.ini", core), unit);
    directory.write(fmt::format("etm4/cpu{}.ini", core),
                    fmt::format("[device]\nname=cpu{}\nclass=core\ntype=ARMv8-A\n[dump0]\n"
                                "file=code.bin\naddress={:#x}\n",
                                core, program.code.address));
    devices +=
        fmt::format("device{1}=cpu{0}.ini\ndevice{2}=etm{0}.ini\n", core, 2 * core, 2 * core + 1);
    buffers += fmt::format("etm{}=etr\n", core);
    sources += fmt::format("cpu{0}=etm{0}\n", core);
  }
  directory.write("etm4/snapshot.ini", "[snapshot]\nversion=1.0\n[device_list]\n" + devices +
                                           "[trace]\nmetadata=trace.ini\n");
  directory.write("etm4/trace.ini",
                  "[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=etr\nfile=trace.bin\n"
                  "format=coresight\n[source_buffers]\n" +
                      buffers + "[core_trace_sources]\n" + sources);
  directory.write("etm4/code.bin", program.code.bytes);
  directory.write("etm4/trace.bin", interleaved(traces));
  directory.write("etm4/instructions", std::to_string(instructions));
}

void write_perf(const test::TempDir& directory, const Recording& recording) {
  constexpr size_t kCpus = 4;
  constexpr size_t kProcesses = 256;
  constexpr size_t kSlices = 8;  // of each process
  constexpr size_t kMappings = 20;
  constexpr size_t kIdleLibraries = 500;
  constexpr uint64_t kKernelCycles = 600;
  constexpr uint64_t kLibraries = uint64_t{1} << 32;  // QEMU puts them above this

  fs::create_directory(directory / "perf");
  for (const Mapped& file : recording.files)
    fs::create_symlink("../pt/" + file.name(), directory / ("perf/" + file.name()));
  for (size_t i = 0; i < kIdleLibraries; ++i)
    fs::create_symlink(recording.files.back().name(), directory / fmt::format("perf/lib{}.so", i));

  test::PerfWriter perf({.enable_on_exec = true});
  perf.intel_pt();
  const auto name_build = [&](const std::string& name) {
    perf.build_id("/" + name, ElfFile::open(Buffer::map(directory / ("perf/" + name)))->build_id());
  };
  for (const Mapped& file : recording.files) name_build(file.name());
  for (size_t i = 0; i < kIdleLibraries; ++i) name_build(fmt::format("lib{}.so", i));
  std::vector cpus(kCpus, test::PtEncoder({.untraced_from = kKernel, .tsc = true, .mtc = true}));
  std::vector<size_t> written(kCpus);
  std::vector<uint64_t> ready_at(kProcesses);
  uint64_t instructions = 0;
  const size_t length = recording.flow.length() / (kProcesses * kSlices);
  for (size_t turn = 0; turn < kProcesses * kSlices; ++turn) {
    // Eight processes take turns at a time.
    const size_t process = turn / (8 * kSlices) * 8 + turn % 8;
    const size_t slice = turn / 8 % kSlices;
    const auto cpu = std::ranges::min_element(cpus, {}, &test::PtEncoder::time);
    const auto pid = static_cast<int32_t>(1000 + process);
    const auto in_kernel = [&]() -> test::PerfWriter& {
      cpu->wait(kKernelCycles);
      return perf.at(cpu->time(), static_cast<int32_t>(cpu - cpus.begin()), pid, pid);
    };
    // Below 4 GiB, since perf 6.1 does not clear the last IP's upper half for the FUP of a PSB+.
    const auto moved = [&](uint64_t address) {
      return address < kLibraries ? address : address % kLibraries + 0x40000000 + (process << 20);
    };
    if (ready_at[process] > cpu->time())
      cpu->wait((ready_at[process] - cpu->time()) / test::PtOptions::kTicksPerCycle);
    in_kernel().switch_in().itrace_start();
    if (slice == 0) {
      in_kernel().comm("cc1plus", true);
      for (const Mapped& file : recording.files) {
        const auto& [start, end, offset, image] = file.mapping;
        in_kernel().mmap(moved(start), end - start, offset, "/" + file.name());
      }
      for (size_t i = recording.files.size(); i < kMappings; ++i) {
        in_kernel().mmap(moved(kLibraries + 0x20000000 + (i << 20)), 0x10000, 0,
                         fmt::format("/lib{}.so", (process * 7 + i) % kIdleLibraries));
      }
    }
    cpu->wait(kKernelCycles);
    const size_t first = (process * kSlices + slice) * length;
    instructions += recording.flow.play(first, first + length, [&](test::X86Step step) {
      step.address = moved(step.address);
      step.next = moved(step.next);
      add_user_step(*cpu, step);
    });
    cpu->stop();
    test::PerfWriter& writer = in_kernel();
    size_t& handed_over = written[cpu - cpus.begin()];
    writer.trace(Bytes(cpu->bytes()).subspan(handed_over));
    handed_over = cpu->bytes().size();
    if (slice + 1 == kSlices) in_kernel().exit();
    in_kernel().switch_out();
    ready_at[process] = cpu->time();
  }
  directory.write("perf/perf.data", perf.file());
  directory.write("perf/instructions", std::to_string(instructions));
}

void write_both(const test::TempDir& directory, const Recording& recording) {
  write_pt(directory, recording);
  write_etm4(directory, as_a64(recording.flow), {}, 1);
}

}  // namespace

void write_compiler_traces(const test::TempDir& directory) {
  const test::TempDir scratch;
  const std::string compiler =
      test::lines(test::output_of({"x86_64-linux-gnu-g++", "-print-prog-name=cc1plus"})).at(0);
  scratch.write("input.cc", kCompilerInput);
  const Recording recording = record(scratch, {compiler, "-quiet", "-O2", "input.cc"});
  write_both(directory, recording);
  write_perf(directory, recording);
}

void write_random_traces(const test::TempDir& directory) {
  const test::TempDir scratch;
  write_both(directory,
             record(scratch, {test::build_program(scratch, test::Target::kX86_64, "coins.c",
                                                  kCoinTosses, {"-O1", "-static"})}));
}

void write_interleaved_trace(const test::TempDir& directory, const std::string& workload) {
  const Capture capture = Capture::open(workload);
  A64Program program{Flow::of(capture, 40'000'000)};
  program.code.address = capture.code().mappings(program.flow.space).at(0).start;
  const Bytes code = capture.code().bytes(program.flow.space, program.code.address);
  program.code.bytes.assign(code.begin(), code.end());
  write_etm4(directory, program, {.cycle_counts = true, .timestamps = true, .speculation = 32}, 4);
}

}  // namespace unspool::bench
