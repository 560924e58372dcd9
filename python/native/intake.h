// One pass over a capture, in portions large enough for an interpreter. It knows nothing of Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "unspool/calls.h"
#include "unspool/capture.h"

namespace unspool::python {

// Ranges as columns in one block of memory, which _ranges.py lays out in the same way. Writing is
// the cost, so what seldom changes is kept only where it does.
struct Columns {
  struct Run {
    uint32_t first;
    uint32_t source;
    SpaceId space;
  };
  static constexpr size_t kBytesEach = 24 + sizeof(Run);

  explicit Columns(std::span<uint64_t> block);

  size_t room;
  uint64_t* starts;
  uint64_t* ends;
  uint32_t* counts;
  uint32_t* endings;  // a byte each: isa, last, last_size and the flags
  Run* runs;
  size_t size = 0;
  size_t run_count = 0;
};

// Use only one of next(), fill() and calls(). Each does a bounded amount of decoding.
class Intake {
 public:
  Intake(const Capture& capture, const ReadOptions& options);

  [[nodiscard]] const Capture& capture() const { return capture_; }
  [[nodiscard]] Account account() const { return reader_.account(); }
  [[nodiscard]] bool done() const { return done_; }
  // The caller of next() keeps it up to date.
  [[nodiscard]] SpaceId& space(uint32_t source) { return spaces_[source]; }

  // Empty at the end.
  Batch next();
  void fill(Columns& columns);
  // Whole lines of JSON. The options are those of the first call.
  std::string calls(const CallOptions& options);

 private:
  Capture capture_;
  Reader reader_;
  bool done_ = false;
  std::vector<SpaceId> spaces_;  // by source
  Batch rest_;                   // that fill() had no room for
  std::string lines_;
  std::optional<Sink> sink_;
  std::unique_ptr<Listing> listing_;
};

}  // namespace unspool::python
