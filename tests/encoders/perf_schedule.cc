// Plays a Run's tasks on two CPUs, a slice at a time.
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <optional>

#include "code/elf_file.h"
#include "encoders/etm4_encoder.h"
#include "encoders/frames.h"
#include "encoders/perf_run.h"
#include "encoders/pt_encoder.h"

namespace unspool::test {
namespace {

constexpr int kCpus = 2;
constexpr uint64_t kKernel = 0xffffffff81000000;
constexpr uint64_t kKernelCycles = 600;  // each half of a system call or a switch
constexpr unsigned kBranchesPerTimestamp = 4;

uint8_t trace_id(int cpu) { return static_cast<uint8_t>(0x10 + 2 * cpu); }

// One CPU's trace unit and clock.
class Cpu {
 public:
  Cpu(RunTrace trace) : trace_(trace), pt_({.untraced_from = kKernel, .tsc = true, .mtc = true}) {}

  [[nodiscard]] uint64_t time() const { return pt_.time(); }
  void wait(uint64_t cycles) { pt_.wait(cycles); }

  void step(const RunStep& step, uint64_t next, int32_t tid) {
    const uint64_t end = step.address + step.size;
    const bool taken = !step.conditional || next != end;
    if (trace_ == RunTrace::kPt)
      return pt_.add({step.address, step.system_call ? kKernel : next, step.size, step.kind,
                      step.conditional, taken});

    if (etm_.bytes().empty()) etm_.sync();
    if (!std::exchange(on_, true)) etm_.trace_on().address(step.address, {.context_id = tid});
    wait(1);
    if (step.system_call) return leave(kEtm4Call, end);
    if (!is_branch(step.kind) && step.kind != InstructionKind::kInstructionBarrier) return;
    atoms_ += taken ? 'E' : 'N';
    if (taken && is_indirect(step.kind)) etm_.atoms(std::exchange(atoms_, {})).address(next);
    if (++branches_ % kBranchesPerTimestamp == 0) timestamp();
  }

  // Interrupts what runs, before `next`, and hands over the trace since the last time.
  std::vector<uint8_t> stop(uint64_t next, int number) {
    if (trace_ == RunTrace::kPt) {
      pt_.stop();
      const auto first = static_cast<ptrdiff_t>(std::exchange(taken_, pt_.bytes().size()));
      return {pt_.bytes().begin() + first, pt_.bytes().end()};
    }
    if (on_) leave(kEtm4Irq, next);
    // perf drops what a decoder has yet to say when the last frame of a record is read.
    etm_.sync().sync();
    const Etm4Writer done = std::exchange(etm_, {});
    return trace_ == RunTrace::kEteRaw ? done.bytes() : framed(trace_id(number), done.bytes());
  }

 private:
  void leave(uint16_t exception, uint64_t return_address) {
    etm_.atoms(std::exchange(atoms_, {})).exception(exception).address(return_address);
    timestamp();
    on_ = false;
  }

  void timestamp() { etm_.atoms(std::exchange(atoms_, {})).timestamp(time()); }

  RunTrace trace_;
  PtEncoder pt_;
  size_t taken_ = 0;
  Etm4Writer etm_;
  std::string atoms_;
  unsigned branches_ = 0;
  bool on_ = false;
};

PerfWriter begin_recording(RunTrace trace) {
  const bool pt = trace == RunTrace::kPt;
  PerfWriter perf({.enable_on_exec = true, .architecture = pt ? "x86_64" : "aarch64"});
  if (pt) return perf.intel_pt();

  const bool ete = trace == RunTrace::kEteRaw;
  std::vector<PerfTraceUnit> units;
  for (int cpu = 0; cpu < kCpus; ++cpu) {
    const Settings registers =
        Etm4Options{.ete = ete, .timestamps = true, .context_ids = true}.settings();
    PerfTraceUnit& unit = units.emplace_back(PerfTraceUnit::of(
        ete ? PerfTraceUnit::kEte : PerfTraceUnit::kEtm4, registers, trace_id(cpu)));
    unit.parameters.push_back(1);  // the timestamps are the kernel's clock source
  }
  return perf.coresight(1, units);
}

class Schedule {
 public:
  Schedule(const Run& run, RunTrace trace)
      : run_(run),
        trace_(trace),
        perf_(begin_recording(trace)),
        cpus_{Cpu(trace), Cpu(trace)},
        progress_(run.tasks.size()) {
    progress_[0].ready_at = 0;
  }

  PerfWriter play(size_t first_slice) {
    // The task that has waited longest goes to the CPU that is free first, so they all migrate.
    for (size_t slice = first_slice;; ++slice) {
      const auto next = std::ranges::min_element(progress_, {}, &Progress::ready_at);
      if (next->ready_at == UINT64_MAX) return perf_;
      play_slice(cpus_[1].time() < cpus_[0].time() ? 1 : 0,
                 static_cast<size_t>(next - progress_.begin()), 1500 + slice * 7919 % 4000);
    }
  }

 private:
  struct Progress {
    uint64_t ready_at = UINT64_MAX;
    size_t step = 0;
    size_t event = 0;
  };

  void play_slice(int number, size_t index, size_t length) {
    Cpu& cpu = cpus_[number];
    const RunTask& task = run_.tasks[index];
    Progress& progress = progress_[index];
    const auto in_kernel = [&]() -> PerfWriter& {
      cpu.wait(kKernelCycles);
      return perf_.at(cpu.time(), number, task.pid, task.tid);
    };
    if (progress.ready_at > cpu.time())
      cpu.wait((progress.ready_at - cpu.time()) / PtOptions::kTicksPerCycle);
    in_kernel().switch_in().itrace_start();

    const size_t first = progress.step;
    const size_t end = std::min(progress.step + length, task.steps.size());
    const auto address = [&](size_t step) {
      return step < task.steps.size() ? task.steps[step].address : 0;
    };
    for (size_t& step = progress.step; step < end; ++step) {
      for (; progress.event < task.events.size() && task.events[progress.event].step == step;
           ++progress.event) {
        in_kernel();
        record(task.events[progress.event], cpu.time());
      }
      if (step == first || task.steps[step - 1].system_call) cpu.wait(kKernelCycles);
      cpu.step(task.steps[step], address(step + 1), task.tid);
    }

    const std::vector<uint8_t> trace = cpu.stop(address(end), number);
    in_kernel().trace(trace, trace_ == RunTrace::kEteRaw ? PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW : 0);
    if (end == task.steps.size()) in_kernel().exit();
    in_kernel().switch_out();
    progress.ready_at = end == task.steps.size() ? UINT64_MAX : cpu.time();
  }

  void record(const RunEvent& event, uint64_t time) {
    switch (event.kind) {
      case RunEvent::Kind::kExec:
        perf_.comm(std::filesystem::path(event.path).filename().string(), true);
        break;
      case RunEvent::Kind::kFork:
        perf_.fork(run_.tasks[event.task].pid, run_.tasks[event.task].tid);
        progress_[event.task].ready_at = time;
        break;
      case RunEvent::Kind::kMap:
        perf_.mmap(event.start, event.size, event.offset, event.path);
        perf_.build_id(event.path, ElfFile::open(Buffer::map(event.path))->build_id());
        break;
    }
  }

  const Run& run_;
  RunTrace trace_;
  PerfWriter perf_;
  std::array<Cpu, kCpus> cpus_;
  std::vector<Progress> progress_;
};

}  // namespace

PerfWriter record_run(const Run& run, RunTrace trace, unsigned schedule) {
  return Schedule(run, trace).play(size_t{schedule} * 613);
}

}  // namespace unspool::test
