#include "engine/seek/chronology.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace unspool {

std::optional<uint64_t> Chronology::probe(uint64_t cell) {
  const std::optional<uint64_t> time = trail_.standing(cell).timestamp();
  if (time) met_.emplace(std::pair(cell, false), *time);
  return time;
}

void Chronology::probe_recording(size_t recording) {
  if (const std::optional<Trail::Opening> first = trail_.opening(recording))
    met_.emplace(std::pair(first->cell, true), first->time);
}

void Chronology::sample(uint64_t parts) {
  probe_recording(0);
  for (uint64_t i = 1; i <= parts; ++i) probe(trail_.cells() * i / parts);
}

void Chronology::probe_recordings() {
  for (size_t recording = 0; recording < trail_.recordings(); ++recording)
    probe_recording(recording);
}

void Chronology::probe_around(uint64_t cell, uint64_t before, uint64_t after) {
  // Every one of the nearest, and then ever fewer.
  constexpr uint64_t kDense = 8;
  for (uint64_t far = before; far != 0; far = far > kDense ? far / 2 : far - 1) {
    if (far <= cell) probe(cell - far);
  }
  for (uint64_t far = 0; far <= std::min(after, trail_.cells() - cell);
       far = far < kDense ? far + 1 : 2 * far)
    probe(cell + far);

  const size_t recording = trail_.recording_of(std::min(cell, trail_.cells() - 1));
  for (size_t each = recording; each < std::min(recording + 2, trail_.recordings()); ++each) {
    probe(trail_.first_cell(each));
    probe_recording(each);
  }
}

bool Chronology::rises() const { return std::ranges::is_sorted(met_ | std::views::values); }

// To neighbours, of which `is_past` holds at the second alone.
template <typename IsPast>
CellSpan Chronology::narrow(const IsPast& is_past) {
  CellSpan span{0, trail_.cells()};
  for (const auto& [place, time] : met_) {
    const auto [cell, inside] = place;
    if (!is_past(time)) span.first = cell;
    if (is_past(time)) span.end = std::min(span.end, cell + (inside ? 1 : 0));
  }
  while (span.first + 1 < span.end) {
    const uint64_t middle = std::midpoint(span.first, span.end);
    (is_past(probe(middle)) ? span.end : span.first) = middle;
  }
  return span;
}

CellSpan Chronology::bisect(uint64_t start, uint64_t end) {
  if (met_.empty()) return {0, trail_.cells()};
  using Known = std::optional<uint64_t>;
  return {narrow([start](Known time) { return !time || *time >= start; }).first,
          narrow([end](Known time) { return time && *time > end; }).end};
}

CellSpan find_time(Trail& trail, uint64_t start, uint64_t end) {
  constexpr uint64_t kSamples = 16;
  // A damaged timestamp can spoil those after it, up to the next sync point.
  constexpr uint64_t kWary = 64;
  // A time that is worked out from other clocks can be a little ahead of the next that is stated.
  constexpr uint64_t kMargin = 2;
  const CellSpan all{0, trail.cells()};
  if (all.end <= Trail::kShort) return all;

  Chronology chronology(trail);
  chronology.sample(kSamples);
  chronology.probe_recordings();
  if (!chronology.rises()) return all;
  const auto [first, last] = chronology.bisect(start, end);
  if (first != 0) chronology.probe_around(first, kWary, 0);
  if (last != all.end) chronology.probe_around(last, 0, kWary);
  if (!chronology.rises()) return all;
  return {first - std::min(first, kMargin), std::min(last + kMargin, all.end)};
}

}  // namespace unspool
