#include "encoders/pt_encoder.h"

#include <utility>

#include "base/bytes.h"

namespace unspool::test {
namespace {

constexpr size_t kReturnStack = 64;
constexpr uint64_t kTicksPerCtc = PtOptions::kCpuid15Ebx / PtOptions::kCpuid15Eax;
constexpr uint64_t kMtcPeriod = kTicksPerCtc << PtOptions::kMtcFreq;

}  // namespace

PtOptions varied_pt_options(uint32_t seed, const X86Program& program, size_t psb_period) {
  return {.psb_period = psb_period,
          .return_compression = seed % 5 != 0,
          .deferred_tips = bit(seed, 0),
          .long_tnt = seed % 7 < 2,
          .padding = seed % 3 == 0,
          .untraced_from = bit(seed, 1) ? program.kernel() : UINT64_MAX,
          .tsc = bit(seed, 2),
          .mtc = bit(seed, 2),
          .cyc = bit(seed, 2) && bit(seed, 3)};
}

PtEncoder::PtEncoder(const PtOptions& options) : options_(options), time_(options.start_time) {}

void PtEncoder::add(const X86Step& step) {
  if (step.address >= options_.untraced_from) return wait(1);
  if (!on_) begin(step.address);
  ip_ = step.address;
  if (out_.bytes().size() - last_psb_ >= options_.psb_period) write_psb();

  if (step.is_interrupt()) {
    packet().fup(step.address);
  } else {
    wait(1);
  }
  ip_ = step.next;
  if (step.next >= options_.untraced_from) {
    packet().pgd();
    on_ = false;
  } else if (step.is_interrupt()) {
    out_.tip(step.next);
  } else if (is_branch(step.kind)) {
    branch(step);
  }
}

void PtEncoder::branch(const X86Step& step) {
  if (step.conditional) return add_outcome(step.taken);
  const uint64_t end = step.address + step.size;
  if (is_call(step.kind) && (step.kind != InstructionKind::kCall || step.next != end)) {
    returns_.push_back(end);
    if (returns_.size() > kReturnStack) returns_.pop_front();
  }
  if (step.kind == InstructionKind::kReturn && !returns_.empty()) {
    const bool expected = returns_.back() == step.next;
    returns_.pop_back();
    if (expected && options_.return_compression) return add_outcome(true);
  }
  if (!is_indirect(step.kind)) return;
  if (options_.deferred_tips && !outcomes_.empty() && step.kind != InstructionKind::kReturn) {
    deferred_.push_back(step.next);
  } else {
    packet().tip(step.next);
  }
}

void PtEncoder::add_outcome(bool taken) {
  outcomes_ += taken ? 't' : 'n';
  if (outcomes_.size() == (options_.long_tnt ? 47 : 6)) flush();
}

void PtEncoder::begin(uint64_t address) {
  if (out_.bytes().empty()) write_psb();
  if (std::exchange(overflowed_, false)) {
    packet().ovf().fup(address);
  } else {
    packet().mode_exec(64).pge(address);
  }
  on_ = true;
}

void PtEncoder::stop() {
  if (std::exchange(on_, false)) packet().fup(ip_).pgd();
}

void PtEncoder::overflow() {
  flush();
  returns_.clear();
  on_ = false;
  overflowed_ = true;
}

void PtEncoder::wait(uint64_t cycles) {
  for (; cycles != 0; --cycles) {
    ++cycles_;
    time_ += PtOptions::kTicksPerCycle;
    if (options_.mtc && time_ % kMtcPeriod < PtOptions::kTicksPerCycle && !out_.bytes().empty()) {
      packet().mtc(time_ / kMtcPeriod);
    }
  }
}

void PtEncoder::write_psb() {
  flush();
  last_psb_ = out_.bytes().size();
  returns_.clear();
  out_.psb();
  if (options_.tsc) {
    timed().tsc(time_);
    if (options_.mtc) out_.tma(time_ / kTicksPerCtc, time_ % kTicksPerCtc);
    out_.cbr(PtOptions::kNominalRatio / PtOptions::kTicksPerCycle);
  }
  if (on_) out_.mode_exec(64).fup(ip_);
  out_.psbend();
}

void PtEncoder::flush() {
  if (!outcomes_.empty()) timed().tnt(std::exchange(outcomes_, {}));
  for (const uint64_t target : std::exchange(deferred_, {})) out_.tip(target);
}

PtPackets& PtEncoder::packet() {
  flush();
  return timed();
}

PtPackets& PtEncoder::timed() {
  if (options_.padding && out_.bytes().size() % 4 == 1) out_.pad().pad();
  if (options_.cyc && cycles_ != 0) out_.cyc(std::exchange(cycles_, 0));
  return out_;
}

std::vector<uint8_t> encode_pt(const std::vector<X86Step>& steps, const PtOptions& options) {
  PtEncoder encoder(options);
  for (const X86Step& step : steps) encoder.add(step);
  encoder.stop();
  return encoder.bytes();
}

}  // namespace unspool::test
