#include "engine/pass.h"

#include <sched.h>

#include <algorithm>

namespace unspool {
namespace {

constexpr uint64_t kMostThreads = 256;
// With less to do than this, a thread does not earn its start and its cold caches.
constexpr uint64_t kBytesPerThread = 64 << 10;

uint64_t total_bytes(const std::vector<Portion>& portions) {
  uint64_t total = 0;
  for (const Portion& portion : portions) total += portion.end - portion.begin;
  return total;
}

unsigned thread_count(const ReadOptions& options, uint64_t bytes) {
  uint64_t threads = options.threads;
  if (cpu_set_t cores; threads == 0 && sched_getaffinity(0, sizeof cores, &cores) == 0) {
    threads = CPU_COUNT(&cores);
  }
  if (options.tuning.segment_bytes == 0) threads = std::min(threads, bytes / kBytesPerThread);
  return static_cast<unsigned>(std::clamp<uint64_t>(threads, 1, kMostThreads));
}

Job shared_job(std::shared_ptr<const CaptureData> capture, const ReadOptions& options,
               bool counting, std::vector<Portion> portions) {
  Job job(std::move(capture), options, counting);
  job.threads = thread_count(options, total_bytes(portions));
  job.portions = std::move(portions);
  return job;
}

std::vector<std::vector<uint32_t>> make_lanes(const CaptureData& capture, bool lane_per_source) {
  std::vector<std::vector<uint32_t>> lanes(lane_per_source ? capture.sources.size() : 1);
  for (uint32_t source = 0; source < capture.sources.size(); ++source) {
    lanes[lane_per_source ? source : 0].push_back(source);
  }
  return lanes;
}

}  // namespace

std::vector<Portion> whole_portions(const CaptureData& capture) {
  std::vector<Portion> portions;
  for (uint32_t source = 0; source < capture.sources.size(); ++source) {
    for (const Recording& recording : capture.sources[source].recordings)
      portions.push_back({source, &recording, recording.bytes->begin(), recording.bytes->end()});
  }
  return portions;
}

Pass::Pass(std::shared_ptr<const CaptureData> capture, const ReadOptions& options, bool counting,
           bool lane_per_source, std::vector<Portion> portions)
    : total_bytes_(total_bytes(portions)),
      job_(shared_job(std::move(capture), options, counting, std::move(portions))),
      progress_(options.progress),
      ledger_(job_.capture->code),
      scheduler_(job_, make_lanes(*job_.capture, lane_per_source)) {
  const size_t lanes = lane_per_source ? job_.capture->sources.size() : 1;
  unfolders_.resize(lanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    stitchers_.emplace_back(job_, scheduler_, lane, ledger_);
  }
}

std::optional<Milestone> Pass::advance(size_t lane) {
  const std::optional<Milestone> reached = stitchers_[lane].next();
  if (reached && progress_) progress_(ledger_.scanned_bytes(), total_bytes_);
  return reached;
}

std::optional<Batch> Pass::next(size_t lane) {
  Unfolder& unfolder = unfolders_[lane];
  for (;;) {
    if (const std::optional<Batch> batch = unfolder.next()) return batch;
    const std::optional<Milestone> reached = advance(lane);
    if (!reached) return std::nullopt;
    unfolder.start(*reached->output, reached->portion->source);
  }
}

Counts Pass::count() {
  while (next(0)) {
  }
  Counts counts = scheduler_.finish_counting();
  counts.account = account();
  return counts;
}

}  // namespace unspool
