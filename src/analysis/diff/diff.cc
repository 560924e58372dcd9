#include "unspool/diff.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/diff/comparison.h"
#include "analysis/diff/scene.h"
#include "analysis/places.h"
#include "unspool/profile.h"

namespace unspool {
namespace diff {
namespace {

// Each thread that was interleaved with an earlier one costs a pass over the trace.
constexpr size_t kMaxPasses = 64;

void compare_counts(const Both<Capture>& runs, const Both<Counts>& counts, const CodeKeys& keys,
                    Diff& result) {
  std::map<std::tuple<uint64_t, std::string>, FunctionDiff> functions;
  for (size_t run = 0; run < 2; ++run) {
    const Places places(runs[run].code());
    const Profile profile = make_profile(runs[run].code(), counts[run]);
    result.instructions[run] = profile.instructions;
    for (const FunctionCount& function : profile.functions) {
      const std::string image = function.image ? places.image_name(*function.image) : "";
      const uint64_t pair = function.image ? keys.pair(run, *function.image) : 0;
      // The stretches of nameless code that ran are cut differently in each run.
      const bool nameless = function.symbol.empty() && (function.image || function.address != 0);
      const std::string name = !nameless       ? function.name
                               : image.empty() ? "[no image]"
                                               : "[" + image + "]";
      const auto entry =
          functions.try_emplace({pair, nameless ? "" : name}, FunctionDiff{name, image}).first;
      entry->second.instructions[run] += function.instructions;
    }
  }
  const auto distance = [](const FunctionDiff& function) {
    return std::ranges::max(function.instructions) - std::ranges::min(function.instructions);
  };
  for (auto& [key, function] : functions)
    if (distance(function) != 0) result.functions.push_back(std::move(function));
  std::ranges::stable_sort(result.functions, std::greater<>(), distance);
}

// In the order of their making, as far as IDs show it.
std::vector<size_t> threads_that_ran(const Strand& strand) {
  const std::vector<ThreadSpan>& threads = strand.threads();
  std::vector<size_t> result;
  for (size_t i = 0; i < threads.size(); ++i)
    if (threads[i].first) result.push_back(i);
  std::ranges::stable_sort(result, {}, [&](size_t i) { return threads[i].thread.tid; });
  return result;
}

// Namesakes in order, and then the rest in order. What is left in `threads` has no partner.
std::vector<Both<size_t>> pair_threads(Both<Strand*> strands, Both<std::vector<size_t>>& threads) {
  std::vector<Both<size_t>> pairs;
  for (const bool by_name : {true, false}) {
    const auto name = [&](size_t run, size_t thread) {
      return by_name ? strands[run]->threads()[thread].thread.name : "";
    };
    std::map<std::string, std::deque<size_t>> waiting;
    for (const size_t thread : threads[1]) waiting[name(1, thread)].push_back(thread);
    std::vector<bool> taken(strands[1]->threads().size());
    std::erase_if(threads[0], [&](size_t thread) {
      std::deque<size_t>& partners = waiting[name(0, thread)];
      if (partners.empty()) return false;
      pairs.push_back({thread, partners.front()});
      taken[partners.front()] = true;
      partners.pop_front();
      return true;
    });
    std::erase_if(threads[1], [&](size_t thread) { return taken[thread]; });
  }
  std::ranges::sort(pairs, {},
                    [&](Both<size_t> pair) { return strands[0]->threads()[pair[0]].first; });
  return pairs;
}

void compare_flow(Both<Strand*> strands, Diff& result) {
  const size_t shorter = result.instructions[0] < result.instructions[1] ? 0 : 1;
  // Only reading tells which threads there are, and most traces have one.
  const ThreadDiff first =
      compare_threads(strands, {Strand::kFirstThread, Strand::kFirstThread}, shorter);
  for (Strand* strand : strands) strand->survey();
  Both<std::vector<size_t>> threads = {threads_that_ran(*strands[0]),
                                       threads_that_ran(*strands[1])};
  const bool alone = threads[0].size() == 1 && threads[1].size() == 1;
  const auto name = [&](size_t run, size_t thread) { return strands[run]->threads()[thread].name; };

  size_t passes = 0;
  Both<uint64_t> reached = {UINT64_MAX, UINT64_MAX};
  for (const Both<size_t> pair : pair_threads(strands, threads)) {
    bool again = false;
    for (size_t run = 0; run < 2; ++run) {
      const ThreadSpan& span = strands[run]->threads()[pair[run]];
      again |= span.first < std::exchange(reached[run], span.end);
    }
    if (again && ++passes > kMaxPasses) {
      for (size_t run = 0; run < 2; ++run) threads[run].push_back(pair[run]);
      continue;
    }
    result.threads.push_back(alone ? first : compare_threads(strands, pair, shorter));
    result.threads.back().names = {name(0, pair[0]), name(1, pair[1])};
  }
  for (size_t run = 0; run < 2; ++run)
    for (const size_t thread : threads[run])
      result.uncompared_threads[run].push_back(name(run, thread));
}

void conclude(Diff& result) {
  std::ranges::stable_sort(result.threads, {}, [](const ThreadDiff& thread) {
    return thread.parting ? thread.parting->runs[0].last : UINT64_MAX;
  });
  result.complete = result.uncompared_threads[0].empty() && result.uncompared_threads[1].empty() &&
                    std::ranges::all_of(result.rebuilds, &Rebuild::compared);
  for (const ThreadDiff& thread : result.threads) {
    result.complete &= thread.uncompared_stretches == 0;
    if (thread.compared != 0) result.verdict = DiffVerdict::kSame;
  }
  if (!result.threads.empty() && result.threads[0].parting)
    result.verdict = DiffVerdict::kDifferent;
  result.complete &= result.verdict != DiffVerdict::kIncomparable;
}

}  // namespace
}  // namespace diff

Diff make_diff(const Both<Capture>& runs, const Both<Counts>& counts, const DiffOptions& options,
               const ReadOptions& reading) {
  const ReadOptions flow{.threads = reading.threads,
                         .time = false,
                         .progress = reading.progress,
                         .tuning = reading.tuning};
  diff::CodeKeys keys(runs, counts, options);
  Diff result{.rebuilds = keys.rebuilds()};
  diff::compare_counts(runs, counts, keys, result);
  {
    diff::Strand a(runs[0], 0, keys, options.handlers, flow);
    diff::Strand b(runs[1], 1, keys, options.handlers, flow);
    diff::compare_flow({&a, &b}, result);
  }
  diff::conclude(result);
  for (size_t run = 0; run < 2; ++run) {
    std::vector<DiffCourse*> courses;
    for (ThreadDiff& thread : result.threads)
      if (thread.parting) courses.push_back(&thread.parting->runs[run]);
    diff::find_places(runs[run], flow, courses);
  }
  return result;
}

}  // namespace unspool
