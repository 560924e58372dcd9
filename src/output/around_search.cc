#include <algorithm>

#include "analysis/calls/functions.h"
#include "analysis/crashes.h"
#include "analysis/function_names.h"
#include "capture/capture_data.h"
#include "capture/selection.h"
#include "unspool/around.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// Most buffers begin and end in the middle of something, and that would hide the crash before it.
bool is_ragged_end(const Fault& fault) {
  return fault.cause == FaultCause::kNoSync || fault.cause == FaultCause::kCutPacket;
}

class Landmark {
 public:
  Landmark(const Code& code, const std::string& what)
      : code_(code), what_(what), address_(parse_number(what)), functions_(code) {}

  // Which of the element's instructions is the place; 0 for an element that has none.
  std::optional<uint32_t> in(const Element& element, SpaceId space) {
    if (element.kind() == ElementKind::kRange) {
      if (faults_ || exceptions_) return std::nullopt;
      return address_ ? index_of(element.range(), space, *address_)
                      : entry_in(element.range(), space);
    }
    bool found =
        faults_ && element.kind() == ElementKind::kFault && !is_ragged_end(element.fault());
    if (element.kind() == ElementKind::kException) {
      const char* name = element.exception().name;
      found = exceptions_ || (faults_ && name != nullptr && is_crash(name));
    }
    return found ? std::optional(0U) : std::nullopt;
  }

 private:
  static constexpr unsigned kVerdictBits = 14;

  struct Verdict {
    uint64_t start = 0;
    uint64_t end = 0;
    SpaceId space = UINT32_MAX;
    std::optional<uint32_t> index;
  };

  [[nodiscard]] std::optional<uint32_t> index_of(const Range& range, SpaceId space,
                                                 uint64_t address) const {
    if (address == range.start && range.count != 0) return 0;
    if (address - range.start >= range.end - range.start) return std::nullopt;
    const std::vector<uint64_t> addresses = code_.addresses(space, range);
    const auto found = std::ranges::find(addresses, address);
    if (found == addresses.end()) return std::nullopt;
    return static_cast<uint32_t>(found - addresses.begin());
  }

  std::optional<uint32_t> entry_in(const Range& range, SpaceId space) {
    Verdict& verdict =
        verdicts_[(range.start + (range.end << 20)) * 0x9e3779b97f4a7c15 >> (64 - kVerdictBits)];
    if (verdict.start == range.start && verdict.end == range.end && verdict.space == space)
      return verdict.index;
    verdict = {range.start, range.end, space};
    // A range can run on into the next function.
    for (uint64_t at = range.start; at < range.end && !verdict.index;) {
      Site site = functions_.site(space, at);
      if (!site.named()) site = functions_.site(space, range.last_address());
      if (!site.named() || site.end <= at) break;
      if (site.start >= at && !site.stub && !site.cold &&
          is_named(functions_[site.function], what_))
        verdict.index = index_of(range, space, site.start);
      at = site.end;
    }
    return verdict.index;
  }

  const Code& code_;
  std::string what_;
  bool faults_ = what_ == "fault";
  bool exceptions_ = what_ == "exception";
  std::optional<uint64_t> address_;
  Functions functions_;
  std::vector<Verdict> verdicts_{size_t{1} << kVerdictBits};
};

// The hits of one source, one after the other from one end.
class HitSearch {
 public:
  HitSearch(const Capture& capture, uint32_t source, const ReadOptions& options, Way way)
      : cursor(capture, source, options), way_(way) {
    if (way == Way::kBackward) cursor.to_end();
  }

  // Takes the cursor to the next.
  bool next(Landmark& landmark) {
    while (hits_.empty()) {
      if (started_ && !cursor.turn(way_)) return false;
      started_ = true;
      collect(landmark);
    }
    cursor.to(hits_.back());
    hits_.pop_back();
    return true;
  }

  Cursor cursor;

 private:
  void collect(Landmark& landmark) {
    const CaptureData& capture = *cursor.capture().data();
    const Cursor::Piece& piece = cursor.piece();
    Context context = piece.context;
    Mark mark{cursor.mark().piece};
    for (const Element& element : piece.batch.elements) {
      if (element.kind() == ElementKind::kContext) context = element.context();
      const std::optional<uint32_t> index = landmark.in(element, context.space);
      if (index && admits(capture.selection, capture.threads[context.thread]))
        hits_.push_back({mark.piece, mark.element, *index});
      ++mark.element;
    }
    if (way_ == Way::kForward) std::ranges::reverse(hits_);
  }

  Way way_;
  bool started_ = false;
  std::vector<Mark> hits_;  // of the cursor's piece, the next last
};

}  // namespace

std::vector<Cursor> find_hits(const Capture& capture, const std::string& what, int64_t hit,
                              const ReadOptions& options) {
  const Way way = hit < 0 ? Way::kBackward : Way::kForward;
  const uint64_t wanted = hit < 0 ? -static_cast<uint64_t>(hit) : hit;
  const bool together = capture.data()->shared_clock;
  Landmark landmark(capture.code(), what);

  std::vector<Cursor> places;
  std::vector<HitSearch> searches;  // each on a hit that is yet to be counted
  for (uint32_t source = 0; source < capture.sources().size() && wanted != 0; ++source) {
    HitSearch search(capture, source, options, way);
    uint64_t found = 0;
    while (found < (together ? 1 : wanted) && search.next(landmark)) ++found;
    if (together && found != 0) searches.push_back(search);
    if (!together && found == wanted) places.push_back(search.cursor);
  }
  const auto order = [](const HitSearch& search) {
    return std::pair(search.cursor.timestamp(), search.cursor.source());
  };
  for (uint64_t counted = 1; !searches.empty(); ++counted) {
    const auto next = way == Way::kForward ? std::ranges::min_element(searches, {}, order)
                                           : std::ranges::max_element(searches, {}, order);
    if (counted == wanted) return {next->cursor};
    if (!next->next(landmark)) searches.erase(next);
  }
  return places;
}

}  // namespace unspool
