#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "capture/live/separator.h"

namespace unspool {

// Turns the pieces that a caller feeds into chunks that suit the hot loops, each of one trace ID.
class Intake {
 public:
  struct Parcel : live::Piece {
    bool ends_trace = false;  // and has no bytes
  };

  explicit Intake(raw::Setup& setup) : setup_(setup) {}

  void feed(Bytes bytes);
  void finish();
  void reset();

  [[nodiscard]] std::span<const Problem> problems() const { return problems_; }

  std::deque<Parcel> ready;

 private:
  void choose_layout();
  void separate(Bytes bytes);
  void gather_pieces();
  void forget_trace();

  raw::Setup& setup_;
  std::vector<Problem> problems_;
  bool started_ = false;
  std::vector<uint8_t> head_;  // held back until the layout is known
  std::optional<coresight::Layout> layout_;
  std::unique_ptr<live::Separator> separator_;  // with frames
  uint64_t received_ = 0;                       // without
};

}  // namespace unspool
