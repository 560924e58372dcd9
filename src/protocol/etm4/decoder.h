#pragma once

#include <optional>

#include "protocol/coresight/async.h"
#include "protocol/etm4/flow.h"
#include "protocol/etm4/parser.h"
#include "protocol/etm4/speculation.h"
#include "protocol/protocol.h"

namespace unspool::etm4 {

// Keeps in step with the packets, resolves speculation, and gives the Flow what is certain.
class Decoder {
 public:
  Decoder(const Config& config, const Parser& parser, const Sideband& sideband,
          const DecodeOptions& options);

  size_t decode(const Chunk& chunk, Walker& walker);
  void finish(const Chunk& rest, uint64_t offset, Walker& walker);

  bool operator==(const Decoder&) const = default;

 private:
  enum class Phase : uint8_t {
    kUnaligned,  // until an A-sync
    kAligned,    // until a Trace Info, without which packets mean little
    kSkipping,   // the same, once a fault has told of it
    kDecoding,
  };

  size_t align(const Chunk& chunk, size_t from, Output& output);
  void await_trace_info(const Packet& packet, Walker& walker);
  void begin(const Packet& trace_info, Walker& walker);
  void take(const Packet& packet, Walker& walker);
  void complete_exception(const Packet& packet, Walker& walker);
  void trace_info(const Packet& packet, Walker& walker);
  void cancel(const Packet& packet, Walker& walker);
  void overflow(const Packet& packet, Walker& walker);

  // Returns the index of the first packet that it leaves.
  size_t run_speculative_loop(const Chunk& chunk, size_t from, Walker& walker);
  template <bool kCounting>
  size_t speculative_loop(const Chunk& chunk, size_t at, Walker& walker);

  void pass_on(const Packet& packet, Walker& walker);
  void commit(uint32_t count, uint64_t offset, Walker& walker);
  void discard(Walker& walker);
  void fail(uint64_t offset, const Fault& fault, Walker& walker);

  const Config* config_;
  bool hot_;
  Phase phase_ = Phase::kUnaligned;
  coresight::Preamble preamble_;
  Parser parser_;
  std::optional<Packet> exception_;  // one that waits for its address
  Speculation speculation_;
  Flow flow_;
};

}  // namespace unspool::etm4
