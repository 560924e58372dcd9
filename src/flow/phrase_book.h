// The fast path of the protocols that are scanned onto a Tape. A Run covers part of a packet, and
// ends at each return. A Phrase covers a dozen ranges or so for one look-up, and after an address
// that look-up does not wait for the one before.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "flow/flat_stack.h"
#include "flow/passage.h"
#include "flow/phrase_maker.h"
#include "flow/run_table.h"

namespace unspool {

class Tally;

// Where the ranges of a tape go.
struct Delivery {
  Output& output;
  int weight;  // when counting
  TapeOffsets offsets;
};

// The phrases that one thread remembers.
class PhraseBook {
 public:
  // Counts into `tally` if there is one, and lists otherwise.
  PhraseBook(const CodeMap& code, BlockGraph& blocks, const Rules& rules, const Alphabet& alphabet,
             size_t max_memory, Tally* tally);

  [[nodiscard]] const Alphabet& alphabet() const { return alphabet_; }
  // For a scan to fill.
  [[nodiscard]] Tape& tape() { return tape_; }

  // Follows the tape from a known position to another, and returns how many symbols that took. If
  // the tape is not `whole`, more symbols follow, and its last few may be left for then.
  //
  // `targets.read(place, address)` decodes an address, and is false if it is not an ordinary one.
  // `targets.accept(address)` says that it has been used.
  template <typename Targets>
  size_t follow(bool whole, Position& position, Targets& targets, const Delivery& delivery) {
    if (full()) start_afresh();
    uint64_t* top = stack_.load(position.returns, rules_.return_stack, position.isa);
    if (top == nullptr) return 0;

    const size_t size = whole ? tape_.size : tape_.size - std::min<size_t>(tape_.size, 3);
    mode_ = mode_tag(position.space, position.isa);
    Cursor cursor{0, position.pc, top, names_.data()};
    if (credit_ > 0) {
      remember(size, cursor, targets);
      deliver_noted(position.pc, cursor, delivery);
    } else {
      walk(size, cursor, targets, delivery);
    }
    position.pc = cursor.pc;
    stack_.store(cursor.top, position.returns, position.isa);
    return std::min(cursor.at, tape_.size);
  }

  // Moves the phrases' counts to the tally. Due before one can have been taken 2^31 times.
  void harvest();

  // Trace that keeps leaving the fast path is scanned less and less often.
  [[nodiscard]] bool rests() { return rest_ != 0 && rest_-- != 0; }
  void note_progress(bool good) {
    // Unusual packets come in clusters, so a few failures in a row mean nothing.
    failures_ = good ? 0 : std::min(failures_ + 1, 64U);
    rest_ = failures_ > 8 ? failures_ : 0;
  }

 private:
  static constexpr size_t kLongestWalk = 24;  // packets
  // While walking, so that phrases are tried again now and then.
  static constexpr size_t kSymbolsPerCredit = 16;

  struct Key {
    uint64_t address;
    uint32_t symbols;
    uint64_t target;  // 0 unless they end in one

    // Separate products, so that only one waits for the previous phrase's `next`.
    [[nodiscard]] uint64_t hash() const {
      return (address + (uint64_t{symbols} << 32)) * 0x9e3779b97f4a7c15 +
             target * 0xd6e8feb86659fd93;
    }
  };
  struct Cursor {
    size_t at;  // on the tape
    uint64_t pc;
    uint64_t* top;    // of `stack_`
    uint32_t* noted;  // in `names_`
  };

  template <typename Targets>
  void remember(size_t size, Cursor& cursor, Targets& targets) {
    for (Key key; rules_.return_stack != 0 ? look_up<true>(size, cursor, targets, key)
                                           : look_up<false>(size, cursor, targets, key);) {
      const uint32_t name = find_or_make(key, cursor.top);
      if (name == 0) return;
      const Phrase& phrase = store_->view().phrase(name);
      if (advance(phrase, cursor)) targets.accept(key.target);
      *cursor.noted++ = name;
    }
  }

  // Where branches are random or code runs only once, a phrase is not used again. It is then
  // quicker to make each, as long as it can be, and to forget it.
  template <typename Targets>
  void walk(size_t size, Cursor& cursor, Targets& targets, const Delivery& delivery) {
    while (cursor.at < size && !full()) {
      std::array<uint8_t, kLongestWalk + 1> symbols;
      const size_t count = next_symbols(cursor.at, symbols);
      uint64_t target = 0;
      if (symbols[count - 1] == Tape::kTarget &&
          !targets.read(tape_.places[cursor.at + count - 1], target)) {
        break;
      }
      const Phrase* phrase =
          maker_->make(cursor.pc, mode_, {symbols.data(), count}, target, cursor.top);
      if (phrase == nullptr) break;
      deliver(*phrase, cursor.at, delivery);
      if (advance(*phrase, cursor)) targets.accept(target);
    }
    credit_ += static_cast<int64_t>(cursor.at / kSymbolsPerCredit) + 1;
  }

  // True if the phrase ends in a target.
  bool advance(const Phrase& phrase, Cursor& cursor) {
    cursor.at += phrase.packets;
    cursor.pc = phrase.next;
    cursor.top = stack_.apply(cursor.top, phrase);
    return tape_.symbols[cursor.at - 1] == Tape::kTarget;
  }

  // The hot loop. It stops at the first phrase that is not at the head of its chain, and is then
  // true: with no call in it, all that it needs stays in registers. Packets with and without a
  // target have a copy of the look-up each, so that only one branch tells them apart.
  template <bool kReturnStack, typename Targets>
  [[gnu::noinline]] bool look_up(size_t size, Cursor& cursor, Targets& caller_targets,
                                 Key& missed) {
    const PhraseStore::View store = store_->view();
    const uint32_t* const heads = heads_.data();
    const uint32_t* const stamps = grounds_.stamps();
    const unsigned shift = shift_;
    const uint32_t mode = mode_;
    Targets targets = caller_targets;
    Cursor now = cursor;

    const auto take = [&](const Key& key, bool has_target)
                          __attribute__((always_inline)) -> const Phrase* {
      const uint32_t name = heads[key.hash() >> shift];
      const Phrase& phrase = store.phrase(name);
      if (phrase.address != key.address || phrase.symbols != key.symbols ||
          stamps[phrase.ground] != mode || (has_target && phrase.next != key.target) ||
          (kReturnStack && !FlatStack::suits(now.top, phrase))) [[unlikely]] {
        missed = key;
        return nullptr;
      }
      if constexpr (kReturnStack) now.top = stack_.apply(now.top, phrase);
      *now.noted++ = name;
      return &phrase;
    };

    bool stuck = false;
    while (now.at < size) {
      const auto word = load<uint32_t>(&tape_.symbols[now.at]);
      if (const uint32_t marks = word & Phrase::kTargetMarks) {
        const size_t last = now.at + static_cast<unsigned>(std::countr_zero(marks)) / 8;
        uint64_t target = 0;
        if (!targets.read(tape_.places[last], target)) [[unlikely]] {
          stuck = true;
          break;
        }
        if (!take({now.pc, word & (marks ^ (marks - 1)), target}, true)) break;
        targets.accept(target);
        now.pc = target;
        now.at = last + 1;
      } else {
        const uint32_t symbols = std::min(word, (word & 0xff'ffff) | Phrase::kMoreFollow << 24);
        const Phrase* phrase = take({now.pc, symbols, 0}, false);
        if (phrase == nullptr) break;
        now.pc = phrase->next;
        now.at += 3;
      }
    }
    caller_targets = targets;
    cursor = now;
    return now.at < size && !stuck;
  }

  // Among many small mappings, grounds can outgrow all else.
  [[nodiscard]] bool full() const { return store_->full() || grounds_.size() > max_grounds_; }
  // 0 if there can be none.
  uint32_t find_or_make(const Key& key, const uint64_t* top);
  uint32_t find(const Key& key, const uint64_t* top);
  void link(uint32_t name);
  // The next phrase with the same hash. Phrases are more than four words apart.
  uint32_t& chain(uint32_t name) { return chains_[name / 4]; }
  size_t next_symbols(size_t at, std::array<uint8_t, kLongestWalk + 1>& symbols) const;
  void deliver_noted(uint64_t from, const Cursor& cursor, const Delivery& delivery);
  void deliver(const Phrase& phrase, size_t at, const Delivery& delivery);
  void count(const Phrase& phrase, int64_t times);
  void count_ends(uint64_t from, const Phrase& last, const Delivery& delivery);
  void start_afresh();

  BlockGraph& blocks_;
  Rules rules_;
  const Alphabet& alphabet_;
  size_t max_memory_;
  size_t max_grounds_;
  Tally* tally_;

  Grounds grounds_;
  std::shared_ptr<PhraseStore> store_;  // passages that are yet to be listed share it
  std::weak_ptr<PhraseStore> retired_;  // an earlier one, for as long as they do
  std::optional<PhraseMaker> maker_;
  std::vector<uint32_t> heads_;   // of the chains, by hash; the latest used comes first
  std::vector<uint32_t> chains_;  // not in the phrases, which the reading thread may be listing
  unsigned shift_ = 0;
  size_t phrases_ = 0;

  Tape tape_;
  FlatStack stack_;
  uint32_t mode_ = 0;
  std::array<uint32_t, Tape::kMaxBytes> names_;  // of the phrases that the last follow() took
  std::vector<int64_t> leg_counts_;
  int64_t credit_;  // what phrases have saved, less what they cost to make
  unsigned failures_ = 0;
  unsigned rest_ = 0;
};

}  // namespace unspool
