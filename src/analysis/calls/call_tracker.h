#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "analysis/calls/call_stack.h"
#include "unspool/capture.h"

namespace unspool {

// Keeps a call stack for each thread of a capture, following threads from one source to another.
class CallTracker {
 public:
  // With `inlined`, inlined functions are frames too, which costs a look-up for each range.
  CallTracker(const Capture& capture, Functions& functions, CallObserver& observer, bool inlined,
              SharedFrames shared = {})
      : capture_(capture),
        functions_(functions),
        observer_(observer),
        inlined_(inlined),
        shared_(shared),
        cores_(capture.sources().size()) {}

  void add(const Batch& batch);
  // In place of a batch of ranges alone: `run` is given the stack to run them on. No other source
  // may have had a batch since this one's first.
  template <typename Run>
  void add(uint32_t source, Run run) {
    CallStack& stack = running(source);
    run(stack);
    cores_[source].position = stack.track.position();
  }
  // Leaves every frame that is still open.
  void finish();

  // The track that a source is running, or last ran.
  [[nodiscard]] const Track& track(uint32_t source) { return running(source).track; }
  // The instructions that a source has run, while no batch of it is being added.
  [[nodiscard]] uint64_t position(uint32_t source) const { return cores_[source].position; }

 private:
  struct Core {
    CallStack* stack = nullptr;  // another source may have taken it over since
    Context context{};
    uint64_t position = 0;  // Track::position, while no batch of it is being added
  };

  CallStack& running(uint32_t source);
  CallStack& stack_of(const TrackKey& key);
  CallStack& switch_to(uint32_t source, const Context& context);
  void attach(CallStack& stack, uint32_t source);
  size_t skip_while_idle(const Batch& batch);
  CallStack& apply(CallStack& stack, const Batch& batch, const Element& element);

  const Capture& capture_;
  Functions& functions_;
  CallObserver& observer_;
  bool inlined_;
  SharedFrames shared_;  // that are left

  std::deque<CallStack> stacks_;
  std::map<TrackKey, CallStack*> by_key_;
  std::vector<Core> cores_;  // by source
};

}  // namespace unspool
