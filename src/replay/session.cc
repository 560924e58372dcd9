#include "replay/session.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analysis/crashes.h"
#include "capture/capture_data.h"
#include "capture/selection.h"
#include "replay/packets.h"
#include "unspool/text.h"

namespace unspool::replay {
namespace {

// How far back CPUs are read for threads, before the replay begins.
constexpr uint64_t kFirstLook = 20'000'000;
// How far each way from a stop, and for how many threads at first, code is looked for in dumps.
constexpr uint64_t kSurveyed = 1'000'000;
constexpr size_t kSurveyedThreads = 64;
constexpr uint64_t kMostHistory = 100'000'000;

constexpr std::string_view kHelp =
    "monitor goto start|end   Move this thread to its first or last instruction\n"
    "monitor gaps stop|pass   Whether a move stops after a gap in the trace\n"
    "monitor reach N|all      How many instructions to look back for callers\n"
    "monitor history N        How many instructions `record btrace` is given\n"
    "monitor dumps ran|all    Show only code that ran in a dump of memory, or all as dumped\n"
    "monitor threads          Read the whole trace for threads\n";

const Capture& seekable(const Capture& capture) {
  if (capture.is_live())
    throw Error({"live input", "it cannot be replayed as it arrives", "save it to a file first"});
  return capture;
}

std::string input_of(const Capture& capture) {
  return capture.sources().empty() ? "the input" : capture.sources()[0].file;
}

std::string how_it_ends(const Place& place) {
  const std::string exception = ending_exception(place);
  return is_signal(exception) ? fmt::format("The trace ends here, with {}.\n", printable(exception))
                              : "";
}

}  // namespace

Session::Session(const Capture& capture, const ReadOptions& options)
    : schedule(seekable(capture), options),
      place_(opening_place()),
      pid_(thread().thread.pid),
      program(capture.code(), place_.space, place_.address),
      machine(opening_machine()),
      stacks(capture) {}

bool Session::is_selected(const ThreadHistory& history) const {
  return history.ran && admits(schedule.capture().data()->selection, history.thread);
}

// The end of the thread that a signal killed, or else of the first or the latest.
Place Session::opening_place() {
  const auto is_wanted = [this](const ThreadHistory& history) { return is_selected(history); };
  uint64_t passed = 0;
  while (!schedule.is_complete() &&
         (passed < kFirstLook || std::ranges::none_of(schedule.threads(), is_wanted)))
    passed += schedule.extend() + 1;

  std::optional<Place> best;
  const auto rank = [](const Place& place) {
    return is_signal(ending_exception(place)) ? 2 : place.slice.thread().thread.tid > 0 ? 1 : 0;
  };
  std::vector<const ThreadHistory*> candidates;  // looking for a place may add threads
  for (const ThreadHistory& history : schedule.threads())
    if (is_selected(history)) candidates.push_back(&history);
  for (const ThreadHistory* history : candidates) {
    const std::optional<Place> last = last_place(Slice(schedule, *history));
    if (last && (!best || rank(*last) > rank(*best))) best = last;
  }
  if (!best) {
    throw Error({input_of(schedule.capture()), "there is no instruction to replay",
                 "`unspool info` and `unspool decode` show what the trace holds, and what code "
                 "is missing"});
  }
  return *best;
}

Machine Session::opening_machine() const {
  const std::optional<Module>& executable = program.executable();
  const auto found = find_machine(place_.isa, executable ? &program.file(*executable) : nullptr);
  if (found) return *found;
  throw Error({input_of(schedule.capture()), "its processor cannot be described to GDB",
               executable ? "use `unspool decode`" : "name the program with --elf"});
}

std::vector<const ThreadHistory*> Session::threads() const {
  std::vector<const ThreadHistory*> result;
  for (const ThreadHistory& history : schedule.threads())
    if (is_selected(history) && history.thread.pid == pid_) result.push_back(&history);
  return result;
}

bool Session::has_thread(uint64_t id) const {
  const std::vector<const ThreadHistory*> all = threads();
  return std::ranges::find(all, id, &ThreadHistory::id) != all.end();
}

Place Session::place_of(uint64_t id) {
  if (id == thread().id) return place_;
  if (const auto kept = other_places_.find(id); kept != other_places_.end()) return kept->second;
  for (const ThreadHistory* history : threads()) {
    if (history->id != id) continue;
    if (const std::optional<Place> last = last_place(Slice(schedule, *history))) return *last;
  }
  throw Refusal();
}

void Session::select(uint64_t id) {
  if (id == thread().id) return;
  const Place next = place_of(id);
  other_places_.erase(id);
  if (place_ != end()) other_places_.emplace(thread().id, place_);
  go(next);
}

void Session::go(const Place& place) {
  place_ = place;
  program.look_from(place.space);
}

Place Session::end() { return last_place(Slice(schedule, thread())).value_or(place_); }

const Program& Session::memory() {
  if (!program.has_dumps()) return program;
  if (!surveyed_) {
    const std::vector<const ThreadHistory*> all = threads();
    for (size_t i = 0; i < std::min(all.size(), kSurveyedThreads); ++i)
      if (const auto last = last_place(Slice(schedule, *all[i]))) survey(*last, Way::kForward, 0);
  }
  const std::pair here(thread().id, place_.slice.key());
  if (std::exchange(surveyed_, here) != here)
    for (const Way way : {Way::kBackward, Way::kForward}) survey(place_, way, kSurveyed);
  return program;
}

void Session::survey(const Place& from, Way way, uint64_t instructions) {
  if (!program.has_dumps()) return;
  // A thread's last instruction may not have run.
  const CodeMap& code = CodeMap::of(schedule.capture().code());
  program.add_ran(from.space, from.address,
                  from.address + code.instruction(from.space, from.isa, from.address).size);

  absl::flat_hash_set<std::tuple<SpaceId, uint64_t, uint64_t>> seen;
  Slice slice = from.slice;
  uint64_t passed = 0;
  do {
    SpaceId space = slice.context(0).space;
    for (const Element& element : slice.elements()) {
      if (element.kind() == ElementKind::kContext) space = element.context().space;
      // So that a stretch with no instructions ends the search too.
      passed += has_path(element) ? element.range().count : 1;
      if (!has_path(element)) continue;
      const Range& range = element.range();
      if (seen.emplace(space, range.start, range.end).second)
        program.add_ran(space, range.start, range.end);
    }
    if (slice.key() == from.slice.key()) passed = 0;
  } while (passed < instructions && slice.turn(way));
}

std::string Session::greeting() const {
  std::string text = how_it_ends(place_);
  // The last instruction that is known must not be taken for the last that ran.
  Move onward(place_, {}, breakpoints);
  std::optional<Arrival> arrival;
  while (!arrival) arrival = onward.advance();
  if (!arrival->gap.empty())
    text += fmt::format("The trace ends in a gap, after here: {}.\n", printable(arrival->gap));
  const auto is_other = [&](const ThreadHistory& history) {
    return is_selected(history) && history.thread.pid != pid_ && history.thread.pid > 0;
  };
  if (std::ranges::any_of(schedule.threads(), is_other)) {
    text += fmt::format("This is process {} ({}). For another, give --pid.\n", pid_,
                        printable(thread().thread.name));
  }
  if (!schedule.is_complete())
    text += "Threads that ended early are not listed yet; `monitor threads` finds them.\n";
  return text;
}

std::string Session::explain(const Arrival& arrival, Way way) const {
  std::string text;
  if (!arrival.gap.empty()) {
    text = fmt::format(
        "There is a gap in the trace just {} here: {}.\n",
        (way == Way::kForward) == (arrival.halt != Halt::kNoMoreHistory) ? "before" : "after",
        printable(arrival.gap));
  }
  if (arrival.halt != Halt::kNoMoreHistory) return text;
  if (way == Way::kForward) text += how_it_ends(arrival.place);
  if (threads().size() > 1)
    text += "Only this thread has moved; `info threads` lists the others.\n";
  return text;
}

bool Session::monitor(std::string_view command, std::string& said) {
  const std::vector<std::string> words = absl::StrSplit(absl::AsciiStrToLower(std::string(command)),
                                                        absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const std::string verb = words.empty() ? "help" : words[0];
  const std::string value = words.size() == 2 ? words[1] : "";
  const uint64_t number = parse_number(value).value_or(0);
  if (verb == "goto" && (value == "start" || value == "end")) {
    go(value == "end" ? end() : first_place(place_.slice).value_or(place_));
  } else if (verb == "gaps" && (value == "stop" || value == "pass")) {
    stops_at_gaps = value == "stop";
  } else if (verb == "reach" && (number != 0 || value == "all")) {
    stacks.reach = number != 0 ? number : UINT64_MAX;
  } else if (verb == "history" && number != 0 && number <= kMostHistory) {
    btrace_size = number;
  } else if (verb == "dumps" && (value == "ran" || value == "all")) {
    program.show_whole_dumps(value == "all");
  } else if (verb == "threads" && words.size() == 1) {
    while (!schedule.is_complete()) schedule.extend();
    said = fmt::format("Threads in this process: {}\n", threads().size());
  } else {
    said = kHelp;
    return verb == "help";
  }
  return true;
}

}  // namespace unspool::replay
