#include "engine/live_stream.h"

#include <utility>

#include "capture/live/live_input.h"

namespace unspool {

LiveStream::LiveStream(std::shared_ptr<const CaptureData> capture, const ReadOptions& options,
                       bool counting)
    : job_(std::move(capture), options, counting),
      before_waiting_(options.before_waiting),
      worker_(job_),
      ledger_(job_.capture->code),
      lanes_(job_.capture->sources.size()) {
  job_.capture->live->start();
}

std::optional<Batch> LiveStream::next() {
  while (const std::optional<uint32_t> source = step()) {
    const uint64_t received = job_.capture->live->received();
    ledger_.add(*source, output_.gaps());
    ledger_.add_scanned(received - std::exchange(lanes_[*source].scanned, received));
    if (output_.size() != 0) return output_.batch(*source);
  }
  return std::nullopt;
}

std::optional<uint32_t> LiveStream::step() {
  live::LiveInput& input = *job_.capture->live;
  const Protocol& protocol = input.protocol();
  output_.clear();
  Walker& walker = worker_.walker(protocol, output_);
  if (const std::optional<live::Piece> piece = input.next(before_waiting_)) {
    const uint32_t source = input.source_of(*piece);
    std::optional<Feed>& feed = lanes_[source].feed;
    if (!feed) feed.emplace(protocol.decoder(job_.options));
    if (piece->after_break) feed->restart(protocol.decoder(job_.options), walker);
    worker_.push(*feed, piece->chunk(), walker);
    return source;
  }
  for (uint32_t source = 0; source < lanes_.size(); ++source) {
    if (std::optional<Feed> feed = std::exchange(lanes_[source].feed, std::nullopt)) {
      feed->finish(walker);
      return source;
    }
  }
  return std::nullopt;
}

Counts LiveStream::count() {
  while (next()) {
  }
  Counts counts = std::move(worker_.harvest()).counts(job_.capture->code);
  counts.account = account();
  return counts;
}

}  // namespace unspool
