#include "flow/phrase_book.h"

#include "flow/tally.h"

namespace unspool {
namespace {

constexpr unsigned kFirstHeadBits = 10;
// A phrase that is not first in its chain costs a mispredicted branch, and heads are small.
constexpr size_t kHeadsPerPhrase = 4;
// In uses of a phrase, which is what the credit counts.
constexpr int64_t kCostOfMaking = 8;
// Phrases that differ only in what they pop share a chain, and a recursive function can have
// thousands. Passing so many of them costs one use.
constexpr int64_t kPassedPerCost = 8;
constexpr int64_t kMostCredit = kCostOfMaking * 16'000;
constexpr size_t kMemoryPerGround = 512;  // about four times what one takes
constexpr size_t kFewestGrounds = 1024;

bool is_taken_indirect(const Range& range) { return range.taken && is_indirect(range.last); }

}  // namespace

PhraseBook::PhraseBook(const CodeMap& code, BlockGraph& blocks, const Rules& rules,
                       const Alphabet& alphabet, size_t max_memory, Tally* tally)
    : blocks_(blocks),
      rules_(rules),
      alphabet_(alphabet),
      max_memory_(max_memory),
      max_grounds_(std::max(max_memory / kMemoryPerGround, kFewestGrounds)),
      tally_(tally),
      grounds_(code),
      credit_(kMostCredit) {
  start_afresh();
}

void PhraseBook::start_afresh() {
  if (store_) harvest();
  if (retired_.expired()) retired_ = store_;
  store_ = std::make_shared<PhraseStore>(max_memory_);
  grounds_.clear();
  maker_.emplace(blocks_, rules_, alphabet_, *store_, grounds_);
  heads_.assign(size_t{1} << kFirstHeadBits, 0);
  shift_ = 64 - kFirstHeadBits;
  phrases_ = 0;
}

uint32_t PhraseBook::find_or_make(const Key& key, const uint64_t* top) {
  if (const uint32_t name = find(key, top)) return name;
  if (full()) return 0;

  const auto symbols = std::bit_cast<std::array<uint8_t, 4>>(key.symbols);
  const Bytes used(symbols.begin(), std::ranges::find(symbols, 0));
  Phrase* phrase = maker_->make(key.address, mode_, used, key.target, top);
  // The hot loop takes a phrase's length from its symbols.
  if (phrase == nullptr ||
      phrase->packets != used.size() - (used.back() == Phrase::kMoreFollow ? 1 : 0))
    return 0;
  phrase->symbols = key.symbols;
  if (tally_ == nullptr) {
    for (const PhraseStep step : phrase->steps())
      phrase->instructions += store_->view().leg(step).range().count;
  }

  const uint32_t name = store_->add(*phrase);
  if (name / 4 >= chains_.size()) chains_.resize(name / 2);
  credit_ -= kCostOfMaking;
  if (++phrases_ * kHeadsPerPhrase > heads_.size()) {
    shift_ -= 1;
    heads_.assign(2 * heads_.size(), 0);
    store_->for_each([this](uint32_t each) { link(each); });
  } else {
    link(name);
  }
  return name;
}

uint32_t PhraseBook::find(const Key& key, const uint64_t* top) {
  uint32_t& head = heads_[key.hash() >> shift_];
  int64_t passed = 0;
  for (uint32_t* from = &head; *from != 0; from = &chain(*from)) {
    const uint32_t name = *from;
    const Phrase& phrase = store_->view().phrase(name);
    if (phrase.address != key.address || phrase.symbols != key.symbols ||
        ((key.symbols & Phrase::kTargetMarks) != 0 && phrase.next != key.target) ||
        !FlatStack::suits(top, phrase) || !grounds_.holds(phrase.ground, mode_)) {
      if (++passed % kPassedPerCost == 0) --credit_;
      continue;
    }
    if (from != &head) {
      *from = chain(name);
      chain(name) = std::exchange(head, name);
    }
    return name;
  }
  return 0;
}

void PhraseBook::link(uint32_t name) {
  const Phrase& phrase = store_->view().phrase(name);
  const Key key{phrase.address, phrase.symbols,
                (phrase.symbols & Phrase::kTargetMarks) != 0 ? phrase.next : 0};
  uint32_t& head = heads_[key.hash() >> shift_];
  chain(name) = std::exchange(head, name);
}

// Up to the next target, as PhraseMaker takes them.
size_t PhraseBook::next_symbols(size_t at, std::array<uint8_t, kLongestWalk + 1>& symbols) const {
  std::memcpy(symbols.data(), &tape_.symbols[at], symbols.size());
  const size_t most = std::min(symbols.size(), tape_.size - at);
  size_t count = 1;
  while (count < most && symbols[count - 1] != Tape::kTarget) ++count;
  // The tape's last packet may have a target that the next tape begins with.
  if (symbols[count - 1] != Tape::kTarget && count > 1) symbols[count - 1] = Phrase::kMoreFollow;
  return count;
}

void PhraseBook::deliver_noted(uint64_t from, const Cursor& cursor, const Delivery& delivery) {
  const std::span<const uint32_t> names(names_.data(), cursor.noted);
  if (names.empty()) return;
  credit_ = std::min(credit_ + std::ssize(names), kMostCredit);
  if (tally_ == nullptr) {
    // While passages keep an earlier store alive, none may keep this one: there are two at most.
    Output& output = delivery.output;
    const bool defers = std::exchange(output.defers, output.defers && retired_.expired());
    if (output.defers) store_->seal();
    output.passages().add(store_, names, {tape_.places.data(), std::min(cursor.at, tape_.size)},
                          delivery.offsets, output);
    output.defers = defers;
    return;
  }
  const PhraseStore::View store = store_->view();
  const auto weight = static_cast<uint32_t>(delivery.weight);
#pragma GCC unroll 4
  for (const uint32_t name : names) store.phrase(name).count += weight;
  count_ends(from, store.phrase(names.back()), delivery);
}

void PhraseBook::deliver(const Phrase& phrase, size_t at, const Delivery& delivery) {
  if (tally_ != nullptr) {
    count(phrase, delivery.weight);
    return count_ends(phrase.address, phrase, delivery);
  }
  std::array<uint64_t, kLongestWalk + 1> offsets;
  for (size_t i = 0; i < phrase.packets; ++i)
    offsets[i] = delivery.offsets.of(tape_.places[at + i]);
  const PhraseStore::View store = store_->view();
  Element* to = delivery.output.extend(phrase.step_count);
  for (const PhraseStep step : phrase.steps()) store.put(step, offsets[packet_of(step)], to++);
}

void PhraseBook::count(const Phrase& phrase, int64_t times) {
  if (leg_counts_.size() < store_->leg_count()) leg_counts_.resize(2 * size_t{store_->leg_count()});
  const std::span<const PhraseStep> steps = phrase.steps();
  for (const PhraseStep step : steps) leg_counts_[leg_of(step)] += times;
  if (!tally_->wants_targets()) return;

  const PhraseStore::View store = store_->view();
  const SpaceId space = tag_space(grounds_.stamps()[phrase.ground]);
  for (size_t i = 0; i < steps.size(); ++i) {
    const Range& range = store.leg(steps[i]).range();
    if (!is_taken_indirect(range)) continue;
    const uint64_t to = i + 1 < steps.size() ? store.leg(steps[i + 1]).range().start : phrase.next;
    tally_->add({space, range.last_address()}, {space, to}, times);
  }
}

// A phrase's count includes the target of its last branch, but the last phrase's may never run.
void PhraseBook::count_ends(uint64_t from, const Phrase& last, const Delivery& delivery) {
  if (!tally_->wants_targets()) return;
  const SpaceId space = tag_space(mode_);
  std::optional<Spot>& branch = delivery.output.open_branch;
  if (branch) tally_->add(*branch, {space, from}, delivery.weight);
  branch.reset();
  const Range& range = store_->view().leg(last.steps().back()).range();
  if (!is_taken_indirect(range)) return;
  branch = {space, range.last_address()};
  tally_->add(*branch, {space, last.next}, -delivery.weight);
}

void PhraseBook::harvest() {
  if (tally_ == nullptr) return;
  const PhraseStore::View store = store_->view();
  store_->for_each([&](uint32_t name) {
    Phrase& phrase = store.phrase(name);
    if (phrase.count != 0) count(phrase, static_cast<int32_t>(std::exchange(phrase.count, 0)));
  });
  std::vector<RangeCount> ranges;
  ranges.reserve(store_->leg_count());
  for (uint32_t leg = 0; leg < leg_counts_.size(); ++leg) {
    if (const int64_t times = std::exchange(leg_counts_[leg], 0))
      ranges.push_back(
          {store.legs[leg].range(), maker_->space_of(leg), static_cast<uint64_t>(times)});
  }
  tally_->add_all(std::move(ranges));
}

}  // namespace unspool
