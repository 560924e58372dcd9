#include "protocol/etm3/core.h"

#include "protocol/etm3/exception_names.h"

namespace unspool::etm3 {

Core::Core(const Config& config, const Sideband& sideband, bool time)
    : config_(&config), sideband_(&sideband), time_(time) {
  // A copy deeper than the trace unit's stack is harmless: only what that one holds is popped.
  position.returns = ReturnStack(config.return_stack ? ReturnStack::kMaxCapacity : 0);
  position.space = context_.space = sideband.first().space;
  context_.thread = sideband.first().thread;
  context_.width = 32;
}

bool Core::admit(uint64_t offset, Output& output) {
  if (stage_ == Stage::kFresh) {
    output.fault(offset, {FaultCause::kNoSync});
    stage_ = Stage::kLost;
  }
  return synced();
}

void Core::lose() {
  *this = Core(*config_, *sideband_, time_);
  stage_ = Stage::kLost;
}

void Core::end(uint64_t offset, Output& output) const {
  output.add(offset, Boundary{BoundaryKind::kEnd, BoundaryReason::kEndOfData, position.known(),
                              position.known() ? position.pc : 0});
}

void Core::sync(const TracedPacket& packet, uint64_t offset, Walker& walker) {
  Output& output = walker.output();
  const Isa old_isa = addresses.isa();
  const Context old_context = context_;
  const bool starts = !synced() || packet.reason != SyncReason::kPeriodic;
  addresses.update(packet);
  if (starts) {
    start(packet, offset, output);
  } else if (packet.current_address.width == 0) {
    expect_latest_address(offset, walker);
  }

  set_state(packet);
  if (packet.value) {
    context_.context_id = *packet.value;
    context_.has_context_id = true;
  }
  place(offset);
  // PTM stops and starts often, so it says its context again only when there is news.
  const bool news = starts && (packet.value || addresses.isa() != old_isa);
  if (!config_->ptm() || news || context_ != old_context) announce(offset, output);
  if (!config_->ptm() && packet.cycles) count_gap(*packet.cycles, true, offset, output);

  position.returns.clear();
  if (!config_->data_only) go_to_latest_address(offset, walker);
}

void Core::start(const TracedPacket& packet, uint64_t offset, Output& output) {
  BoundaryReason reason = BoundaryReason::kFilter;
  if (packet.reason == SyncReason::kDebugExit) reason = BoundaryReason::kDebug;
  if (packet.reason == SyncReason::kOverflow) {
    reason = BoundaryReason::kOverflow;
    output.fault(offset, {FaultCause::kOverflow});
  }
  output.resumed(offset);
  output.add(offset, Boundary{BoundaryKind::kOn, reason, addresses.known(), addresses.address});
  if (config_->ptm() && packet.cycles) count_cycles(*packet.cycles, true, offset, output);
  stage_ = Stage::kSynced;
}

void Core::expect_latest_address(uint64_t offset, Walker& walker) {
  if (!position.known() || position.pc == addresses.address) return;
  walker.lose(position, FaultCause::kImpossibleOutcome, position.pc, offset,
              "the image does not match the trace: it leads here, and the trace goes elsewhere");
}

void Core::set_state(const TracedPacket& packet) {
  if (packet.non_secure)
    context_.security = *packet.non_secure ? Security::kNonSecure : Security::kSecure;
  if (packet.hyp) {
    context_.has_exception_level = *packet.hyp;
    context_.exception_level = *packet.hyp ? 2 : 0;
  }
}

void Core::change_state(const TracedPacket& packet, uint64_t offset, Output& output) {
  const Context old_context = context_;
  set_state(packet);
  if (context_ == old_context) return;
  place(offset);
  announce(offset, output);
}

void Core::take_exception(const TracedPacket& packet, Exception exception, uint64_t offset,
                          Walker& walker) {
  exception.number = packet.exception;
  exception.has_number = true;
  exception.name = exception_name(packet.exception, config_->m_profile);
  change_state(packet, offset, walker.output());
  walker.output().add(offset, exception);
  if (packet.cycles) count_cycles(*packet.cycles, true, offset, walker.output());
  // A halt has no handler, and an I-sync says where execution goes on.
  if (packet.exception == kDebugHalt && !config_->m_profile) return position.forget();
  go_to_latest_address(offset, walker);
}

void Core::place(uint64_t offset) {
  Moment now{offset};
  if (timestamp_.whole) now.time = sideband_->capture_time(timestamp_.time(*config_));
  const Placement placement = sideband_->place(context_, now);
  position.space = context_.space = placement.space;
  context_.thread = placement.thread;
  placed_until_ = placement.until;
}

void Core::announce(uint64_t offset, Output& output) const {
  Context context = context_;
  context.thumb = addresses.stated_isa == Isa::kT32;
  output.add(offset, context);
}

void Core::note(const TracedPacket& packet, uint64_t offset, Output& output) {
  if (packet.kind == PacketKind::kTrigger) output.event(offset, "trigger");
  if (packet.kind == PacketKind::kTimestamp) timestamp(packet, offset, output);
  if (packet.kind != PacketKind::kContextId && packet.kind != PacketKind::kVmid) return;

  const Context old_context = context_;
  if (packet.kind == PacketKind::kVmid) {
    context_.vmid = *packet.value;
    context_.has_vmid = true;
  } else {
    context_.context_id = *packet.value;
    context_.has_context_id = true;
  }
  if (!synced()) return;
  place(offset);
  if (!config_->ptm() || context_ != old_context) announce(offset, output);
}

void Core::timestamp(const TracedPacket& packet, uint64_t offset, Output& output) {
  if (!time_ && !sideband_->needs_time()) return;
  timestamp_.update(packet.low, config_->timestamp_bits);
  const uint64_t time = sideband_->capture_time(timestamp_.time(*config_));
  if (time_) {
    output.add(offset, Time{.value = time,
                            .cycles = packet.cycles.value_or(0),
                            .kind = TimeKind::kTimestamp,
                            .has_cycles = packet.cycles.has_value(),
                            .frequency_changed = packet.clock_changed,
                            .estimated = !timestamp_.whole});
  }
  if (!synced() || !timestamp_.whole || time < placed_until_) return;
  const Context old_context = context_;
  place(offset);
  if (context_ != old_context) announce(offset, output);
}

void Core::count_gap(uint32_t cycles, bool attached, uint64_t offset, Output& output) const {
  if (!time_) return;
  output.add(offset, Time{.cycles = cycles,
                          .kind = TimeKind::kCycles,
                          .has_cycles = cycles != 0,
                          .attached = attached});
}

}  // namespace unspool::etm3
