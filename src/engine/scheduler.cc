#include "engine/scheduler.h"

#include <algorithm>

namespace unspool {
namespace {

// A segment that gives more than this is left for the reading thread to finish, in batches.
constexpr size_t kMostElements = 256 << 10;

void decode_ahead(Task& task, Worker& worker, const DecodeOptions& options) {
  const Segment& segment = task.segment;
  Feed feed(segment.recording->protocol->decoder(options));
  worker.decode_unseen(feed, *segment.recording, *segment.sync, segment.begin, 0);
  task.entry.emplace(feed);
  task.reached = worker.decode(feed, *segment.recording, segment.begin, segment.end, *task.output,
                               kMostElements);
  task.exit.emplace(std::move(feed));
}

}  // namespace

Scheduler::Scheduler(const Job& job, const std::vector<std::vector<uint32_t>>& lanes)
    : job_(job),
      window_(std::max<size_t>(2, 3 * size_t{job.threads} / std::max<size_t>(lanes.size(), 1))) {
  for (const auto& sources : lanes) lanes_.push_back({Splitter(job, sources)});
  for (unsigned i = 0; i < job.threads; ++i) workers_.push_back(std::make_unique<Worker>(job));
  try {
    for (unsigned i = 1; i < job.threads; ++i) {
      threads_.emplace_back([this, &own = *workers_[i]] { serve(own); });
    }
  } catch (const std::system_error&) {
    // Fewer threads than were asked for give the same result.
  }
}

std::unique_ptr<Task> Scheduler::take(size_t lane_index) {
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_[lane_index];
  if (lane.tasks.empty()) {
    if (lane.splitter.done()) return nullptr;
    plan(lane);
  }
  // A caller who sets the segment size wants every split made, however the threads fall.
  const Task& front = *lane.tasks.front();
  const bool ahead = front.claimed || (job_.tuning.segment_bytes != 0 && front.segment.sync);
  while (ahead && !front.done) {
    if (!run_one(worker(), lock)) finished_.wait(lock);
  }

  std::unique_ptr<Task> task = std::move(lane.tasks.front());
  lane.tasks.pop_front();
  room_.notify_one();
  if (task->failure) std::rethrow_exception(task->failure);
  return task;
}

void Scheduler::retire(size_t lane, std::unique_ptr<Task> task, bool accepted) {
  const std::lock_guard lock(mutex_);
  if (accepted) {
    lanes_[lane].splitter.accepted(task->reached - task->segment.begin, task->output->footprint());
  } else {
    lanes_[lane].splitter.rejected();
  }
  task->output->clear();
  spare_outputs_.push_back(std::move(task->output));
}

Counts Scheduler::finish_counting() {
  ask_to_stop();
  Tally& sum = worker().harvest();  // while the others harvest theirs
  stop();
  if (failure_) std::rethrow_exception(failure_);
  for (size_t i = 1; i < workers_.size(); ++i) sum.merge(std::move(workers_[i]->harvest()));
  return std::move(sum).counts(job_.capture->code);
}

Task& Scheduler::plan(Lane& lane) {
  return *lane.tasks.emplace_back(std::make_unique<Task>(Task{lane.splitter.next()}));
}

// The task nearest to its turn that can be decoded ahead.
Task* Scheduler::claim() {
  for (size_t depth = 0; depth < window_; ++depth) {
    for (Lane& lane : lanes_) {
      if (lane.tasks.size() == depth && !lane.splitter.done()) plan(lane);
      if (lane.tasks.size() <= depth) continue;
      Task& task = *lane.tasks[depth];
      if (task.claimed || !task.segment.sync) continue;

      if (spare_outputs_.empty()) spare_outputs_.push_back(std::make_unique<Output>());
      task.output = std::move(spare_outputs_.back());
      task.output->defers = true;
      spare_outputs_.pop_back();
      task.claimed = true;
      return &task;
    }
  }
  return nullptr;
}

bool Scheduler::run_one(Worker& worker, std::unique_lock<std::mutex>& lock) {
  Task* task = claim();
  if (task == nullptr) return false;
  lock.unlock();
  try {
    decode_ahead(*task, worker, job_.options);
  } catch (...) {
    task->failure = std::current_exception();
  }
  lock.lock();
  task->done = true;
  finished_.notify_one();
  return true;
}

void Scheduler::serve(Worker& worker) {
  try {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      if (!run_one(worker, lock)) room_.wait(lock);
    }
    lock.unlock();
    worker.harvest();
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

void Scheduler::ask_to_stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  room_.notify_all();
}

void Scheduler::stop() {
  ask_to_stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace unspool
