#include "protocol/pt/reader.h"

#include <algorithm>
#include <cstring>

#include "protocol/pt/pt.h"
#include "protocol/search.h"

namespace unspool::pt {
namespace {

using Sync = ReaderState::Sync;

constexpr std::array<uint8_t, 2> kPsbPair = {0x02, 0x82};

// How many bytes from `start` on repeat the PSB's pair, up to the length of two PSBs.
size_t pattern_length(Bytes bytes, size_t start) {
  size_t length = 0;
  while (length < 2 * kPsbSize && start + length < bytes.size() &&
         bytes[start + length] == kPsbPair[length % 2]) {
    ++length;
  }
  return length;
}

// The first of at least eight pairs.
std::optional<size_t> find_pattern(Bytes bytes) {
  static constexpr std::array<uint8_t, kPsbSize> kPsb = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                                         2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};
  const size_t found = find_bytes(bytes, kPsb);
  return found != bytes.size() ? std::optional(found) : std::nullopt;
}

// The index of the first two bytes that look like an OVF, or the size.
size_t find_ovf(Bytes bytes) {
  static constexpr std::array<uint8_t, 2> kOvf = {kExtendedHeader, kOvfOpcode};
  return find_bytes(bytes, kOvf);
}

// The packet before a PSB can end in the same two bytes, so the PSB is the pattern's end.
size_t psb_in_pattern(size_t start, size_t length) { return start + length / 2 * 2 % kPsbSize; }

}  // namespace

std::optional<size_t> find_psb(Bytes bytes) {
  const std::optional<size_t> start = find_pattern(bytes);
  if (!start) return std::nullopt;
  return psb_in_pattern(*start, pattern_length(bytes, *start));
}

PacketReader::PacketReader(const Errata& errata, ReaderState& state, const Chunk& chunk,
                           bool is_last, Output& output)
    : errata_(errata), state_(state), chunk_(chunk), is_last_(is_last), output_(output) {
  find_limit();
}

void PacketReader::find_limit() {
  const Bytes bytes = chunk_.bytes.subspan(index_);
  const std::optional<size_t> found = find_pattern(bytes);
  size_t start = found.value_or(bytes.size() - std::min(bytes.size(), is_last_ ? 0 : kPsbSize));
  if (!found) {
    while (start + pattern_length(bytes, start) < bytes.size()) ++start;
  }
  const size_t length = pattern_length(bytes, start);
  psb_at_limit_ = found && (is_last_ || start + length < bytes.size() || length == 2 * kPsbSize);
  limit_ = index_ + (psb_at_limit_ ? psb_in_pattern(start, length) : start);
}

PacketReader::Step PacketReader::next(Packet& packet) {
  if (state_.sync < Sync::kInPsb && !synchronise()) return Step::kDone;
  start_ = index_;
  const bool at_psb = index_ == limit_;
  if (at_psb && !psb_at_limit_) return Step::kDone;

  const Bytes bytes = chunk_.bytes.subspan(index_, at_psb ? kPsbSize : limit_ - index_);
  switch (parse(bytes, errata_, state_.parser, packet)) {
    case Parse::kInvalid:
      return lose(FaultCause::kBadPacket, nullptr);
    case Parse::kNeedMore:
      if (psb_at_limit_) return lose(FaultCause::kCutPacket, "a PSB cuts this packet short");
      return is_last_ ? lose(FaultCause::kCutPacket, nullptr) : Step::kDone;
    case Parse::kPacket:
      break;
  }
  if (at_psb && state_.sync == Sync::kInPsb) {
    return lose(FaultCause::kCutPacket, "the PSB+ before this PSB has no PSBEND");
  }
  index_ += packet.size;
  if (at_psb) {
    state_.sync = Sync::kInPsb;
    find_limit();
  } else if (packet.type == PacketType::kPsbEnd || packet.type == PacketType::kOvf) {
    state_.sync = Sync::kInSync;
  }
  return Step::kPacket;
}

// True once a PSB is next.
bool PacketReader::synchronise() {
  if (state_.sync != Sync::kLost && index_ < limit_) {
    // A buffer that was not filled has zeros where nothing was written, and they are no loss.
    state_.sync = Sync::kPadding;
    while (index_ < limit_ && chunk_.bytes[index_] == 0) ++index_;
    start_ = index_;
    if (index_ < limit_) lose(FaultCause::kNoSync, "no PSB comes before these bytes");
  }
  index_ = limit_;
  if (psb_at_limit_) output_.resumed(chunk_.offset(index_));
  return psb_at_limit_;
}

PacketReader::Step PacketReader::lose(FaultCause cause, const char* detail) {
  output_.fault(offset(), {.cause = cause, .detail = detail});
  state_ = {.sync = Sync::kLost};
  return Step::kLost;
}

Chunk PacketReader::ordinary() {
  if (state_.sync != Sync::kInSync || state_.parser.item_size != 0) return {};
  if (chunk_.offsets != nullptr || chunk_.distances != nullptr) return {};
  size_t end = limit_;
  if (errata_.skd007) {
    if (next_ovf_ <= index_)
      next_ovf_ = index_ + find_ovf(chunk_.bytes.subspan(index_, limit_ - index_));
    end = next_ovf_;
  }
  return {chunk_.bytes.subspan(index_, end - index_), chunk_.base + index_};
}

void PacketReader::finish(const ReaderState& state, uint64_t offset, Output& output) {
  if (state.sync == Sync::kPadding) {
    output.fault(offset, {.cause = FaultCause::kNoSync,
                          .detail = "the trace holds nothing but zeros, and so no PSB"});
  } else if (state.sync == Sync::kInPsb) {
    output.fault(offset, {.cause = FaultCause::kCutPacket, .detail = "the data ends inside PSB+"});
  }
}

}  // namespace unspool::pt
