#include "flow/phrase.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/pages.h"

namespace unspool {
namespace {

constexpr size_t kMostNewLegs = 2 * (size_t{Phrase::kMaxSteps} + 2);
constexpr size_t kSmallPages = 512 << 10;

}  // namespace

PhraseStore::PhraseStore(size_t bytes)
    : word_capacity_(std::clamp<size_t>(bytes / 2 / 8, 2 * Phrase::kMaxWords, 1U << 30)),
      leg_capacity_(
          std::clamp<size_t>(bytes / 2 / sizeof(Element), 2 * kMostNewLegs, leg_of(UINT32_MAX))),
      words_(std::static_pointer_cast<uint64_t>(
          allocate_pages((word_capacity_ + kSlackWords) * 8, kSmallPages))),
      legs_(std::static_pointer_cast<Element>(
          allocate_pages(leg_capacity_ * sizeof(Element), 2 * kSmallPages))) {}

bool PhraseStore::full() const {
  return used_words_ + Phrase::kMaxWords + kSlackWords > word_capacity_ ||
         used_legs_ + kMostNewLegs > leg_capacity_;
}

uint32_t PhraseStore::add(const Phrase& phrase) {
  std::memcpy(words_.get() + used_words_, &phrase, phrase.words() * sizeof(uint64_t));
  return std::exchange(used_words_, used_words_ + phrase.words());
}

// The slack becomes a phrase of no packets, which for_each() passes over.
void PhraseStore::seal() {
  if (sealed_words_ == used_words_) return;
  view().phrase(used_words_).pop_count = kSlackWords - sizeof(Phrase) / 8;
  sealed_words_ = used_words_ += kSlackWords;
}

void PhraseStore::add_legs(Range range) {
  for (const bool taken : {false, true}) {
    range.taken = taken;
    std::construct_at(legs_.get() + used_legs_++, 0, range);
  }
}

}  // namespace unspool
