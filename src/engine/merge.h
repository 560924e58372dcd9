#pragma once

#include <memory>
#include <vector>

#include "capture/capture_data.h"
#include "engine/batch_stream.h"
#include "engine/worker.h"
#include "unspool/options.h"

namespace unspool {

// What options.order comes to for this capture: never Order::kNatural.
Order settled_order(const CaptureData& capture, const ReadOptions& options);

// A source's place in the queue: the least goes next.
struct Turn {
  size_t group;
  uint64_t key;  // a time or an offset
  size_t lane;   // the source

  auto operator<=>(const Turn&) const = default;
};

// By source, with keys of 0.
std::vector<Turn> first_turns(const CaptureData& capture, Order order);

// The batches of all of a stored capture's sources, interleaved as options.order says.
std::unique_ptr<BatchStream> merge_sources(std::shared_ptr<const CaptureData> capture,
                                           const ReadOptions& options);
// The same for portions. `times` are by source: the Standing::merge_time where its first begins.
std::unique_ptr<BatchStream> merge_sources(std::shared_ptr<const CaptureData> capture,
                                           const ReadOptions& options,
                                           std::vector<Portion> portions,
                                           const std::vector<uint64_t>& times);

}  // namespace unspool
