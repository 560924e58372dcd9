#include "replay/schedule.h"

#include <algorithm>
#include <optional>
#include <span>
#include <thread>

#include "capture/capture_data.h"
#include "engine/seek/filter.h"

namespace unspool::replay {
namespace {

// The element before `mark`, which is in the cursor's piece. The cursor may move to it.
std::optional<Mark> element_before(Cursor& cursor, const Mark& mark) {
  if (mark.element != 0) return Mark{mark.piece, mark.element - 1};
  if (!cursor.turn(Way::kBackward)) return std::nullopt;
  return Mark{cursor.mark().piece, cursor.mark().element};
}

}  // namespace

Schedule::Schedule(const Capture& capture, const ReadOptions& options)
    : capture_(capture), options_{.threads = options.threads, .tuning = options.tuning} {
  const std::span<const SourceInfo> sources = capture.sources();
  const auto is_shared = [&](const SourceInfo& source) {
    return source.cpu && capture.data()->threads.size() > 1;
  };
  options_.time = capture.data()->shared_clock && std::ranges::count_if(sources, is_shared) > 1;

  for (uint32_t source = 0; source < sources.size(); ++source) {
    Cursor reader = cursor(source);
    const Mark beginning = reader.mark();
    reader.to_start();
    if (reader.at_end()) continue;
    Stint whole{.source = source, .first = reader.mark()};
    reader.to_end();
    const uint32_t last_thread = reader.context().thread;
    whole.last = element_before(reader, reader.mark()).value_or(whole.first);
    if (is_shared(sources[source])) {
      find_stint(cpus_.emplace_back(Cpu{reader, whole.first, whole}), whole.last);
    } else {
      ThreadHistory& history = add_thread(source, last_thread);
      whole.first = beginning;  // there may be a gap before the first instruction
      history.stints = {whole};
      history.ran = true;
    }
  }
}

const Cursor& Schedule::cursor(uint32_t source) {
  // Each holds what it has decoded, and a recording may have a source for each of many threads.
  constexpr size_t kKept = 256;
  if (cursors_.size() >= kKept && !cursors_.contains(source)) cursors_.clear();
  return cursors_.try_emplace(source, capture_, source, options_).first->second;
}

std::span<Cursor> Schedule::helpers(uint32_t source) {
  constexpr unsigned kMost = 4;  // each has caches of its own
  if (!helpers_.empty() && helpers_[0].source() == source) return helpers_;
  helpers_.assign(1, cursor(source));
  // Each would look for the ends of a window again, which may take a pass.
  const Selection& selection = capture_.data()->selection;
  if (selection.time || selects_by_number(selection)) return helpers_;
  const unsigned threads =
      options_.threads != 0 ? options_.threads : std::thread::hardware_concurrency();
  while (helpers_.size() < std::min(threads, kMost))
    helpers_.emplace_back(capture_, source, options_);
  return helpers_;
}

Schedule::Key Schedule::key(uint32_t source, uint32_t thread) const {
  // Every CPU has an idle thread of its own, and they all have ID 0.
  const int32_t tid = capture_.thread(thread).tid;
  return tid > 0 ? Key{tid, 0} : Key{0, source};
}

ThreadHistory& Schedule::add_thread(uint32_t source, uint32_t thread) {
  constexpr uint32_t kPastThreadIds = 1 << 30;
  ThreadHistory& history = threads_.emplace_back();
  history.thread = capture_.thread(thread);
  if (history.thread.name.empty()) history.thread.name = capture_.sources()[source].name;
  const uint32_t spare = capture_.data()->threads.size() > 1 ? kPastThreadIds : 1;
  history.id = history.thread.tid > 0 ? history.thread.tid : spare + source;
  while (!taken_ids_.insert(history.id).second) history.id = std::max(history.id + 1, spare);
  return history;
}

void Schedule::find_stint(Cpu& cpu, const Mark& last) const {
  const uint32_t source = cpu.stint.source;
  const Cursor::Piece& piece = cpu.cursor.piece();
  const std::span<const Element> elements = piece.batch.elements;
  std::optional<uint32_t> thread;
  uint32_t first = 0;
  const auto goes_on_in = [&](const Context& context, uint32_t index) {
    if (thread && key(source, *thread) != key(source, context.thread)) return false;
    thread = thread.value_or(context.thread);
    first = index;
    return true;
  };
  bool same = true;
  for (uint32_t i = last.element + 1; same && i-- != 0;) {
    const Element& element = elements[i];
    if (element.kind() == ElementKind::kContext) same = goes_on_in(element.context(), i);
    // While trace was off here, the thread may have run on another CPU.
    if (options_.time && element.kind() == ElementKind::kBoundary &&
        element.boundary().kind == BoundaryKind::kOn) {
      cpu.cursor.to({last.piece, i});
      goes_on_in(cpu.cursor.context(), i);
      same = false;
    }
  }
  if (same) goes_on_in(piece.context, 0);
  cpu.thread = thread.value_or(0);
  cpu.stint = {source, std::max(Mark{last.piece, first}, cpu.start), last};

  // Time goes on while a CPU is idle, so a stint's time is that of its last instruction.
  std::optional<uint32_t> latest;
  cpu.instructions = 0;
  for (uint32_t i = cpu.stint.first.element; i <= last.element; ++i) {
    const ElementKind kind = elements[i].kind();
    if (has_path(elements[i])) {
      cpu.instructions += elements[i].range().count;
      latest = i;
    } else if (cpu.instructions == 0 && kind != ElementKind::kTime &&
               kind != ElementKind::kContext) {
      latest = i;
    }
  }
  cpu.eventful = latest.has_value();
  cpu.time = UINT64_MAX;
  if (latest && options_.time) {
    cpu.cursor.to({last.piece, *latest});
    cpu.time = cpu.cursor.timestamp().value_or(0);
  }
}

uint64_t Schedule::extend() {
  const auto cpu = std::ranges::max_element(cpus_, {}, &Cpu::time);
  const Stint stint = cpu->stint;
  const uint64_t instructions = cpu->instructions;
  if (cpu->eventful) {
    ThreadHistory*& history = migrants_[key(stint.source, cpu->thread)];
    if (history == nullptr) history = &add_thread(stint.source, cpu->thread);
    history->migrates = true;
    history->ran |= instructions != 0;
    if (history == cpu->successor && history->stints.back().source == stint.source)
      history->stints.back().first = stint.first;
    else
      history->stints.push_back(stint);
    // Only one that begins a piece may grow, so that a piece's part in a stint never changes.
    cpu->successor = stint.first.element == 0 ? history : nullptr;
  } else {
    cpu->successor = nullptr;
  }

  if (const auto before =
          stint.first != cpu->start ? element_before(cpu->cursor, stint.first) : std::nullopt)
    find_stint(*cpu, *before);
  else
    cpus_.erase(cpu);
  return instructions;
}

}  // namespace unspool::replay
