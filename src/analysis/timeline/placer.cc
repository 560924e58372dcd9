#include "analysis/timeline/placer.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

namespace unspool::timeline {

uint32_t Placer::first_lane(uint32_t track) {
  while (track >= lanes_.size()) [[unlikely]] {
    lanes_.push_back(record_.add_lane({LaneKind::kCalls}));
    record_.add_lane({LaneKind::kMarks});
  }
  return lanes_[track];
}

[[gnu::noinline]] void Placer::draw(const Step& step, const CallTime& moment) {
  const Marker::When when{step.at.source, axis_.place(step.at, moment, !cues_.front().is_gap),
                          moment.interpolated};
  for (uint32_t i = 0; i < step.value; ++i, cues_.pop_front())
    marker_.draw(std::move(cues_.front()), when, first_lane(step.at.track) + 1);
}

void Placer::timed(const Step& step, const CallTime& moment) {
  if (step.kind == Step::Kind::kCues) return draw(step, moment);
  const Progress& at = step.at;
  const int64_t time = axis_.place(at, moment, false);
  const uint32_t lane = first_lane(at.track);
  if (step.kind == Step::Kind::kEnter) {
    record_.calls.enter(lane, first_function_ + step.value, time, moment.interpolated,
                        at.instructions);
  } else if (step.value == 0 || !record_.calls.cancel(lane)) {
    record_.findings += at.instructions != 0;
    record_.calls.leave(lane, time, moment.interpolated, at.instructions);
  }
}

[[gnu::flatten]] void Placer::take(Parcel& parcel) {
  std::ranges::move(parcel.cues, std::back_inserter(cues_));
  Track track;
  const auto track_at = [&track](const Step& step) -> const Track& {
    track.index = step.at.track;
    track.source = step.at.source;
    track.instructions = step.at.position;
    return track;
  };
  const auto end = parcel.steps.cend();
  for (auto first = parcel.steps.cbegin(), next = first; first != end; first = next) {
    // Nearly all steps have their source's next timestamp close behind them.
    const uint32_t source = first->at.source;
    while (next != end && next->at.source == source && next->kind != Step::Kind::kTime) ++next;
    const std::span<const Step> run(first, next);
    const Step* time = next != end && next->at.source == source ? &*next++ : nullptr;
    if (time != nullptr && clock_.pass(run, track_at(*time), parcel.times[time->value])) continue;
    for (const Step& step : run) clock_.add(track_at(step), step);
    if (time != nullptr) clock_.observe(track_at(*time), {0, parcel.times[time->value]});
  }
  parcel.steps.clear();
  parcel.times.clear();
  parcel.cues.clear();
}

void Placer::finish() {
  clock_.finish();
  marker_.finish(axis_);
  axis_.explain(record_.notes);
  axis_.add_units(record_.units);
}

void Placer::name_track(uint32_t track, const std::string& group, const std::string& title) {
  const uint32_t lane = first_lane(track);
  record_.lanes[lane] = {LaneKind::kCalls, group, title};
  record_.lanes[lane + 1] = {LaneKind::kMarks, group, title + " events"};
}

}  // namespace unspool::timeline
