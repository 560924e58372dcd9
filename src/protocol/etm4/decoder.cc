#include "protocol/etm4/decoder.h"

#include <algorithm>
#include <utility>

#include "protocol/etm4/conditional.h"
#include "protocol/etm4/exceptions.h"
#include "protocol/etm4/hot_loop.h"

namespace unspool::etm4 {
namespace {

constexpr Fault kDepthMismatch = {
    .cause = FaultCause::kBadPacket,
    .detail =
        "this packet counts speculative elements that were not traced, as when TRCIDR8 is "
        "not the trace unit's"};

}  // namespace

Decoder::Decoder(const Config& config, const Parser& parser, const Sideband& sideband,
                 const DecodeOptions& options)
    : config_(&config),
      hot_(!options.careful),
      parser_(parser),
      speculation_(config),
      flow_(config, sideband, options.time) {}

size_t Decoder::decode(const Chunk& chunk, Walker& walker) {
  const size_t size = chunk.bytes.size();
  size_t done = 0;
  while (done < size) {
    if (phase_ == Phase::kUnaligned) {
      done = align(chunk, done, walker.output());
      if (phase_ == Phase::kUnaligned) break;
    } else if (hot_ && config_->max_speculation != 0) {
      if (phase_ == Phase::kDecoding && !exception_)
        done = run_speculative_loop(chunk, done, walker);
    } else if (hot_ && !exception_ && flow_.plain() && !walker.output().open_gap) {
      done = run_hot_loop(*config_, chunk, done, parser_, flow_, walker);
      if (done == size) break;
    }

    Packet packet{.offset = chunk.offset(done)};
    if (!parser_.parse(chunk.bytes.subspan(done), packet)) break;
    if (!packet.valid()) {
      fail(packet.offset, bad_packet(packet), walker);
      ++done;  // an A-sync can start inside it, after padding
      continue;
    }
    phase_ == Phase::kDecoding ? take(packet, walker) : await_trace_info(packet, walker);
    done += packet.size;
  }
  return done;
}

void Decoder::finish(const Chunk& rest, uint64_t offset, Walker& walker) {
  Output& output = walker.output();
  if (!rest.bytes.empty()) preamble_.skip(rest.offset(0));
  if (!preamble_.over()) {
    preamble_.end(output, false);
    return;
  }

  discard(walker);
  if (exception_) {
    output.fault(exception_->offset, {FaultCause::kCutPacket});
  } else if (!rest.bytes.empty() && phase_ != Phase::kUnaligned) {
    output.fault(rest.offset(0), {FaultCause::kCutPacket});
  }
  flow_.stop(BoundaryKind::kEnd, BoundaryReason::kEndOfData, offset, output);
}

// Returns the index of the next A-sync or, without one, of the zeros that may be the start of one.
size_t Decoder::align(const Chunk& chunk, size_t from, Output& output) {
  const Bytes rest = chunk.bytes.subspan(from);
  const std::optional<size_t> found = coresight::find_async(rest, kAsyncZeros);
  size_t skipped = found.value_or(rest.size());
  while (!found && skipped != 0 && rest.size() - skipped < kAsyncZeros && rest[skipped - 1] == 0) {
    --skipped;
  }
  if (skipped != 0) preamble_.skip(chunk.offset(from));
  if (found) {
    preamble_.end(output, true);
    phase_ = Phase::kAligned;
  }
  return from + skipped;
}

void Decoder::await_trace_info(const Packet& packet, Walker& walker) {
  switch (packet.type) {
    case Type::kAsync:
      phase_ = Phase::kAligned;
      return walker.output().resumed(packet.offset);
    case Type::kTraceInfo:
      return begin(packet, walker);
    case Type::kOverflow:
      return overflow(packet, walker);
    case Type::kEvent:
      return flow_.apply(packet, walker);
    case Type::kIgnore:
    case Type::kDiscard:
      return;
    default:
      if (std::exchange(phase_, Phase::kSkipping) == Phase::kSkipping) return;
      walker.output().fault(packet.offset,
                            {.cause = FaultCause::kNoSync,
                             .detail = "no Trace Info packet comes between the A-sync and this"});
  }
}

void Decoder::begin(const Packet& trace_info, Walker& walker) {
  const uint64_t offset = trace_info.offset;
  if (trace_info.count > config_->max_speculation) return fail(offset, kDepthMismatch, walker);

  phase_ = Phase::kDecoding;
  walker.output().resumed(offset);
  flow_.announce(trace_info, walker.output());
  if (config_->ete && bit(trace_info.value, 6)) {
    walker.output().add(offset, Transaction{TransactionKind::kAlreadyOpen});
  }
  if (trace_info.count != 0) speculation_.push({.count = trace_info.count, .type = Type::kUnseen});
}

void Decoder::take(const Packet& packet, Walker& walker) {
  if (exception_) [[unlikely]]
    return complete_exception(packet, walker);
  switch (packet.type) {
    case Type::kAsync:
    case Type::kIgnore:
      return;
    case Type::kTraceInfo:
      return trace_info(packet, walker);
    case Type::kException:
      if (config_->ete && packet.value == kReset) break;
      exception_ = packet;
      return;
    case Type::kCycleCount:
      // A trace unit that does not speculate has nothing to commit, whatever the field holds.
      if (config_->max_speculation != 0) commit(packet.commit, packet.offset, walker);
      break;
    case Type::kDataSyncMark:
      // Atoms matter only to following the code and to counting what is speculative.
      if (!is_mark_with_atoms(packet) || (!flow_.follows_code() && config_->max_speculation == 0)) {
        break;
      }
      return fail(packet.offset,
                  {.cause = FaultCause::kUnsupported,
                   .detail = "the A field of a Data Synchronization Mark packet is not decoded"},
                  walker);
    case Type::kCommit:
      return commit(packet.commit, packet.offset, walker);
    case Type::kCancel:
      return cancel(packet, walker);
    case Type::kDiscard:
      discard(walker);
      return flow_.stop(BoundaryKind::kOff, BoundaryReason::kDiscard, packet.offset,
                        walker.output());
    case Type::kOverflow:
      return overflow(packet, walker);
    default:
      break;
  }
  pass_on(packet, walker);
}

void Decoder::complete_exception(const Packet& packet, Walker& walker) {
  if (packet.type == Type::kOverflow) return overflow(packet, walker);
  if (packet.type != Type::kAddress && packet.type != Type::kContext &&
      packet.type != Type::kIgnore) {
    fail(exception_->offset,
         {.cause = FaultCause::kBadPacket, .detail = "this Exception packet has no address"},
         walker);
    if (packet.type == Type::kAsync) await_trace_info(packet, walker);
    return;
  }

  Packet& exception = *exception_;
  if (packet.has_context) {
    exception.context = packet.context;
    exception.has_context = true;
  }
  if (packet.type == Type::kContext) return;
  exception.address = packet.address;
  exception.has_address = packet.has_address;  // in place of an address, Ignore means "unknown"
  pass_on(*std::exchange(exception_, std::nullopt), walker);
}

void Decoder::trace_info(const Packet& packet, Walker& walker) {
  if (packet.count == speculation_.depth()) return pass_on(packet, walker);
  // What is queued cannot be trusted, but this is itself a place to start from.
  fail(packet.offset, kDepthMismatch, walker);
  if (packet.count <= config_->max_speculation) begin(packet, walker);
}

void Decoder::cancel(const Packet& packet, Walker& walker) {
  if (!packet.atoms.empty()) {
    if (config_->max_speculation == 0) return fail(packet.offset, kDepthMismatch, walker);
    pass_on({.offset = packet.offset, .atoms = packet.atoms, .type = Type::kAtoms}, walker);
    if (phase_ != Phase::kDecoding) return;
  }
  if (packet.count > speculation_.depth()) return fail(packet.offset, kDepthMismatch, walker);
  speculation_.cancel(packet.count);
  if (packet.mispredict && !speculation_.mispredict()) {
    return fail(packet.offset, kDepthMismatch, walker);
  }
  commit(0, packet.offset, walker);
}

// The packets stay aligned, but the ones that were dropped changed what addresses are relative to.
void Decoder::overflow(const Packet& packet, Walker& walker) {
  discard(walker);
  flow_.stop(BoundaryKind::kOff, BoundaryReason::kOverflow, packet.offset, walker.output());
  fail(packet.offset, {FaultCause::kOverflow}, walker);
  flow_.apply(packet, walker);
  phase_ = Phase::kSkipping;
}

void Decoder::pass_on(const Packet& packet, Walker& walker) {
  const uint32_t limit = config_->max_speculation;
  if (limit == 0 || (speculation_.empty() && speculation_.p0_elements(packet) == 0)) {
    return flow_.apply(packet, walker);
  }
  if (speculation_.full()) {
    return fail(
        packet.offset,
        {.cause = FaultCause::kBadPacket, .detail = "more than 4096 packets wait for a commit"},
        walker);
  }
  speculation_.push(packet);
  // The trace unit does not bother to commit what is too old to be cancelled.
  if (speculation_.depth() > limit) commit(speculation_.depth() - limit, packet.offset, walker);
}

void Decoder::commit(uint32_t count, uint64_t offset, Walker& walker) {
  if (count > speculation_.depth()) return fail(offset, kDepthMismatch, walker);
  speculation_.commit(count, [&](const Packet& packet) { flow_.apply(packet, walker); });
}

void Decoder::discard(Walker& walker) {
  speculation_.cancel(speculation_.depth());
  commit(0, 0, walker);
}

void Decoder::fail(uint64_t offset, const Fault& fault, Walker& walker) {
  discard(walker);
  walker.output().fault(offset, fault);
  flow_.lose_track();
  exception_.reset();
  phase_ = Phase::kUnaligned;
}

}  // namespace unspool::etm4
