// Where a replay is, and what the user has set. It knows nothing of packets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "replay/machine.h"
#include "replay/move.h"
#include "replay/program.h"
#include "replay/schedule.h"
#include "replay/stacks.h"

namespace unspool::replay {

// GDB takes one executable, so a session is of one process. Each thread has a place of its own.
class Session {
 public:
  // Throws Error.
  Session(const Capture& capture, const ReadOptions& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Those that have been found so far.
  [[nodiscard]] std::vector<const ThreadHistory*> threads() const;
  [[nodiscard]] bool has_thread(uint64_t id) const;
  // Both throw Refusal if there is no such thread.
  [[nodiscard]] Place place_of(uint64_t id);
  void select(uint64_t id);
  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const ThreadHistory& thread() const { return place_.slice.thread(); }
  void go(const Place& place);
  // The selected thread's last place.
  [[nodiscard]] Place end();

  // The program, once it has been told what ran near here.
  [[nodiscard]] const Program& memory();
  // Tells it what ran in about so many instructions before here.
  void survey_back(uint64_t instructions) { survey(place_, Way::kBackward, instructions); }

  // Whole lines, and printable.
  [[nodiscard]] std::string greeting() const;
  [[nodiscard]] std::string explain(const Arrival& arrival, Way way) const;
  // Carries out a `monitor` command. False if it is not one.
  bool monitor(std::string_view command, std::string& said);

  Schedule schedule;

 private:
  [[nodiscard]] bool is_selected(const ThreadHistory& history) const;
  [[nodiscard]] Place opening_place();
  [[nodiscard]] Machine opening_machine() const;
  void survey(const Place& from, Way way, uint64_t instructions);

  Place place_;
  std::map<uint64_t, Place> other_places_;  // of the threads that are not at their ends
  int32_t pid_;
  std::optional<std::pair<uint32_t, Slice::Key>> surveyed_;  // the latest, with its thread

 public:
  Program program;
  Machine machine;
  Stacks stacks;
  Breakpoints breakpoints;
  bool stops_at_gaps = true;
  uint64_t btrace_size = 100'000;  // instructions that btrace is given
};

}  // namespace unspool::replay
