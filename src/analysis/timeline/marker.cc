#include "analysis/timeline/marker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "model/fields.h"

namespace unspool::timeline {
namespace {

// MessageLines gives a line the offset of its first message, so a time travels in that offset: the
// nanoseconds since the source's first message, above a bit for "interpolated".
constexpr unsigned kTimeBits = 55;

}  // namespace

Marker::Marker(Record& record, std::vector<std::string> groups)
    : record_(record),
      groups_(std::move(groups)),
      first_source_(record.sources),
      lines_([this](uint32_t source, const Element& element, std::optional<std::string_view> line) {
        draw_message(source, element, line);
      }),
      first_message_(groups_.size()) {
  record.sources += static_cast<uint32_t>(groups_.size());
}

std::optional<uint32_t> Marker::lane(uint32_t source, const LaneName& name, LaneKind kind) {
  const std::tuple key{source, kind, name};
  if (const auto found = lanes_.find(key); found != lanes_.end()) return found->second;
  if ((name.number || kind == LaneKind::kCounter) && lanes_.size() >= kMostLanes)
    return kind == LaneKind::kCounter ? std::nullopt : lane(source, {"others"}, kind);
  std::string title =
      name.master ? fmt::format("master {} {}", *name.master, name.noun) : name.noun;
  if (name.number) title += fmt::format(" {}", *name.number);
  return lanes_[key] = record_.add_lane({kind, groups_[source], title});
}

int64_t Marker::advance(uint32_t lane, int64_t time) {
  if (lane >= latest_.size()) latest_.resize(lane + 1, INT64_MIN);
  return latest_[lane] = std::max(latest_[lane], time);
}

void Marker::start(Mark& mark, uint32_t lane, const When& when) {
  mark.start = mark.end = advance(lane, when.time);
  mark.first = mark.last = record_.sequence++;
  mark.source = first_source_ + when.source;
  mark.interpolated = when.interpolated;
}

void Marker::draw(Cue cue, const When& when, uint32_t beside) {
  record_.findings += !cue.is_gap && cue.action != Cue::Action::kLevel;
  if (cue.action == Cue::Action::kMessage) return hold_message(cue.message, when);

  const Spans::key_type key{when.source, cue.span_kind, cue.span};
  if (cue.action == Cue::Action::kBegin || cue.action == Cue::Action::kEnd) {
    if (const auto span = open_.find(key); span != open_.end()) {
      if (cue.action == Cue::Action::kEnd) return close(span, when, &cue.mark);
      close(span, when, nullptr);
    }
  }
  const std::optional<uint32_t> place =
      cue.lane.noun.empty()
          ? beside
          : lane(when.source, cue.lane,
                 cue.action == Cue::Action::kLevel ? LaneKind::kCounter : LaneKind::kMarks);
  if (!place) return;
  if (cue.action == Cue::Action::kBegin && open_.size() == kMostOpen)
    close(open_.begin(), when, nullptr);
  start(cue.mark, *place, when);
  if (cue.action == Cue::Action::kBegin) {
    open_[key] = {*place, std::move(cue.mark)};
  } else {
    record_.marks.add(*place, std::move(cue.mark));
  }
}

void Marker::close(Spans::iterator span, const When& when, const Mark* ending) {
  auto& [lane, mark] = span->second;
  mark.end = advance(lane, when.time);
  mark.last = record_.sequence++;
  mark.interpolated |= when.interpolated;
  if (ending == nullptr) {
    mark.name += " (unfinished)";
  } else {
    const SpanKind kind = std::get<SpanKind>(span->first);
    const bool tells_outcome = kind == SpanKind::kEvent || kind == SpanKind::kTransaction;
    if (tells_outcome && ending->name != mark.name) mark.name += " (" + ending->name + ")";
    for (const Field& more : ending->fields) {
      const auto is_same = [&](const Field& each) {
        return std::string_view(each.name) == more.name;
      };
      if (std::ranges::none_of(mark.fields, is_same)) mark.fields.push_back(more);
    }
  }
  record_.marks.add(lane, std::move(mark));
  open_.erase(span);
}

void Marker::hold_message(const Message& message, const When& when) {
  std::optional<int64_t>& first = first_message_[when.source];
  if (!first) first = when.time;
  const auto since = static_cast<uint64_t>(std::max<int64_t>(when.time - *first, 0));
  const Element element(std::min(since, low_mask(kTimeBits)) << 1 | when.interpolated, message);
  if (!lines_.take(when.source, element)) draw_message(when.source, element, std::nullopt);
}

void Marker::draw_message(uint32_t source, const Element& element,
                          std::optional<std::string_view> line) {
  const Message& message = element.message();
  Mark mark{line                ? std::string(*line)
            : message.bits != 0 ? fmt::format("{:#x}", message.payload)
                                : "flag"};
  if (message.marked) mark.fields.push_back(field::flag("marked", true));
  const uint32_t place = *lane(source, lane_of(message), LaneKind::kMarks);
  const int64_t time = *first_message_[source] + static_cast<int64_t>(element.offset() >> 1);
  start(mark, place, {source, time, bit(element.offset(), 0)});
  record_.marks.add(place, std::move(mark));
}

void Marker::finish(const Axis& axis) {
  for (uint32_t source = 0; source < groups_.size(); ++source) lines_.flush(source);
  // The latest first, so that they nest.
  std::vector<Spans::iterator> spans;
  for (auto span = open_.begin(); span != open_.end(); ++span) spans.push_back(span);
  std::ranges::sort(spans, std::greater(), [](auto span) { return span->second.mark.first; });
  for (const auto span : spans) {
    const uint32_t source = std::get<0>(span->first);
    // Tracing that stops for good leaves no gap.
    const Mark same{span->second.mark.name};
    const bool is_last = std::get<SpanKind>(span->first) == SpanKind::kUntraced;
    close(span, {source, axis.latest(source), false}, is_last ? &same : nullptr);
  }
}

}  // namespace unspool::timeline
