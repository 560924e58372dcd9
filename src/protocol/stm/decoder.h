#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/alignment_state.h"
#include "protocol/coresight/gray.h"
#include "protocol/protocol.h"
#include "protocol/stm/packet.h"

namespace unspool::stm {

// Replaces the low `width` bits of a time as it was coded, and returns it in binary.
[[nodiscard]] constexpr uint64_t next_time(uint64_t time, uint64_t sent, unsigned width,
                                           bool gray) {
  if (!gray) return replace_low(time, sent, width);
  return coresight::from_gray(replace_low(time ^ (time >> 1), sent, width));
}

class State {
 public:
  explicit State(const DecodeOptions& options) : options_(options) {}

  size_t decode(const Chunk& chunk, Walker& walker);
  void finish(const Chunk& rest, uint64_t offset, Walker& walker);

  bool operator==(const State&) const = default;

 private:
  // Data, master, channel and null packets from nibble `at` on. Returns where it stopped.
  size_t decode_common(const Chunk& chunk, size_t at, Output& output);
  // False if the packet cannot be trusted to start here.
  bool align(const Parsed& packet, uint64_t offset, Output& output);
  void apply(const Parsed& packet);
  void report(const Parsed& packet, uint64_t offset, Output& output) const;
  void list(const Parsed& packet, Bytes bytes, uint64_t offset, Output& output) const;

  DecodeOptions options_;
  uint64_t time_ = 0;
  uint16_t master_ = 0;
  uint16_t channel_ = 0;
  bool has_master_ = false;
  bool gray_ = false;
  bool odd_ = false;  // the low nibble of the next byte has been read
  Alignment alignment_ = Alignment::kStart;
};

}  // namespace unspool::stm
