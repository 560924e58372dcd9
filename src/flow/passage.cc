#include "flow/passage.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace unspool {
namespace {

// They stay in the nearest cache, with room for the reader's own data.
constexpr size_t kBatchElements = 384;
// A phrase's steps are copied so many at a time, however few it has.
constexpr size_t kStride = 16;
typedef PhraseStep Four __attribute__((vector_size(16)));
constexpr size_t kAhead = 8;  // phrases
static_assert(kStride * sizeof(PhraseStep) <= PhraseStore::kSlackWords * 8);
static_assert(2 * kBatchElements + 4 < 1U << kPacketBits,
              "a phrase has at most two packets a step");

}  // namespace

void Passages::add(const std::shared_ptr<const PhraseStore>& store,
                   std::span<const uint32_t> phrases, std::span<const uint16_t> places,
                   const TapeOffsets& offsets, Output& output) {
  const Place before{phrases_.size(), distances_.size()};
  phrases_.insert(phrases_.end(), phrases.begin(), phrases.end());
  distances_.insert(distances_.end(), places.begin(), places.end());
  if (const uint32_t* distances = offsets.distances) {
    const uint32_t first = distances[0];
    for (uint16_t& place : std::span(distances_).last(places.size()))
      place = static_cast<uint16_t>(distances[place] - first);
  }
  passages_.push_back({store, output.size(), phrases_.size(), offsets.of(0)});
  if (output.defers) return;
  for (Place place = before; place.phrase < phrases_.size();)
    unfold(passages_.back(), place, output);
  passages_.pop_back();
  phrases_.resize(before.phrase);
  distances_.resize(before.packet);
}

void Passages::clear() {
  passages_.clear();
  phrases_.clear();
  distances_.clear();
}

uint64_t Passages::instructions() const {
  uint64_t sum = 0;
  size_t next = 0;
  for (const Passage& passage : passages_) {
    const PhraseStore::View store = passage.store->view();
    for (; next < passage.phrases_end; ++next) sum += store.phrase(phrases_[next]).instructions;
  }
  return sum;
}

// Two loops and not one inside the other: where a phrase ends is then no branch to mispredict.
void Passages::unfold(const Passage& passage, Place& place, Output& into) const {
  const PhraseStore::View store = passage.store->view();
  std::array<PhraseStep, kBatchElements + Phrase::kMaxSteps + kStride> steps;
  size_t count = 0;
  uint32_t packets = 0;
  size_t next = place.phrase;
  for (; next < passage.phrases_end && count < kBatchElements; ++next) {
    const Phrase& phrase = store.phrase(phrases_[next]);
    __builtin_prefetch(
        &store.phrase(phrases_[std::min(next + kAhead, passage.phrases_end - 1)]).packets);
    const PhraseStep* from = phrase.steps().data();
    for (size_t done = 0;; done += kStride) {
#pragma GCC unroll 4
      for (size_t i = done; i < done + kStride; i += 4) {
        const Four four = load<Four>(reinterpret_cast<const uint8_t*>(from + i)) + packets;
        std::memcpy(&steps[count + i], &four, sizeof four);
      }
      if (done + kStride >= phrase.step_count) break;
    }
    count += phrase.step_count;
    packets += phrase.packets;
  }

  const uint16_t* const distances = distances_.data() + place.packet;
  const uint64_t base = passage.base;
  Element* to = into.extend(count);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i)
    store.put(steps[i], base + distances[packet_of(steps[i])], to + i);
  place = {next, place.packet + packets};
}

void Unfolder::start(const Output& output, uint32_t source) {
  output_ = &output;
  whole_ = output.batch(source);
  element_ = passage_ = 0;
  place_ = {};
}

std::optional<Batch> Unfolder::next() {
  if (output_ == nullptr) return std::nullopt;
  const Passages& passages = output_->passages();
  Batch batch = whole_;
  buffer_.clear();
  while (buffer_.size() < kBatchElements / 2) {
    const bool last = passage_ == passages.passages_.size();
    const size_t end = last ? whole_.elements.size() : passages.passages_[passage_].elements_before;
    const std::span<const Element> plain = whole_.elements.subspan(element_, end - element_);
    if (plain.size() >= kBatchElements / 2) {
      if (buffer_.size() != 0) break;
      element_ = end;
      batch.elements = plain;
      return batch;
    }
    std::ranges::copy(plain, buffer_.extend(plain.size()));
    element_ = end;
    if (last) {
      output_ = nullptr;
      break;
    }
    passages.unfold(passages.passages_[passage_], place_, buffer_);
    if (place_.phrase == passages.passages_[passage_].phrases_end) ++passage_;
  }
  if (buffer_.size() == 0) return std::nullopt;
  batch.elements = buffer_.batch(0).elements;
  return batch;
}

}  // namespace unspool
