// Follows execution through Intel PT packets.
//
// Each packet is acted on as it comes, and moves the position only as far as it proves: a TNT to
// its last branch, a TIP to its target, a FUP to its address. The members are defined in four
// files: decoder.cc (time, context and PSB+), flow.cc (branches), binding.cc (events and their
// FUPs) and hot_loop.cc.
#pragma once

#include <optional>

#include "code/sideband.h"
#include "flow/in_place.h"
#include "model/time_lapse.h"
#include "protocol/protocol.h"
#include "protocol/pt/clock.h"
#include "protocol/pt/held_events.h"
#include "protocol/pt/lookahead.h"
#include "protocol/pt/reader.h"

namespace unspool::pt {

inline constexpr uint8_t kReturnStackSize = 64;

class FlowDecoder {
 public:
  FlowDecoder(const Config& config, const Sideband& sideband, const DecodeOptions& options);

  size_t decode(const Chunk& chunk, Walker& walker) { return read(chunk, false, walker); }
  void finish(const Chunk& rest, uint64_t offset, Walker& walker);

  bool operator==(const FlowDecoder&) const = default;

 private:
  // The packet that is being acted on.
  struct At {
    Walker& walker;
    uint64_t offset;

    template <typename Payload>
    void add(const Payload& payload) const {
      walker.output().add(offset, payload);
    }
  };

  // Whether branches are being traced: the processor's PacketEn.
  enum class Tracing : uint8_t {
    kOff,
    kOverflowed,  // the next packets will tell
    kOn,
  };

  // A FUP that no other packet claimed: an asynchronous branch, whose TIP or TIP.PGD is to come.
  struct Interruption {
    uint64_t ip = 0;
    std::optional<Packet> cause;  // a CFE, or the MODE.TSX of an abort

    bool operator==(const Interruption&) const = default;
  };

  // decoder.cc
  size_t read(const Chunk& chunk, bool is_last, Walker& walker);
  // Both return why the packet cannot come here, or null.
  const char* on_packet(const Packet& packet, const At& at);
  const char* on_status(const Packet& packet, const At& at);
  void on_psb_end(const At& at);
  void on_timing(const Packet& packet, bool in_psb, const At& at);
  void set_context(const Packet& packet);
  void announce_context(std::optional<uint64_t> running_at, const At& at);
  [[nodiscard]] bool placement_expired() const { return now_ && *now_ >= placed_until_; }
  void lose_sync(const At& at);

  // flow.cc
  const char* on_tnt(Outcomes outcomes, const At& at);
  const char* on_tip(const Packet& packet, const At& at);
  void on_enable(const Packet& packet, const At& at);
  void on_disable(const Packet& packet, const At& at);
  void on_overflow(const At& at);
  [[nodiscard]] bool can_resume_at(uint64_t ip, const At& at);
  void follow_outcomes(const At& at);
  void walk_to_exit(std::optional<uint64_t> target, const At& at);
  void pop_if_returned_to(std::optional<uint64_t> ip);
  void arrive(uint64_t ip, const At& at);
  void go(uint64_t ip, const At& at);
  void turn_on(std::optional<uint64_t> ip, const At& at);
  void turn_off(std::optional<uint64_t> ip, BoundaryReason reason, const At& at);
  void confirm_start(const At& at);
  void expect_no_target(const At& at);
  void lose(FaultCause cause, const char* detail, const At& at);

  // binding.cc
  void on_event(const Packet& packet, const At& at);
  void on_fup(const Packet& packet, const At& at);
  void on_claimed_fup(const Packet& owner, uint64_t ip, const At& at);
  void on_context(const Packet& packet, const At& at);
  bool run_through(Opcode opcode, const At& at);
  bool run_into_missing_code(const At& at);
  void run_through_ptwrite(const At& at);
  void count_to_trigger(const Packet& trigger, const At& at);
  void report_interruption(const At& at);
  void hold(const Packet& packet, const At& at);
  void release_events(std::optional<uint64_t> ip, const At& at);

  // Below, as both paths use them.
  [[nodiscard]] std::optional<uint64_t> capture_time(const Clock& clock) const;
  void report_tick(bool counts_cycles, uint64_t cycles, const At& at);

  // hot_loop.cc
  [[nodiscard]] bool is_steady() const;
  // These return how many bytes they consumed.
  size_t run_hot_loop(const Chunk& chunk, Walker& walker);
  size_t take_phrases(const Chunk& chunk, Walker& walker);
  size_t take_phrases_in_time(const Chunk& chunk, Walker& walker);
  // A CYC of up to two bytes, or an MTC.
  void on_short_timing(const uint8_t* packet, const At& at);
  template <bool kCounting, bool kTimed>
  size_t hot_loop(const Chunk& chunk, Walker& walker);

  const Config* config_;
  const Sideband* sideband_;
  DecodeOptions options_;
  bool keeps_time_;
  ReaderState reader_;

  Tracing tracing_ = Tracing::kOff;
  Position position_;
  Isa next_isa_ = Isa::kX86_64;  // of the next address
  Outcomes outcomes_;            // that lie beyond a deferred TIP
  // Outcomes were thrown away, and a TIP that comes now may have been deferred past some of them.
  bool outcomes_lost_ = false;
  std::optional<uint64_t> missing_code_;  // the start of that which such a TIP last led into
  // A near jump or return turned tracing off, so the latest call may return while it is off, as one
  // through the PLT does.
  bool may_return_unseen_ = false;
  // A FUP says that tracing is on here, but errata make it say so falsely (BDM70, APL12).
  struct Start {
    uint64_t ip;
    std::optional<uint64_t> time;
    bool operator==(const Start&) const = default;
  };
  std::optional<Start> unconfirmed_start_;
  std::optional<uint64_t> psb_ip_;

  HeldEvents events_;
  std::optional<Packet> fup_owner_;  // the packet that the next FUP belongs to
  std::optional<Interruption> interruption_;
  bool asleep_ = false;  // between EXSTOP and PWRX
  // Instructions reported since the last address or outcome, which is where a TRIG counts from.
  uint32_t past_anchor_ = 0;

  Clock clock_;
  std::optional<uint64_t> now_;  // on the capture's clock
  TimeLapse lapse_;              // unless the Sideband goes by the time

  Context context_{};  // as last announced
  std::optional<uint64_t> cr3_;
  uint64_t vmcs_ = 0;
  bool non_root_ = false;
  bool context_stale_ = false;  // a change waits for the next branch target
  uint64_t placed_until_;
};

inline std::optional<uint64_t> FlowDecoder::capture_time(const Clock& clock) const {
  const std::optional<uint64_t> tsc = clock.now();
  return tsc ? std::optional(sideband_->capture_time(*tsc)) : std::nullopt;
}

// The clock has taken a CYC or an MTC. Those can be half of a trace's packets, in no order that can
// be predicted, so both elements are written and only the wanted ones are kept.
[[gnu::always_inline]] inline void FlowDecoder::report_tick(bool counts_cycles, uint64_t cycles,
                                                            const At& at) {
  const std::optional<uint64_t> now = capture_time(clock_);
  if (options_.time) {
    static constexpr Time kCount{.kind = TimeKind::kCycles, .has_cycles = true};
    static constexpr Time kStamps[] = {
        {.kind = TimeKind::kTimestamp, .estimated = true},
        {.kind = TimeKind::kTimestamp, .estimated = true, .attached = true}};
    Output& output = at.walker.output();
    Element* to = output.reserve(2);
    put_in_place(to, at.offset, kCount).cycles = cycles;
    to += counts_cycles ? 1 : 0;
    put_in_place(to, at.offset, kStamps[counts_cycles ? 1 : 0]).value = now.value_or(0);
    output.commit(to + (now != now_ ? 1 : 0));
  }
  now_ = now;
}

}  // namespace unspool::pt
