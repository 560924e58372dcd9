#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/batch_stream.h"
#include "engine/seek/filter.h"
#include "engine/seek/plan.h"
#include "engine/seek/shown_gaps.h"

namespace unspool {

// The elements that a capture's Selection admits.
class FlowFilter final : public BatchStream {
 public:
  // Offsets [begin, end) of a source.
  struct Part {
    uint64_t begin = 0;
    uint64_t end = UINT64_MAX;
  };

  // With `notes_parts`, it keeps the offsets of all that it admits.
  FlowFilter(const std::shared_ptr<const CaptureData>& capture, ReadOptions options,
             bool notes_parts = false);

  std::optional<Batch> next() override;
  [[nodiscard]] Account account() const override {
    return gaps_.account(inner_->account().scanned_bytes);
  }

  [[nodiscard]] const std::vector<Part>& parts(uint32_t source) const {
    return states_[source].parts;
  }
  // So far.
  [[nodiscard]] Reach reach(uint32_t source) const { return states_[source].reach; }

 private:
  struct State {
    Gate gate;
    Standing standing;
    SpaceId space = 0;
    bool in_gate = false;
    bool admitting = false;
    // What was dropped, and still holds.
    bool owes_context = true;
    bool owes_time = true;
    bool owes_start = true;
    // The part of the latest range that was admitted.
    uint32_t first = 0;
    uint32_t end = UINT32_MAX;

    uint64_t offset = 0;        // of the latest element
    uint64_t instructions = 0;  // admitted or not
    Reach reach;
    std::vector<Part> parts;
    uint64_t earliest = UINT64_MAX;
    uint64_t latest = 0;
  };

  enum class Phase : uint8_t {
    kBefore,
    kInside,
    kAfterCut,  // the data of a range that was cut short may yet come
    kAfter,
  };

  void keep(uint32_t source, const Element& element);
  void keep_range(uint32_t source, const Element& element);
  void admit(uint32_t source, const Element& element);
  void enter(uint32_t source, const Element& cause);
  void leave(uint32_t source, uint64_t offset, std::optional<uint64_t> address = std::nullopt);
  [[nodiscard]] Problem why_nothing() const;

  std::shared_ptr<const CaptureData> capture_;
  bool shows_time_;
  bool notes_parts_;
  std::unique_ptr<BatchStream> inner_;
  ShownGaps gaps_;
  std::vector<State> states_;  // by source
  std::vector<Element> kept_;

  InstructionSpan window_;
  uint64_t number_ = 0;  // of the next instruction that a gate admits
  Phase phase_ = Phase::kBefore;
  uint32_t last_source_ = 0;              // that the window ends in
  std::optional<uint64_t> next_address_;  // and the instruction that it ends before
  uint32_t closed_ = 0;                   // sources
  bool admitted_ = false;
};

}  // namespace unspool
