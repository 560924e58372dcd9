// Branches, and where tracing starts and stops.
#include "protocol/pt/decoder.h"

namespace unspool::pt {
namespace {

// Addresses that no mapping holds count as one piece of missing code if they share the other bits.
constexpr unsigned kRegionBits = 32;
constexpr uint64_t kKnownCode = UINT64_MAX;  // in place of the start of missing code
constexpr const char* kMayBeDeferred =
    "code that is there was not followed either, as the outcomes lost just before it may be its "
    "own";
constexpr const char* kWhileOff = "a branch was traced while tracing was off";

std::optional<uint64_t> ip_of(const Packet& packet) {
  return packet.has_ip() ? std::optional(packet.value) : std::nullopt;
}

}  // namespace

const char* FlowDecoder::on_tnt(Outcomes outcomes, const At& at) {
  confirm_start(at);
  if (tracing_ == Tracing::kOff) return kWhileOff;
  // The FUP after an overflow can be missing (SKD010).
  if (tracing_ == Tracing::kOverflowed) turn_on(std::nullopt, at);
  expect_no_target(at);
  release_events(std::nullopt, at);
  if (position_.known() && (context_stale_ || placement_expired())) {
    announce_context(position_.pc, at);
  }
  asleep_ = false;
  past_anchor_ = 0;
  outcomes_ = outcomes;
  follow_outcomes(at);
  return nullptr;
}

const char* FlowDecoder::on_tip(const Packet& packet, const At& at) {
  confirm_start(at);
  if (tracing_ == Tracing::kOff) return kWhileOff;
  asleep_ = false;
  if (tracing_ == Tracing::kOverflowed) {
    release_events(std::nullopt, at);
    turn_on(ip_of(packet), at);
    return nullptr;
  }

  if (interruption_) {
    report_interruption(at);
  } else {
    if (position_.known()) at.walker.follow_to_indirect(position_, at.offset);
    // A return that was not compressed takes its entry off the processor's stack all the same.
    if (position_.whereabouts == Whereabouts::kAfterReturn) position_.returns.pop();
  }
  release_events(std::nullopt, at);
  if (outcomes_lost_ && !(packet.has_ip() && can_resume_at(packet.value, at))) return nullptr;
  outcomes_lost_ = false;
  if (packet.has_ip()) {
    go(packet.value, at);
  } else {
    outcomes_lost_ = !outcomes_.empty();
    lose(FaultCause::kUnknownAddress, nullptr, at);
  }
  if (!outcomes_.empty()) follow_outcomes(at);
  return nullptr;
}

// For a TIP after lost outcomes, some of which may belong after it. Even then it tells whose
// missing code the trace is being lost to.
bool FlowDecoder::can_resume_at(uint64_t ip, const At& at) {
  if (context_stale_ || placement_expired()) announce_context(std::nullopt, at);
  const CodeMap& code = at.walker.code();
  if (!code.bytes(position_.space, ip).empty()) {
    if (!config_->deferred_tips) return true;
    // The manual lets any TIP but a near return's be deferred, so even one that leaves the kernel
    // is not certain. What is lost from here on is code that we have, and the account must say so.
    if (std::exchange(missing_code_, kKnownCode) != kKnownCode)
      at.walker.lose(position_, FaultCause::kUnknownAddress, ip, at.offset, kMayBeDeferred);
    return false;
  }
  const std::optional<MappingInfo> mapping = code.mapping(position_.space, ip);
  const uint64_t start = mapping ? mapping->start : ip & ~low_mask(kRegionBits);
  if (std::exchange(missing_code_, start) != start) {
    at.walker.lose(position_, FaultCause::kNoCode, ip, at.offset);
  }
  return false;
}

// What is left over waits for a deferred TIP.
void FlowDecoder::follow_outcomes(const At& at) {
  at.walker.follow(position_, outcomes_, at.offset);
  if (position_.whereabouts != Whereabouts::kUnknown) return;
  outcomes_ = {};
  outcomes_lost_ = true;
}

void FlowDecoder::on_enable(const Packet& packet, const At& at) {
  unconfirmed_start_.reset();
  if (tracing_ == Tracing::kOn) {
    report_interruption(at);
    if (position_.whereabouts != Whereabouts::kUnknown) {
      lose(FaultCause::kLostData, "tracing starts again, and its TIP.PGD is missing", at);
    }
    turn_off(std::nullopt, BoundaryReason::kDiscard, at);
  }
  release_events(std::nullopt, at);
  asleep_ = false;
  tracing_ = Tracing::kOff;
  if (std::exchange(may_return_unseen_, false)) pop_if_returned_to(ip_of(packet));
  turn_on(ip_of(packet), at);
  if (!packet.has_ip()) lose(FaultCause::kUnknownAddress, nullptr, at);
}

void FlowDecoder::on_disable(const Packet& packet, const At& at) {
  confirm_start(at);
  if (tracing_ != Tracing::kOn) {
    // One can follow an OVF (APL11, SKD010).
    tracing_ = Tracing::kOff;
    return at.walker.output().resumed(at.offset);
  }
  if (interruption_ && !interruption_->cause && config_->errata.skd022 &&
      opcode_at(at.walker.code(), position_, Opcode::kVmEntry)) {
    interruption_.reset();
  }
  // A PIP or a VMCS belongs to the instruction that leaves, or else to where an interrupt leads.
  if (interruption_) {
    report_interruption(at);
    turn_off(ip_of(packet), BoundaryReason::kFilter, at);
    release_events(std::nullopt, at);
    if (context_stale_) announce_context(std::nullopt, at);
  } else {
    expect_no_target(at);
    if (position_.known()) walk_to_exit(ip_of(packet), at);
    if (context_stale_) announce_context(std::nullopt, at);
    release_events(std::nullopt, at);
    turn_off(ip_of(packet), BoundaryReason::kFilter, at);
  }
  at.walker.output().resumed(at.offset);
}

// A TIP.PGD takes the place of the packet or outcome that a branch would have had. A direct branch
// has none, and is known by its target.
void FlowDecoder::walk_to_exit(std::optional<uint64_t> target, const At& at) {
  Walker& walker = at.walker;
  // A processor can leave the target out although an address filter is the reason (SKL014).
  const auto is_exit = [&](uint64_t address) {
    return target ? address == *target : config_->filters_out(address);
  };
  std::vector<Block> blocks = blocks_ahead(walker, position_);
  const auto leaving = std::ranges::find_if(
      blocks, [&](const Block& block) { return !is_silent(block) || is_exit(block.target); });
  const bool endless = leaving == blocks.end();
  if (!endless) blocks.erase(leaving + 1, blocks.end());

  if (!target) {
    // The CR3 filter turns tracing off.
    if (const auto found = find_opcode(walker.code(), position_.space, blocks, Opcode::kMovCr3)) {
      walker.run_to(position_, found->end, at.offset);
      return;
    }
  }
  if (endless) return lose(FaultCause::kEndlessWalk, nullptr, at);

  const Block last = blocks.back();
  bool taken = true;
  if (last.end == BlockEnd::kWaypoint && last.range.conditional && !is_exit(last.target)) {
    // The manual gives a TIP.PGD with no address to a branch that was taken.
    taken = !is_exit(last.range.end);
    if (taken && target) {
      return walker.lose(position_, FaultCause::kImpossibleOutcome, last.range.last_address(),
                         at.offset);
    }
  }
  if (last.end > BlockEnd::kNoCode) blocks = {last};
  blocks.pop_back();
  for (const Block& block : blocks) walker.pass(position_, block, true, at.offset);
  if (last.end != BlockEnd::kWaypoint) {
    walker.pass(position_, last, true, at.offset);
    return;
  }
  // A call pushes nothing here: its return will go unseen.
  Range range = last.range;
  range.taken = taken;
  walker.report(position_.space, range, at.offset);
  // A function that returns to code outside the filter, as a callback does, was called unseen.
  if (range.last == InstructionKind::kReturn) pop_if_returned_to(target);
  may_return_unseen_ = !is_call(range.last) && range.last < InstructionKind::kExceptionReturn;
}

void FlowDecoder::pop_if_returned_to(std::optional<uint64_t> ip) {
  const std::optional<ReturnStack::Entry> latest = position_.returns.pop();
  if (latest && latest->address != ip) position_.returns.push(*latest);
}

void FlowDecoder::on_overflow(const At& at) {
  confirm_start(at);
  report_interruption(at);
  release_events(std::nullopt, at);
  at.walker.output().fault(at.offset, {.cause = FaultCause::kOverflow});
  if (tracing_ == Tracing::kOn) turn_off(std::nullopt, BoundaryReason::kOverflow, at);
  tracing_ = Tracing::kOverflowed;
  may_return_unseen_ = false;
  position_.forget();
  outcomes_ = {};
  psb_ip_.reset();
  clock_.interrupt();
}

// A FUP says that execution has got to `ip`, which also ends a gap.
void FlowDecoder::arrive(uint64_t ip, const At& at) {
  past_anchor_ = 0;
  if (!position_.known() || !at.walker.run_to(position_, ip, at.offset)) go(ip, at);
}

// The next instruction is at `ip`.
void FlowDecoder::go(uint64_t ip, const At& at) {
  const bool followed = position_.whereabouts != Whereabouts::kUnknown;
  if (!followed || context_stale_ || position_.isa != next_isa_ || placement_expired()) {
    position_.isa = next_isa_;
    announce_context(followed ? std::optional(ip) : std::nullopt, at);
  }
  past_anchor_ = 0;
  missing_code_.reset();
  at.walker.jump(position_, ip, next_isa_, at.offset);
}

void FlowDecoder::turn_on(std::optional<uint64_t> ip, const At& at) {
  const bool overflowed = tracing_ == Tracing::kOverflowed;
  tracing_ = Tracing::kOn;
  if (ip) go(*ip, at);
  at.add(Boundary{BoundaryKind::kOn,
                  overflowed ? BoundaryReason::kOverflow : BoundaryReason::kFilter, ip.has_value(),
                  ip.value_or(0)});
}

// The return stack stays: a function can make a system call, and then return.
void FlowDecoder::turn_off(std::optional<uint64_t> ip, BoundaryReason reason, const At& at) {
  tracing_ = Tracing::kOff;
  position_.pc = 0;
  position_.whereabouts = Whereabouts::kUnknown;
  past_anchor_ = 0;
  at.add(Boundary{BoundaryKind::kOff, reason, ip.has_value(), ip.value_or(0)});
}

// The packet in hand can only come while tracing is on.
void FlowDecoder::confirm_start(const At& at) {
  if (!unconfirmed_start_) return;
  // A MODE.Exec since then is for a later address.
  const Isa later = std::exchange(next_isa_, position_.isa);
  // So is the time since then, by which another thread may seem to be running.
  const Start start = *std::exchange(unconfirmed_start_, std::nullopt);
  const std::optional<uint64_t> now = std::exchange(now_, start.time);
  turn_on(start.ip, at);
  now_ = now;
  next_isa_ = later;
}

// The packet in hand is not a TIP, so none should be due.
void FlowDecoder::expect_no_target(const At& at) {
  if (interruption_) {
    report_interruption(at);
    lose(FaultCause::kUnknownAddress, "no TIP says where this interrupt went", at);
  } else if (position_.awaits_target()) {
    lose(FaultCause::kUntracedBranch,
         "the image does not match the trace: no target was traced for the branch before this "
         "address",
         at);
  }
}

void FlowDecoder::lose(FaultCause cause, const char* detail, const At& at) {
  if (position_.whereabouts == Whereabouts::kUnknown) {
    at.walker.output().fault(at.offset, {.cause = cause, .detail = detail});
    position_.forget();
  } else {
    at.walker.lose(position_, cause, position_.pc, at.offset, detail);
  }
  outcomes_ = {};
}

}  // namespace unspool::pt
