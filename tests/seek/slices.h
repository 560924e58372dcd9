// Compares windows and cursors with a plain decoding of the whole trace, an instruction at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "unspool/capture.h"

namespace unspool::test {

using Opener = std::function<Capture(const Selection&)>;

// An instruction, or any element but those that a window restates.
struct Happening {
  uint32_t source = 0;
  bool is_instruction = false;
  std::optional<uint64_t> address;
  std::string text;  // of an element; of an instruction that ends a range, how it does
  Context context{};
  std::optional<uint64_t> time;

  bool operator==(const Happening&) const = default;
};

std::vector<Happening> happenings(const Capture& capture, const ReadOptions& options);

// Tries random windows of each kind within `base`, in cells of `cell_bytes`. Returns the first
// difference, or "".
std::string difference_in_windows(const Opener& open, uint32_t seed, size_t cell_bytes,
                                  unsigned rounds = 3, const Selection& base = {});
// The same for random moves of a cursor on each source.
std::string difference_in_moves(const Opener& open, uint32_t seed, size_t cell_bytes,
                                const Selection& selection = {});

}  // namespace unspool::test
