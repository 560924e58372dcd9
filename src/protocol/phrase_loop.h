// Takes a chunk through scans and phrases for as long as its packets are ordinary.
#pragma once

#include "flow/phrase_book.h"
#include "flow/walker.h"
#include "protocol/chunk.h"
#include "protocol/scan.h"

namespace unspool {

struct PhrasesTaken {
  size_t bytes = 0;
  uint8_t last_symbol = 0;  // 0 if there was none
};

// The position is known, before and after. `targets` is as for PhraseBook::follow(), and its
// `bytes` is set to what the places count from.
template <typename Targets>
PhrasesTaken follow_phrases(const Chunk& chunk, scan::Scan* scan, const Alphabet& alphabet,
                            Position& position, Targets& targets, Walker& walker) {
  // Fewer bytes than this between two unusual packets do not pay for a scan.
  constexpr size_t kWorthScanning = 24;
  // A scan is wasted from the first phrase that cannot be made, so the first ones are short.
  constexpr size_t kFirstWindow = 256;

  PhrasesTaken taken;
  if (chunk.bytes.size() < kWorthScanning + scan::kLongestPacket || chunk.offsets != nullptr)
    return taken;
  PhraseBook& book = walker.phrases(alphabet);
  if (book.rests()) return taken;

  Tape& tape = book.tape();
  const size_t end = chunk.bytes.size() - scan::kLongestPacket;
  for (size_t window = kFirstWindow; taken.bytes < end;
       window = std::min(4 * window, Tape::kMaxBytes)) {
    const Chunk rest = chunk.from(taken.bytes);
    const size_t limit = std::min(window, end - taken.bytes);
    if (rest.offset(limit) - rest.offset(0) > UINT16_MAX) break;
    scan(rest.bytes, limit, tape);

    const bool whole = tape.blocked || taken.bytes + tape.end >= end || tape.size < 8;
    targets.bytes = rest.bytes.data();
    const size_t used = book.follow(
        whole, position, targets, {walker.output(), walker.weight(), {rest.base, rest.distances}});
    if (used != 0) taken.last_symbol = tape.symbols[used - 1];
    taken.bytes += used == tape.size ? tape.end : tape.places[used];
    if (tape.blocked || used + (whole ? 0 : 3) < tape.size) break;
  }
  book.note_progress(taken.bytes >= kWorthScanning);
  return taken;
}

}  // namespace unspool
