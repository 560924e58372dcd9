#include "protocol/pt/decoder.h"

#include "model/fields.h"

namespace unspool::pt {
namespace {

using enum PacketType;

// Of every Core and Xeon with PT. Some Atoms differ, so the frequency counts as an estimate.
constexpr uint64_t kBusHertz = 100'000'000;

uint8_t width_of(Isa isa) {
  if (isa == Isa::kUnknown) return 0;
  return isa == Isa::kX86_64 ? 64 : isa == Isa::kX86_32 ? 32 : 16;
}

}  // namespace

FlowDecoder::FlowDecoder(const Config& config, const Sideband& sideband,
                         const DecodeOptions& options)
    : config_(&config),
      sideband_(&sideband),
      options_(options),
      keeps_time_(options.time || sideband.needs_time()),
      position_{.space = sideband.first().space, .returns = ReturnStack(kReturnStackSize)},
      context_{.thread = sideband.first().thread, .space = sideband.first().space},
      placed_until_(sideband.first().until) {}

size_t FlowDecoder::read(const Chunk& chunk, bool is_last, Walker& walker) {
  PacketReader reader(config_->errata, reader_, chunk, is_last, walker.output());
  Packet packet;
  while (true) {
    // The hot loop would not see which address ends a gap.
    if (is_steady() && !walker.output().open_gap)
      reader.skip(run_hot_loop(reader.ordinary(), walker));

    const bool in_psb = reader_.sync == ReaderState::Sync::kInPsb;
    const PacketReader::Step step = reader.next(packet);
    if (step == PacketReader::Step::kDone) return reader.consumed();
    const At at{walker, reader.offset()};
    if (step == PacketReader::Step::kLost) {
      lose_sync(at);
    } else if (packet.type >= kTsc && packet.type <= kCbr) {
      if (keeps_time_) on_timing(packet, in_psb, at);
    } else if (packet.type == kMnt) {
      walker.output().event(at.offset, "maintenance", {field::hex("payload", packet.value)});
    } else if (packet.type != kPad && packet.type != kCorrupt) {
      if (const char* objection = in_psb ? on_status(packet, at) : on_packet(packet, at)) {
        reader.reject(objection);
        lose_sync(at);
      }
    }
  }
}

void FlowDecoder::finish(const Chunk& rest, uint64_t offset, Walker& walker) {
  read(rest, true, walker);
  const At at{walker, offset};
  confirm_start(at);
  report_interruption(at);
  release_events(std::nullopt, at);
  if (position_.awaits_target()) {
    lose(FaultCause::kCutPacket, "the data ends before the TIP for this branch", at);
  }
  PacketReader::finish(reader_, offset, walker.output());
}

const char* FlowDecoder::on_packet(const Packet& packet, const At& at) {
  // Any other packet forces out the TIPs that were deferred.
  if (packet.type != kTip) outcomes_lost_ = false;
  switch (packet.type) {
    case kTnt:
      return on_tnt(Outcomes::from_word(packet.value), at);
    case kTip:
      return on_tip(packet, at);
    case kTipPge:
      on_enable(packet, at);
      break;
    case kTipPgd:
      on_disable(packet, at);
      break;
    case kFup:
      on_fup(packet, at);
      break;
    case kPip:
    case kVmcs:
      on_context(packet, at);
      break;
    case kOvf:
      on_overflow(at);
      break;
    case kPsb:
      expect_no_target(at);
      release_events(std::nullopt, at);
      if (lapse_.at_sync()) {
        clock_ = {};
        now_.reset();
        at.walker.output().event(at.offset, kTimeUnknown);
      }
      break;
    case kPsbEnd:
      return "a PSBEND with no PSB before it";
    default:
      if (!events_.admit(packet)) return "this packet does not suit the EVD before it";
      on_event(packet, at);
  }
  return nullptr;
}

// A packet of PSB+, which states how things are and tells of no change.
const char* FlowDecoder::on_status(const Packet& packet, const At& at) {
  switch (packet.type) {
    case kFup:
      if (packet.has_ip()) psb_ip_ = packet.value;
      break;
    case kModeExec:
      next_isa_ = packet.isa();
      [[fallthrough]];
    case kModeTsx:
      events_.restate(packet, at.offset, at.walker.output());
      break;
    case kPip:
    case kVmcs:
      set_context(packet);
      break;
    case kPsbEnd:
      on_psb_end(at);
      break;
    case kOvf:
      on_overflow(at);
      break;
    default:
      return "this packet cannot be in PSB+, so the PSBEND is missing";
  }
  return nullptr;
}

void FlowDecoder::on_psb_end(const At& at) {
  const std::optional<uint64_t> ip = std::exchange(psb_ip_, std::nullopt);
  if (!ip) {
    unconfirmed_start_.reset();
    if (tracing_ == Tracing::kOn) {
      lose(FaultCause::kLostData, "tracing is off at this PSB, and its TIP.PGD is missing", at);
      turn_off(std::nullopt, BoundaryReason::kDiscard, at);
    }
    tracing_ = Tracing::kOff;
    if (context_stale_) announce_context(std::nullopt, at);
    at.walker.output().resumed(at.offset);
  } else if (tracing_ != Tracing::kOn && !unconfirmed_start_) {
    unconfirmed_start_ = Start{*ip, now_};
    position_.isa = next_isa_;
  } else {
    confirm_start(at);
    if (position_.known() && position_.isa != next_isa_) {
      lose(FaultCause::kLostData, "the execution mode changed before this PSB with no packet", at);
    }
    arrive(*ip, at);
    context_stale_ = true;
    go(*ip, at);
  }
  // No return is compressed across a PSB.
  position_.returns.clear();
  may_return_unseen_ = false;
  missing_code_.reset();
  asleep_ = false;
}

void FlowDecoder::on_timing(const Packet& packet, bool in_psb, const At& at) {
  switch (packet.type) {
    case kTsc:
      if (!sideband_->needs_time()) lapse_.stated();
      clock_.tsc(packet.value, in_psb && tracing_ == Tracing::kOn, *config_);
      now_ = capture_time(clock_);
      if (options_.time) at.add(Time{.value = now_.value_or(0), .kind = TimeKind::kTimestamp});
      return;
    case kTma:
      return clock_.tma(static_cast<uint32_t>(packet.value), packet.extra, *config_);
    case kMtc:
      clock_.mtc(static_cast<uint8_t>(packet.value), *config_);
      break;
    case kCbr:
      if (options_.time && packet.value != clock_.ratio() && packet.value != 0) {
        at.add(Time{
            .value = packet.value * kBusHertz, .kind = TimeKind::kFrequency, .estimated = true});
      }
      return clock_.cbr(static_cast<uint8_t>(packet.value), *config_);
    default:
      clock_.cyc(packet.value);
  }
  report_tick(packet.type == kCyc, packet.value, at);
}

void FlowDecoder::set_context(const Packet& packet) {
  if (packet.type == kPip) {
    cr3_ = packet.value;
    non_root_ = packet.extra != 0;
  } else {
    vmcs_ = packet.value;
  }
  context_stale_ = true;
}

void FlowDecoder::announce_context(std::optional<uint64_t> running_at, const At& at) {
  Context context{.context_id = cr3_.value_or(0),
                  .vmid = non_root_ ? static_cast<uint32_t>(vmcs_ >> 12) : 0,
                  .thread = context_.thread,
                  .space = context_.space,
                  .width = width_of(position_.isa),
                  .has_context_id = cr3_.has_value(),
                  .has_vmid = non_root_};
  const Placement placement = sideband_->place(context, {at.offset, now_, running_at});
  context.thread = placement.thread;
  context.space = position_.space = placement.space;
  placed_until_ = placement.until;
  context_stale_ = false;
  if (context != context_) at.add(context);
  context_ = context;
}

// The reader has reported why. All that is in doubt goes, and the next PSB+ starts afresh.
void FlowDecoder::lose_sync(const At& at) {
  report_interruption(at);
  release_events(std::nullopt, at);
  tracing_ = Tracing::kOff;
  position_.forget();
  outcomes_ = {};
  outcomes_lost_ = false;
  unconfirmed_start_.reset();
  psb_ip_.reset();
  clock_.interrupt();
  context_stale_ |= cr3_.has_value();
  cr3_.reset();
  vmcs_ = 0;
  non_root_ = false;
}

}  // namespace unspool::pt
