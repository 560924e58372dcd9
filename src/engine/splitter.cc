#include "engine/splitter.h"

#include <algorithm>

namespace unspool {
namespace {

constexpr uint64_t kSmallestSegment = 4 << 10;
constexpr uint64_t kFirstCountingSegment = 256 << 10;
// Threads that are far apart run into different code, so fewer of them have to learn each piece.
constexpr uint64_t kLargestSegment = 8 << 20;
// A segment's elements wait in memory, and should still be in a cache when their turn comes.
constexpr uint64_t kElementsPerSegment = 8 << 10;
constexpr uint64_t kFirstSettle = 128;
constexpr uint64_t kLongestSettle = 32 << 10;
constexpr uint64_t kLongestSearch = 1 << 20;
constexpr uint64_t kSearchStep = 2 << 10;

}  // namespace

std::optional<uint64_t> first_sync(const Recording& recording, uint64_t from, uint64_t to,
                                   ChunkStorage& storage) {
  constexpr uint64_t kLongestSync = 64;
  const Chunk chunk =
      recording.bytes->read(from, std::min(to + kLongestSync, recording.bytes->end()), storage);
  const std::optional<size_t> index = recording.protocol->find_sync(chunk);
  if (!index || chunk.offset(*index) >= to) return std::nullopt;
  return chunk.offset(*index);
}

Splitter::Splitter(const Job& job, const std::vector<uint32_t>& sources)
    : job_(job),
      segment_bytes_(job.counting ? kFirstCountingSegment : kSmallestSegment),
      settle_bytes_(job.tuning.settle_bytes != 0 ? job.tuning.settle_bytes : kFirstSettle) {
  for (const Portion& portion : job.portions) {
    if (!std::ranges::binary_search(sources, portion.source)) continue;
    const std::optional<uint64_t> sync =
        portion.start ? std::nullopt : std::optional(portion.begin);
    left_ += portion.end - portion.begin;
    wholes_.push_back(
        {portion.source, portion.recording, portion.begin, portion.end, sync, &portion});
  }
}

Segment Splitter::next() {
  Segment& rest = wholes_[index_];
  Segment segment = rest;
  // Towards the end segments shrink, so that the threads finish together.
  const uint64_t share = std::max(left_ / (2 * job_.threads), kFirstCountingSegment / 4);
  const uint64_t size = job_.tuning.segment_bytes != 0
                            ? job_.tuning.segment_bytes
                            : std::max(std::min(segment_bytes_, share), 16 * settle_bytes_);
  const bool splits = job_.threads > 1 || job_.tuning.segment_bytes != 0;
  if (splits && rest.end - rest.begin > size) {
    const uint64_t from = rest.begin + size;
    const uint64_t limit = std::min(rest.end, from + kLongestSearch);
    rest.sync = find_sync(*rest.recording, from, limit);
    rest.begin = rest.sync ? skip_bytes(*rest.recording->bytes, *rest.sync, settle_bytes_) : limit;
    rest.begin = std::min(rest.begin, rest.end);
    segment.end = rest.begin;
  }
  left_ -= segment.end - segment.begin;
  if (segment.last()) ++index_;
  return segment;
}

void Splitter::accepted(uint64_t bytes, size_t elements) {
  segment_bytes_ = std::clamp(bytes * kElementsPerSegment / (elements + 1), kSmallestSegment,
                              std::clamp(8 * bytes, kSmallestSegment, kLargestSegment));
}

void Splitter::rejected() {
  segment_bytes_ = std::min(segment_bytes_, kFirstCountingSegment);
  if (job_.tuning.settle_bytes == 0) settle_bytes_ = std::min(2 * settle_bytes_, kLongestSettle);
}

std::optional<uint64_t> Splitter::find_sync(const Recording& recording, uint64_t from,
                                            uint64_t limit) {
  for (; from < limit; from += kSearchStep) {
    if (const auto sync = first_sync(recording, from, from + kSearchStep, storage_)) return sync;
  }
  return std::nullopt;
}

// The offset `count` of the stream's own bytes on; others' bytes may lie between them.
uint64_t Splitter::skip_bytes(const ByteStream& stream, uint64_t from, uint64_t count) {
  const uint64_t limit = std::min(stream.end(), from + kLongestSearch);
  while (from < limit) {
    const uint64_t to = std::min(from + count + kSearchStep / 4, limit);
    const Chunk chunk = stream.read(from, to, storage_);
    if (chunk.bytes.size() > count) return chunk.offset(count);
    count -= chunk.bytes.size();
    from = to;
  }
  return limit;
}

}  // namespace unspool
