// Short TNT, TIP, CYC, MTC and PAD are nearly all of a trace, and here they go straight from bytes
// to phrases or, where time is wanted or no phrase fits, to remembered runs. Whatever else happens
// is left to the other files.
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

size_t FlowDecoder::take_phrases(const Chunk& chunk, Walker& walker) {
  Tips tips{reader_.parser.last_ip};
  const size_t done =
      follow_phrases(chunk, choose_scan(false), kAlphabet, position_, tips, walker).bytes;
  reader_.parser.last_ip = tips.last_ip;
  return done;
}

// Where time is kept only to know which thread is running. The clock goes ahead over a window's
// timing packets, and the phrases follow as far as the thread is still the same.
size_t FlowDecoder::take_phrases_in_time(const Chunk& chunk, Walker& walker) {
  Tape timing;
  size_t done = 0;
  for (size_t window = 256; chunk.bytes.size() - done > kMargin && !placement_expired();
       window = Tape::kMaxBytes) {
    const Chunk rest = chunk.from(done);
    choose_scan(true)(rest.bytes, std::min(window, rest.bytes.size() - kMargin), timing);
    const auto tick = [&](size_t index) {
      const uint8_t* at = &rest.bytes[timing.places[index]];
      is_cyc(*at) ? clock_.cyc(short_cyc(at)) : clock_.mtc(at[1], *config_);
    };
    const auto tick_until = [&](size_t end) {
      size_t ticks = 0;
      for (; ticks < timing.size && timing.places[ticks] < end; ++ticks) tick(ticks);
      if (ticks != 0) report_time(false, false, {walker, 0});
    };

    const auto before = std::pair(clock_, now_);
    size_t end = timing.end;
    tick_until(end);
    // The clock never falls between two TSCs, so only then need each packet be looked at.
    if (placement_expired()) {
      std::tie(clock_, now_) = before;
      for (size_t index = 0; !placement_expired(); ++index) {
        tick(index);
        report_time(false, false, {walker, 0});
        end = timing.places[index];
      }
    }

    const Chunk part{rest.bytes.first(std::min(rest.bytes.size(), end + kMargin)), rest.base,
                     rest.distances, rest.offsets};
    const size_t taken = take_phrases(part, walker);
    done += taken;
    if (taken == timing.end && !timing.blocked) continue;
    std::tie(clock_, now_) = before;
    tick_until(taken);
    break;
  }
  return done;
}

size_t FlowDecoder::run_hot_loop(const Chunk& chunk, Walker& walker) {
  const size_t done = options_.time ? 0
                      : keeps_time_ ? take_phrases_in_time(chunk, walker)
                                    : take_phrases(chunk, walker);
  if (placement_expired()) return done;
  const Chunk rest = chunk.from(done);
  if (rest.bytes.size() <= kMargin) return done;
  if (walker.counting())
    return done +
           (keeps_time_ ? hot_loop<true, true>(rest, walker) : hot_loop<true, false>(rest, walker));
  return done +
         (keeps_time_ ? hot_loop<false, true>(rest, walker) : hot_loop<false, false>(rest, walker));
}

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
    if (is_cyc(header)) {
      const unsigned more = bit(header, 2);
      if ((more & at[1]) != 0) [[unlikely]]
        break;
      const uint64_t cycles = short_cyc(at);
      at += 1 + more;
      if constexpr (kTimed) {
        on_cyc(cycles, {walker, offset});
        if (placement_expired()) break;
      }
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
    } else if (header == kMtcHeader) {
      [[maybe_unused]] const Packet mtc{.value = at[1], .type = PacketType::kMtc};
      at += 2;
      if constexpr (kTimed) {
        on_timing(mtc, false, {walker, offset});
        if (placement_expired()) break;
      }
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
