#include "encoders/etm4_encoder.h"

#include <algorithm>

namespace unspool::test {
namespace {

constexpr uint32_t kCycleThreshold = 12;
constexpr size_t kReturnStackEntries = 15;

// Exception types.
constexpr uint16_t kDebugHalt = 0x01;
constexpr uint16_t kSvcM = 0x0b;
constexpr uint16_t kDebugHaltM = 0x18;

uint16_t interrupt_type_m(uint16_t line) { return line < 8 ? 0x10 + line : 0x200 + line; }

uint64_t with_isa(uint64_t address, Isa isa) { return address | (isa == Isa::kT32); }

}  // namespace

std::vector<std::pair<std::string, uint64_t>> Etm4Options::registers() const {
  const uint64_t config = 1 | branch_broadcast << 3 | cycle_counts << 4 | context_ids << 6 |
                          (conditionals ? 0x700 : 0) | timestamps << 11 | return_stack << 12;
  std::vector<std::pair<std::string, uint64_t>> values = {
      {"TRCCONFIGR", config},
      {"TRCIDR0", speculation != 0 ? 0x08000ea1 : 0x28000ea1},
      {"TRCIDR1", ete ? 0x4100fff0 : 0x4100f420},
      {"TRCIDR2", ete         ? 0xd0000488
                  : m_profile ? 0x10000004
                              : 0x10000488},
      {"TRCIDR8", speculation}};
  if (ete) values.emplace_back("TRCDEVARCH", 0x47705a13);
  return values;
}

Settings Etm4Options::settings() const {
  Settings result;
  for (const auto& [name, value] : registers()) result.set(name, value);
  result.set("PROFILE", m_profile ? "M" : "A");
  return result;
}

Etm4Writer& Etm4Encoder::out() {
  writer_.atoms(atoms_);
  atoms_.clear();
  return writer_;
}

// What goes past the depth is committed without a packet.
void Etm4Encoder::p0_element() { uncommitted_ = std::min(uncommitted_ + 1, options_.speculation); }

void Etm4Encoder::atom(bool taken) {
  atoms_ += taken ? 'E' : 'N';
  p0_element();
}

void Etm4Encoder::add(const ArmStep& step) {
  const uint64_t address = with_isa(step.address, step.isa);
  if (pc_ && *pc_ != address) exception(options_.m_profile ? kSvcM : kEtm4Call);
  if (pc_ != address) start(step);

  const auto cycles = static_cast<uint32_t>(1 + random_() % 3);
  time_ += cycles;
  cycles_ += cycles;
  step.is_exception() ? enter(step) : instruction(step);
}

void Etm4Encoder::start(const ArmStep& step) {
  context_.aarch64 = step.isa == Isa::kA64;
  context_.non_secure = !options_.m_profile;
  if (options_.context_ids && !context_.context_id) context_.context_id = 0x1000;
  if (!pc_) out().sync(trace_info());
  pc_ = with_isa(step.address, step.isa);
  out().trace_on().address(*pc_, context_);
  returns_.clear();
  after_p0_ = target_due_ = context_due_ = false;
  timestamp();
}

void Etm4Encoder::instruction(const ArmStep& step) {
  if (after_p0_) between_elements();
  pc_ = with_isa(step.next, step.next_isa);
  after_p0_ = is_branch(step.kind) || step.kind == InstructionKind::kInstructionBarrier ||
              (step.kind == InstructionKind::kWait && options_.ete);
  if (!after_p0_ && options_.conditionals && chance(4)) {
    out().conditional_instruction(conditionals_).conditional_result(conditionals_, chance(2));
    ++conditionals_;
  }
  if (!after_p0_) return;

  const bool mispredicted = options_.speculation != 0 && step.conditional && chance(6);
  atom(step.taken != mispredicted);
  if (mispredicted) wrong_path(true);
  if (step.taken && is_branch(step.kind)) branch_target(step);
}

void Etm4Encoder::branch_target(const ArmStep& step) {
  if (step.exception_return) {
    if (!options_.ete) out().exception_return();
    if (options_.m_profile) p0_element();
    target_due_ = step.next != ArmStep::kTailChain;
    exception_depth_ -= exception_depth_ != 0;
    if (options_.m_profile || exception_depth_ != 0) return;
    context_.exception_level = 0;
    if (context_.context_id) ++*context_.context_id;
    context_due_ = true;
    return;
  }

  // Between a sync point and its address, the stack is neither pushed nor popped.
  if (is_indirect(step.kind) && !target_due_ && !returns_.empty() && returns_.back() == *pc_) {
    returns_.pop_back();
  } else if (is_indirect(step.kind) || options_.branch_broadcast) {
    target_due_ = true;
  }
  if (is_call(step.kind) && options_.return_stack && !context_due_) {
    returns_.push_back(with_isa(step.address + step.size, step.isa));
    if (returns_.size() > kReturnStackEntries) returns_.pop_front();
  }
}

void Etm4Encoder::exception(uint16_t type) {
  const bool implied = options_.implied_targets && after_p0_ && target_due_;
  if (!implied) send_target();
  out().exception(type, implied);
  target_due_ = true;
  send_target();
  p0_element();
}

void Etm4Encoder::enter(const ArmStep& step) {
  exception(options_.m_profile ? interrupt_type_m(step.interrupt) : kEtm4Irq);
  pc_ = with_isa(step.next, step.next_isa);
  after_p0_ = target_due_ = true;
  if (exception_depth_++ != 0 || options_.m_profile) return;
  context_.exception_level = 1;
  context_due_ = true;
}

void Etm4Encoder::send_target() {
  if (context_due_) {
    out().address(*pc_, context_);
  } else if (target_due_) {
    out().address(*pc_);
  }
  target_due_ = context_due_ = false;
}

// All that can only come straight after a P0 element, where the trace knows the next address.
void Etm4Encoder::between_elements() {
  send_target();
  if (options_.speculation != 0 && chance(10)) wrong_path(false);
  send_target();
  if (sync_due()) sync(*pc_);
  if (chance(40)) timestamp();

  if (options_.cycle_counts && cycles_ >= kCycleThreshold && chance(2)) {
    cycle_count();
  } else if (uncommitted_ != 0 && chance(5)) {
    const auto count = static_cast<uint32_t>(1 + random_() % uncommitted_);
    out().commit(count);
    uncommitted_ -= count;
  }
}

// Traces what will not have run, and takes it back. The atom before it stays open to correction.
void Etm4Encoder::wrong_path(bool mispredicted) {
  const uint32_t most = std::min(options_.speculation - 1, 7U);
  const auto count = static_cast<uint32_t>(random_() % (most + 1));
  if (count == 0 && !mispredicted) return;

  const auto elsewhere = [this] { return *pc_ ^ (random_() & 0x3fffc); };
  if (mispredicted && chance(2)) out().address(elsewhere());
  for (uint32_t i = 0; i < count; ++i) {
    atom(chance(2));
    if (chance(4)) out().address(elsewhere());
    if (chance(10)) timestamp();
    if (sync_due()) {
      sync(elsewhere());
      target_due_ = context_due_ = true;  // those that followed the Trace Info are cancelled
    }
  }
  out().cancel(count, mispredicted);
  uncommitted_ -= count;
}

bool Etm4Encoder::sync_due() const {
  return options_.sync_period != 0 && writer_.bytes().size() - synced_at_ >= options_.sync_period;
}

void Etm4Encoder::sync(uint64_t address) {
  synced_at_ = out().bytes().size();
  writer_.sync(trace_info()).address(address, context_);
  returns_.clear();
  timestamp();
}

Etm4TraceInfo Etm4Encoder::trace_info() const {
  return {.uncommitted = uncommitted_,
          .cycle_threshold = options_.cycle_counts ? std::optional(kCycleThreshold) : std::nullopt,
          .conditionals = options_.conditionals};
}

void Etm4Encoder::timestamp() {
  if (!options_.timestamps) return;
  out().timestamp(time_, options_.cycle_counts ? std::optional(cycles_) : std::nullopt);
  timestamps_.push_back(time_);
}

void Etm4Encoder::cycle_count() {
  std::optional<uint32_t> commit;
  if (options_.speculation != 0) commit = random_() % (uncommitted_ + 1);
  out().cycle_count(cycles_, commit);
  uncommitted_ -= commit.value_or(0);
  counted_cycles_ += cycles_;
  cycles_ = 0;
}

std::vector<uint8_t> Etm4Encoder::finish() {
  if (pc_) exception(options_.m_profile ? kDebugHaltM : kDebugHalt);
  if (uncommitted_ != 0) out().commit(uncommitted_);
  return out().bytes();
}

std::vector<uint8_t> encode_etm4(const ArmPath& path, const Etm4Options& options) {
  Etm4Encoder encoder(options);
  for (const ArmStep& step : path) encoder.add(step);
  return encoder.finish();
}

}  // namespace unspool::test
