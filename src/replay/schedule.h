// Which parts of which sources each thread ran in.
//
// Most sources are one thread, or a core that stands for one. Where CPUs were traced and threads
// moved between them, the parts are found by reading all CPUs backward in the order of time, only
// as far as the replay needs.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "unspool/cursor.h"

namespace unspool::replay {

// Instructions that the replay can stand on.
[[nodiscard]] inline bool has_path(const Element& element) {
  return element.kind() == ElementKind::kRange && !element.range().no_path &&
         !element.range().sample && element.range().count != 0;
}

struct Stint {
  uint32_t source = 0;
  Mark first;
  Mark last;  // inclusive
};

struct ThreadHistory {
  uint32_t id = 0;  // for GDB: the thread's own, where that is known
  Thread thread;
  std::vector<Stint> stints;  // the newest first
  bool migrates = false;      // more stints may be found
  bool ran = false;           // they hold an instruction
};

class Schedule {
 public:
  Schedule(const Capture& capture, const ReadOptions& options);

  [[nodiscard]] const Capture& capture() const { return capture_; }
  // Those that migrate are in the order of their last instructions, the latest first.
  [[nodiscard]] const std::deque<ThreadHistory>& threads() const { return threads_; }
  // Whether the order of stints on different sources is known.
  [[nodiscard]] bool is_timed() const { return options_.time; }
  [[nodiscard]] bool is_complete() const { return cpus_.empty(); }
  // Reads up to a piece further back, and returns how many instructions that was. Not if complete.
  uint64_t extend();

  [[nodiscard]] const Cursor& cursor(uint32_t source);
  // One for each thread that a move may use. The first alone shares anything with cursor().
  [[nodiscard]] std::span<Cursor> helpers(uint32_t source);

 private:
  // A thread ID, or else a source.
  using Key = std::pair<int32_t, uint32_t>;

  // The latest stint of a CPU that has yet to be given to its thread. It lies in one piece.
  struct Cpu {
    Cursor cursor;
    Mark start;  // of the source
    Stint stint;
    uint32_t thread = 0;
    uint64_t time = 0;
    uint64_t instructions = 0;
    bool eventful = false;
    const ThreadHistory* successor = nullptr;  // that got the stint after this one
  };

  [[nodiscard]] Key key(uint32_t source, uint32_t thread) const;
  ThreadHistory& add_thread(uint32_t source, uint32_t thread);
  void find_stint(Cpu& cpu, const Mark& last) const;

  Capture capture_;
  ReadOptions options_;
  std::map<uint32_t, Cursor> cursors_;
  std::vector<Cursor> helpers_;  // of the latest source that needed them
  std::vector<Cpu> cpus_;
  std::deque<ThreadHistory> threads_;
  std::map<Key, ThreadHistory*> migrants_;
  std::set<uint32_t> taken_ids_;
};

}  // namespace unspool::replay
