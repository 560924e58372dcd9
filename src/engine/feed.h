#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "protocol/protocol.h"

namespace unspool {

// A Decoder that takes bytes in pieces of any size. As a value, it is the whole state of a
// source's decoding at one offset.
class Feed {
 public:
  explicit Feed(std::unique_ptr<Decoder> decoder) : decoder_(std::move(decoder)) {}
  Feed(const Feed& other) : decoder_(other.decoder_->clone()), carried_(other.carried_) {}
  Feed(Feed&&) = default;
  Feed& operator=(Feed&&) = default;

  void push(const Chunk& chunk, Walker& walker);
  // The data ends, perhaps with a loss that the container knows of.
  void finish(Walker& walker, const std::optional<Fault>& fault = std::nullopt,
              uint64_t begin = 0);  // `begin` is the place of a stream that had no bytes

  // Trace was lost here, and `fresh` reads what follows. Before any bytes, that changes nothing.
  void restart(std::unique_ptr<Decoder> fresh, Walker& walker);

  // The offset after the last byte pushed; 0 before the first.
  [[nodiscard]] uint64_t end() const { return carried_.end; }

  bool operator==(const Feed& other) const {
    return carried_ == other.carried_ && decoder_->same_state(*other.decoder_);
  }

 private:
  struct Carried {
    std::vector<uint8_t> bytes;  // an incomplete packet
    std::vector<uint64_t> offsets;
    std::optional<Gap> open_gap;
    std::optional<Spot> open_branch;
    uint64_t end = 0;  // the offset after the last byte pushed

    bool operator==(const Carried&) const = default;
  };

  [[nodiscard]] Chunk rest() const {
    return {.bytes = carried_.bytes, .offsets = carried_.offsets.data()};
  }
  void keep(const Chunk& chunk, size_t from, size_t to);
  size_t bridge(const Chunk& chunk, Walker& walker);

  std::unique_ptr<Decoder> decoder_;
  Carried carried_;
};

}  // namespace unspool
