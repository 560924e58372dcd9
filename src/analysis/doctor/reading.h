// How well some bytes decode under one guess at their protocol and its settings.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "protocol/guesswork.h"
#include "protocol/protocol.h"

namespace unspool::doctor {

struct Reading {
  // By the packets alone.
  uint64_t bytes = 0;
  uint64_t lost = 0;  // of those
  uint64_t packets = 0;
  uint64_t bad_packets = 0;
  Signs signs;
  // With the code.
  uint64_t followed = 0;  // packets that led to instructions
  uint64_t contradictions = 0;
  uint64_t path = 0;  // a hash of the instructions, and of the addresses that had no code

  [[nodiscard]] int64_t score() const;
  // By more than the luck in a damaged trace or a wrong image accounts for.
  [[nodiscard]] bool beats(const Reading& other) const;
  [[nodiscard]] bool confirmed_by_code() const;
};

// Decodes excerpts, each from its start. What it learns of the code serves every later guess.
class Judge {
 public:
  explicit Judge(const CodeMap& code) : code_(code) {}

  Reading read(const Protocol& protocol, const Guesswork& guesswork,
               std::span<const Bytes> excerpts);
  // Valid until the Judge is next used.
  Batch list(const Protocol& protocol, std::span<const Bytes> excerpts);

 private:
  Walker& walker(const Rules& rules);

  const CodeMap& code_;
  Output output_;
  std::vector<std::unique_ptr<Walker>> walkers_;
};

}  // namespace unspool::doctor
