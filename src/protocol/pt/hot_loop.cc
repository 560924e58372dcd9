// Short TNT, TIP, CYC, MTC and PAD are nearly all of a trace, and here they go straight from bytes
// to phrases or, where none fits, to remembered runs. Whatever else happens is left to the other
// files.
#include "flow/interleave.h"
#include "protocol/phrase_loop.h"
#include "protocol/pt/decoder.h"
#include "protocol/pt/scan.h"

namespace unspool::pt {
namespace {

// The longest of those packets, which is read without a check on its length.
constexpr size_t kMargin = 9;

// A CYC of one or two bytes. Which is anyone's guess, so that is not branched on.
uint64_t short_cyc(const uint8_t* at) {
  return at[0] >> 3 | (uint64_t{bit(at[0], 2)} * (at[1] >> 1) << 5);
}

inline void tick(Clock& clock, const uint8_t* packet, const Config& config) {
  is_cyc(*packet) ? clock.cyc(short_cyc(packet)) : clock.mtc(packet[1], config);
}

struct Tips {
  uint64_t last_ip;
  const uint8_t* bytes = nullptr;

  bool read(size_t place, uint64_t& ip) const {
    ip = expand_ip(bytes[place] >> 5, load<uint64_t>(bytes + place + 1), last_ip);
    return true;
  }
  void accept(uint64_t ip) { last_ip = ip; }
};

}  // namespace

bool FlowDecoder::is_steady() const {
  return position_.known() && !options_.careful && events_.empty() && !interruption_ && !asleep_ &&
         past_anchor_ == 0 && !context_stale_ && position_.isa == next_isa_ && !placement_expired();
}

[[gnu::always_inline]] inline void FlowDecoder::on_short_timing(const uint8_t* packet,
                                                                const At& at) {
  tick(clock_, packet, *config_);
  report_tick(is_cyc(*packet), short_cyc(packet), at);
}

size_t FlowDecoder::take_phrases(const Chunk& chunk, Walker& walker) {
  Tips tips{reader_.parser.last_ip};
  const size_t done =
      follow_phrases(chunk, choose_scan(false), kAlphabet, position_, tips, walker).bytes;
  reader_.parser.last_ip = tips.last_ip;
  return done;
}

// Timing packets and branches do not depend on each other, so a window's are scanned and followed
// apart. The clock goes ahead, to see how long the same thread runs.
size_t FlowDecoder::take_phrases_in_time(const Chunk& chunk, Walker& walker) {
  if (chunk.distances != nullptr || chunk.offsets != nullptr) return 0;
  Output& output = walker.output();
  Tape timing;
  size_t done = 0;
  for (size_t window = 256; chunk.bytes.size() - done > kMargin; window = Tape::kMaxBytes) {
    const Chunk rest = chunk.from(done);
    choose_scan(true)(rest.bytes, std::min(window, rest.bytes.size() - kMargin), timing);
    // Merging so many elements would cost more than phrases save.
    if (options_.time && 6 * timing.size > timing.end) break;
    const auto packet = [&](size_t index) { return &rest.bytes[timing.places[index]]; };
    const auto expired = [&](const Clock& clock) { return capture_time(clock) >= placed_until_; };

    Clock ahead = clock_;
    size_t end = timing.end;
    if (!options_.time || placed_until_ != UINT64_MAX) {
      for (size_t index = 0; index < timing.size; ++index) tick(ahead, packet(index), *config_);
    }
    // The clock never falls between two TSCs, so only then need each packet be looked at.
    if (expired(ahead)) {
      ahead = clock_;
      for (size_t index = 0; index < timing.size && !expired(ahead); ++index) {
        tick(ahead, packet(index), *config_);
        end = timing.places[index];
      }
    }

    Chunk part = rest;
    part.bytes = rest.bytes.first(std::min(rest.bytes.size(), end + kMargin));
    const size_t first = output.size();
    const bool defers = std::exchange(output.defers, output.defers && !options_.time);
    const size_t taken = take_phrases(part, walker);
    output.defers = defers;
    done += taken;

    if (taken == timing.end && !options_.time) {
      clock_ = ahead;
      if (timing.size != 0) now_ = capture_time(clock_);
    } else {
      const size_t middle = output.size();
      for (size_t index = 0; index < timing.size && timing.places[index] < taken; ++index)
        on_short_timing(packet(index), {walker, rest.base + timing.places[index]});
      interleave(output, first, middle);
    }
    if (taken != timing.end || timing.blocked) break;
  }
  return done;
}

size_t FlowDecoder::run_hot_loop(const Chunk& chunk, Walker& walker) {
  const size_t done =
      keeps_time_ ? take_phrases_in_time(chunk, walker) : take_phrases(chunk, walker);
  if (placement_expired()) return done;
  const Chunk rest = chunk.from(done);
  if (rest.bytes.size() <= kMargin) return done;
  if (walker.counting())
    return done +
           (keeps_time_ ? hot_loop<true, true>(rest, walker) : hot_loop<true, false>(rest, walker));
  return done +
         (keeps_time_ ? hot_loop<false, true>(rest, walker) : hot_loop<false, false>(rest, walker));
}

// For the packets that phrases left. The decoder's state is copied into locals, which the stores to
// the output cannot alias, and goes back on each way out. A template, so that neither counting nor
// time is tested for at each packet.
template <bool kCounting, bool kTimed>
size_t FlowDecoder::hot_loop(const Chunk& chunk, Walker& walker) {
  const uint8_t* const begin = chunk.bytes.data();
  const uint8_t* const end = begin + chunk.bytes.size() - kMargin;
  const uint64_t base = chunk.base;
  const Isa isa = position_.isa;
  const uint32_t mode = mode_tag(position_.space, isa);
  ReturnStack& returns = position_.returns;
  RunTable::View runs = walker.runs();
  uint64_t pc = position_.pc;
  uint64_t last_ip = reader_.parser.last_ip;

  const auto find = [&](uint32_t outcomes) -> Run& {
    if (Run* run = runs.find(pc, mode | outcomes)) [[likely]]
      return *run;
    Run& run = walker.remember(pc, mode | outcomes);
    runs = walker.runs();
    return run;
  };
  const auto take = [&](Run& run, uint64_t offset) {
    walker.take<kCounting>(run, offset);
    walker.push_calls(run, returns, isa);
  };

  const uint8_t* at = begin;
  while (at < end) {
    const uint8_t header = *at;
    const uint64_t offset = base + static_cast<uint64_t>(at - begin);
    if (is_cyc(header) || header == kMtcHeader) {
      const bool two_bytes = header == kMtcHeader || bit(header, 2);
      if (is_cyc(header) && two_bytes && bit(at[1], 0)) [[unlikely]]
        break;
      if constexpr (kTimed) on_short_timing(at, {walker, offset});
      at += two_bytes ? 2 : 1;
      if (kTimed && placement_expired()) break;
    } else if (is_short_tnt(header)) {
      ++at;
      uint32_t word = kAlphabet[header >> 1];
      do {
        Run& run = find(word);
        if (run.stop == Stop::kKnown) [[likely]] {
          take(run, offset);
          pc = run.next;
        } else if (run.stop == Stop::kPop && (run.call_count != 0 || returns.size() != 0)) {
          take(run, offset);
          pc = returns.pop()->address;
        } else {
          position_.pc = pc;
          reader_.parser.last_ip = last_ip;
          outcomes_ = Outcomes::from_word(word);
          follow_outcomes({walker, offset});
          return static_cast<size_t>(at - begin);
        }
        word >>= run.used;
      } while (word != Outcomes().word());
    } else if (is_tip(header) && kIpSize[header >> 5] != 0) {
      Run& run = find(Outcomes().word());
      if (run.stop == Stop::kKnown || run.stop > Stop::kAfterFar) [[unlikely]]
        break;
      take(run, offset);
      if (run.stop == Stop::kAfterReturn) returns.pop();
      pc = last_ip = expand_ip(header >> 5, load<uint64_t>(at + 1), last_ip);
      at += 1 + kIpSize[header >> 5];
    } else if (header == 0) {
      ++at;
    } else {
      break;
    }
  }
  position_.pc = pc;
  reader_.parser.last_ip = last_ip;
  return static_cast<size_t>(at - begin);
}

}  // namespace unspool::pt
