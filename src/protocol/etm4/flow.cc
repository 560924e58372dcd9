// Where execution is, in which context, and when.
#include "protocol/etm4/flow.h"

#include <utility>

#include "base/bytes.h"
#include "model/fields.h"
#include "protocol/etm4/conditional.h"

namespace unspool::etm4 {

Flow::Flow(const Config& config, const Sideband& sideband, bool time)
    : config_(&config),
      sideband_(&sideband),
      wants_time_(time),
      position_{.space = sideband.first().space,
                .returns = ReturnStack(config.return_stack ? Config::kReturnStackEntries : 0)},
      context_{.thread = sideband.first().thread, .space = sideband.first().space},
      placed_until_(sideband.first().until) {
  lose_track();
}

void Flow::apply(const Packet& packet, Walker& walker) {
  Output& output = walker.output();
  const uint64_t offset = packet.offset;
  if (open_q_ && !settle_q(packet, walker)) [[unlikely]]
    return;
  if (packet.has_context) context(packet, walker);
  switch (packet.type) {
    case Type::kAtoms:
      return follow(packet.atoms, offset, walker);
    case Type::kAddress:
      return go_to(packet.address, offset, walker);
    case Type::kSourceAddress:
      return source_address(packet, walker);
    case Type::kQ:
      return q(packet, walker);
    case Type::kException:
      return exception(packet, walker);
    case Type::kExceptionReturn:
      // On M profile any indirect branch can turn out to be one.
      if (position_.awaits_target()) position_.whereabouts = Whereabouts::kAfterFar;
      return output.add(offset, ExceptionReturn{});
    case Type::kFunctionReturn:
      return output.event(offset, "function_return");
    case Type::kTraceOn:
      return trace_on(offset, output);
    case Type::kTraceInfo:
      // The trace unit empties its stack now and pushes nothing until the next address. Emptying
      // ours then comes to the same, and still serves a return that was traced just before.
      syncing_ = true;
      return announce(packet, output);
    case Type::kTimestamp:
      return timestamp(packet, output);
    case Type::kTimestampMarker:
      if (wants_time_) output.add(offset, Time{.kind = TimeKind::kMarker});
      return;
    case Type::kCycleCount:
      if (!wants_time_) return;
      return output.add(
          offset,
          Time{.cycles = packet.count, .kind = TimeKind::kCycles, .has_cycles = packet.has_count});
    case Type::kEvent:
      return output.event(offset, "trace_event", {field::hex("events", packet.value)});
    case Type::kInstrumentation:
      return output.add(offset, Message{.payload = packet.value,
                                        .channel = packet.context.exception_level(),
                                        .bits = 64});
    case Type::kTransactionStart:
      return output.add(offset, Transaction{TransactionKind::kStart});
    case Type::kTransactionCommit:
      return output.add(offset, Transaction{TransactionKind::kCommit});
    case Type::kTransactionFailure:
      await(Owed::kAddress);
      return output.add(offset, Transaction{TransactionKind::kAbort});
    case Type::kOverflow:
      overflowed_ = true;
      return;
    default:
      if (is_annotation(packet.type)) report_annotation(packet, output);
      return;
  }
}

void Flow::announce(const Packet& trace_info, Output& output) {
  restating_ = true;
  if (lapse_.at_sync()) output.event(trace_info.offset, kTimeUnknown);
  follows_code_ = !config_->load_store_p0 && !announces_load_store_p0(trace_info.value);
  if (follows_code_) return;
  output.fault(trace_info.offset,
               {.cause = FaultCause::kUnsupported,
                .detail = "loads or stores are traced as P0 elements, which are not decoded: for "
                          "the instructions, record with TRCCONFIGR.INSTP0 at 0"});
  position_.forget();
  await(Owed::kNothing);
  syncing_ = false;
}

void Flow::follow(Outcomes atoms, uint64_t offset, Walker& walker) {
  while (!atoms.empty() && locate(offset, walker)) {
    walker.follow(position_, atoms, offset);
    after_branch(offset, walker.output());
  }
}

// ETE has no Exception Return packet: the instruction is all that tells of one.
void Flow::after_branch(uint64_t offset, Output& output) const {
  if (position_.whereabouts == Whereabouts::kAfterFar && config_->ete) {
    output.add(offset, ExceptionReturn{});
  }
}

// Something ran, so the position is needed. False if it cannot be had, after a fault if that is
// new.
bool Flow::locate(uint64_t offset, Walker& walker) {
  overflowed_ = false;
  walked_ = true;
  // In ETE an exception's return address holds until another is traced.
  if (owed_ == Owed::kVector && config_->ete) {
    owed_ = Owed::kNothing;
    walker.jump(position_, position_.pc, position_.isa, offset);
  }
  if (position_.known() && has_context_ && !open_q_) [[likely]]
    return true;

  if (!follows_code_) return false;
  const char* detail = nullptr;
  if (open_q_) {
    detail = "no address follows the Q element before this";
  } else if (position_.known()) {
    detail = "no context has been traced, so the instruction set is not known";
  } else if (position_.awaits_target()) {
    if (config_->return_stack) return walker.jump_to_return(position_, offset);
    detail = "no target was traced for an indirect branch, and TRCCONFIGR has the return stack off";
  } else if (owed_ == Owed::kNothing) {
    return false;
  }
  walker.output().fault(offset, {.cause = FaultCause::kUnknownAddress,
                                 .has_address = position_.whereabouts != Whereabouts::kUnknown,
                                 .space = position_.space,
                                 .address = position_.pc,
                                 .detail = detail});
  position_.forget();
  owed_ = Owed::kNothing;
  if (const auto q = std::exchange(open_q_, std::nullopt); q && q->context) {
    context(*q->context, walker);
  }
  return false;
}

// Unlike a loss of the position, this leaves the return stack as it is.
void Flow::await(Owed owed) {
  position_.whereabouts = Whereabouts::kUnknown;
  position_.pc = 0;
  owed_ = owed;
  open_q_.reset();
}

Isa Flow::isa(bool thumb) const {
  if (thumb || config_->profile == Profile::kM) return Isa::kT32;
  return context_.width == 32 ? Isa::kA32 : Isa::kA64;
}

void Flow::go_to(Address address, uint64_t offset, Walker& walker) {
  if (!follows_code_) return;
  if (position_.known() && walked_ && !syncing_ && position_.pc != without_isa(address)) {
    walker.lose(position_, FaultCause::kImpossibleOutcome, position_.pc, offset,
                "the image does not match the trace: its last branch leads here, and the trace "
                "says elsewhere");
  }
  if (syncing_) position_.returns.clear();
  syncing_ = walked_ = false;
  owed_ = Owed::kNothing;
  walker.jump(position_, without_isa(address), isa(is_thumb(address)), offset);
}

void Flow::stop(BoundaryKind kind, BoundaryReason reason, uint64_t offset, Output& output) {
  const bool known = position_.known() && !open_q_;
  output.add(offset, Boundary{kind, reason, known, known ? position_.pc : 0});
  position_.forget();
  await(Owed::kAddress);
}

void Flow::lose_track() {
  position_.forget();
  await(Owed::kNothing);
  syncing_ = false;
  // M profile has one instruction set, so there the code can be followed without a context.
  has_context_ = config_->profile == Profile::kM;
}

void Flow::trace_on(uint64_t offset, Output& output) {
  // An address that nothing was traced at, such as a filtered handler's, is reported only here.
  if (position_.known() && has_context_) {
    stop(BoundaryKind::kOff, BoundaryReason::kFilter, offset, output);
  }
  position_.forget();
  await(Owed::kAddress);
  output.add(offset, Boundary{BoundaryKind::kOn,
                              overflowed_ ? BoundaryReason::kOverflow : BoundaryReason::kFilter});
  overflowed_ = false;
  place_again(offset, output);
}

void Flow::context(const Packet& packet, Walker& walker) {
  const ContextPayload& payload = packet.context;
  has_context_ = true;
  context_.exception_level = payload.exception_level();
  context_.has_exception_level = true;
  context_.security = payload.security();
  context_.width = payload.aarch64() ? 64 : 32;
  if (std::exchange(restating_, false)) forget_identifiers();
  // The packet leaves out the identifiers that have not changed.
  if (payload.has_context_id() && config_->context_id_bytes != 0) {
    context_.context_id = payload.context_id;
    context_.has_context_id = true;
  }
  if (payload.has_vmid() && config_->vmid_bytes != 0) {
    context_.vmid = payload.vmid;
    context_.has_vmid = true;
  }
  place(packet.offset);

  Context reported = context_;
  reported.thumb = is_thumb(packet.address) && !payload.aarch64();
  walker.output().add(packet.offset, reported);

  // The address can come first, and only now be known as A32 or A64, and so as having 32 bits.
  if (position_.known() && packet.type != Type::kAddress) {
    const bool thumb = position_.isa == Isa::kT32 && !payload.aarch64();
    walker.jump(position_, position_.pc & low_mask(context_.width), isa(thumb), packet.offset);
  }
}

// The first context after a Trace Info states all that are traced. Where TRCCONFIGR says that one
// is, its absence is more likely to mean that that context was cancelled.
void Flow::forget_identifiers() {
  if (!bit(config_->trcconfigr, 6)) {
    context_.context_id = 0;
    context_.has_context_id = false;
  }
  if (!bit(config_->trcconfigr, 7)) {
    context_.vmid = 0;
    context_.has_vmid = false;
  }
}

// Asks whose code is in memory. True if the answer is a new one.
bool Flow::place(uint64_t offset) {
  Moment now{.offset = offset, .time = now_};
  if (position_.whereabouts != Whereabouts::kUnknown) now.running_at = position_.pc;
  const Placement placement = sideband_->place(context_, now);
  const bool moved = placement.space != context_.space || placement.thread != context_.thread;
  position_.space = context_.space = placement.space;
  context_.thread = placement.thread;
  placed_until_ = placement.until;
  return moved;
}

void Flow::place_again(uint64_t offset, Output& output) {
  if (has_context_ && place(offset)) output.add(offset, context_);
}

void Flow::timestamp(const Packet& packet, Output& output) {
  const uint64_t time = sideband_->capture_time(packet.value);
  if (wants_time_) {
    if (!bit(config_->trcconfigr, 11)) lapse_.stated();
    output.add(packet.offset, Time{.value = time,
                                   .cycles = packet.count,
                                   .kind = TimeKind::kTimestamp,
                                   .has_cycles = packet.has_count});
  }
  if (!sideband_->needs_time()) return;
  now_ = time;
  if (time >= placed_until_) place_again(packet.offset, output);
}

}  // namespace unspool::etm4
