#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/calls/functions.h"
#include "flow/phrase.h"
#include "flow/tally.h"
#include "unspool/capture.h"

namespace unspool::profile {

// Keeps the gist of each phrase that a pass lists: its ranges as CallStack::abridge leaves them.
// Phrases that a stack cannot tell apart share one, whichever thread decoded them. It can count
// what ran as well, which saves reading the trace again.
class PhraseShelf {
 public:
  using Store = std::shared_ptr<const PhraseStore>;
  struct Step {
    uint32_t gist;
    uint32_t instructions;
  };

  PhraseShelf(const Capture& capture, Functions& functions, bool counting);

  // Elements that came as no phrase.
  void add(const Batch& batch);
  // A passage. This and the next two give what is valid until either of the first two is called.
  std::span<const Step> add(uint32_t source, const Store& store, std::span<const uint32_t> names);
  std::span<const Element> unabridged(const Store& store, uint32_t name);
  [[nodiscard]] std::span<const Element> ranges(uint32_t gist) const {
    return std::span(ranges_).subspan(gists_[gist].first, gists_[gist].size);
  }
  [[nodiscard]] bool settles(uint32_t gist) const { return gists_[gist].settles; }

  // It is then due to be cleared, before it takes too much memory or a count overflows.
  [[nodiscard]] bool full() const { return ranges_.size() > 1 << 19 || uncleared_ > 1U << 31; }
  // Forgets the gists, and keeps the counts.
  void clear();
  // No ranges if it was not counting, or if too few came in phrases for that to pay.
  [[nodiscard]] Counts counts() &&;

 private:
  static constexpr SpaceId kNoSpace = UINT32_MAX;
  // No phrase is shorter, so a name over this is unique.
  static constexpr uint32_t kLeastWords = sizeof(Phrase) / 8 + 1;

  struct Gist {
    uint32_t first;  // in `ranges_`
    uint16_t size;
    bool settles;
  };
  struct Known {
    Step step{};
    SpaceId space = kNoSpace;  // the latest that it ran in
    uint32_t count = 0;        // there
  };
  struct Book {
    Store store;
    std::vector<Known> known;  // by name
    std::vector<uint32_t> names;
  };

  Book& book_of(const Store& store);
  void learn(Book& book, uint32_t name, SpaceId space);
  uint32_t gist_of(const Store& store, uint32_t name, SpaceId space);
  void harvest(const Book& book);

  const Capture& capture_;
  Functions& functions_;
  bool counting_;
  std::vector<SpaceId> spaces_;  // by source
  std::vector<Book> books_;
  std::vector<Gist> gists_;
  std::vector<Element> ranges_;
  absl::flat_hash_map<uint64_t, uint32_t> by_hash_;
  uint64_t uncleared_ = 0;          // phrases
  int64_t lookups_left_ = 1 << 18;  // for ranges that are counted one by one
  unspool::Tally tally_;
  std::vector<Step> steps_;
  std::vector<Element> scratch_;
};

}  // namespace unspool::profile
