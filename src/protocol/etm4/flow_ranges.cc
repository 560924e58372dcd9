// The P0 elements other than atoms. Each says in its own way how far execution went.
#include "protocol/etm4/exceptions.h"
#include "protocol/etm4/flow.h"

namespace unspool::etm4 {
namespace {

// M profile gives these as return addresses, and can run nothing there.
constexpr uint64_t kLockupAddress = 0xeffffffe;
constexpr uint64_t kTailChainAddress = 0xfffffffe;

// Makes `later` start where `earlier`, which ends at its start, does.
void prepend(const Range& earlier, Range& later) {
  later.start = earlier.start;
  later.count += earlier.count;
}

// The next `count` instructions, if there is no branch before the last of them.
std::optional<Range> straight_line(Position from, uint32_t count, Walker& walker) {
  Range line{.start = from.pc, .end = from.pc};
  while (line.count < count && line.count < BlockGraph::kMaxInstructions && !is_branch(line.last)) {
    from.pc = line.end;
    Block block = walker.block(from);
    if (const uint32_t wanted = count - line.count; block.range.count > wanted) {
      block = walker.block_until(from, walker.code().addresses(from.space, block.range)[wanted]);
    } else if (block.end != BlockEnd::kWaypoint) {
      return std::nullopt;
    }
    prepend(line, block.range);
    line = block.range;
  }
  return count != 0 && line.count == count ? std::optional(line) : std::nullopt;
}

}  // namespace

void Flow::exception(const Packet& packet, Walker& walker) {
  const bool m_profile = config_->profile == Profile::kM;
  const uint64_t address = without_isa(packet.address);
  const bool reset = packet.value == (m_profile ? kResetM : kReset);
  const bool tail_chained = m_profile && address == kTailChainAddress;
  const bool is_place =
      packet.has_address && !reset && !tail_chained && !(m_profile && address == kLockupAddress);
  const bool data_marker = m_profile && packet.value == kLazyFpPushM;

  if (is_place && packet.at_branch_target) {
    go_to(packet.address, packet.offset, walker);
  } else if (is_place) {
    run_to_exception(address, packet.offset, walker);
  }

  Output& output = walker.output();
  output.add(packet.offset, Exception{.return_address = address,
                                      .name = exception_name(config_->profile, packet.value),
                                      .number = static_cast<uint32_t>(packet.value),
                                      .has_number = true,
                                      .has_return_address = is_place,
                                      .tail_chained = tail_chained,
                                      .data_marker = data_marker,
                                      .at_branch_target = packet.at_branch_target});
  if (packet.fault_pending) output.event(packet.offset, "fault_pending");
  if (data_marker) return;  // no handler runs

  if (reset) position_.forget();
  await(is_place && follows_code_ ? Owed::kVector : Owed::kAddress);
  if (!is_place) return;
  position_.pc = address;
  position_.isa = isa(is_thumb(packet.address));
}

void Flow::run_to_exception(uint64_t address, uint64_t offset, Walker& walker) {
  // A second exception, before anything ran in the handler of the first.
  if (owed_ == Owed::kVector && address == position_.pc) return;
  if (contradicts_last_address(address, offset, walker)) return;

  if (position_.whereabouts == Whereabouts::kAfterFar && config_->return_stack) {
    // An exception return need not have used the return stack: an exception that follows at once
    // gives its target too. It did only if the top entry leads to this exception.
    Position returned = position_;
    const std::optional<ReturnStack::Entry> top = returned.returns.pop();
    if (!top) return;
    returned.pc = top->address;
    returned.isa = top->isa;
    if (address < top->address || address >= walker.block(returned).range.end) return;
  }
  if (const std::optional<Gap> gap = walker.output().open_gap;
      config_->repeat_missing_code && position_.whereabouts == Whereabouts::kUnknown && gap &&
      gap->fault.cause == FaultCause::kNoCode && gap->fault.address < address) {
    walker.output().fault(offset, gap->fault);
  }
  if (locate(offset, walker)) walker.run_to(position_, address, offset);
}

// No code was followed since the trace gave the position, so the image is not to blame.
bool Flow::contradicts_last_address(uint64_t address, uint64_t offset, Walker& walker) {
  if (!position_.known() || walked_ || address >= position_.pc) return false;
  walker.lose(position_, FaultCause::kUnknownAddress, position_.pc, offset,
              "the trace contradicts itself: it gives this address and then an earlier one, with "
              "no branch between them");
  return true;
}

// The instruction at the address was a taken branch, and no branch on the way to it was.
void Flow::source_address(const Packet& packet, Walker& walker) {
  const uint64_t source = without_isa(packet.address);
  const uint64_t offset = packet.offset;
  if (!contradicts_last_address(source, offset, walker) && locate(offset, walker) &&
      run_to_source(source, offset, walker)) {
    return;
  }
  // The way there is lost, but the branch itself is certain.
  if (!has_context_ || !follows_code_) return;
  go_to(packet.address, offset, walker);
  run_to_source(source, offset, walker);
}

// False if the way is lost, and the code at `source` may still be worth reading.
bool Flow::run_to_source(uint64_t source, uint64_t offset, Walker& walker) {
  const auto contradicted = [&](uint64_t at) {
    walker.lose(position_, FaultCause::kUntracedBranch, at, offset,
                "the image does not match the trace: the code from here does not lead to the "
                "branch that was traced");
  };
  if (source < position_.pc) {
    contradicted(position_.pc);
    return false;
  }

  // Nothing is reported until the whole way is known to be sound.
  const uint64_t start = position_.pc;
  Block block = walker.block(position_);
  while (block.end == BlockEnd::kWaypoint && block.range.end <= source) {
    const Range passed = block.range;
    if (!block.may_fall_through || passed.count > BlockGraph::kMaxInstructions) {
      contradicted(passed.last_address());
      return true;
    }
    position_.pc = passed.end;
    block = walker.block(position_);
    if (block.range.count == 0) {  // there is no code after it
      block.range = passed;
      block.range.taken = false;
      break;
    }
    prepend(passed, block.range);
  }
  position_.pc = start;
  const bool reached = block.end == BlockEnd::kWaypoint && block.range.last_address() == source;
  if (!reached && block.range.end > source) {
    contradicted(start);
    return true;
  }

  const bool code_resumes =
      block.end == BlockEnd::kNoCode && !walker.code().bytes(position_.space, source).empty();
  if (config_->split_source_ranges && reached) {
    for (block = walker.block(position_); block.range.end <= source;
         block = walker.block(position_)) {
      walker.pass(position_, block, false, offset);
    }
  }
  walker.pass(position_, block, true, offset);
  walked_ = true;
  after_branch(offset, walker.output());
  return !code_resumes || start == source;
}

void Flow::q(const Packet& packet, Walker& walker) {
  if (locate(packet.offset, walker)) open_q_ = {packet.offset, packet.count};
  if (!packet.has_address) return;
  if (open_q_) close_q(without_isa(packet.address), walker);
  go_to(packet.address, packet.offset, walker);
}

// For each packet while a Q element is open. False if the packet has to wait until it is closed.
bool Flow::settle_q(const Packet& packet, Walker& walker) {
  if (packet.type == Type::kContext && packet.has_context) {
    if (open_q_->context) context(*open_q_->context, walker);
    open_q_->context = packet;
    return false;
  }
  if (packet.has_address && (packet.type == Type::kAddress || packet.at_branch_target)) {
    close_q(without_isa(packet.address), walker);
  }
  return true;
}

// A Q element counts instructions and does not say which, but without a branch there is one way.
void Flow::close_q(uint64_t next, Walker& walker) {
  const OpenQ q = *open_q_;
  open_q_.reset();
  std::optional<Range> range = straight_line(position_, q.count, walker);
  if (range && (is_branch(range->last) || range->end == next)) {
    range->taken = !(is_branch(range->last) && range->conditional && range->end == next);
  } else {
    range = Range{.start = position_.pc,
                  .end = next,
                  .count = q.count,
                  .isa = position_.isa,
                  .taken = true,
                  .no_path = true};
  }
  walker.report(position_.space, *range, q.offset);
  walked_ = false;  // an address follows, wherever the range ends
  if (q.context) context(*q.context, walker);
}

}  // namespace unspool::etm4
