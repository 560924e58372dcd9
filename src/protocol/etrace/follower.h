// Turns the blocks that QEMU ran into ranges, for every form of QEMU trace.
//
// QEMU ends a block at a branch, but also at a page's end, a system instruction or an interrupt.
// So blocks that follow each other in memory are joined into a stretch, which is reported once
// execution turns up elsewhere: only that shows what its last instruction did.
#pragma once

#include <optional>
#include <vector>

#include "flow/walker.h"
#include "protocol/etrace/guest.h"

namespace unspool::etrace {

inline constexpr Rules kRules{.traced = Traced::kStretches};
// QEMU's blocks span two pages at most.
inline constexpr uint64_t kMaxBlockBytes = 128 << 10;

// The code from `start` up to its first branch, or to `limit`.
[[nodiscard]] Block block_until(Walker& walker, SpaceId space, Isa isa, uint64_t start,
                                uint64_t limit);

class Follower {
 public:
  Follower(const Guest& guest, bool careful) : guest_(&guest), careful_(careful) {}

  // A block of at most kMaxBlockBytes ran; if it is empty, execution only got to `start`. True if
  // all that came before it has now been reported.
  bool take(uint64_t start, uint64_t end, uint64_t offset, Walker& walker);
  // Takes blocks for as long as they are ordinary. `Blocks` has peek(start, end), which is false at
  // its end, and pop(), offset() and reported(), which is called where take() would return true.
  template <bool kCounting, typename Blocks>
  void take_ordinary(Blocks& blocks, Walker& walker);

  // What comes next does not continue what came before.
  void stop(Walker& walker);
  void finish(uint64_t offset, Walker& walker);
  // The latest block's last instruction called a kernel that is not traced.
  void call_kernel(uint64_t offset, Walker& walker);
  // The instruction after the latest block did not complete, and nothing ran after it.
  void abort(const Handler& cause, uint64_t offset, Walker& walker);
  // The same, but the handler at `next` ran.
  void fault_to(uint64_t next, uint64_t offset, Walker& walker);
  // Execution got to `address` after the latest block.
  void arrive(uint64_t address, Walker& walker) { take(address, address, offset_, walker); }
  // The latest block ran only up to `end`, which may be `its_start`.
  void cut(uint64_t end, bool its_start, Walker& walker);
  // The next block, which starts at `next`, is in other memory or of another thread.
  void enter(SpaceId space, uint32_t thread, uint64_t next, uint64_t offset, Walker& walker) {
    if (space != space_ || thread != thread_) [[unlikely]]
      change_context(space, thread, next, offset, walker);
  }

  // Whether `next` is a handler of faults, to which the block's own last instruction cannot have
  // led.
  [[nodiscard]] bool was_cut_short(SpaceId space, uint64_t start, uint64_t end, uint64_t next,
                                   Walker& walker) const;
  // Of the instruction there; 0 if that is not known. Only the start of its `block` may be known to
  // be A32 or T32.
  [[nodiscard]] uint8_t size_at(uint64_t address, uint64_t block, const Walker& walker) const;
  [[nodiscard]] SpaceId space() const { return space_; }
  [[nodiscard]] bool is_running() const { return state_ == State::kRunning; }

  bool operator==(const Follower&) const = default;

 private:
  enum class State : uint8_t {
    kStopped,
    kRunning,   // [start_, end_) has run and is not yet reported; it may be empty
    kInKernel,  // to return to end_
  };
  // Saves asking the Guest. It is no part of the state.
  struct Hint {
    Encoding encoding = Encoding::kA64;
    bool operator==(const Hint&) const { return true; }
  };

  Run* find_run(uint64_t start, uint64_t size, Walker& walker);
  [[nodiscard]] bool leads_to(const Run& run, uint64_t next) const {
    if (run.stop == Stop::kKnown || run.stop == Stop::kExchange) return run.next == next;
    return run.stop < Stop::kAfterFar && (guest_->handlers.empty() || !is_handler(next));
  }
  [[nodiscard]] bool is_handler(uint64_t address) const;
  [[nodiscard]] bool repeats(uint64_t start, uint64_t end, Walker& walker) const;
  void leave(std::optional<uint64_t> next, Walker& walker);
  std::optional<Fault> walk(std::vector<Block>& blocks, Walker& walker) const;
  std::optional<Exception> decide(Block& last, std::optional<uint64_t> next) const;
  [[nodiscard]] Exception exception(std::optional<uint64_t> return_address,
                                    std::optional<uint64_t> next) const;
  void change_context(SpaceId space, uint32_t thread, uint64_t next, uint64_t offset,
                      Walker& walker);

  const Guest* guest_;
  bool careful_;
  Hint hint_;
  State state_ = State::kStopped;
  SpaceId space_ = 0;
  uint32_t thread_ = 0;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  uint64_t offset_ = 0;  // of the latest block
};

template <bool kCounting, typename Blocks>
void Follower::take_ordinary(Blocks& blocks, Walker& walker) {
  if (careful_ || state_ != State::kRunning || walker.output().open_gap) return;
  RunTable::View runs = walker.runs();
  uint32_t mode = stretch_tag(space_, hint_.encoding, 1) - 1;
  uint64_t start = start_;
  uint64_t end = end_;
  uint64_t offset = offset_;
  for (uint64_t from = 0, to = 0; blocks.peek(from, to); blocks.pop()) {
    if (to <= from || to - from > kMaxBlockBytes) [[unlikely]]
      break;
    if (from != end) {
      const uint64_t size = end - start;
      if (size - 1 > kMaxRunDistance) [[unlikely]]
        break;
      Run* run = runs.find(start, mode + static_cast<uint32_t>(size));
      if (run == nullptr) [[unlikely]] {
        run = find_run(start, size, walker);
        if (run == nullptr) break;
        runs = walker.runs();
        mode = stretch_tag(space_, hint_.encoding, 1) - 1;
      }
      if (!leads_to(*run, from)) [[unlikely]]
        break;
      walker.take<kCounting>(*run, offset);
      blocks.reported();
      start = from;
    }
    end = to;
    offset = blocks.offset();
  }
  start_ = start;
  end_ = end;
  offset_ = offset;
}

}  // namespace unspool::etrace
