#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/pass.h"
#include "engine/seek/trail.h"

namespace unspool {

// Relates a source's instruction numbers to its cells, by one pass that goes no further
// than it is asked about.
class Numbering {
 public:
  struct Found {
    uint64_t cell;
    uint64_t before;  // the instructions in the cells before it
  };

  Numbering(std::shared_ptr<const CaptureData> capture, Trail& trail, ReadOptions options);

  // The cell that has that instruction; Trail::cells() if there is none.
  Found find(uint64_t number);
  uint64_t before(uint64_t cell);

 private:
  struct Stop {
    uint64_t cell;
    uint64_t offset;        // in that cell; 0 for its start
    uint64_t instructions;  // before the offset
  };

  bool count_on();
  void stop_at(uint64_t offset);
  Found cell_of(const Stop& stop);

  std::shared_ptr<const CaptureData> capture_;
  Trail& trail_;
  ReadOptions options_;
  std::unique_ptr<Pass> pass_;
  const Recording* recording_ = nullptr;  // that the pass is in
  uint64_t counted_ = 0;
  std::vector<Stop> stops_{{0, 0, 0}};
  uint64_t spacing_ = 1;  // cells between them, at the least
};

}  // namespace unspool
