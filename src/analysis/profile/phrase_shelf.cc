#include "analysis/profile/phrase_shelf.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/calls/call_stack.h"
#include "code/code_map.h"

namespace unspool::profile {

PhraseShelf::PhraseShelf(const Capture& capture, Functions& functions, bool counting)
    : capture_(capture), functions_(functions), counting_(counting) {
  for (const SourceInfo& source : capture.sources()) spaces_.push_back(source.space);
}

void PhraseShelf::add(const Batch& batch) {
  lookups_left_ -= std::ssize(batch.elements);
  counting_ &= lookups_left_ > 0;
  SpaceId& space = spaces_[batch.source];
  for (const Element& element : batch.elements) {
    if (element.kind() == ElementKind::kContext) space = element.context().space;
    if (counting_ && element.kind() == ElementKind::kRange) tally_.add(space, element.range(), 1);
  }
}

std::span<const PhraseShelf::Step> PhraseShelf::add(uint32_t source, const Store& store,
                                                    std::span<const uint32_t> names) {
  Book& book = book_of(store);
  const SpaceId space = spaces_[source];
  uncleared_ += names.size();
  lookups_left_ += std::ssize(names) / 2;
  if (steps_.size() < names.size()) steps_.resize(names.size());
  Step* step = steps_.data();
  for (const uint32_t name : names) {
    const size_t index = name / kLeastWords;
    if (index >= book.known.size() || book.known[index].space != space) [[unlikely]]
      learn(book, name, space);
    Known& known = book.known[index];
    ++known.count;
    *step++ = known.step;
  }
  return {steps_.data(), step};
}

std::span<const Element> PhraseShelf::unabridged(const Store& store, uint32_t name) {
  const PhraseStore::View view = store->view();
  scratch_.clear();
  for (const PhraseStep step : view.phrase(name).steps()) scratch_.push_back(view.leg(step));
  return scratch_;
}

PhraseShelf::Book& PhraseShelf::book_of(const Store& store) {
  const auto found = std::ranges::find(books_, store, &Book::store);
  if (found != books_.end()) return *found;
  std::erase_if(books_, [this](const Book& book) {
    const bool done_with = book.store.use_count() == 1;
    if (done_with) harvest(book);
    return done_with;
  });
  return books_.emplace_back(Book{store});
}

[[gnu::noinline]] void PhraseShelf::learn(Book& book, uint32_t name, SpaceId space) {
  const size_t index = name / kLeastWords;
  if (index >= book.known.size()) book.known.resize(index + index / 2 + 1);
  Known& known = book.known[index];
  if (known.space == kNoSpace) {
    book.names.push_back(name);
  } else if (counting_) {
    for (const Element& element : unabridged(book.store, name))
      tally_.add(known.space, element.range(), known.count);
  }
  known = {{gist_of(book.store, name, space), book.store->view().phrase(name).instructions}, space};
}

uint32_t PhraseShelf::gist_of(const Store& store, uint32_t name, SpaceId space) {
  unabridged(store, name);
  const bool settled =
      CallStack::abridge(scratch_, store->view().phrase(name).next, functions_, space);
  uint64_t hash = 0;
  for (const Element& element : scratch_) {
    const Range& range = element.range();
    hash = (std::rotl(hash, 23) ^ range.start ^ range.end << 20 ^ uint64_t{range.count} << 44) *
           0x9e3779b97f4a7c15;
  }
  const auto [entry, is_new] = by_hash_.try_emplace(hash);
  if (!is_new && settles(entry->second) == settled &&
      std::ranges::equal(ranges(entry->second), scratch_,
                         [](const Element& a, const Element& b) { return a.range() == b.range(); }))
    return entry->second;
  gists_.push_back(
      {static_cast<uint32_t>(ranges_.size()), static_cast<uint16_t>(scratch_.size()), settled});
  ranges_.insert(ranges_.end(), scratch_.begin(), scratch_.end());
  return entry->second = static_cast<uint32_t>(gists_.size() - 1);
}

void PhraseShelf::harvest(const Book& book) {
  if (!counting_) return;
  const PhraseStore::View view = book.store->view();
  std::vector<RangeCount> counts;
  std::vector<uint32_t> latest;  // by leg: its place in `counts`, from 1
  for (const uint32_t name : book.names) {
    const Known& known = book.known[name / kLeastWords];
    for (const PhraseStep step : view.phrase(name).steps()) {
      if (leg_of(step) >= latest.size()) latest.resize(2 * size_t{leg_of(step)} + 1);
      uint32_t& place = latest[leg_of(step)];
      if (place == 0 || counts[place - 1].space != known.space) {
        counts.push_back({view.leg(step).range(), known.space, 0});
        place = static_cast<uint32_t>(counts.size());
      }
      counts[place - 1].count += known.count;
    }
  }
  tally_.add_all(std::move(counts));
}

void PhraseShelf::clear() {
  for (const Book& book : books_) harvest(book);
  books_.clear();
  gists_.clear();
  ranges_.clear();
  by_hash_.clear();
  uncleared_ = 0;
}

Counts PhraseShelf::counts() && {
  clear();
  return counting_ ? std::move(tally_).counts(CodeMap::of(capture_.code())) : Counts();
}

}  // namespace unspool::profile
