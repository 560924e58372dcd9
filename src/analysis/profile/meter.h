#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "analysis/calls/call_tracker.h"
#include "analysis/profile/tally.h"

namespace unspool {

// The calls of one capture, in its own terms.
struct CallProfiler::Part::Data {
  Capture capture;
  profile::Tallies tallies;
  std::vector<Function> functions;
  std::vector<ThreadProfile> threads;
  uint64_t timed_instructions = 0;
  uint64_t cycle_counted_instructions = 0;
  bool time_in_ticks = false;
  Counts counts;  // for lines; otherwise only the account
};

namespace profile {

// Gives a Tally the calls and returns of a capture, each with its costs so far. On a source that
// has a clock they wait in a log, until the time after them is known.
class Meter final : public CallObserver {
 public:
  Meter(const Capture& capture, const CallProfileOptions& options);

  // Adds all of the capture. Gives its account, and its ranges if lines are wanted.
  Counts read(const ReadOptions& options);
  void add(const Batch& batch);
  CallProfiler::Part::Data finish() &&;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr size_t kEventsAtOnce = 1024;

  enum class Kind : uint8_t { kEnter, kLeave, kSwitch, kTraceLost, kCyclesLost };
  struct Event {
    uint64_t position;
    uint64_t return_address;
    uint32_t subject;  // the function that is entered, or the track that is switched to
    SpaceId space;
    Kind kind;
    Seen seen;
  };
  struct Origin {
    uint64_t offset;
    uint64_t instruction;
  };
  struct Core {
    Stopwatches clocks;
    uint32_t index;
    bool timed = false;
    std::vector<Event> log;
    std::vector<Origin> origins;  // of the kEnter events, for latency
    size_t next_drain = kEventsAtOnce;
    uint64_t drained = 0;  // events that have left the log
    uint32_t track = kNone;
    Strand* strand = nullptr;  // of the events that leave the log
  };
  struct TrackState {
    Strand strand;
    uint32_t source = kNone;
    uint64_t last_event = 0;  // of that source, counted from 1
    Context context{};
    FunctionId root = kNone;  // that stands for the thread
    unsigned markers = 0;     // frames of ours, beneath the track's own
  };

  Counts read_phrases(const ReadOptions& options);

  void enter(const Track& track) override;
  void leave(const Track& track, Left how) override;
  void element(const Track& track, const Batch& batch, const Element& element) override;
  void attached(const Track& track) override;
  void pathless(const Track& track, uint32_t count) override;
  void losing(const Track& track) override;

  void enter_markers(const Track& track);
  void leave_markers(const Track& track);
  void switch_to(Core& core, uint32_t track, uint64_t position);
  void post(Core& core, const Event& event, uint64_t offset = 0);
  void drain(Core& core, size_t needed);
  void apply(Core& core, const Event& event, const Reading& time, const Reading& cycles,
             const Origin* origin);
  [[nodiscard]] std::string name_of(const TrackState& track) const;

  const Capture& capture_;
  const CallProfileOptions& options_;
  Functions functions_;
  CallTracker tracker_;
  Tally tally_;
  std::vector<Core> cores_;
  std::deque<TrackState> tracks_;
  uint64_t instructions_;     // the number of the next
  uint64_t number_lead_ = 0;  // an instruction's number less its position, in this batch
};

}  // namespace profile
}  // namespace unspool
