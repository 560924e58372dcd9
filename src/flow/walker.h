// Follows branch outcomes and addresses through code, for every protocol of that kind.
//
// A Walker belongs to one thread and holds only what can be worked out again: blocks and remembered
// runs. Where execution is, the decoder keeps, in a Position. A Walker either lists ranges to its
// Output or counts them. When code and trace disagree it reports the fault and forgets the
// position.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "flow/block_graph.h"
#include "flow/outcomes.h"
#include "flow/output.h"
#include "flow/path.h"
#include "flow/position.h"
#include "flow/run_table.h"
#include "flow/tape.h"
#include "unspool/tuning.h"

namespace unspool {

class PhraseBook;
class Tally;

class Walker {
 public:
  // Counts into `tally` if there is one, and lists otherwise.
  Walker(const CodeMap& code, const Rules& rules, const Tuning& tuning, Tally* tally);
  ~Walker();

  [[nodiscard]] const CodeMap& code() const { return code_; }
  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] bool counting() const { return tally_ != nullptr; }
  [[nodiscard]] int weight() const { return weight_; }
  [[nodiscard]] Output& output() const { return *output_; }

  // The trace gives an address. In an instruction set that is not walked, that is a fault.
  void jump(Position& position, uint64_t address, Isa isa, uint64_t offset);
  // The awaited target is on the return stack. False, after a fault, if that is empty.
  bool jump_to_return(Position& position, uint64_t offset);

  // Uses up outcomes for as long as the position is known. Some are left if it comes to await a
  // target or is lost. Nothing is reported beyond the instruction that used the last one.
  void follow(Position& position, Outcomes& outcomes, uint64_t offset);
  // For Traced::kDecisions: goes through direct jumps and calls to an indirect branch, and takes
  // it.
  void follow_to_indirect(Position& position, uint64_t offset);
  // Execution got from the known position to `address` without needing an outcome, as before an
  // exception. False, after a fault, if the code does not allow that.
  bool run_to(Position& position, uint64_t address, uint64_t offset);

  // Single steps, for what the calls above do not cover.
  [[nodiscard]] Block block(const Position& position) {
    return blocks_.at(position.space, position.isa, position.pc);
  }
  [[nodiscard]] Block block_until(const Position& position, uint64_t limit) {
    return blocks_.until(position.space, position.isa, position.pc, limit);
  }
  // Reports the block at the position and moves on, pushing if it calls. False, after a fault, if
  // the block is broken or cannot have that outcome.
  bool pass(Position& position, const Block& block, bool taken, uint64_t offset);
  void report(SpaceId space, const Range& range, uint64_t offset);
  void lose(Position& position, FaultCause cause, uint64_t address, uint64_t offset,
            const char* detail = nullptr);

  // For follow_phrases(). The alphabet must outlive the Walker.
  [[nodiscard]] PhraseBook& phrases(const Alphabet& alphabet);

  // For a protocol's hot loop: look a run up in runs(), take() it, and act on its `stop`. On a miss
  // or an unusual stop, leave the packet to the calls above, and fetch runs() again afterwards.
  [[nodiscard]] RunTable::View runs() const { return runs_.view(); }
  // Works out a run that runs() lacks, which makes that stale.
  Run& remember(uint64_t address, uint32_t tag);
  template <bool kCounting>
  void take(Run& run, uint64_t offset) {
    if constexpr (kCounting) {
      run.count += static_cast<uint32_t>(weight_);
      if (counts_targets_) [[unlikely]]
        count_target(run);
    } else {
      static_assert(static_cast<int>(ElementKind::kRange) == 0, "so its head is its offset");
      // Most runs are short, and copying a fixed number avoids a mispredicted loop exit.
      const size_t count = run.range_count;
      const Range* from = &paths_[run.path];
      Element* to = output_->extend(count);
      for (size_t done = 0;; done += Output::kSlack) {
#pragma GCC unroll 4
        for (size_t i = 0; i < Output::kSlack; ++i) {
          // As bytes: constructing an element would first clear what it then fills.
          auto* bytes = reinterpret_cast<char*>(to + done + i);
          std::memcpy(bytes, &offset, sizeof offset);
          std::memcpy(bytes + sizeof offset, from + done + i, sizeof(Range));
        }
        if (done + Output::kSlack >= count) break;
      }
    }
  }
  // When listing, for a loop that writes other elements between a run's ranges. Output::kSlack more
  // can be read. Whatever makes runs() stale does the same to these.
  [[nodiscard]] const Range* ranges(const Run& run) const { return &paths_[run.path]; }
  void push_calls(const Run& run, ReturnStack& returns, Isa isa) const {
    returns.push(&calls_[run.calls], run.call_count, isa);
  }

  // For the engine: where elements go, and what each range adds to the tally (1, 0 or -1).
  void direct(Output& output, int weight) {
    output_ = &output;
    weight_ = weight;
  }
  // Moves the runs' and phrases' counts to the tally. Due before any can have been taken 2^31
  // times.
  void harvest();

 private:
  unsigned advance(Position& position, Outcomes outcomes, uint64_t offset);
  void count_target(const Run& run);
  void take_path(Position& position, uint64_t offset);
  void trace_run(uint64_t address, uint32_t tag);
  void arrive(Position& position, Stop stop, uint64_t next, uint64_t offset);

  const CodeMap& code_;
  Rules rules_;
  Tuning tuning_;
  Tally* tally_;
  bool counts_targets_;
  Output* output_ = nullptr;
  int weight_ = 1;

  BlockGraph blocks_;
  RunTable runs_;
  Path path_;                 // scratch
  std::vector<Range> paths_;  // both end in padding, as they are read in fixed amounts
  std::vector<uint64_t> calls_;
  std::vector<std::unique_ptr<PhraseBook>> books_;
};

}  // namespace unspool
