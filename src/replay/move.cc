#include "replay/move.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "analysis/places.h"
#include "replay/leap.h"

namespace unspool::replay {
namespace {

std::string describe_gap(const Code& code, const Element& element) {
  if (element.kind() == ElementKind::kRange)
    return fmt::format("{} instructions ran by a way that was not traced", element.range().count);
  if (element.kind() == ElementKind::kBoundary)
    return fmt::format("trace was lost to {}", name(element.boundary().reason));
  const Fault& fault = element.fault();
  std::string where;
  if (fault.has_address) {
    const std::string place = Places(code).name(fault.space, fault.address);
    where = fmt::format(" ({:#x}{}{})", fault.address, place.empty() ? "" : " in ", place);
  }
  return fmt::format("{}{}; {}", explain(fault), where, remedy(fault.cause));
}

// The instruction that a move meets first, from the edge of `slice` on.
std::optional<Place> first_met(Slice slice, Way way) {
  const Code& code = slice.schedule().capture().code();
  do {
    const std::span<const Element> elements = slice.elements();
    for (size_t n = 0; n < elements.size(); ++n) {
      const size_t index = way == Way::kForward ? n : elements.size() - 1 - n;
      if (!has_path(elements[index])) continue;
      const Range& range = elements[index].range();
      const SpaceId space = slice.context(index).space;
      const std::vector<uint64_t> addresses = code.addresses(space, range);
      const auto k = static_cast<uint32_t>(way == Way::kForward ? 0 : addresses.size() - 1);
      return Place{slice, index, k, addresses[k], space, range.isa};
    }
  } while (slice.turn(way));
  return std::nullopt;
}

// Where execution was about to go on, by an element that follows the last instruction.
std::optional<uint64_t> next_address(const Element& element) {
  if (element.kind() == ElementKind::kBoundary) {
    const Boundary& boundary = element.boundary();
    if (boundary.has_address && boundary.kind != BoundaryKind::kOn) return boundary.address;
  } else if (element.kind() == ElementKind::kException) {
    const Exception& taken = element.exception();
    if (taken.has_return_address && !taken.tail_chained && !taken.data_marker)
      return taken.return_address;
  }
  return std::nullopt;
}

}  // namespace

bool Breakpoints::add(uint64_t address) {
  if (addresses_.size() >= kMost) return false;
  addresses_.insert(address);
  for (uint8_t distance = 0; distance < kFar; ++distance) {
    uint8_t& clear = clear_[(address / kGrain - distance) % kSlots];
    clear = std::min(clear, distance);
  }
  return true;
}

void Breakpoints::remove(uint64_t address) {
  if (addresses_.erase(address) != 0 && addresses_.empty()) std::ranges::fill(clear_, kFar);
}

// A long move spends its time here, on elements that have left the nearest caches.
size_t Breakpoints::skip(std::span<const Element> elements, size_t index, size_t stride) const {
  constexpr size_t kAhead = 64;
  const uint8_t* const clear = clear_.data();
  const size_t ahead = kAhead * stride;
  for (; index < elements.size(); index += stride) {
    if (index + ahead < elements.size()) __builtin_prefetch(&elements[index + ahead]);
    const Element& element = elements[index];
    if (element.kind() != ElementKind::kRange || element.range().no_path) break;
    const uint64_t first = element.range().start / kGrain;
    if (element.range().end / kGrain - first >= clear[first % kSlots]) break;
  }
  return index;
}

bool Breakpoints::any_within(const Range& range) const {
  const auto next = addresses_.lower_bound(range.start);
  return next != addresses_.end() && *next < range.end;
}

bool is_gap(const Element& element) {
  if (element.kind() == ElementKind::kRange) return element.range().no_path;
  if (element.kind() != ElementKind::kBoundary) return element.kind() == ElementKind::kFault;
  const BoundaryReason reason = element.boundary().reason;
  return reason == BoundaryReason::kOverflow || reason == BoundaryReason::kDiscard ||
         reason == BoundaryReason::kReset;
}

std::optional<Place> first_place(Slice slice) {
  slice.to_oldest();
  return first_met(slice, Way::kForward);
}

std::optional<Place> last_place(Slice slice) {
  std::optional<Place> last = first_met(slice, Way::kBackward);
  if (!last) return last;
  slice = last->slice;
  size_t index = last->element + 1;
  do {
    for (const auto elements = slice.elements(); index < elements.size(); ++index) {
      const Element& element = elements[index];
      if (const std::optional<uint64_t> address = next_address(element))
        return Place{slice, index, 0, *address, last->space, last->isa};
      if (is_gap(element) || element.kind() == ElementKind::kBoundary ||
          element.kind() == ElementKind::kException)
        return last;
    }
    index = 0;
  } while (slice.turn(Way::kForward));
  return last;
}

std::string ending_exception(const Place& place) {
  const Element& element = place.slice.elements()[place.element];
  if (element.kind() != ElementKind::kException) return "";
  return element.exception().name != nullptr ? element.exception().name : "";
}

Move::Move(const Place& from, const Plan& plan, const Breakpoints& breakpoints)
    : from_(from), plan_(plan), breakpoints_(breakpoints), slice_(from.slice) {}

std::optional<Arrival> Move::advance() {
  if (searched_) {
    if (!slice_.is_ready(plan_.way)) {
      if (interrupted_) return Arrival{from_, Halt::kInterrupted};
      slice_.read_back();
      return std::nullopt;
    }
    hurry();
    const uint32_t source = slice_.source();
    if (!slice_.turn(plan_.way)) return run_out();
    if (slice_.source() != source && !slice_.schedule().is_timed() && plan_.stops_at_gaps)
      gap_ = "the thread ran on several CPUs, in an order that only timestamps would show";
  }
  searched_ = true;
  return search();
}

// Stretches grow with the distance that has been covered, which bounds what is read in vain.
void Move::hurry() {
  constexpr uint64_t kLeastStretch = 128;
  constexpr uint64_t kMostStretch = 1024;
  if (plan_.step || interrupted_ || !gap_.empty()) return;
  if (++quiet_ < kLeastStretch || slice_.pieces_left(plan_.way) < kLeastStretch) return;
  quiet_ = std::min(quiet_, kMostStretch);
  quiet_ = leap(slice_, quiet_, plan_, breakpoints_) ? 2 * quiet_ : 0;
}

std::optional<Arrival> Move::search() {
  const std::span<const Element> elements = slice_.elements();
  const bool forward = plan_.way == Way::kForward;
  const size_t stride = forward ? 1 : SIZE_MAX;
  size_t index = forward ? 0 : elements.size() - 1;
  if (slice_.key() == from_.slice.key()) index = from_.element;

  bool careful = plan_.step || interrupted_ || !gap_.empty();
  for (; index < elements.size(); index += stride) {
    if (!careful) index = breakpoints_.skip(elements, index, stride);
    if (index >= elements.size()) break;
    const Element& element = elements[index];
    if (element.kind() == ElementKind::kRange && !element.range().no_path) {
      const Range& range = element.range();
      if (!breakpoints_.any_within(range)) {
        if (!careful) continue;
        const bool stays = range.start >= plan_.stay_from && range.end <= plan_.stay_to;
        if (stays && !interrupted_ && gap_.empty()) continue;
      }
      if (!has_path(element)) continue;
      if (std::optional<Arrival> arrival = stop_within(index)) return arrival;
    } else if (plan_.stops_at_gaps && is_gap(element)) {
      // A fault says more than the boundary beside it.
      if (gap_.empty() || (element.kind() == ElementKind::kFault && gap_.find(';') == gap_.npos))
        gap_ = describe_gap(slice_.schedule().capture().code(), element);
      careful = true;
    }
  }
  return std::nullopt;
}

std::optional<Arrival> Move::stop_within(size_t index) const {
  const Range& range = slice_.elements()[index].range();
  const SpaceId space = slice_.context(index).space;
  const std::vector<uint64_t> addresses =
      slice_.schedule().capture().code().addresses(space, range);
  const bool forward = plan_.way == Way::kForward;
  uint32_t first = 0;
  auto end = static_cast<uint32_t>(addresses.size());
  if (index == from_.element && slice_.key() == from_.slice.key())
    (forward ? first : end) = from_.instruction + (forward ? 1 : 0);
  for (uint32_t n = first; n < end; ++n) {
    const uint32_t k = forward ? n : end - 1 - (n - first);
    if (const std::optional<Halt> halt = halt_at(addresses[k]))
      return Arrival{{slice_, index, k, addresses[k], space, range.isa}, *halt, gap_};
  }
  return std::nullopt;
}

std::optional<Halt> Move::halt_at(uint64_t address) const {
  if (interrupted_) return Halt::kInterrupted;
  if (!gap_.empty()) return Halt::kGap;
  if (breakpoints_.has(address)) return Halt::kBreakpoint;
  if (plan_.step && (address < plan_.stay_from || address >= plan_.stay_to)) return Halt::kStepped;
  return std::nullopt;
}

Arrival Move::run_out() const {
  if (plan_.way == Way::kBackward)
    return {first_met(slice_, Way::kForward).value_or(from_), Halt::kNoMoreHistory, gap_};
  const Place last = last_place(slice_).value_or(from_);
  // The search does not see an instruction that never ran.
  if (last != from_ && !has_path(last.slice.elements()[last.element]) && gap_.empty())
    return {last, halt_at(last.address).value_or(Halt::kNoMoreHistory)};
  return {last, Halt::kNoMoreHistory, gap_};
}

}  // namespace unspool::replay
