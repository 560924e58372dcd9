#pragma once

#include <algorithm>

#include "protocol/coresight/async.h"
#include "protocol/etm3/packet.h"
#include "protocol/protocol.h"

namespace unspool::etm3 {

inline constexpr size_t kASyncZeros = 5;

// A packet and all the bytes at hand from its header on.
struct Arrival {
  const TracedPacket& packet;
  const Chunk& chunk;
  uint64_t offset;
  bool at_end;  // no more bytes will come
};

// Finds the packets in a source's bytes, and hands them to a Handler, which has:
// - hurry(chunk, index, walker): deals with common packets from `index`; returns where it got to.
// - take(arrival, walker): false, with nothing done, if it must see more bytes first.
// - lose(): trace was lost, and that has been reported.
// - end(offset, output): the data ends.
template <typename Handler>
class Stream {
 public:
  Stream(const Config& config, Parse parse, bool careful, Handler handler)
      : config_(&config), parse_(parse), careful_(careful), handler_(std::move(handler)) {}

  size_t decode(const Chunk& chunk, Walker& walker) { return consume(chunk, false, walker); }

  void finish(const Chunk& rest, uint64_t offset, Walker& walker) {
    const Chunk left = rest.from(consume(rest, true, walker));
    if (!left.bytes.empty()) preamble_.skip(left.offset(0));
    preamble_.end(walker.output(), false);
    // Buffers are filled up with zeros.
    if (aligned_ && std::ranges::any_of(left.bytes, std::identity()))
      lose(left.offset(0), {FaultCause::kCutPacket}, walker);
    handler_.end(offset, walker.output());
  }

  bool operator==(const Stream&) const = default;

 private:
  size_t consume(const Chunk& chunk, bool at_end, Walker& walker) {
    for (size_t index = 0;;) {
      if (!aligned_) {
        index = align(chunk, index, walker);
        if (!aligned_) return index;
      }
      if (!careful_) index = handler_.hurry(chunk, index, walker);
      const Chunk here = chunk.from(index);
      const TracedPacket packet = parse_(*config_, here.bytes);
      if (packet.kind == PacketKind::kCut) return index;
      if (packet.kind == PacketKind::kBad) {
        lose(here.offset(0), {.cause = FaultCause::kBadPacket, .detail = packet.problem}, walker);
        ++index;
      } else if (handler_.take({packet, here, here.offset(0), at_end}, walker)) {
        index += packet.size;
      } else {
        return index;
      }
    }
  }

  // Skips to the next A-sync, or else to what could be the start of one.
  size_t align(const Chunk& chunk, size_t index, Walker& walker) {
    const Bytes bytes = chunk.bytes.subspan(index);
    const std::optional<size_t> found = coresight::find_async(bytes, kASyncZeros);
    const size_t skipped = found.value_or(bytes.size() - std::min(bytes.size(), kASyncZeros));
    if (skipped != 0) preamble_.skip(chunk.offset(index));
    aligned_ = found.has_value();
    if (aligned_) {
      if (preamble_.has_bytes()) handler_.lose();
      preamble_.end(walker.output(), true);
    }
    return index + skipped;
  }

  void lose(uint64_t offset, const Fault& fault, Walker& walker) {
    walker.output().fault(offset, fault);
    aligned_ = false;
    handler_.lose();
  }

  const Config* config_;
  Parse parse_;
  bool careful_;
  bool aligned_ = false;
  coresight::Preamble preamble_;
  Handler handler_;
};

}  // namespace unspool::etm3
