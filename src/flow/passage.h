// Ranges that are known by their phrases alone, and become elements only when they are read. A
// passage is a thirtieth of the size of its elements, so it crosses from one core to another
// cheaply, and the elements are made in the cache of the core that reads them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "flow/output.h"
#include "flow/phrase.h"

namespace unspool {

// Those of one Output.
class Passages {
 public:
  // Unless `output` defers, the ranges are added to it at once.
  void add(const std::shared_ptr<const PhraseStore>& store, std::span<const uint32_t> phrases,
           std::span<const uint16_t> places, const TapeOffsets& offsets, Output& output);
  void clear();

  [[nodiscard]] bool empty() const { return passages_.empty(); }
  [[nodiscard]] size_t bytes() const { return 4 * phrases_.size() + 2 * distances_.size(); }
  [[nodiscard]] uint64_t instructions() const;

  // For a reader that needs no elements: visit(elements before it, store, names of its phrases).
  template <typename Visit>
  void for_each(Visit visit) const {
    size_t first = 0;
    for (const Passage& passage : passages_) {
      visit(passage.elements_before, passage.store,
            std::span(phrases_).subspan(first, passage.phrases_end - first));
      first = passage.phrases_end;
    }
  }

 private:
  friend class Unfolder;

  struct Passage {
    std::shared_ptr<const PhraseStore> store;
    size_t elements_before;  // in the Output
    size_t phrases_end;
    uint64_t base;
  };
  struct Place {
    size_t phrase = 0;
    size_t packet = 0;
  };

  // Adds some of the passage's ranges, from `place` on, to `into`.
  void unfold(const Passage& passage, Place& place, Output& into) const;

  std::vector<Passage> passages_;
  std::vector<uint32_t> phrases_;
  std::vector<uint16_t> distances_;  // of each packet from its passage's base
};

// Hands out an Output's elements and its passages' ranges, in order, a few hundred at a time.
class Unfolder {
 public:
  // The Output must not change until next() has given nothing.
  void start(const Output& output, uint32_t source);
  // Never an empty batch. It is valid until the next call.
  std::optional<Batch> next();

 private:
  const Output* output_ = nullptr;
  Batch whole_;
  size_t element_ = 0;
  size_t passage_ = 0;
  Passages::Place place_;
  Output buffer_;
};

}  // namespace unspool
