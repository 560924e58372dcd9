#include "engine/worker.h"

#include <algorithm>

namespace unspool {
namespace {

// A chunk and what it gives are to stay in the caches nearest the core.
constexpr size_t kListingChunk = 4 << 10;
constexpr size_t kSparseChunk = 16 << 10;
// No byte takes a run more than eight times, so a run's 32-bit count cannot wrap in this many.
constexpr uint64_t kHarvestPeriod = 128 << 20;

}  // namespace

Walker& Worker::walker(const Protocol& protocol, Output& output, int weight) {
  const Rules rules = protocol.rules();
  auto found = std::ranges::find(walkers_, rules, [](const auto& each) { return each->rules(); });
  if (found == walkers_.end()) {
    found = walkers_.insert(found, std::make_unique<Walker>(job_.capture->code, rules, job_.tuning,
                                                            job_.counting ? &tally_ : nullptr));
  }
  (*found)->direct(output, weight);
  return **found;
}

uint64_t Worker::decode(Feed& feed, const Recording& recording, uint64_t from, uint64_t to,
                        Output& output, size_t enough, int weight) {
  Walker& own_walker = walker(*recording.protocol, output, weight);
  while (from < to && output.footprint() < enough) {
    const size_t usual = job_.counting || sparse_ ? kSparseChunk : kListingChunk;
    const size_t step = job_.tuning.chunk_bytes != 0 ? job_.tuning.chunk_bytes : usual;
    const size_t before = output.footprint();
    // Round boundaries spare a framed stream from unpacking a frame twice.
    uint64_t until = std::min(to, (from / step + 1) * step);
    const std::optional<uint64_t> broken = recording.bytes->find_break(from, until);
    if (broken) until = *broken + 1;
    push(feed, recording.bytes->read(from, until, storage_), own_walker);
    if (broken) feed.restart(recording.protocol->decoder(job_.options), own_walker);
    sparse_ = 2 * (output.footprint() - before) < until - from;
    from = until;
  }
  return from;
}

void Worker::decode_unseen(Feed& feed, const Recording& recording, uint64_t from, uint64_t to,
                           int weight) {
  while (from < to) {
    from = decode(feed, recording, from, to, unseen_, 1, weight);
    unseen_.clear();
  }
}

void Worker::push(Feed& feed, const Chunk& chunk, Walker& walker) {
  feed.push(chunk, walker);
  unharvested_bytes_ += chunk.bytes.size();
  if (unharvested_bytes_ > kHarvestPeriod) harvest();
}

Tally& Worker::harvest() {
  for (const auto& each : walkers_) each->harvest();
  unharvested_bytes_ = 0;
  tally_.sort();
  return tally_;
}

}  // namespace unspool
