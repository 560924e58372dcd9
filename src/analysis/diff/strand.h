// One thread of one run, in a form that does not depend on the protocol, on load addresses, or on
// where interrupts struck: a queue of steps, each as long as execution went straight on.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/calls/call_stack.h"
#include "analysis/diff/code_keys.h"

namespace unspool::diff {

struct Step {
  // With a count of 0 the key is one of these, or the FaultCause of a gap.
  static constexpr uint64_t kEnd = 256;
  static constexpr uint64_t kBreak = 257;  // a gap with no fault

  uint64_t key;  // of its first instruction
  uint64_t count;

  [[nodiscard]] bool runs() const { return count != 0; }
  [[nodiscard]] bool is_end() const { return count == 0 && key == kEnd; }
  [[nodiscard]] bool is_gap() const { return count == 0 && key != kEnd; }
  bool operator==(const Step&) const = default;
};

// What happened just before an instruction, other than the instruction before it.
struct Arrival {
  std::optional<Exception> exception;  // that did not return to where it was taken
  bool final = false;                  // the trace ends in its handler
  bool resumed = false;                // tracing had been off
  bool doubtful = false;               // trace was lost that may have been this thread's
};

struct ThreadSpan {
  std::string name;  // for people
  Thread thread;
  std::optional<uint64_t> first;  // the numbers of its instructions; none if it has only a kernel's
  uint64_t end = 0;
};

// An observer for those who look at the frames themselves.
class NoObserver final : public CallObserver {
 public:
  void enter(const Track& /*track*/) override {}
  void leave(const Track& /*track*/, Left /*how*/) override {}
};

// The number that the first instruction of a capture has.
[[nodiscard]] uint64_t first_number(const Capture& capture);

class Strand {
 public:
  static constexpr size_t kFirstThread = SIZE_MAX;  // whichever runs first
  // A handler that runs this many ranges is taken for the program itself.
  static constexpr size_t kLongestHandler = 1 << 18;

  Strand(Capture capture, size_t run, CodeKeys& keys, bool with_handlers, ReadOptions reading);

  // Starts on one of threads(). It reads on if it can, and otherwise from the start again.
  void follow(size_t thread);
  // Reads to the end of the trace, which completes threads().
  void survey();
  [[nodiscard]] const std::vector<ThreadSpan>& threads() const { return threads_; }

  // The steps that are at hand: at least one.
  [[nodiscard]] std::span<const Step> ready() {
    fill(0);
    return {&steps_[head_], std::max<size_t>(open_ - head_, 1)};
  }
  [[nodiscard]] Step peek(size_t index) {
    fill(index);
    return steps_[std::min(head_ + index, open_)];
  }
  // Of steps that have been seen, and are not the end.
  [[nodiscard]] uint64_t instructions_in(size_t steps) const;
  void pop(size_t steps) { pop(steps, instructions_in(steps)); }
  void pop(size_t steps, uint64_t instructions);
  // Takes the first step, or so much of it that the rest equals no other.
  void pop_instructions(uint64_t count);

  // The instructions that have been popped.
  [[nodiscard]] uint64_t position() const { return position_; }
  // These two: from position() - 1 to the end of the steps that have been seen.
  [[nodiscard]] uint64_t number_at(uint64_t position) const;
  [[nodiscard]] Arrival arrival_at(uint64_t position) const;
  [[nodiscard]] std::string name(const Exception& exception);
  [[nodiscard]] uint64_t left_out() const { return left_out_; }

 private:
  static constexpr size_t kNoThread = SIZE_MAX - 1;
  static constexpr uint64_t kNowhere = UINT64_MAX;

  struct Core {
    size_t thread;
    Context context;
  };
  // From `position` on, instructions are numbered from `number`.
  struct Mark {
    uint64_t position;
    uint64_t number;
    Arrival arrival;
  };
  struct Held {
    Range range;
    SpaceId space;
    uint64_t number;
  };

  void fill(size_t index) {
    while (head_ + index >= open_ && !ended_) read_on();
  }
  [[nodiscard]] const Mark& mark_for(uint64_t position) const;
  void read_on();
  size_t take_common(std::span<const Element> elements);
  bool take(const Element& element);
  void switch_to(uint32_t source, const Context& context);
  void take_event(const Element& element);
  void take_fault(const Fault& fault);
  void run(const Element& element);
  void append(const Held& held);
  void push(const Step& step);
  void make_room(size_t steps);
  void add_gap(uint64_t cause);
  void finish();

  void enter_handler(const Exception& exception);
  [[nodiscard]] bool in_handler() const;
  void lose_sight();
  void leave_out_handler();
  void keep_handler();
  void notice_stray_return();

  Capture capture_;
  size_t run_;
  CodeKeys& keys_;
  bool with_handlers_;
  ReadOptions reading_;
  Functions functions_;
  NoObserver observer_;

  std::optional<Reader> reader_;
  std::span<const Element> pending_;
  uint32_t source_ = 0;  // of those
  uint64_t number_ = 0;  // of their first instruction
  std::vector<Core> cores_;
  std::vector<ThreadSpan> threads_;
  std::map<TrackKey, size_t> by_key_;

  size_t wanted_ = kNoThread;
  uint64_t wanted_end_ = 0;
  std::optional<uint32_t> home_;   // the source that it is on, once it has run
  Region common_;                  // where ranges need no care; empty if the next one does
  uint64_t after_ = kNowhere;      // the end of the last range
  uint64_t next_number_ = 0;       // that would need no mark
  Arrival arrival_;                // at the next range
  uint64_t paused_at_ = kNowhere;  // where execution was, or went, when tracing stopped
  bool cut_ = false;               // the trace has ended, and may begin again
  bool may_be_in_handler_ = true;
  bool at_vector_ = false;  // the next range is the first of a handler
  std::optional<CallStack> handler_;
  std::vector<Held> held_;  // what it has run

  std::vector<Step> steps_;
  size_t head_ = 0;
  size_t open_ = 0;  // the last step, which may yet grow
  bool ended_ = true;
  std::deque<Mark> marks_;
  uint64_t position_ = 0;
  uint64_t appended_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace unspool::diff
