#include "engine/seek/trail.h"

#include <algorithm>
#include <ranges>

#include "engine/splitter.h"

namespace unspool {
namespace {

// What a cell gives is to stay in the caches nearest the core.
constexpr uint64_t kCellBytes = 4 << 10;
constexpr uint64_t kLeastCellBytes = 16;
// Going backward, so many cells are decoded at a time, which spreads the cost of settling.
constexpr uint64_t kRetracedCells = 32;
constexpr size_t kMostKeptElements = 1 << 20;
constexpr size_t kMostCheckpoints = 2048;
// Decoding so many from a known state costs no more than settling would.
constexpr uint64_t kNearCells = 8;
constexpr size_t kMostUnfolded = 4;

// The entry for that cell, which becomes the latest used; null if there is none.
template <typename Cells>
std::shared_ptr<const Cell> use_again(Cells& cells, uint64_t index) {
  const auto found = std::ranges::find(cells, index, [](const auto& each) { return each.first; });
  if (found == cells.end()) return nullptr;
  std::rotate(found, found + 1, cells.end());
  return cells.back().second;
}

}  // namespace

Scout::Scout(std::shared_ptr<const CaptureData> capture, const ReadOptions& options)
    : job(std::move(capture), options, false) {}

Trail::Trail(Scout& scout, uint32_t source, bool retraces)
    : scout_(scout),
      source_(source),
      recordings_(scout.job.capture->sources.at(source).recordings),
      cell_bytes_(scout.job.tuning.segment_bytes != 0
                      ? std::max<uint64_t>(scout.job.tuning.segment_bytes, kLeastCellBytes)
                      : kCellBytes),
      most_kept_(retraces ? kRetracedCells + kNearCells : 2) {
  for (const Recording& recording : recordings_) {
    const uint64_t begin = recording.bytes->begin();
    const uint64_t last = std::max(recording.bytes->end(), begin + 1) - 1;
    first_cells_.push_back(cells() + last / cell_bytes_ - begin / cell_bytes_ + 1);
  }
  if (!recordings_.empty()) checkpoints_.emplace(0, fresh(0));
}

Trail::Bounds Trail::bounds(uint64_t cell) const {
  const auto index =
      static_cast<size_t>(std::ranges::upper_bound(first_cells_, cell) - first_cells_.begin()) - 1;
  const ByteStream& bytes = *recordings_[index].bytes;
  const uint64_t line = (bytes.begin() / cell_bytes_ + cell - first_cells_[index]) * cell_bytes_;
  return {index, std::max(line, bytes.begin()), std::min(line + cell_bytes_, bytes.end())};
}

uint64_t Trail::cell_at(const Recording& recording, uint64_t offset) const {
  const auto index = static_cast<size_t>(&recording - recordings_.data());
  if (offset >= recording.bytes->end()) return first_cells_[index + 1];
  const uint64_t begin = recording.bytes->begin();
  return first_cells_[index] + std::max(offset, begin) / cell_bytes_ - begin / cell_bytes_;
}

Context Trail::context(const Standing& standing) const {
  const SourceInfo& info = scout_.job.capture->sources[source_].info;
  return standing.context.value_or(Context{.thread = info.thread, .space = info.space});
}

Trail::State Trail::fresh(size_t recording) const {
  return {Feed(recordings_[recording].protocol->decoder(scout_.job.options))};
}

// Takes the decoder, but not the standing, to the start of the next cell.
void Trail::decode(State& state, uint64_t cell, uint64_t from, Output& output) {
  const Bounds at = bounds(cell);
  const Recording& recording = recordings_[at.recording];
  output.clear();
  output.defers = true;
  scout_.worker.decode(state.feed, recording, std::max(from, at.begin), at.end, output, SIZE_MAX);
  if (at.end != recording.bytes->end()) return;
  state.feed.finish(scout_.worker.walker(*recording.protocol, output), recording.fault_after,
                    recording.bytes->begin());
  if (at.recording + 1 != recordings_.size()) state.feed = fresh(at.recording + 1).feed;
}

// Goes through a cell and keeps nothing of it. Returns whether anything ran.
bool Trail::pass(State& state, uint64_t cell, uint64_t from) {
  decode(state, cell, from, scout_.scratch.output);
  scout_.scratch.summarise(state.standing);
  if (state.standing.time) first_timed_ = std::min(first_timed_, cell);
  return scout_.scratch.instructions != 0;
}

std::shared_ptr<const Cell> Trail::keep(State& state, uint64_t index) {
  size_t elements = 0;
  for (const auto& [number, each] : kept_) elements += each->output.footprint();
  std::shared_ptr<Cell> cell;
  while (kept_.size() >= most_kept_ || elements > kMostKeptElements) {
    elements -= kept_.front().second->output.footprint();
    if (kept_.front().second.use_count() == 1) cell = std::move(kept_.front().second);
    kept_.pop_front();
  }
  if (!cell) cell = std::make_shared<Cell>();
  decode(state, index, 0, cell->output);
  cell->summarise(state.standing);
  remember(index + 1, state);
  return kept_.emplace_back(index, std::move(cell)).second;
}

// It may be folded.
std::shared_ptr<const Cell> Trail::kept(uint64_t index) {
  if (std::shared_ptr<const Cell> known = use_again(kept_, index)) return known;
  State at = state(index, index - std::min(index, kRetracedCells - kNearCells));
  return keep(at, index);
}

std::shared_ptr<const Cell> Trail::cell(uint64_t index) {
  if (std::shared_ptr<const Cell> known = use_again(unfolded_, index)) return known;
  std::shared_ptr<const Cell> folded = kept(index);
  if (!folded->folded()) return folded;

  // The latest that is free is the likeliest to be in the processor's cache.
  std::shared_ptr<Cell> cell;
  for (auto each = unfolded_.end(); !cell && each != unfolded_.begin();) {
    if ((--each)->second.use_count() != 1) continue;
    cell = std::move(each->second);
    unfolded_.erase(each);
  }
  if (!cell) cell = std::make_shared<Cell>();
  if (unfolded_.size() == kMostUnfolded) unfolded_.pop_front();
  unfold(*folded, *cell);
  return unfolded_.emplace_back(index, std::move(cell)).second;
}

void Trail::unfold(const Cell& folded, Cell& cell) {
  cell.before = folded.before;
  cell.instructions = folded.instructions;
  cell.contexts.clear();
  cell.output.clear();
  cell.output.store(folded.output.batch(0).side_fields);
  cell.output.store(folded.output.batch(0).side_bytes);
  scout_.unfolder.start(folded.output, 0);
  while (const std::optional<Batch> batch = scout_.unfolder.next()) {
    const std::span<const Element> some = batch->elements;
    for (size_t i = 0; i < some.size() && cell.contexts.size() != folded.contexts.size(); ++i) {
      if (some[i].kind() == ElementKind::kContext)
        cell.contexts.push_back(static_cast<uint32_t>(cell.output.size() + i));
    }
    std::ranges::copy(some, cell.output.extend(some.size()));
  }
}

std::optional<Trail::Opening> Trail::opening(size_t recording) {
  const auto [known, is_new] = openings_.try_emplace(recording);
  if (!is_new || !scout_.job.options.time) return known->second;
  State state = fresh(recording);
  const uint64_t end = std::min(first_cells_[recording + 1], first_cells_[recording] + kShort);
  uint64_t busy = 0;
  for (uint64_t cell = first_cells_[recording]; cell < end && busy < kNearCells; ++cell) {
    busy += pass(state, cell) ? 1 : 0;
    const std::span<const Element> elements = scout_.scratch.elements();
    if (const auto found = std::ranges::find_if(elements, is_timestamp); found != elements.end())
      return known->second = Opening{cell, found->time().value};
  }
  return std::nullopt;
}

// At the start of cell `index`. The cells from `aim` on are likely to be wanted too.
Trail::State Trail::state(uint64_t index, uint64_t aim) {
  settle(aim, index);
  const auto known = std::prev(checkpoints_.upper_bound(index));
  State at = known->second;
  for (uint64_t cell = known->first; cell < index; ++cell) {
    if (aim != index && index - cell < most_kept_) {
      keep(at, cell);
    } else {
      pass(at, cell);
      remember(cell + 1, at);
    }
  }
  return at;
}

// When there are too many, they are thinned in step with their distance from this one.
void Trail::remember(uint64_t index, const State& state) {
  constexpr uint64_t kSpacings = 32;
  checkpoints_.try_emplace(index, state);
  if (checkpoints_.size() <= kMostCheckpoints) return;
  uint64_t last = 0;
  for (auto each = std::next(checkpoints_.begin()); each != checkpoints_.end();) {
    const uint64_t cell = each->first;
    if (cell - last < (std::max(cell, index) - std::min(cell, index)) / kSpacings) {
      each = checkpoints_.erase(each);
    } else {
      last = (each++)->first;
    }
  }
}

uint64_t Trail::instructions_before(uint64_t index, uint64_t offset) {
  const Bounds at = bounds(index);
  if (offset <= at.begin) return 0;
  State from = state(index, index);
  Cell& part = scout_.scratch;
  part.output.clear();
  scout_.worker.decode(from.feed, recordings_[at.recording], at.begin, offset, part.output,
                       SIZE_MAX);
  part.summarise(from.standing);
  return part.instructions;
}

void Trail::add_portions(CellSpan span, std::vector<Portion>& portions) {
  for (uint64_t cell = span.first; cell < span.end;) {
    const Bounds at = bounds(cell);
    const uint64_t end = std::min(span.end, first_cells_[at.recording + 1]);
    portions.push_back({source_, &recordings_[at.recording], at.begin, bounds(end - 1).end});
    if (cell != first_cells_[at.recording])
      portions.back().start = std::make_shared<const Feed>(state(cell, cell).feed);
    cell = end;
  }
}

// Tries for a checkpoint at about `aim`, and not after `limit`, unless there is one near.
void Trail::settle(uint64_t aim, uint64_t limit) {
  const uint64_t floor = std::prev(checkpoints_.upper_bound(limit))->first;
  if (cells() <= kShort) return;
  for (uint64_t back = 1; aim > floor + back + kNearCells; back *= 4) {
    opening(0);  // for first_timed_
    const std::optional<Entry> later = entry_before(aim - back, floor);
    if (!later || later->cell <= back) return;
    const std::optional<Entry> earlier = entry_before(later->cell - back, floor);
    if (!earlier) return;
    if (const auto met = converge(*earlier, *later, limit))
      return remember(met->first, met->second);
    aim = later->cell;
  }
}

// The first cell up to `limit` that decoders from both entries start in the same state.
std::optional<std::pair<uint64_t, Trail::State>> Trail::converge(Entry earlier, Entry later,
                                                                 uint64_t limit) {
  State one = fresh(bounds(earlier.cell).recording);
  State other = fresh(bounds(later.cell).recording);
  // While tracing is off, sync points say less.
  bool ran = false;
  for (uint64_t cell = earlier.cell; cell < limit; ++cell) {
    ran |= pass(one, cell, cell == earlier.cell ? earlier.offset : 0);
    if (cell < later.cell) continue;
    pass(other, cell, cell == later.cell ? later.offset : 0);
    // Timestamps can be further apart than sync points.
    if (!one.standing.time && first_timed_ <= cell) continue;
    if ((ran || cell - earlier.cell >= kRetracedCells) && one.feed == other.feed &&
        one.standing.agrees_with(other.standing))
      return std::pair(cell + 1, std::move(one));
  }
  return std::nullopt;
}

std::optional<Trail::Entry> Trail::sync_in(uint64_t cell) {
  const Bounds at = bounds(cell);
  const auto sync = first_sync(recordings_[at.recording], at.begin, at.end, scout_.storage);
  return sync ? std::optional(Entry{cell, *sync}) : std::nullopt;
}

// In that cell or the nearest before it, but after `floor`.
std::optional<Trail::Entry> Trail::entry_before(uint64_t cell, uint64_t floor) {
  for (; cell > floor; --cell) {
    const size_t recording = bounds(cell).recording;
    const uint64_t first = first_cells_[recording];
    if (cell == first || !restates(recording))
      return first > floor ? std::optional(Entry{first, offset_of(first)}) : std::nullopt;
    if (const std::optional<Entry> sync = sync_in(cell)) return sync;
  }
  return std::nullopt;
}

// Whether its sync points are worth starting from, and say all that its start does.
bool Trail::restates(size_t recording) {
  const auto [verdict, is_new] = restates_.try_emplace(recording, false);
  const uint64_t first = first_cells_[recording];
  const uint64_t end = first_cells_[recording + 1];
  if (!is_new || end - first <= kRetracedCells) return verdict->second;
  // The first may be a false one, or lie in damage. Some state takes another sync point to settle.
  constexpr int kTries = 3;
  uint64_t cell = first + 1;
  for (int tries = 0; tries < kTries && cell < end && !verdict->second; ++cell) {
    const std::optional<Entry> sync = sync_in(cell);
    if (!sync) continue;
    ++tries;
    const uint64_t limit = std::min(end - 1, cell + 2 * (cell - first) + kShort);
    verdict->second = converge({first, offset_of(first)}, *sync, limit).has_value();
  }
  return verdict->second;
}

}  // namespace unspool
