#pragma once

#include <cstdint>
#include <optional>

#include "code/sideband.h"
#include "flow/walker.h"
#include "model/time_lapse.h"
#include "protocol/etm4/packet.h"

namespace unspool::etm4 {

// Follows the program through packets that can no longer be taken back, and reports what ran.
class Flow {
 public:
  Flow(const Config& config, const Sideband& sideband, bool time);

  // An Exception packet comes with its address, and with the context that that had.
  void apply(const Packet& packet, Walker& walker);
  void follow(Outcomes atoms, uint64_t offset, Walker& walker);
  // Takes note of what kind of trace a Trace Info says follows it.
  void announce(const Packet& trace_info, Output& output);
  [[nodiscard]] bool follows_code() const { return follows_code_; }
  // Tracing stops, or trace was lost. Tells where execution was, if that is known.
  void stop(BoundaryKind kind, BoundaryReason reason, uint64_t offset, Output& output);
  // Packets were lost, so nothing that they could have changed is known.
  void lose_track();

  // For the hot loop. While this holds, atoms and addresses change only these two.
  [[nodiscard]] bool plain() const {
    return position_.whereabouts < Whereabouts::kAfterFar && has_context_ && !syncing_ &&
           !overflowed_ && !open_q_;
  }
  // Whether an address would leave the instruction set as it is, unless it changes to or from T32.
  // After damage, the return stack can lead into one that the context does not have.
  [[nodiscard]] bool in_step_with_context() const {
    return position_.isa == isa(position_.isa == Isa::kT32);
  }
  [[nodiscard]] Position& position() { return position_; }
  [[nodiscard]] bool& walked() { return walked_; }
  [[nodiscard]] bool wants_time() const { return wants_time_; }

  bool operator==(const Flow&) const = default;

 private:
  // Why the position is unknown, where the trace owes an address before anything more can run.
  // With kVector, the position's `pc` is the exception's return address.
  enum class Owed : uint8_t { kNothing, kAddress, kVector };

  // A Q element that has yet to be told where it ended.
  struct OpenQ {
    uint64_t offset;
    uint32_t count;
    std::optional<Packet> context;  // which holds only after its instructions
    bool operator==(const OpenQ&) const = default;
  };

  [[nodiscard]] Isa isa(bool thumb) const;
  bool locate(uint64_t offset, Walker& walker);
  void await(Owed owed);
  void go_to(Address address, uint64_t offset, Walker& walker);
  void after_branch(uint64_t offset, Output& output) const;

  void exception(const Packet& packet, Walker& walker);
  void run_to_exception(uint64_t address, uint64_t offset, Walker& walker);
  bool contradicts_last_address(uint64_t address, uint64_t offset, Walker& walker);
  void source_address(const Packet& packet, Walker& walker);
  bool run_to_source(uint64_t source, uint64_t offset, Walker& walker);
  void q(const Packet& packet, Walker& walker);
  bool settle_q(const Packet& packet, Walker& walker);
  void close_q(uint64_t next, Walker& walker);

  void context(const Packet& packet, Walker& walker);
  void forget_identifiers();
  bool place(uint64_t offset);
  void place_again(uint64_t offset, Output& output);
  void trace_on(uint64_t offset, Output& output);
  void timestamp(const Packet& packet, Output& output);

  const Config* config_;
  const Sideband* sideband_;
  bool wants_time_;

  Position position_;
  Owed owed_ = Owed::kNothing;
  std::optional<OpenQ> open_q_;
  bool follows_code_ = true;
  bool syncing_ = false;     // between a Trace Info and the next address
  bool walked_ = false;      // the position comes from following code, not from an address
  bool overflowed_ = false;  // and nothing has run since

  Context context_{};
  bool has_context_ = false;
  bool restating_ = false;  // between a Trace Info and the next context
  uint64_t placed_until_;
  std::optional<uint64_t> now_;  // kept only for a Sideband that needs it
  TimeLapse lapse_;              // only where TRCCONFIGR does not promise timestamps
};

}  // namespace unspool::etm4
