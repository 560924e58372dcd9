#include "engine/seek/numbering.h"

#include <algorithm>
#include <utility>

namespace unspool {

Numbering::Numbering(std::shared_ptr<const CaptureData> capture, Trail& trail, ReadOptions options)
    : capture_(std::move(capture)), trail_(trail), options_(std::move(options)) {
  options_.time = false;
  options_.packets = false;
}

// Adds a Stop; false at the end.
bool Numbering::count_on() {
  if (stops_.back().cell == trail_.cells()) return false;
  if (!pass_) {
    std::vector<Portion> portions;
    trail_.add_portions({0, trail_.cells()}, portions);
    pass_ = std::make_unique<Pass>(capture_, options_, false, false, std::move(portions));
  }
  const size_t known = stops_.size();
  while (stops_.size() == known) {
    const std::optional<Milestone> reached = pass_->advance(0);
    if (!reached) {
      stops_.push_back({trail_.cells(), 0, counted_});
      pass_.reset();
      break;
    }
    const Recording& recording = *reached->portion->recording;
    if (std::exchange(recording_, &recording) != &recording) stop_at(reached->portion->begin);
    counted_ += reached->output->instructions();
    stop_at(reached->offset);
  }
  constexpr size_t kMostStops = 1 << 16;
  if (stops_.size() > kMostStops && stops_.size() % 2 != 0) {
    for (size_t i = 0; 2 * i < stops_.size(); ++i) stops_[i] = stops_[2 * i];
    stops_.resize(stops_.size() / 2 + 1);
    spacing_ *= 2;
  }
  return true;
}

void Numbering::stop_at(uint64_t offset) {
  // At its end, a recording may yet have to be finished.
  if (offset == recording_->bytes->end()) return;
  const uint64_t cell = trail_.cell_at(*recording_, offset);
  if (cell - stops_.back().cell >= spacing_) stops_.push_back({cell, offset, counted_});
}

Numbering::Found Numbering::cell_of(const Stop& stop) {
  if (stop.offset == 0) return {stop.cell, stop.instructions};
  return {stop.cell, stop.instructions - trail_.instructions_before(stop.cell, stop.offset)};
}

Numbering::Found Numbering::find(uint64_t number) {
  while (stops_.back().instructions <= number && count_on()) {
  }
  Found found =
      cell_of(*std::prev(std::ranges::upper_bound(stops_, number, {}, &Stop::instructions)));
  for (; found.cell < trail_.cells(); ++found.cell) {
    const uint64_t count = trail_.instructions_in(found.cell);
    if (number - found.before < count) break;
    found.before += count;
  }
  return found;
}

uint64_t Numbering::before(uint64_t cell) {
  while (stops_.back().cell < cell && count_on()) {
  }
  Found found = cell_of(*std::prev(std::ranges::upper_bound(stops_, cell, {}, &Stop::cell)));
  for (; found.cell < cell; ++found.cell) found.before += trail_.instructions_in(found.cell);
  return found.before;
}

}  // namespace unspool
