#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/splitter.h"
#include "engine/worker.h"

namespace unspool {

// A segment, and what came of decoding it ahead of its turn, if anyone did.
struct Task {
  Segment segment;
  bool claimed = false;
  bool done = false;
  std::optional<Feed> entry;  // the state that was assumed at segment.begin
  std::optional<Feed> exit;
  uint64_t reached = 0;  // short of segment.end if the output grew too large
  std::unique_ptr<Output> output;
  std::exception_ptr failure;
};

// Decodes a bounded number of segments ahead of the reading thread, which is one of the job's
// threads: it decodes too whenever it would otherwise wait. A lane is a list of sources whose
// segments are wanted in order.
class Scheduler {
 public:
  Scheduler(const Job& job, const std::vector<std::vector<uint32_t>>& lanes);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { stop(); }

  // The reading thread's.
  [[nodiscard]] Worker& worker() { return *workers_.front(); }
  // The lane's next task, either done or left for the caller to decode; null at the end.
  std::unique_ptr<Task> take(size_t lane);
  // Gives a done task back, to reuse its memory and to learn from whether it was accepted.
  void retire(size_t lane, std::unique_ptr<Task> task, bool accepted);
  // Ends the threads, and sums what they counted.
  Counts finish_counting();

 private:
  struct Lane {
    Splitter splitter;
    std::deque<std::unique_ptr<Task>> tasks;
  };

  Task& plan(Lane& lane);
  Task* claim();
  bool run_one(Worker& worker, std::unique_lock<std::mutex>& lock);
  void serve(Worker& worker);
  void ask_to_stop();
  void stop();

  const Job& job_;
  size_t window_;  // tasks a lane
  std::vector<std::unique_ptr<Worker>> workers_;

  std::mutex mutex_;  // guards what follows, and each task's `claimed` and `done`
  std::condition_variable room_;
  std::condition_variable finished_;
  std::deque<Lane> lanes_;
  std::vector<std::unique_ptr<Output>> spare_outputs_;
  bool stopping_ = false;
  std::exception_ptr failure_;  // of a thread between tasks, whose counts are then lost

  std::vector<std::thread> threads_;
};

}  // namespace unspool
