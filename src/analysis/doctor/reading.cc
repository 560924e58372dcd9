#include "analysis/doctor/reading.h"

#include <algorithm>
#include <cmath>

#include "engine/feed.h"

namespace unspool::doctor {
namespace {

// Scores are in packets followed. A wrong guess gets through about ten before it is found out.
constexpr uint64_t kContradictionCost = 32;
constexpr uint64_t kBadPacketCost = 16;
constexpr uint64_t kOddityCost = 4;
constexpr uint64_t kLostBytesPerPoint = 4;

// Sums a decoder's output into a Reading.
class Scorer {
 public:
  Scorer(const CodeMap& code, Reading& reading) : code_(code), reading_(reading) {}

  // Wrong code can make thousands of ranges of each byte.
  [[nodiscard]] bool has_had_enough() const { return ranges_ > (8 << 20); }

  void add(const Output& output) {
    for (const Element& element : output.batch(0).elements) {
      if (element.kind() == ElementKind::kRange) add(element.range(), element.offset());
      if (element.kind() == ElementKind::kFault) add(element.fault());
      if (element.kind() == ElementKind::kExceptionReturn) reported_return_ = true;
    }
    for (const Gap& gap : output.gaps()) {
      const FaultCause cause = gap.fault.cause;
      if (cause == FaultCause::kNoSync || cause == FaultCause::kBadPacket ||
          cause == FaultCause::kUnsupported)
        reading_.lost += gap.end - gap.begin;
    }
  }

  void finish() {
    mix(next_);
    // Of two guesses that give the same instructions, this tells the one that gives all the rest.
    if (ran_return_ && !reported_return_) ++reading_.signs.oddities;
  }

 private:
  void mix(uint64_t value) { reading_.path = (reading_.path ^ value) * 0x9e3779b97f4a7c15 + 1; }

  void add(const Range& range, uint64_t offset) {
    ++ranges_;
    if (range.sample) return;
    reading_.followed += offset != offset_ ? 1 : 0;
    offset_ = offset;
    // Protocols end their ranges at different instructions, so only the jumps count.
    if (range.start != next_) {
      mix(next_);
      mix(range.start);
    }
    next_ = range.end;
    reading_.path += range.count;
    // On x86 that kind is any far return.
    ran_return_ |=
        range.taken && range.last == InstructionKind::kExceptionReturn && range.isa <= Isa::kT32;
  }

  void add(const Fault& fault) {
    switch (fault.cause) {
      case FaultCause::kNoCode:
        return mix(fault.address);
      case FaultCause::kBadPacket:
      case FaultCause::kUnsupported:
        ++reading_.bad_packets;
        return;
      case FaultCause::kUnknownAddress:
      case FaultCause::kReturnStackEmpty:
        // Where there is code, that may be to blame.
        ++(fault.has_address && !code_.bytes(fault.space, fault.address).empty()
               ? reading_.contradictions
               : reading_.signs.oddities);
        return;
      default:
        reading_.contradictions += is_mismatch(fault.cause) ? 1 : 0;
    }
  }

  const CodeMap& code_;
  Reading& reading_;
  uint64_t ranges_ = 0;
  uint64_t offset_ = UINT64_MAX;
  uint64_t next_ = 0;
  bool ran_return_ = false;
  bool reported_return_ = false;
};

}  // namespace

// The code can only speak for a guess: against a wrong image, the right one is contradicted most.
int64_t Reading::score() const {
  const uint64_t gain = followed - std::min(followed, kContradictionCost * contradictions);
  const uint64_t cost =
      kBadPacketCost * bad_packets + kOddityCost * signs.oddities + lost / kLostBytesPerPoint;
  return static_cast<int64_t>(gain) - static_cast<int64_t>(cost);
}

bool Reading::beats(const Reading& other) const {
  if ((signs.likeness == Likeness::kNone) != (other.signs.likeness == Likeness::kNone))
    return signs.likeness != Likeness::kNone;
  // What one bad packet loses is luck too: a guess that hides it but finds others explains nothing.
  if (other.confirmed_by_code() && bad_packets > other.bad_packets &&
      contradictions >= other.contradictions && 8 * other.followed >= 7 * followed)
    return false;
  const auto scatter = [](uint64_t count, uint64_t cost) {
    return static_cast<int64_t>(std::sqrt(static_cast<double>(count)) * static_cast<double>(cost));
  };
  const bool code_counts = followed > kContradictionCost * contradictions;
  const int64_t luck = (code_counts ? scatter(contradictions, kContradictionCost) : 0) +
                       scatter(bad_packets, kBadPacketCost) +
                       scatter(std::min(signs.oddities, other.signs.oddities), kOddityCost);
  if (std::abs(score() - other.score()) > luck) return score() > other.score();
  // With two settings wrong, putting one right shows only in how often the code is contradicted.
  constexpr uint64_t kFewestContradictions = 16;
  return other.contradictions >= kFewestContradictions &&
         2 * contradictions < other.contradictions && followed > other.followed;
}

bool Reading::confirmed_by_code() const {
  constexpr uint64_t kFewestPackets = 32;
  return followed >= kFewestPackets + 2 * kContradictionCost * contradictions;
}

Walker& Judge::walker(const Rules& rules) {
  const auto found = std::ranges::find(walkers_, rules, &Walker::rules);
  if (found != walkers_.end()) return **found;
  walkers_.push_back(
      std::make_unique<Walker>(code_, rules, Tuning{.cache_bytes = 32 << 20}, nullptr));
  walkers_.back()->direct(output_, 1);
  return *walkers_.back();
}

Batch Judge::list(const Protocol& protocol, std::span<const Bytes> excerpts) {
  Walker& lister = walker(protocol.rules());
  output_.clear();
  for (const Bytes bytes : excerpts) {
    Feed feed(protocol.decoder({.time = false, .packets = true}));
    feed.push({bytes}, lister);
    feed.finish(lister);
  }
  return output_.batch(0);
}

Reading Judge::read(const Protocol& protocol, const Guesswork& guesswork,
                    std::span<const Bytes> excerpts) {
  constexpr size_t kPushBytes = 256;
  Reading reading;
  // Listing is the slower of the two passes, and its signs show early.
  std::vector<Bytes> starts;
  size_t left = 32 << 10;
  for (const Bytes bytes : excerpts) {
    starts.push_back(bytes.first(std::min(bytes.size(), left)));
    left -= starts.back().size();
  }
  const Batch packets = list(protocol, starts);
  reading.packets = packets.elements.size();
  reading.signs = guesswork.signs(packets);
  if (reading.signs.likeness == Likeness::kNone) return reading;

  Walker& follower = walker(protocol.rules());
  Scorer scorer(code_, reading);
  for (const Bytes bytes : excerpts) {
    Feed feed(protocol.decoder({.time = false}));
    for (size_t at = 0; at < bytes.size() && !scorer.has_had_enough(); at += kPushBytes) {
      output_.clear();
      feed.push({bytes.subspan(at, std::min(kPushBytes, bytes.size() - at)), at}, follower);
      scorer.add(output_);
    }
    output_.clear();
    feed.finish(follower);
    scorer.add(output_);
    reading.bytes += bytes.size();
  }
  scorer.finish();
  return reading;
}

}  // namespace unspool::doctor
