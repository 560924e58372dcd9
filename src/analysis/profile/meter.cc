#include "analysis/profile/meter.h"

#include <fmt/core.h>

#include <utility>

#include "analysis/places.h"
#include "analysis/profile/shortcuts.h"
#include "engine/merge.h"
#include "engine/pass.h"
#include "engine/seek/filter.h"

namespace unspool::profile {

constexpr Reading kNoReading;
constexpr const char* kUnknownCallers = "unknown callers";

Meter::Meter(const Capture& capture, const CallProfileOptions& options)
    : capture_(capture),
      options_(options),
      functions_(capture.code()),
      tracker_(capture, functions_, *this, false),
      tally_(functions_, options),
      instructions_(options.first_instruction) {
  const bool in_ticks = has_no_clock_rate(capture.sources());
  for (const SourceInfo& source : capture.sources())
    cores_.push_back({{source.ticks_per_second, in_ticks}, static_cast<uint32_t>(cores_.size())});
}

Counts Meter::read(const ReadOptions& options) {
  const CaptureData& data = *capture_.data();
  Counts counts;
  if (!options.time && !options_.latency && !capture_.is_live() && !selects_parts(data.selection) &&
      settled_order(data, options) == Order::kBySource) {
    counts = read_phrases(options);
  } else {
    Reader reader = capture_.read(options);
    while (const auto batch = reader.next()) add(*batch);
    counts.account = reader.account();
  }
  // Counting again costs less than a look-up for each range as it goes by.
  if (options_.lines && counts.ranges.empty())
    counts.ranges = capture_.count({.threads = options.threads, .time = false}).ranges;
  return counts;
}

Counts Meter::read_phrases(const ReadOptions& options) {
  Pass pass(capture_.data(), options, false, false);
  PhraseShelf shelf(capture_, functions_, options_.lines);
  Shortcuts shortcuts(shelf, tally_, capture_.trace_bytes());
  while (const std::optional<Milestone> reached = pass.advance(0)) {
    const Batch whole = reached->output->batch(reached->portion->source);
    size_t done = 0;
    const auto add_elements = [&](size_t end) {
      if (end == done) return;
      Batch batch = whole;
      batch.elements = whole.elements.subspan(done, end - done);
      shelf.add(batch);
      add(batch);
      done = end;
    };
    reached->output->passages().for_each([&](size_t before, const auto& store, auto names) {
      add_elements(before);
      tracker_.add(whole.source, [&](CallStack& stack) {
        shortcuts.follow(stack, *cores_[whole.source].strand, store, names);
      });
    });
    add_elements(whole.elements.size());
  }
  shortcuts.flush();
  Counts counts = std::move(shelf).counts();
  counts.account = pass.account();
  return counts;
}

void Meter::add(const Batch& batch) {
  number_lead_ = instructions_ - tracker_.position(batch.source);
  tracker_.add(batch);
  instructions_ = number_lead_ + tracker_.position(batch.source);
}

[[gnu::always_inline]] inline void Meter::apply(Core& core, const Event& event, const Reading& time,
                                                const Reading& cycles, const Origin* origin) {
  const Cost now{event.position, time.spent, cycles.spent};
  if (event.kind == Kind::kEnter) {
    tally_.enter(*core.strand, now, event.subject, event.return_address, event.space);
    if (options_.latency)
      Tally::start_timing(*core.strand) = {origin->offset, origin->instruction, core.index, time,
                                           cycles.is_fine()};
  } else if (event.kind == Kind::kLeave) [[likely]] {
    if (options_.latency)
      tally_.stop_timing(*core.strand, event.position, time, cycles, event.seen);
    tally_.leave(*core.strand, now, event.seen);
  } else if (event.kind == Kind::kSwitch) {
    if (core.strand != nullptr) core.strand->pause(now);
    core.strand = event.subject != kNone ? &tracks_[event.subject].strand : nullptr;
    if (core.strand != nullptr) core.strand->resume(now);
  } else if (event.kind == Kind::kTraceLost) {
    core.strand->lose_trace();
  } else {
    core.strand->lose_cycles();
  }
}

[[gnu::always_inline]] inline void Meter::post(Core& core, const Event& event, uint64_t offset) {
  const Origin origin{offset, event.position + number_lead_};
  if (!core.timed) return apply(core, event, kNoReading, kNoReading, &origin);
  // Field by field: a copy would have to wait for the stores that made it.
  Event& logged = core.log.emplace_back();
  logged.position = event.position;
  logged.return_address = event.return_address;
  logged.subject = event.subject;
  logged.space = event.space;
  logged.kind = event.kind;
  logged.seen = event.seen;
  if (event.kind == Kind::kEnter && options_.latency) core.origins.push_back(origin);
  if (core.log.size() >= core.next_drain) [[unlikely]]
    drain(core, 0);
}

// When it runs depends on the events alone, so that the result is the same for any batches.
[[gnu::noinline]] void Meter::drain(Core& core, size_t needed) {
  const size_t count = core.clocks.ready(core.log.size(), needed);
  const auto readings_of = [](const Stopwatch& watch) {
    return watch.started() ? std::pair(watch.readings.data(), 1) : std::pair(&kNoReading, 0);
  };
  auto [time, time_step] = readings_of(core.clocks.time);
  auto [cycles, cycles_step] = readings_of(core.clocks.cycles);
  size_t origins = 0;
  for (const Event& event : std::span(core.log).first(count)) {
    apply(core, event, *time, *cycles, core.origins.data() + origins);
    origins += event.kind == Kind::kEnter && options_.latency;
    time += time_step;
    cycles += cycles_step;
  }
  core.log.erase(core.log.begin(), core.log.begin() + static_cast<ptrdiff_t>(count));
  core.origins.erase(core.origins.begin(), core.origins.begin() + static_cast<ptrdiff_t>(origins));
  core.clocks.drop(count);
  core.drained += count;
  core.next_drain = core.log.size() + kEventsAtOnce;
}

void Meter::enter(const Track& track) {
  if (track.frames.size() == 1) [[unlikely]]
    enter_markers(track);
  const Frame& frame = track.frames.back();
  const bool has_site = options_.lines && frame.entered <= Entered::kTailCall &&
                        frame.return_address != Frame::kNoReturn;
  post(cores_[track.source],
       {track.position(), has_site ? frame.return_address : 0, frame.function, track.context.space,
        Kind::kEnter},
       track.offset);
}

void Meter::leave(const Track& track, Left how) {
  const Frame& frame = track.frames.back();
  post(cores_[track.source], {.position = track.position(),
                              .kind = Kind::kLeave,
                              .seen = {.began = !frame.resumed && frame.entered != Entered::kUnseen,
                                       .counted = !frame.resumed,
                                       .ended = how <= Left::kTailCall}});
  if (track.frames.size() == 1) [[unlikely]]
    leave_markers(track);
}

[[gnu::noinline]] void Meter::enter_markers(const Track& track) {
  TrackState& state = tracks_[track.index];
  const auto push = [&](FunctionId marker) {
    post(cores_[track.source], {track.position(), 0, marker, 0, Kind::kEnter});
    ++state.markers;
  };
  if (options_.threads) {
    // It is given the thread's last name at the end.
    if (state.root == kNone) state.root = functions_.exception(fmt::format("#{}", track.index));
    push(state.root);
  }
  if (functions_[track.frames[0].function].role != Role::kStart)
    push(functions_.exception(kUnknownCallers));
}

[[gnu::noinline]] void Meter::leave_markers(const Track& track) {
  for (unsigned& markers = tracks_[track.index].markers; markers != 0; --markers)
    post(cores_[track.source], {.position = track.position(), .kind = Kind::kLeave});
}

void Meter::pathless(const Track& track, uint32_t count) {
  Core& core = cores_[track.source];
  post(core, {track.position(), 0, functions_.exception("path unknown"), 0, Kind::kEnter});
  post(core, {.position = track.position() + count, .kind = Kind::kLeave});
  post(core, {.position = track.position() + count, .kind = Kind::kTraceLost});
}

void Meter::element(const Track& track, const Batch& /*batch*/, const Element& element) {
  Core& core = cores_[track.source];
  core.clocks.observe(element, track.position(), core.log);
  if (element.kind() == ElementKind::kTime) [[likely]] {
    core.timed = core.clocks.started();
    if (element.time().kind == TimeKind::kCycles && !element.time().has_cycles) [[unlikely]]
      post(core, {.position = track.position(), .kind = Kind::kCyclesLost});
  } else if (element.kind() == ElementKind::kContext) {
    tracks_[track.index].context = track.context;
  }
}

void Meter::losing(const Track& track) {
  post(cores_[track.source], {.position = track.position(), .kind = Kind::kTraceLost});
}

void Meter::switch_to(Core& core, uint32_t track, uint64_t position) {
  post(core, {.position = position, .subject = track, .kind = Kind::kSwitch});
  if (core.track != kNone) tracks_[core.track].last_event = core.drained + core.log.size();
  core.track = track;
}

void Meter::attached(const Track& track) {
  Core& core = cores_[track.source];
  if (core.track == track.index) return;
  if (track.index >= tracks_.size()) tracks_.resize(track.index + 1);
  TrackState& state = tracks_[track.index];
  if (state.source != track.source && state.source != kNone) {
    // The thread has moved, and what it did on its old core must be counted first.
    Core& old = cores_[state.source];
    if (old.track == track.index) switch_to(old, kNone, tracker_.position(state.source));
    if (state.last_event > old.drained) drain(old, state.last_event - old.drained);
  }
  if (state.source == kNone) state.context.thread = capture_.sources()[track.source].thread;
  state.source = track.source;
  switch_to(core, track.index, track.position());
}

std::string Meter::name_of(const TrackState& track) const {
  const Thread& thread = capture_.thread(track.context.thread);
  if (thread.tid > 0) return thread_title(thread);
  std::string name = capture_.sources()[track.source].name;
  if (!thread.name.empty()) name += " " + thread.name;
  if (track.context.has_vmid && track.context.vmid != 0)
    name += fmt::format(" VMID {:#x}", track.context.vmid);
  if (track.context.has_context_id && track.context.context_id != 0)
    name += fmt::format(" context {:#x}", track.context.context_id);
  return name;
}

CallProfiler::Part::Data Meter::finish() && {
  tracker_.finish();
  CallProfiler::Part::Data data{.capture = capture_,
                                .time_in_ticks = has_no_clock_rate(capture_.sources())};
  for (Core& core : cores_) {
    switch_to(core, kNone, tracker_.position(core.index));
    drain(core, core.log.size());
    data.timed_instructions += core.clocks.time.timed_instructions();
    data.cycle_counted_instructions += core.clocks.cycles.timed_instructions();
  }
  for (TrackState& track : tracks_) {
    // Time can pass after one stack has ended, and before an instruction shows the next.
    const Cost frameless = track.strand.frameless();
    if (frameless == Cost() || track.strand.cost().instructions == 0) continue;
    if (track.root != kNone) tally_.enter(track.strand, {}, track.root, 0, 0);
    tally_.enter(track.strand, {}, functions_.exception(kUnknownCallers), 0, 0);
    tally_.leave(track.strand, frameless, {});
    if (track.root != kNone) tally_.leave(track.strand, frameless, {});
  }
  data.tallies = std::move(tally_.result);
  for (FunctionId id = 0; id < functions_.size(); ++id) data.functions.push_back(functions_[id]);
  for (const TrackState& track : tracks_) {
    if (track.root != kNone) data.functions[track.root].name = "[" + name_of(track) + "]";
    if (track.strand.cost().instructions != 0)
      data.threads.push_back({name_of(track), track.strand.cost(), track.strand.calls()});
  }
  return data;
}

}  // namespace unspool::profile
