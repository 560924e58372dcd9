#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/alignment_state.h"
#include "protocol/itm/packet.h"
#include "protocol/protocol.h"

namespace unspool::itm {

struct Config {
  SpaceId space = 0;       // where sampled instructions are
  unsigned prescaler = 1;  // clock cycles to a tick of the local timestamp

  bool operator==(const Config&) const = default;
};

class SampledCode;

class State {
 public:
  State(const Config& config, const DecodeOptions& options) : config_(config), options_(options) {}

  size_t decode(const Chunk& chunk, Walker& walker) { return read(chunk, false, walker); }
  void finish(const Chunk& rest, uint64_t offset, Walker& walker);

  bool operator==(const State&) const = default;

 private:
  static constexpr uint8_t kNoComparator = 4;

  size_t read(const Chunk& chunk, bool at_end, Walker& walker);
  // Passes bytes from `at` on until it is aligned or needs more, and returns where it stopped.
  size_t align(const Chunk& chunk, size_t at, bool at_end, Output& output);
  // Source packets and local timestamps from `at` on. Returns where it stopped.
  size_t decode_common(const Chunk& chunk, size_t at, SampledCode& code, Walker& walker);
  template <typename OffsetOf>
  size_t decode_common(Bytes bytes, size_t at, OffsetOf offset_of, SampledCode& code,
                       Walker& walker);

  void report(const Parsed& packet, uint64_t offset, SampledCode& code, Walker& walker);
  void hardware(const Parsed& packet, uint64_t offset, SampledCode& code, Walker& walker);
  void data_trace(const Parsed& packet, uint64_t offset, Output& output);
  void local_time(const Parsed& packet, uint64_t offset, Output& output) const;
  void global_time(const Parsed& packet, uint64_t offset, Output& output);

  Config config_;
  DecodeOptions options_;
  uint64_t time_ = 0;
  bool needs_high_time_ = true;  // bits above 25 are unknown, or are about to change
  bool clock_changed_ = false;   // and no timestamp has said so yet
  uint8_t page_ = 0;
  uint8_t comparator_ = kNoComparator;  // of the latest watchpoint event, if it has no value yet
  Alignment alignment_ = Alignment::kStart;
};

// Adds a Packet element.
void list(const Parsed& packet, Bytes bytes, uint64_t offset, Output& output);

}  // namespace unspool::itm
