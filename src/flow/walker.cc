#include "flow/walker.h"

#include "flow/phrase_book.h"
#include "flow/stretch.h"
#include "flow/tally.h"

namespace unspool {
namespace {

constexpr unsigned kCallPadding = 2;

static_assert(static_cast<int>(Stop::kAfterFar) == static_cast<int>(Whereabouts::kAfterFar));
static_assert(tag_space(mode_tag(CodeMap::kMaxSpaces - 1, Isa::kA64)) == CodeMap::kMaxSpaces - 1);

FaultCause cause_of(Stop stop) {
  switch (stop) {
    case Stop::kNoCode:
      return FaultCause::kNoCode;
    case Stop::kUndefined:
      return FaultCause::kUndefinedInstruction;
    case Stop::kImpossibleOutcome:
      return FaultCause::kImpossibleOutcome;
    case Stop::kUntracedBranch:
      return FaultCause::kUntracedBranch;
    default:
      return FaultCause::kEndlessWalk;
  }
}

// Appends before the padding, and returns the index of the first item.
template <typename T>
uint32_t append_padded(std::vector<T>& pool, const std::vector<T>& items, size_t padding) {
  const size_t first = pool.size() - padding;
  pool.insert(pool.end() - static_cast<ptrdiff_t>(padding), items.begin(), items.end());
  return static_cast<uint32_t>(first);
}

}  // namespace

Walker::Walker(const CodeMap& code, const Rules& rules, const Tuning& tuning, Tally* tally)
    : code_(code),
      rules_(rules),
      tuning_(tuning),
      tally_(tally),
      counts_targets_(tally != nullptr && tally->wants_targets()),
      blocks_(code, rules, tuning.cache_bytes / 4),
      runs_(code),
      paths_(Output::kSlack),
      calls_(kCallPadding) {}

Walker::~Walker() = default;

PhraseBook& Walker::phrases(const Alphabet& alphabet) {
  for (const auto& book : books_) {
    if (&book->alphabet() == &alphabet) return *book;
  }
  return *books_.emplace_back(std::make_unique<PhraseBook>(code_, blocks_, rules_, alphabet,
                                                           tuning_.cache_bytes / 2, tally_));
}

void Walker::jump(Position& position, uint64_t address, Isa isa, uint64_t offset) {
  position.isa = isa;
  if (!is_walked(isa)) {
    return lose(position, FaultCause::kUnsupported, address, offset,
                "code in this instruction set cannot be followed");
  }
  position.pc = address;
  position.whereabouts = Whereabouts::kKnown;
  // An address in code that is missing too does not end a gap.
  if (output_->open_gap && !code_.bytes(position.space, address).empty()) output_->resumed(offset);
}

bool Walker::jump_to_return(Position& position, uint64_t offset) {
  const std::optional<ReturnStack::Entry> entry = position.whereabouts == Whereabouts::kAfterCall
                                                      ? position.returns.pop_before_push()
                                                      : position.returns.pop();
  if (!entry) {
    lose(position, FaultCause::kReturnStackEmpty, position.pc, offset);
    return false;
  }
  position.pc = entry->address;
  // An x86 near return stays in the mode that it is in.
  if (rules_.traced != Traced::kDecisions) position.isa = entry->isa;
  position.whereabouts = Whereabouts::kKnown;
  return true;
}

void Walker::follow(Position& position, Outcomes& outcomes, uint64_t offset) {
  const unsigned stride = tuning_.careful ? 1 : Run::kMaxOutcomes;
  while (position.known() && !outcomes.empty()) {
    outcomes.drop(advance(position, outcomes.first(stride), offset));
  }
}

void Walker::follow_to_indirect(Position& position, uint64_t offset) {
  while (position.known()) advance(position, {}, offset);
}

// Takes one run, and returns how many outcomes it used.
unsigned Walker::advance(Position& position, Outcomes outcomes, uint64_t offset) {
  if (tuning_.careful) {
    path_.trace(blocks_, rules_, position.space, position.isa, position.pc, outcomes);
    take_path(position, offset);
    return path_.used;
  }

  const auto tag = static_cast<uint32_t>(mode_tag(position.space, position.isa) | outcomes.word());
  Run* run = runs_.view().find(position.pc, tag);
  if (run == nullptr) run = &remember(position.pc, tag);
  counting() ? take<true>(*run, offset) : take<false>(*run, offset);
  if (rules_.return_stack != 0) push_calls(*run, position.returns, position.isa);
  arrive(position, run->stop, run->next, offset);
  return run->used;
}

bool Walker::run_to(Position& position, uint64_t address, uint64_t offset) {
  const auto contradicted = [&](uint64_t at, const char* detail = nullptr) {
    lose(position, FaultCause::kUntracedBranch, at, offset, detail);
    return false;
  };
  const bool straight = rules_.traced != Traced::kDecisions;
  if (straight && address < position.pc) {
    return contradicted(position.pc,
                        "the image does not match the trace: the next traced address lies behind "
                        "this one, with no branch traced between them");
  }

  // Nothing is reported until the whole way is known to be sound.
  path_.start(position.pc);
  while (path_.next != address && path_.stop == Stop::kKnown) {
    if (path_.ranges.size() == Path::kMaxSilentBlocks && !straight) {
      lose(position, FaultCause::kEndlessWalk, position.pc, offset);
      return false;
    }
    Block block = blocks_.until(position.space, position.isa, path_.next, address);
    const Range& range = block.range;
    if (range.end - range.start > address - range.start) {
      if (position.isa != Isa::kT32) {
        return contradicted(range.last_address(),
                            "the image does not match the trace: a traced address falls inside "
                            "this instruction");
      }
      // A trace unit can give the middle of a 32-bit T32 instruction, which did not complete.
      address = range.last_address();
      continue;
    }
    if (block.end == BlockEnd::kWaypoint && is_branch(range.last) &&
        (straight || range.conditional || is_indirect(range.last))) {
      return contradicted(range.last_address());
    }
    path_.pass(block, true, rules_);
  }
  if (path_.stop > Stop::kNoCode) path_.ranges.clear();
  take_path(position, offset);
  return position.known();
}

bool Walker::pass(Position& position, const Block& block, bool taken, uint64_t offset) {
  path_.start(position.pc);
  path_.pass(block, taken, rules_);
  take_path(position, offset);
  return path_.stop < Stop::kNoCode;
}

void Walker::report(SpaceId space, const Range& range, uint64_t offset) {
  if (counting()) {
    tally_->add_next(space, range, output_->open_branch, weight_);
  } else {
    output_->add(offset, range);
  }
}

void Walker::count_target(const Run& run) {
  if (run.last_size == 0) return;
  const SpaceId space = tag_space(runs_.tag_of(run));
  std::optional<Spot>& branch = output_->open_branch;
  if (branch) tally_->add(*branch, {space, run.address}, weight_);
  branch.reset();
  if (run.stop >= Stop::kAfterJump && run.stop <= Stop::kPop)
    branch = {space, run.next - run.last_size};
}

void Walker::lose(Position& position, FaultCause cause, uint64_t address, uint64_t offset,
                  const char* detail) {
  output_->fault(offset, {cause, true, position.space, address, detail});
  position.forget();
}

void Walker::take_path(Position& position, uint64_t offset) {
  for (const Range& range : path_.ranges) report(position.space, range, offset);
  for (const uint64_t address : path_.calls) position.returns.push({address, position.isa});
  arrive(position, path_.stop, path_.next, offset);
}

void Walker::arrive(Position& position, Stop stop, uint64_t next, uint64_t offset) {
  position.pc = next;
  if (stop <= Stop::kAfterFar) {
    position.whereabouts = static_cast<Whereabouts>(stop);
  } else if (stop == Stop::kPop) {
    jump_to_return(position, offset);
  } else if (stop == Stop::kExchange) {
    position.isa = position.isa == Isa::kT32 ? Isa::kA32 : Isa::kT32;
  } else {
    lose(position, cause_of(stop), next, offset);
  }
}

void Walker::trace_run(uint64_t address, uint32_t tag) {
  if (rules_.traced == Traced::kStretches) {
    return trace_stretch(path_, blocks_, code_, rules_, address, tag);
  }
  if (rules_.traced == Traced::kTakenBranches) {
    return path_.trace_straight(blocks_, rules_, tag_space(tag), tag_isa(tag), address,
                                address + tag_distance(tag));
  }
  path_.trace(blocks_, rules_, tag_space(tag), tag_isa(tag), address, tag_outcomes(tag));
}

Run& Walker::remember(uint64_t address, uint32_t tag) {
  if (Run* run = runs_.find_anywhere(address, tag)) return *run;
  // Each of these can double at the next step, and the blocks have a share too.
  const size_t memory =
      runs_.memory() + paths_.size() * sizeof(Range) + calls_.size() * sizeof(uint64_t);
  if (memory > tuning_.cache_bytes / 2 || runs_.full()) {
    harvest();
    runs_.clear();
    paths_.resize(Output::kSlack);
    calls_.resize(kCallPadding);
  }

  trace_run(address, tag);
  Run run{.address = address,
          .next = path_.next,
          .tag = tag,
          .count = 0,
          .calls = path_.calls.empty() ? 0 : append_padded(calls_, path_.calls, kCallPadding),
          .range_count = static_cast<uint8_t>(path_.ranges.size()),
          .call_count = static_cast<uint8_t>(path_.calls.size()),
          .used = static_cast<uint8_t>(path_.used),
          .stop = path_.stop};
  // Counting keeps no ranges: harvest() works them out again, once.
  if (!counting()) run.path = append_padded(paths_, path_.ranges, Output::kSlack);
  if (counting() && !path_.ranges.empty()) run.last_size = path_.ranges.back().last_size;
  return runs_.insert(run, path_.ranges);
}

void Walker::harvest() {
  if (!counting()) return;
  for (const auto& book : books_) book->harvest();
  for (Run& run : runs_.slots()) {
    if (run.count == 0) continue;
    const uint32_t tag = runs_.tag_of(run);
    trace_run(run.address, tag);
    for (const Range& range : path_.ranges) {
      tally_->add(tag_space(tag), range, static_cast<int32_t>(run.count));
    }
    run.count = 0;
  }
}

}  // namespace unspool
