#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "capture/capture_data.h"
#include "engine/feed.h"
#include "flow/tally.h"
#include "unspool/options.h"

namespace unspool {

// Offsets [begin, end) of one recording.
struct Portion {
  uint32_t source = 0;
  const Recording* recording = nullptr;
  uint64_t begin = 0;
  uint64_t end = 0;
  std::shared_ptr<const Feed> start;  // the state at `begin`; null at the recording's own
};

// What one pass over a capture is to do.
struct Job {
  // For one thread, and with no portions. Counting has no use for time or packets.
  Job(std::shared_ptr<const CaptureData> of, const ReadOptions& wanted, bool counts)
      : capture(std::move(of)),
        options{wanted.time && !counts, wanted.packets && !counts, wanted.tuning.careful},
        tuning(wanted.tuning),
        counting(counts),
        targets(wanted.targets && counts) {}

  std::shared_ptr<const CaptureData> capture;
  DecodeOptions options;
  Tuning tuning;
  bool counting;
  bool targets;
  unsigned threads = 1;
  std::vector<Portion> portions;  // what is to be decoded: each source's in order
};

// One thread's caches, and its share of the counts.
class Worker {
 public:
  explicit Worker(const Job& job) : job_(job), tally_(job.targets) { unseen_.defers = true; }

  // Ranges count `weight` times: 0 while a decoder settles, -1 to take them back.
  [[nodiscard]] Walker& walker(const Protocol& protocol, Output& output, int weight = 1);
  // Decodes offsets [from, to), or stops early once `output` has a footprint of `enough`. Returns
  // the offset it reached.
  uint64_t decode(Feed& feed, const Recording& recording, uint64_t from, uint64_t to,
                  Output& output, size_t enough, int weight = 1);
  // The same, with nothing kept but the state of `feed` and the effect on the counts.
  void decode_unseen(Feed& feed, const Recording& recording, uint64_t from, uint64_t to,
                     int weight);

  // For bytes that are in no recording.
  void push(Feed& feed, const Chunk& chunk, Walker& walker);

  // With all that was counted so far.
  Tally& harvest();

 private:
  const Job& job_;
  Tally tally_;
  std::vector<std::unique_ptr<Walker>> walkers_;
  ChunkStorage storage_;
  Output unseen_;
  bool sparse_ = false;  // the latest chunk gave little for its size
  uint64_t unharvested_bytes_ = 0;
};

}  // namespace unspool
