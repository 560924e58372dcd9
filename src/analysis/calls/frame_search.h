// Finds the frame that explains an address, in a time that does not depend on the stack's depth.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/calls/frame_room.h"
#include "analysis/calls/track.h"

namespace unspool {

// An index of one stack. It catches up only when it is asked, so ordinary calls do not pay for it.
class FrameIndex {
 public:
  enum class By : uint8_t {
    kReturnAddress,     // of a frame that is not an exception
    kExceptionAddress,  // the return address of one that is
    kLanding,
    kFamily,
    kException,  // any: the value is 0
  };

  FrameIndex(const std::vector<Frame>& frames, const Functions& functions)
      : frames_(frames), functions_(functions) {}

  // The frames from `index` up have gone, or changed.
  void forget(size_t index) { valid_ = std::min(valid_, index); }
  // Among the frames under `below`.
  [[nodiscard]] std::optional<size_t> innermost(By by, uint64_t value, size_t below = SIZE_MAX);

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  using Key = std::pair<By, uint64_t>;

  struct Entry {
    Key key;
    uint32_t frame;
    uint32_t outer;  // the entry before it with the same key
  };

  void catch_up();
  void add(By by, uint64_t value);

  const std::vector<Frame>& frames_;
  const Functions& functions_;
  size_t valid_ = 0;
  std::vector<Entry> entries_;  // in the order of their frames
  absl::flat_hash_map<Key, uint32_t> innermost_;
};

// Stacks that execution left and may come back to. The oldest are dropped first.
class SuspendedStacks {
 public:
  static constexpr size_t kMaxStacks = 4096;
  // How far down a stack its resumption may be noticed: the frames above, of the switching code or
  // an interrupt handler, are the same in every stack and seem to return as usual.
  static constexpr size_t kReach = 32;

  explicit SuspendedStacks(FrameRoom room) : room_(room) {}

  void add(const std::vector<Frame>& frames);
  // Takes the stack that comes back to `address` from the fewest frames down, if that is fewer than
  // `reach`; among equals the oldest, as a scheduler would. Gives the frames that then remain.
  [[nodiscard]] std::vector<Frame> take(uint64_t address, size_t reach);

 private:
  // An address, how far down it is, the stack, and the frames that remain.
  using Way = std::tuple<uint64_t, size_t, uint64_t, size_t>;

  static std::vector<Way> ways_back(const std::vector<Frame>& frames, uint64_t serial);
  std::vector<Frame> remove(uint64_t serial);

  FrameRoom room_;
  std::map<uint64_t, std::vector<Frame>> stacks_;
  std::set<Way> ways_;
  uint64_t next_serial_ = 0;
  size_t frames_ = 0;
};

}  // namespace unspool
