#include "protocol/etrace/follower.h"

#include "code/isa/riscv.h"

namespace unspool::etrace {
namespace {

struct OneBlock {
  uint64_t start;
  uint64_t end;
  uint64_t at;
  bool taken = false;
  bool left = false;

  bool peek(uint64_t& from, uint64_t& to) const {
    from = start;
    to = end;
    return !taken;
  }
  void pop() { taken = true; }
  [[nodiscard]] uint64_t offset() const { return at; }
  void reported() { left = true; }
};

Boundary boundary(BoundaryKind kind, std::optional<uint64_t> address = std::nullopt) {
  return {kind, BoundaryReason::kFilter, address.has_value(), address.value_or(0)};
}

Exception raised_by(const Handler& cause, std::optional<uint64_t> return_address) {
  return {.return_address = return_address.value_or(0),
          .name = cause.name,
          .number = cause.number.value_or(0),
          .has_number = cause.number.has_value(),
          .has_return_address = return_address.has_value()};
}

bool is_x86(Isa isa) { return isa >= Isa::kX86_16 && isa <= Isa::kX86_64; }

// Whether a branch that was followed by the next instruction in memory can have led there.
bool leads_onward(const Block& block) {
  return is_indirect(block.range.last) || block.target == block.range.end;
}

}  // namespace

Block block_until(Walker& walker, SpaceId space, Isa isa, uint64_t start, uint64_t limit) {
  Position position;
  position.pc = start;
  position.space = space;
  position.isa = isa;
  return walker.block_until(position, limit);
}

bool Follower::take(uint64_t start, uint64_t end, uint64_t offset, Walker& walker) {
  OneBlock one{start, end, offset};
  walker.counting() ? take_ordinary<true>(one, walker) : take_ordinary<false>(one, walker);
  if (one.taken) return one.left;

  Output& output = walker.output();
  if (state_ == State::kRunning) {
    if (start != end && (start == end_ || repeats(start, end, walker))) {
      end_ = end;
      offset_ = offset;
      return false;
    }
    leave(start, walker);
  } else if (state_ == State::kInKernel && start != end_ && is_handler(start)) {
    output.add(offset, boundary(BoundaryKind::kOn, end_));
    output.add(offset, exception(end_, start));
  } else {
    output.add(offset, boundary(BoundaryKind::kOn, start));
  }
  state_ = State::kRunning;
  start_ = start;
  end_ = end;
  offset_ = offset;
  return true;
}

void Follower::stop(Walker& walker) {
  if (state_ == State::kRunning) leave(std::nullopt, walker);
  state_ = State::kStopped;
  start_ = end_ = offset_ = 0;
}

void Follower::finish(uint64_t offset, Walker& walker) {
  stop(walker);
  walker.output().add(offset, Boundary{BoundaryKind::kEnd, BoundaryReason::kEndOfData});
}

// As hardware has it: Arm's SVC is followed by an exception, and x86's SYSCALL is a far call.
void Follower::call_kernel(uint64_t offset, Walker& walker) {
  constexpr uint32_t kCall = 2;  // ETMv4's number for it
  if (state_ != State::kRunning) return;
  const std::optional<Encoding> encoding = guest_->encoding(walker.code(), space_, start_);
  leave(end_, walker);
  if (encoding && is_x86(isa_of(*encoding))) {
    walker.output().add(offset, boundary(BoundaryKind::kOff));
  } else {
    walker.output().add(offset, Exception{.return_address = end_,
                                          .name = "Call",
                                          .number = kCall,
                                          .has_number = true,
                                          .has_return_address = true});
  }
  state_ = State::kInKernel;
  start_ = end_;
}

void Follower::abort(const Handler& cause, uint64_t offset, Walker& walker) {
  if (state_ != State::kRunning) return;
  const uint64_t address = end_;
  stop(walker);
  walker.output().add(offset, raised_by(cause, address));
}

void Follower::fault_to(uint64_t next, uint64_t offset, Walker& walker) {
  const Handler& handler = guest_->handlers.at(next);
  const std::optional<uint64_t> address = is_running() ? std::optional(end_) : std::nullopt;
  stop(walker);
  walker.output().add(offset, raised_by(handler.number ? handler : kSomeFault, address));
  state_ = State::kRunning;
  start_ = end_ = next;
  offset_ = offset;
}

// That the block began at all shows what the branch before it did.
void Follower::cut(uint64_t end, bool its_start, Walker& walker) {
  end_ = end;
  if (its_start) arrive(end, walker);
}

void Follower::change_context(SpaceId space, uint32_t thread, uint64_t next, uint64_t offset,
                              Walker& walker) {
  if (state_ == State::kRunning) arrive(next, walker);
  space_ = space;
  thread_ = thread;
  walker.output().add(offset, Context{.thread = thread, .space = space});
}

bool Follower::was_cut_short(SpaceId space, uint64_t start, uint64_t end, uint64_t next,
                             Walker& walker) const {
  const auto handler = guest_->handlers.find(next);
  if (handler == guest_->handlers.end() || handler->second.faults != Handler::Faults::kAlways ||
      next == end)
    return false;
  const std::optional<Encoding> encoding = guest_->encoding(walker.code(), space, start);
  if (!encoding || !is_walked(isa_of(*encoding))) return false;
  const Block block = block_until(walker, space, isa_of(*encoding), start, end);
  const bool direct = is_branch(block.range.last) && !is_indirect(block.range.last);
  return block.end != BlockEnd::kUndefined && !(direct && block.target == next);
}

uint8_t Follower::size_at(uint64_t address, uint64_t block, const Walker& walker) const {
  const CodeMap& code = walker.code();
  const std::optional<Encoding> encoding = guest_->encoding(code, space_, block);
  if (!encoding) return 0;
  if (encoding == Encoding::kRiscV) return riscv_size(code.bytes(space_, address));
  if (encoding == Encoding::kWords || encoding <= Encoding::kA32) return 4;
  return code.instruction(space_, isa_of(*encoding), address).size;
}

// Each address has one encoding, so a run under the wrong hint is never remembered.
Run* Follower::find_run(uint64_t start, uint64_t size, Walker& walker) {
  const std::optional<Encoding> encoding = guest_->encoding(walker.code(), space_, start);
  if (!encoding) return nullptr;
  hint_.encoding = *encoding;
  const uint32_t tag = stretch_tag(space_, *encoding, size);
  Run* run = walker.runs().find(start, tag);
  return run != nullptr ? run : &walker.remember(start, tag);
}

bool Follower::is_handler(uint64_t address) const { return guest_->handlers.contains(address); }

// QEMU runs each round of an x86 string instruction as a block. Hardware traces it once.
bool Follower::repeats(uint64_t start, uint64_t end, Walker& walker) const {
  if (end != end_ || start < start_ || end - start > kMaxInstructionSize) return false;
  const std::optional<Encoding> encoding = guest_->encoding(walker.code(), space_, start);
  if (!encoding || !is_x86(isa_of(*encoding))) return false;
  const Block block = block_until(walker, space_, isa_of(*encoding), start, end);
  return block.end == BlockEnd::kLimit && block.range.count == 1;
}

// Reports the stretch. `next` is where execution went on, if that is known.
void Follower::leave(std::optional<uint64_t> next, Walker& walker) {
  Output& output = walker.output();
  std::vector<Block> blocks;
  std::optional<Fault> fault = walk(blocks, walker);
  std::optional<Exception> raised;
  if (fault && fault->cause == FaultCause::kUndefinedInstruction &&
      size_at(fault->address, start_, walker) == end_ - fault->address) {
    // A block can end in an instruction that is there to trap.
    raised = exception(fault->address, next);
    fault.reset();
  } else if (fault) {
    if (is_mismatch(fault->cause)) blocks.clear();
  } else if (!blocks.empty()) {
    raised = decide(blocks.back(), next);
  } else if (next && next != end_ && !output.open_gap) {
    raised = exception(end_, next);
    raised->at_branch_target = true;
  }

  if (!blocks.empty()) output.resumed(offset_);
  for (const Block& block : blocks) {
    walker.report(space_, block.range, offset_);
    if (block.range.last != InstructionKind::kFarCall || &block == &blocks.back()) continue;
    output.add(offset_, boundary(BoundaryKind::kOff));
    output.add(offset_, boundary(BoundaryKind::kOn, block.range.end));
  }
  if (raised) output.add(offset_, *raised);
  if (fault && !(output.open_gap && output.open_gap->fault.cause == fault->cause))
    output.fault(offset_, *fault);
}

// Cuts the stretch at its branches, up to any fault. All but the last one were followed by the
// next instruction.
std::optional<Fault> Follower::walk(std::vector<Block>& blocks, Walker& walker) const {
  const CodeMap& code = walker.code();
  const auto broken = [this](FaultCause cause, uint64_t address, const char* detail = nullptr) {
    return Fault{cause, true, space_, address, detail};
  };
  uint64_t entered = start_;  // only a taken branch can change the encoding
  for (uint64_t pc = start_; pc != end_; pc = blocks.back().range.end) {
    if (code.bytes(space_, pc).empty()) return broken(FaultCause::kNoCode, pc);
    const std::optional<Encoding> encoding = guest_->encoding(code, space_, entered);
    if (!encoding) {
      return broken(FaultCause::kNoCode, pc,
                    "the instruction set of this code is not known (--set ISA=NAME names it)");
    }
    const Isa isa = isa_of(*encoding);
    Block block = is_walked(isa) ? block_until(walker, space_, isa, pc, end_)
                                 : Block{.range = measure(code, space_, *encoding, pc, end_),
                                         .end = BlockEnd::kLimit};
    Range& range = block.range;
    if (range.end > end_ || range.end < pc || (range.count == 0 && !is_walked(isa))) {
      return broken(FaultCause::kUntracedBranch, pc,
                    "the image does not match the trace: a block ends inside an instruction");
    }
    if (block.end == BlockEnd::kWaypoint && range.end != end_) {
      if (range.conditional || (block.may_fall_through && block.target != range.end)) {
        range.taken = false;
      } else if (leads_onward(block)) {
        entered = range.end;
      } else {
        return broken(FaultCause::kUntracedBranch, range.last_address());
      }
    }
    if (range.count != 0) blocks.push_back(block);
    if (block.end == BlockEnd::kNoCode) return broken(FaultCause::kNoCode, range.end);
    if (block.end == BlockEnd::kUndefined)
      return broken(FaultCause::kUndefinedInstruction, range.end);
  }
  return std::nullopt;
}

// Settles what the last instruction did, and gives the exception that must have followed it.
std::optional<Exception> Follower::decide(Block& last, std::optional<uint64_t> next) const {
  Range& range = last.range;
  if (!is_walked(range.isa)) {
    if (next && next != end_) range.last = InstructionKind::kIndirectJump;
    return std::nullopt;
  }
  if (!is_branch(range.last))
    return next && next != end_ ? std::optional(exception(end_, next)) : std::nullopt;
  if (next == end_ && last.may_fall_through && (range.conditional || last.target != end_)) {
    range.taken = false;
    return std::nullopt;
  }

  const bool direct = !is_indirect(range.last);
  const bool may_enter =
      range.last == InstructionKind::kIndirectCall || range.last == InstructionKind::kFarCall;
  if (next && (direct ? next == last.target : may_enter || !is_handler(*next))) return std::nullopt;
  const bool certain = !range.conditional;
  if (!certain) {
    // The branch ran, but nothing says which way it went.
    range.last = InstructionKind::kOther;
    range.conditional = false;
  }
  if (!next) return std::nullopt;
  Exception raised = exception(certain && direct ? std::optional(last.target) : std::nullopt, next);
  raised.at_branch_target = certain;
  return raised;
}

Exception Follower::exception(std::optional<uint64_t> return_address,
                              std::optional<uint64_t> next) const {
  const auto found = next ? guest_->handlers.find(*next) : guest_->handlers.end();
  return raised_by(found != guest_->handlers.end() ? found->second : Handler{}, return_address);
}

}  // namespace unspool::etrace
