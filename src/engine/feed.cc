#include "engine/feed.h"

#include <algorithm>
#include <utility>

namespace unspool {

void Feed::push(const Chunk& chunk, Walker& walker) {
  const size_t size = chunk.bytes.size();
  if (size == 0) return;
  walker.output().open_gap = carried_.open_gap;
  walker.output().open_branch = carried_.open_branch;
  size_t done = bridge(chunk, walker);
  if (done < size) {
    done += decoder_->decode(chunk.from(done), walker);
    keep(chunk, done, size);
  }
  carried_.open_gap = std::exchange(walker.output().open_gap, std::nullopt);
  carried_.open_branch = walker.output().open_branch;
  carried_.end = chunk.offset(size - 1) + 1;
}

void Feed::finish(Walker& walker, const std::optional<Fault>& fault, uint64_t begin) {
  carried_.end = std::max(carried_.end, begin);
  Output& output = walker.output();
  output.open_gap = carried_.open_gap;
  output.open_branch = carried_.open_branch;
  decoder_->finish(rest(), carried_.end, walker);
  if (fault) output.fault(carried_.end, *fault);
  output.resumed(carried_.end);
}

void Feed::restart(std::unique_ptr<Decoder> fresh, Walker& walker) {
  if (carried_.end == 0) return;
  finish(walker, Fault{.cause = FaultCause::kLostData, .detail = "the buffer is not continuous"});
  *this = Feed(std::move(fresh));
}

void Feed::keep(const Chunk& chunk, size_t from, size_t to) {
  for (size_t i = from; i < to; ++i) {
    carried_.bytes.push_back(chunk.bytes[i]);
    carried_.offsets.push_back(chunk.offset(i));
  }
}

// Completes the packet that the last chunk left, copying as little of this one as it can. Returns
// how much of the chunk is dealt with: all of it, if there is still something carried.
size_t Feed::bridge(const Chunk& chunk, Walker& walker) {
  size_t copied = 0;
  while (!carried_.bytes.empty() && copied < chunk.bytes.size()) {
    const size_t more =
        std::min(std::max<size_t>(carried_.bytes.size(), 32), chunk.bytes.size() - copied);
    keep(chunk, copied, copied + more);
    copied += more;

    size_t consumed = decoder_->decode(rest(), walker);
    const size_t left = carried_.bytes.size() - consumed;
    const bool crossed = left <= copied;
    if (crossed) consumed += left;
    carried_.bytes.erase(carried_.bytes.begin(),
                         carried_.bytes.begin() + static_cast<ptrdiff_t>(consumed));
    carried_.offsets.erase(carried_.offsets.begin(),
                           carried_.offsets.begin() + static_cast<ptrdiff_t>(consumed));
    if (crossed) return copied - left;
  }
  return copied;
}

}  // namespace unspool
