// Random access to one source's elements.
//
// Its recordings are ruled into cells of a few kilobytes, numbered through the source. To decode
// one takes the true state at its start, which a fresh decoder at a sync point may lack. So two
// start from different sync points further back, and their state is taken once it is the same in
// both. If they have not come together in time, two start from further back still, and in the end
// one starts where the state is known.
//
// Two decoders can also agree in ignorance, of something that the trace says only once. That is
// said at its start, so a recording's sync points are used only if a decoder from one of the first
// comes to the state of one that read the start.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/seek/cell.h"
#include "engine/worker.h"
#include "unspool/options.h"

namespace unspool {

// The caches with which one thread decodes cells, of any number of a capture's sources.
struct Scout {
  Scout(std::shared_ptr<const CaptureData> capture, const ReadOptions& options);
  Scout(const Scout&) = delete;
  Scout& operator=(const Scout&) = delete;

  Job job;
  Worker worker{job};
  Cell scratch;
  ChunkStorage storage;
  Unfolder unfolder;
};

// Cells [first, end).
struct CellSpan {
  uint64_t first = 0;
  uint64_t end = 0;
};

class Trail {
 public:
  // Up to so many cells are decoded from the start rather than sought in.
  static constexpr uint64_t kShort = 256;

  // A recording's first timestamp.
  struct Opening {
    uint64_t cell;
    uint64_t time;
  };

  // With `retraces`, it keeps enough cells that going backward decodes each only once.
  Trail(Scout& scout, uint32_t source, bool retraces);

  [[nodiscard]] uint32_t source() const { return source_; }
  [[nodiscard]] uint64_t cells() const { return first_cells_.back(); }
  [[nodiscard]] size_t recordings() const { return recordings_.size(); }
  [[nodiscard]] size_t recording_of(uint64_t cell) const { return bounds(cell).recording; }
  [[nodiscard]] uint64_t first_cell(size_t recording) const { return first_cells_[recording]; }
  [[nodiscard]] uint64_t offset_of(uint64_t cell) const { return bounds(cell).begin; }
  // The cell that has that offset of one of the source's recordings; at its end, the next one.
  [[nodiscard]] uint64_t cell_at(const Recording& recording, uint64_t offset) const;
  // The context in force where nothing more than `standing` has been said.
  [[nodiscard]] Context context(const Standing& standing) const;

  std::shared_ptr<const Cell> cell(uint64_t index);
  uint64_t instructions_in(uint64_t index) { return kept(index)->instructions; }
  // Nothing if it does not come soon.
  std::optional<Opening> opening(size_t recording);
  // At the start of a cell, or at the end of the last.
  Standing standing(uint64_t index) { return state(index, index).standing; }
  // Those that the bytes of a cell give, up to `offset`.
  uint64_t instructions_before(uint64_t index, uint64_t offset);
  // For a Pass over those cells.
  void add_portions(CellSpan span, std::vector<Portion>& portions);

 private:
  struct State {
    Feed feed;
    Standing standing;
  };
  struct Bounds {
    size_t recording;
    uint64_t begin;
    uint64_t end;
  };
  // Where a fresh decoder can start.
  struct Entry {
    uint64_t cell;
    uint64_t offset;
  };

  [[nodiscard]] Bounds bounds(uint64_t cell) const;
  [[nodiscard]] State fresh(size_t recording) const;
  void decode(State& state, uint64_t cell, uint64_t from, Output& output);
  bool pass(State& state, uint64_t cell, uint64_t from = 0);
  std::shared_ptr<const Cell> keep(State& state, uint64_t index);
  std::shared_ptr<const Cell> kept(uint64_t index);
  void unfold(const Cell& folded, Cell& cell);
  State state(uint64_t index, uint64_t aim);
  void remember(uint64_t index, const State& state);

  void settle(uint64_t aim, uint64_t limit);
  std::optional<std::pair<uint64_t, State>> converge(Entry earlier, Entry later, uint64_t limit);
  std::optional<Entry> sync_in(uint64_t cell);
  std::optional<Entry> entry_before(uint64_t cell, uint64_t floor);
  bool restates(size_t recording);

  Scout& scout_;
  uint32_t source_;
  const std::vector<Recording>& recordings_;
  uint64_t cell_bytes_;
  size_t most_kept_;
  std::vector<uint64_t> first_cells_{0};  // of each recording, and then the end

  std::map<uint64_t, State> checkpoints_;  // true states, by the cell that they start
  // The latest used last. Folded, all that are kept fit in the caches nearest the core.
  std::deque<std::pair<uint64_t, std::shared_ptr<Cell>>> kept_;
  std::deque<std::pair<uint64_t, std::shared_ptr<Cell>>> unfolded_;
  uint64_t first_timed_ = UINT64_MAX;  // the first cell that is known to end with a time in force
  std::map<size_t, std::optional<Opening>> openings_;  // by recording
  std::map<size_t, bool> restates_;                    // by recording
};

}  // namespace unspool
