// The call stack at any place, quickly enough for GDB to ask after every instruction.
//
// A CallTracker runs from some way before the place, and its latest calls and returns are kept. A
// move forward feeds it more; a move back undoes some. It starts again further back only when a
// frame is asked for that it did not see called.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/calls/functions.h"
#include "replay/slice.h"

namespace unspool::replay {

struct FrameView {
  uint64_t id = 0;                 // the same at every place in the frame's life
  std::optional<uint64_t> caller;  // where the next frame goes on
  std::string exception;           // the name of the one that interrupted this frame
  bool follows_hole = false;       // frames inside it are left out, as their places are not known
  bool out_of_reach = false;       // its caller may be further back than was looked
};

class Stacks {
 public:
  explicit Stacks(const Capture& capture);
  ~Stacks();

  // How many instructions it may look back.
  uint64_t reach = 256'000'000;

  // Level 0 is the innermost. Nothing past the outermost.
  [[nodiscard]] std::optional<FrameView> frame(const Place& place, size_t level);

 private:
  class Pass;
  struct Entry;
  struct Shown {
    uint64_t id;  // 0 if its call was not seen
    FunctionId function;
    uint64_t address;
    std::optional<FunctionId> exception;
    bool follows_hole;
  };
  // The identity that a function's frame was last given.
  struct Known {
    uint64_t id = 0;
    bool provisional = false;  // its call may yet be seen
  };

  void start(const Place& place, uint64_t distance);
  void show(const Place& place, std::vector<Entry> entries);
  void add_stub(const Place& place, std::vector<Entry>& entries);
  uint64_t identity(size_t level);

  Capture capture_;
  Functions functions_;
  std::unique_ptr<Pass> pass_;
  std::optional<Place> place_;
  std::vector<Shown> shown_;  // at `place_`, the innermost first
  absl::flat_hash_map<FunctionId, Known> known_;
  absl::flat_hash_map<uint64_t, uint64_t> aliases_;
};

}  // namespace unspool::replay
