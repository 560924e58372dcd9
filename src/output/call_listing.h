#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/calls/call_clock.h"
#include "analysis/calls/call_tracker.h"
#include "unspool/calls.h"

namespace unspool {

// What the formats of the call history share: choosing the calls, and giving them times.
class CallListing : public Listing, private CallObserver {
 public:
  struct Step {
    enum class Kind : uint8_t { kCall, kReturn, kGap };

    Kind kind;
    Entered entered;
    Left left;
    bool resumed : 1;
    bool replaces : 1;  // it was jumped to
    bool away : 1;
    FunctionId function;
    uint32_t depth;  // 0 for the outermost that is listed
    uint32_t track;
    uint32_t source;
    uint32_t thread;
    uint64_t offset;
    uint64_t instruction;  // how many the track has run
  };
  // From a call to its return.
  struct Cost {
    uint64_t instructions;
    CallTime duration;
    std::optional<uint64_t> nanoseconds;
  };

  CallListing(const Capture& capture, Sink& sink, const CallOptions& options);

  void write(const Batch& batch) final { tracker_.add(batch); }
  void finish() final;
  // Exceptions are all that some sources trace, but they are no answer where code is lacking.
  [[nodiscard]] bool answered() const final { return has_calls_ && (ran_ || !lacks_code_); }

 protected:
  virtual void put_call(const Step& step, CallTime now) = 0;
  virtual void put_return(const Step& step, CallTime now, const Cost& cost) = 0;
  virtual void put_gap(const Step& step, CallTime now, const Fault& fault) = 0;

  // If the moment is in ticks, and their rate is known.
  [[nodiscard]] std::optional<uint64_t> nanoseconds(CallTime moment, uint32_t source) const {
    const uint64_t rate = sources_[source].ticks_per_second;
    if (moment.unit != TimeUnit::kTicks || rate == 0) return std::nullopt;
    return static_cast<uint64_t>(moment.nanoseconds(rate));
  }
  // For the context ID and VMID that tell a track from others, where it is no known thread.
  [[nodiscard]] const Context& context_of(uint32_t track) const { return tracks_[track].context; }

  const Capture capture_;
  const std::span<const SourceInfo> sources_;
  Functions functions_;
  Sink& out_;

 private:
  friend class CallClock<Step, CallListing>;
  static constexpr size_t kNoRoot = SIZE_MAX;

  struct Start {
    uint64_t instruction;
    CallTime moment;
  };
  struct TrackState {
    size_t root = kNoRoot;  // the index of the outermost frame that is listed
    Context context{};
    uint64_t last_gap = UINT64_MAX;  // Track::instructions then
    std::vector<Start> starts;       // of the calls that have been put, and not their returns
  };

  void enter(const Track& track) final;
  void leave(const Track& track, Left how) final;
  void element(const Track& track, const Batch& batch, const Element& element) final;
  void timed(const Step& step, CallTime now);

  TrackState& state_of(const Track& track);
  bool is_chosen(FunctionId function);
  void add(Step::Kind kind, const Track& track, size_t depth, Left how);

  const CallOptions options_;
  CallTracker tracker_;
  CallClock<Step, CallListing> clock_{*this};
  std::vector<TrackState> tracks_;
  std::vector<bool> chosen_;  // by function
  std::deque<Fault> gaps_;    // of the steps that the clock holds
  bool has_calls_ = false;
  bool ran_ = false;
  bool lacks_code_ = false;
};

}  // namespace unspool
