// A place in one source's trace that moves both ways, and decodes only what it passes.
// docs/seeking.md says what each move costs.
//
//   unspool::Cursor cursor(capture, 0);
//   cursor.to_end();
//   while (cursor.step(unspool::Way::kBackward)) ... cursor.address() ...
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "unspool/capture.h"

namespace [[gnu::visibility("default")]] unspool {

enum class Way : uint8_t { kForward, kBackward };

// A place to come back to. Marks of one source compare in the order of its trace, and hold for any
// Cursor on it with the same ReadOptions.
struct Mark {
  uint64_t piece = 0;        // rises through the source, but not by ones
  uint32_t element = 0;      // an index into the piece's elements
  uint32_t instruction = 0;  // within that element, if it is a Range

  auto operator<=>(const Mark&) const = default;
};

// It is on an element, and within a Range on an instruction that is yet to run; or it is at the
// end, after the last element. Its start and end are those of the capture's Selection::time,
// `instructions` and `last`. It shows every thread of the source: context() says which is running.
//
// Use it from one thread. Its memory does not grow with the trace. Copies are cheap and share what
// has been decoded, so they too belong to that thread.
class Cursor {
 public:
  // What a few kilobytes of trace say. A source's pieces, joined, are what a Reader gives for it.
  struct Piece {
    Batch batch;
    uint64_t instructions = 0;
    // In force before its first element. Before any Context, only `space` and `thread` are set.
    Context context{};
  };

  // Hears of each element other than a Range that a move passes, in the order of the move.
  using Passed = std::function<void(const Batch&, const Element&)>;

  // On the first element. Of `options`, it heeds `threads`, `tuning` and `time`, though a capture
  // whose sources share a clock has Time elements in any case. Throws Error for a live capture, or
  // an empty selection.
  Cursor(const Capture& capture, uint32_t source, const ReadOptions& options = {});
  Cursor(const Cursor&);
  Cursor& operator=(const Cursor&);
  ~Cursor();

  [[nodiscard]] const Capture& capture() const;
  [[nodiscard]] uint32_t source() const;

  // To the first instruction, or to the end if there is none.
  void to_start();
  void to_end();
  void to(const Mark& mark);
  // To the instruction with that number(). False, and at the end, if there is none.
  bool to_number(uint64_t number);
  // To the first instruction after the first timestamp of at least `ticks`. False, and at the end,
  // if there is none.
  bool to_time(uint64_t ticks);

  // To the next instruction that way. Where there is none it returns false, and is then at the end
  // or on the first element.
  bool step(Way way, const Passed& passed = {});
  // So many steps, at a cost by the piece. Returns how many of them reached an instruction.
  uint64_t move(Way way, uint64_t instructions);

  // For searches: loop over piece().batch.elements from mark().element, turn() for more, and
  // stop with to({mark().piece, element, instruction}). A piece is valid until the cursor leaves
  // it, and has elements unless the source has none.
  [[nodiscard]] const Piece& piece() const;
  // To the first element of the next piece, or the last element of the one before (and its last
  // instruction). False, with no move, if there is no such piece.
  bool turn(Way way);

  [[nodiscard]] Mark mark() const;
  [[nodiscard]] bool at_end() const;
  // Null at the end.
  [[nodiscard]] const Element* element() const;
  // Nothing unless it is on an instruction; nor inside a Range with no path, but for the first.
  [[nodiscard]] std::optional<uint64_t> address() const;
  [[nodiscard]] Context context() const;
  // The latest timestamp before this place.
  [[nodiscard]] std::optional<uint64_t> timestamp() const;
  // How many of the source's instructions come before this place, in the whole trace. The first
  // call may cost a counting pass.
  [[nodiscard]] uint64_t number() const;

  // For the library's own use.
  struct State;
  [[nodiscard]] const State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

struct StackFrame {
  // The innermost frame's instruction; in the others, where execution will go on. Nothing if the
  // trace does not say.
  std::optional<uint64_t> address;
  SpaceId space = 0;
  std::string function;         // as `calls` names it
  bool exception = false;       // not code: the frames inside it handle the exception so named
  std::optional<Mark> entered;  // its first instruction, if that is within the cursor's reach
};

struct Backtrace {
  std::vector<StackFrame> frames;  // the innermost first
  // It was worked out from the start of the source. If not, there may be outer frames unknown.
  bool complete = false;
};

struct BacktraceOptions {
  size_t frames = SIZE_MAX;      // it looks back until it has found so many,
  uint64_t reach = 100'000'000;  // or has passed about so many instructions
};

// The call stack of the thread that is running at `cursor`. An exception that the cursor is on has
// been taken. It looks back past the start of a selected window, and into other sources that the
// thread ran on.
[[nodiscard]] Backtrace backtrace(const Cursor& cursor, const BacktraceOptions& options = {});

}  // namespace unspool
