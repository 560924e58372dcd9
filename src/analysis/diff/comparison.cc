#include "analysis/diff/comparison.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/crashes.h"
#include "analysis/diff/search.h"

namespace unspool::diff {
namespace {

using Reason = Uncompared::Reason;

// A trace that stops in any other exception was only stopped.
bool is_fatal(const std::string& exception) { return is_signal(exception) || is_crash(exception); }

class Comparison {
 public:
  // If the runs start far apart, `later` is the one whose start is looked for in the other.
  Comparison(Both<Strand*> strands, size_t later) : strands_(strands), later_(later) {}

  ThreadDiff run() {
    const bool together = head(0).key == head(1).key;
    bool going = found_start_ = together || line_up(Reason::kStart, {true, true});
    while (going) {
      pass_agreement();
      going = resolve();
    }
    if (!result_.parting) result_.left_out = {strands_[0]->left_out(), strands_[1]->left_out()};
    return std::move(result_);
  }

  [[nodiscard]] bool found_start() const { return found_start_; }

 private:
  // The likeliest parting, if the runs cannot be lined up.
  struct Miss {
    size_t steps = 0;
    bool tied = false;  // with another place, so it is only code that runs often
    uint64_t instructions = 0;
    Both<uint64_t> starts{};  // the positions from which those agree
    Parting parting;
  };

  Step head(size_t run) { return strands_[run]->peek(0); }
  [[nodiscard]] Both<uint64_t> positions() const {
    return {strands_[0]->position(), strands_[1]->position()};
  }

  void pass_agreement() {
    for (;;) {
      const std::span<const Step> a = strands_[0]->ready();
      const std::span<const Step> b = strands_[1]->ready();
      const size_t most = std::min(a.size(), b.size());
      size_t steps = 0;
      uint64_t instructions = 0;
      for (; steps < most && a[steps] == b[steps] && a[steps].runs(); ++steps)
        instructions += a[steps].count;
      if (steps != 0) last_key_ = a[steps - 1].key;
      for (Strand* strand : strands_) strand->pop(steps, instructions);
      result_.compared += instructions;
      evidence_ += steps;
      if (steps < most) break;
    }
    const uint64_t shared = std::min(head(0).count, head(1).count);
    if (head(0).key != head(1).key || shared == 0) return;
    for (Strand* strand : strands_) strand->pop_instructions(shared);
    result_.compared += shared;
  }

  // The strands have stopped agreeing. False if the comparison is over.
  bool resolve() {
    const bool unproven = guessed_ && evidence_ < Search::kEvidence;
    if (head(0).is_gap() || head(1).is_gap()) return line_up(Reason::kGap, {unproven, unproven});
    const Both<Arrival> arrivals = {strands_[0]->arrival_at(strands_[0]->position()),
                                    strands_[1]->arrival_at(strands_[1]->position())};
    bool over = false;
    bool crashed = false;
    for (size_t run = 0; run < 2; ++run) {
      const Arrival& arrival = arrivals[run];
      over |= arrival.final || head(run).is_end();
      crashed |= arrival.final && head(1 - run).runs() &&
                 is_fatal(strands_[run]->name(*arrival.exception));
    }
    const bool unsure = unproven || std::ranges::find(loop_, last_key_) != loop_.end();
    if (over && (!crashed || unsure)) {
      const Both<uint64_t> starts = positions();
      const Uncompared rest = begin_stretch(Reason::kEnd);
      pass_rest();
      end_stretch(rest, starts, positions());
      return false;
    }
    const bool unseen =
        arrivals[0].doubtful || arrivals[1].doubtful || arrivals[0].resumed != arrivals[1].resumed;
    if (!crashed && (unsure || unseen)) return line_up(Reason::kGap, {true, true});
    result_.parting = parting_at(positions());
    result_.parting->after_gap = guessed_;
    for (size_t run = 0; run < 2; ++run)
      if (head(run).is_end()) result_.parting->runs[run].next.reset();
    return false;
  }

  Parting parting_at(Both<uint64_t> positions) {
    Parting parting;
    for (size_t run = 0; run < 2; ++run) {
      Strand& strand = *strands_[run];
      const std::optional<Exception> exception = strand.arrival_at(positions[run]).exception;
      parting.runs[run] = {strand.number_at(positions[run] - 1), strand.number_at(positions[run]),
                           exception ? strand.name(*exception) : ""};
    }
    return parting;
  }

  // Passes a gap. A run that is `ahead` may have got further than the other. False if they never
  // agree again.
  bool line_up(Reason reason, Both<bool> ahead) {
    const Both<uint64_t> starts = positions();
    Uncompared stretch = begin_stretch(reason);
    miss_ = {};
    for (;;) {
      pass_gaps(ahead, stretch);
      if (head(0).is_end() || head(1).is_end()) break;
      if (in_step(ahead, positions() == starts) || find_near(ahead) || find_far(ahead, starts)) {
        end_stretch(stretch, starts, positions());
        return true;
      }
    }
    if (miss_.steps == 0 || miss_.tied) {
      pass_rest();
      end_stretch(stretch, starts, positions());
    } else {
      end_stretch(stretch, starts, miss_.starts);
      result_.compared += miss_.instructions;
      result_.parting = miss_.parting;
      result_.parting->after_gap = true;
    }
    return false;
  }

  void pass_gaps(Both<bool>& ahead, Uncompared& stretch) {
    for (size_t run = 0; run < 2; ++run) {
      for (; head(run).is_gap(); strands_[run]->pop(1)) {
        ahead[run] = true;
        if (head(run).key != Step::kBreak && !stretch.fault[run])
          stretch.fault[run] = static_cast<FaultCause>(head(run).key);
      }
    }
  }

  // Where both lack the same code, they leave and come back together.
  bool in_step(Both<bool> ahead, bool left_together) {
    if (!ahead[0] || !ahead[1] || head(0).key != head(1).key) return false;
    if (left_together) return true;
    if (!is_fragment(0) && !is_fragment(1)) return false;
    guess({});
    return true;
  }

  bool find_near(Both<bool> ahead) {
    constexpr size_t kReaches[] = {Search::kEvidence, Search::kWindow >> 6, Search::kWindow};
    Both<Search> searches = {search_for(0), search_for(1)};
    for (size_t level = 0; level < std::size(kReaches); ++level) {
      for (size_t run = 0; run < 2; ++run) {
        // What was in the other's gap may well come again later, and a fragment almost surely does.
        const bool both = ahead[1 - run];
        if (!ahead[run] || (is_fragment(run) && level > (both ? 0U : 1U))) continue;
        const bool across_gaps = both && kReaches[level] == Search::kWindow;
        if (accept(run, searches[run].near(kReaches[level], across_gaps))) return true;
      }
    }
    return false;
  }

  // Failing, it has passed all that one of the runs has before its next gap.
  bool find_far(Both<bool> ahead, Both<uint64_t> starts) {
    for (size_t run = 0; run < 2; ++run) {
      if (!ahead[run] || !is_fragment(run)) continue;
      pass_stretch(run);
      return false;
    }
    // If either may lead, it is likelier the one that has gone further since they agreed.
    const Both<uint64_t> now = positions();
    size_t run = ahead[0] ? 0 : 1;
    if (ahead[0] && ahead[1]) run = now[0] - starts[0] > now[1] - starts[1] ? 0 : 1;
    if (result_.compared == 0) run = later_;
    // A stretch that a gap soon ends costs less, if it is the wrong one to pass.
    if (ahead[0] && ahead[1] && stop_within(run, Search::kWindow).is_gap() &&
        !stop_within(1 - run, Search::kWindow).is_gap()) {
      pass_stretch(run);
      return false;
    }
    if (accept(run, search_for(run).far())) return true;
    pass_stretch(1 - run);
    return false;
  }

  Search search_for(size_t run) {
    return {*strands_[run], *strands_[1 - run],
            [this, run](size_t length, size_t index) { note_miss(run, length, index); }};
  }

  void note_miss(size_t run, size_t length, size_t index) {
    if (length < miss_.steps || (length == miss_.steps && miss_.tied)) return;
    Strand& pattern = *strands_[run];
    Strand& text = *strands_[1 - run];
    const Step ours = pattern.peek(1 + length);
    const Step theirs = text.peek(index);
    const uint64_t shared = ours.key == theirs.key ? std::min(ours.count, theirs.count) : 0;
    Both<uint64_t> starts{};
    starts[run] = pattern.position() + pattern.instructions_in(1);
    starts[1 - run] = text.position() + text.instructions_in(index - length);
    miss_.tied = length == miss_.steps && starts != miss_.starts;
    miss_.steps = length;
    miss_.starts = starts;
    miss_.instructions = pattern.instructions_in(1 + length) - pattern.instructions_in(1) + shared;
    miss_.parting =
        parting_at({miss_.starts[0] + miss_.instructions, miss_.starts[1] + miss_.instructions});
  }

  bool accept(size_t run, std::optional<Search::Match> match) {
    if (!match) return false;
    strands_[run]->pop(1);
    strands_[1 - run]->pop(match->skip);
    guess(std::move(match->loop));
    return true;
  }

  void guess(std::vector<uint64_t> loop) {
    guessed_ = true;
    evidence_ = 0;
    loop_ = std::move(loop);
  }

  // The gap or end that comes first, or else a step that runs.
  Step stop_within(size_t run, size_t steps) {
    size_t index = 0;
    while (index < steps && strands_[run]->peek(index).runs()) ++index;
    return strands_[run]->peek(index);
  }

  bool is_fragment(size_t run) { return !stop_within(run, Search::kEvidence + 1).runs(); }

  void pass_stretch(size_t run) {
    while (head(run).runs()) {
      const std::span<const Step> steps = strands_[run]->ready();
      strands_[run]->pop(
          static_cast<size_t>(std::ranges::find(steps, 0U, &Step::count) - steps.begin()));
    }
  }

  void pass_rest() {
    for (Strand* strand : strands_)
      while (!strand->peek(0).is_end()) strand->pop(strand->ready().size());
  }

  Uncompared begin_stretch(Reason reason) {
    Uncompared stretch{reason};
    for (size_t run = 0; run < 2; ++run) {
      const Strand& strand = *strands_[run];
      const bool next_unknown = !head(run).runs() && strand.position() != 0;
      stretch.from[run] = next_unknown ? strand.number_at(strand.position() - 1) + 1
                                       : strand.number_at(strand.position());
    }
    return stretch;
  }

  void end_stretch(Uncompared stretch, Both<uint64_t> starts, Both<uint64_t> ends) {
    if (starts == ends && !stretch.fault[0] && !stretch.fault[1]) return;
    for (size_t run = 0; run < 2; ++run) {
      stretch.instructions[run] = ends[run] - starts[run];
      result_.uncompared_instructions[run] += stretch.instructions[run];
    }
    if (++result_.uncompared_stretches <= ThreadDiff::kMaxListed)
      result_.uncompared.push_back(stretch);
  }

  Both<Strand*> strands_;
  size_t later_;
  ThreadDiff result_;
  bool found_start_ = false;
  bool guessed_ = false;        // the strands were lined up by a search
  uint64_t evidence_ = 0;       // the steps that have agreed since
  std::vector<uint64_t> loop_;  // see Search::Match
  uint64_t last_key_ = 0;       // of the last step that agreed
  Miss miss_;
};

}  // namespace

ThreadDiff compare_threads(Both<Strand*> strands, Both<size_t> threads, size_t shorter) {
  ThreadDiff best;
  for (const size_t later : {shorter, 1 - shorter}) {
    for (size_t run = 0; run < 2; ++run) strands[run]->follow(threads[run]);
    Comparison comparison(strands, later);
    ThreadDiff result = comparison.run();
    if (later == shorter || result.compared > best.compared) best = std::move(result);
    if (comparison.found_start()) break;
  }
  return best;
}

}  // namespace unspool::diff
