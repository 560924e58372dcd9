#include "analysis/timeline/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <optional>
#include <utility>

#include "analysis/calls/call_tracker.h"
#include "analysis/timeline/placer.h"

namespace unspool::timeline {
namespace {

std::string prefixed(const TimelineInput& input, const std::string& title) {
  return input.name.empty() ? title : input.name + ": " + title;
}

std::vector<std::string> source_titles(const Capture& capture, const TimelineInput& input) {
  std::vector<std::string> titles;
  for (const SourceInfo& source : capture.sources()) titles.push_back(prefixed(input, source.name));
  return titles;
}

// Notes what happens, in parcels for a Placer.
class Recorder final : public CallObserver {
 public:
  Recorder(const Capture& capture, const TimelineInput& input, bool alone, Record& record)
      : capture_(capture),
        input_(input),
        alone_(alone),
        placer_(capture, input, source_titles(capture, input), record),
        sources_(capture.sources().size()) {}

  void enter(const Track& track) override {
    know(track);
    add(track, Step::Kind::kEnter, track.frames.back().function);
  }
  void leave(const Track& track, Left /*how*/) override {
    // An exception that is all a source tells of, as with a DWT, is drawn from its cues.
    const bool is_mark =
        track.position() == 0 && track.frames.back().return_address == Frame::kNoReturn;
    add(track, Step::Kind::kLeave, is_mark);
  }

  void element(const Track& track, const Batch& batch, const Element& element) override {
    if (element.kind() == ElementKind::kTime && element.time().kind != TimeKind::kFrequency)
      return add_time(track, element.time());
    know(track).context = track.context;
    const size_t before = filling_.cues.size();
    sources_[batch.source].reader.read(track, batch, element, filling_.cues);
    if (filling_.cues.size() != before)
      add(track, Step::Kind::kCues, static_cast<uint32_t>(filling_.cues.size() - before));
  }

  void finish() {
    if (placing_.valid()) placing_.get();
    placer_.take(filling_);
    placer_.finish();
    for (uint32_t track = 0; track < tracks_.size(); ++track)
      if (tracks_[track]) name(track, *tracks_[track]);
  }

 private:
  struct Known {
    uint32_t source;
    Context context;  // the latest, which has the name after an exec
  };
  struct Source {
    CueReader reader;
    bool has_timestamps = false;
  };

  Known& know(const Track& track) {
    if (track.index >= tracks_.size()) tracks_.resize(track.index + 1);
    std::optional<Known>& known = tracks_[track.index];
    return known ? *known : known.emplace(Known{track.source, track.context});
  }

  void add(const Track& track, Step::Kind kind, uint32_t value) {
    filling_.steps.push_back(
        {{track.source, track.index, track.position(), track.instructions}, value, kind});
    // Alone, a parcel should stay in the cache; otherwise it has to earn a thread's start.
    if (filling_.steps.size() >= (alone_ ? 1 << 12 : 1 << 16)) [[unlikely]]
      send();
  }

  void send() {
    if (alone_) return placer_.take(filling_);
    if (placing_.valid()) placing_.get();
    std::swap(filling_, sent_);
    placing_ = std::async(std::launch::async, [this] { placer_.take(sent_); });
  }

  void add_time(const Track& track, const Time& time) {
    bool& has_timestamps = sources_[track.source].has_timestamps;
    if (time.kind != TimeKind::kTimestamp) {
      if (has_timestamps) return;
    } else if (std::exchange(has_timestamps, true) && ends_in_timestamps(track.source)) {
      // Of a run of timestamps with nothing between, only the first and the last place anything.
      filling_.steps.back().at.position = track.position();
      filling_.times.back().value = std::max(filling_.times.back().value, time.value);
      return;
    }
    filling_.times.push_back(time);
    // With no instructions to pass in, the cycles passed before the last thing that happened.
    if (time.kind == TimeKind::kCycles && track.position() == 0)
      filling_.times.back().attached = true;
    add(track, Step::Kind::kTime, static_cast<uint32_t>(filling_.times.size() - 1));
  }

  [[nodiscard]] bool ends_in_timestamps(uint32_t source) const {
    const auto is_timestamp = [&](const Step& step) {
      return step.kind == Step::Kind::kTime && step.at.source == source &&
             filling_.times[step.value].kind == TimeKind::kTimestamp;
    };
    const std::vector<Step>& steps = filling_.steps;
    return steps.size() >= 2 && is_timestamp(steps.back()) && is_timestamp(steps[steps.size() - 2]);
  }

  void name(uint32_t track, const Known& known) {
    const Context& context = known.context;
    const Thread& task = capture_.thread(context.thread);
    std::string group = capture_.sources()[known.source].name;
    std::string title = task.name;
    if (task.tid > 0) {
      group = fmt::format("process {}", task.pid > 0 ? task.pid : task.tid);
      title = fmt::format("{} {}", title.empty() ? "thread" : title, task.tid);
    } else if (title.empty()) {
      title = context.has_context_id ? fmt::format("context {:#x}", context.context_id) : group;
      if (context.has_vmid) title += fmt::format(" VMID {:#x}", context.vmid);
    }
    placer_.name_track(track, prefixed(input_, group), title);
  }

  const Capture& capture_;
  const TimelineInput& input_;
  bool alone_;  // it may start no thread
  Placer placer_;
  std::vector<Source> sources_;
  std::vector<std::optional<Known>> tracks_;
  Parcel filling_;
  Parcel sent_;
  std::future<void> placing_;  // last, since its destructor waits for what uses the rest
};

}  // namespace

Account record(const Capture& capture, const TimelineInput& input, ReadOptions options,
               bool inlined, Record& into, const std::function<void(const Batch&)>& also) {
  Functions functions(capture.code());
  Recorder recorder(capture, input, options.threads == 1, into);
  CallTracker tracker(capture, functions, recorder, inlined);
  options.time = true;
  options.packets = false;
  Reader reader = capture.read(options);
  while (const auto batch = reader.next()) {
    tracker.add(*batch);
    if (also) also(*batch);
  }
  tracker.finish();
  recorder.finish();
  for (FunctionId id = 0; id < functions.size(); ++id) into.functions.push_back(functions[id].name);
  return reader.account();
}

}  // namespace unspool::timeline
