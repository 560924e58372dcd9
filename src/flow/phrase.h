#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "flow/tape.h"
#include "unspool/element.h"

namespace unspool {

// One range of a Phrase: its leg, and which of the phrase's packets gave it.
using PhraseStep = uint32_t;
inline constexpr unsigned kPacketBits = 10;
constexpr PhraseStep make_step(uint32_t leg, unsigned packet) {
  return leg << kPacketBits | packet;
}
constexpr uint32_t leg_of(PhraseStep step) { return step >> kPacketBits; }
constexpr uint32_t packet_of(PhraseStep step) { return step & ((1U << kPacketBits) - 1); }

// What up to three packets of outcomes, and perhaps an address after them, do from one place.
// Unlike a Run it goes on through returns. It holds only while the return stack has the addresses
// that it pops, so those are checked at each use. Its lists follow it in memory.
struct Phrase {
  static constexpr unsigned kMaxSteps = 255;
  static constexpr size_t kMaxWords = 8 + 2 * size_t{kMaxSteps};
  static constexpr uint32_t kMoreFollow = 1;
  static constexpr uint32_t kTargetMarks = 0x0101'0101U * Tape::kTarget;
  // Stands for the return stack's being empty, as the last that is popped and the first pushed.
  static constexpr uint64_t kBottom = ~uint64_t{0};

  uint64_t address;
  uint64_t next;
  uint32_t symbols;  // as on the Tape, with kMoreFollow after them if the next one is of outcomes
  uint32_t ground;
  union {
    uint32_t count;         // when counting: how often it ran, modulo 2^32
    uint32_t instructions;  // when listing
  };
  uint8_t packets;
  uint8_t step_count;
  uint8_t pop_count;
  uint8_t push_count;
  uint8_t peak;  // the most by which the stack grew on the way

  [[nodiscard]] const uint64_t* pops() const { return reinterpret_cast<const uint64_t*>(this + 1); }
  [[nodiscard]] const uint64_t* pushes() const { return pops() + pop_count; }
  [[nodiscard]] std::span<const PhraseStep> steps() const {
    return {reinterpret_cast<const PhraseStep*>(pushes() + push_count), step_count};
  }
  // With its lists.
  [[nodiscard]] uint32_t words() const {
    return sizeof(Phrase) / 8 + pop_count + push_count + (step_count + 1U) / 2;
  }
};

// Phrases and their legs. What is added never moves and, when listing, never changes, so the
// reading thread can list what is sealed while the thread that owns it adds more. Pages are touched
// only as they fill.
class PhraseStore {
 public:
  // Lists are read in fixed amounts, this far past their ends.
  static constexpr size_t kSlackWords = 8;

  // All that reading needs, small enough for a hot loop to keep in registers.
  struct View {
    uint64_t* words;
    const Element* legs;

    // A phrase is named by the index of its first word. The one named 0 matches no packets.
    [[nodiscard]] Phrase& phrase(uint32_t name) const {
      return *reinterpret_cast<Phrase*>(words + name);
    }
    // A leg is a block with one outcome of its last instruction, as an element at offset 0.
    [[nodiscard]] const Element& leg(PhraseStep step) const { return legs[leg_of(step)]; }
    // Copies it, at an offset. Constructing an element would make five stores, and this makes two.
    void put(PhraseStep step, uint64_t offset, Element* to) const {
      using Half [[gnu::vector_size(16)]] = uint64_t;
      Half halves[2];
      std::memcpy(halves, &leg(step), sizeof halves);
      halves[0] |= Half{offset, 0};
      std::memcpy(static_cast<void*>(to), halves, sizeof halves);
    }
  };

  explicit PhraseStore(size_t bytes);

  [[nodiscard]] View view() const { return {words_.get(), legs_.get()}; }
  [[nodiscard]] uint32_t leg_count() const { return used_legs_; }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (uint32_t name = kFirstName; name < used_words_; name += view().phrase(name).words()) {
      if (view().phrase(name).packets != 0) visit(name);
    }
  }

  // Whether the longest phrase, of new blocks alone, might not fit.
  [[nodiscard]] bool full() const;
  // Copies it with its lists, and returns its name.
  uint32_t add(const Phrase& phrase);
  // Leaves the slack after the latest phrase unused, so that another thread may read it.
  void seal();
  // Adds the leg that falls through, and after it the one that is taken.
  void add_legs(Range range);

 private:
  static constexpr uint32_t kFirstName = sizeof(Phrase) / 8;

  size_t word_capacity_;
  size_t leg_capacity_;
  std::shared_ptr<uint64_t> words_;
  std::shared_ptr<Element> legs_;
  uint32_t used_words_ = kFirstName;
  uint32_t sealed_words_ = kFirstName;
  uint32_t used_legs_ = 0;
};

}  // namespace unspool
