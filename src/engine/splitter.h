#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/worker.h"

namespace unspool {

// Offsets [begin, end) of one recording.
struct Segment {
  uint32_t source = 0;
  const Recording* recording = nullptr;
  uint64_t begin = 0;
  uint64_t end = 0;
  // Where a fresh decoder starts so as to have settled by `begin`. Without one, the segment has to
  // wait for the one before it.
  std::optional<uint64_t> sync;
  const Portion* portion = nullptr;  // that it is a part of

  [[nodiscard]] bool first() const { return begin == portion->begin; }
  [[nodiscard]] bool last() const { return end == portion->end; }
};

// The offset of the first sync point that starts in [from, to), which is a few kilobytes.
[[nodiscard]] std::optional<uint64_t> first_sync(const Recording& recording, uint64_t from,
                                                 uint64_t to, ChunkStorage& storage);

// Cuts some sources' recordings into segments, one after the other, and learns what size suits.
class Splitter {
 public:
  Splitter(const Job& job, const std::vector<uint32_t>& sources);

  [[nodiscard]] bool done() const { return index_ == wholes_.size(); }
  Segment next();

  void accepted(uint64_t bytes, size_t elements);
  void rejected();

 private:
  [[nodiscard]] std::optional<uint64_t> find_sync(const Recording& recording, uint64_t from,
                                                  uint64_t limit);
  [[nodiscard]] uint64_t skip_bytes(const ByteStream& stream, uint64_t from, uint64_t count);

  const Job& job_;
  std::vector<Segment> wholes_;  // what is left of each recording
  size_t index_ = 0;
  uint64_t left_ = 0;  // bytes, in all of them
  uint64_t segment_bytes_;
  uint64_t settle_bytes_;
  ChunkStorage storage_;
};

}  // namespace unspool
