#include "protocol/etm4/hot_loop.h"

#include "protocol/coresight/take_run.h"
#include "protocol/etm4/scan.h"
#include "protocol/phrase_loop.h"

namespace unspool::etm4 {
namespace {

// Address packets in one instruction set.
struct Addresses {
  const AddressForms* forms;
  std::array<Address, 3> latest;
  uint64_t thumb;
  const uint8_t* bytes = nullptr;

  bool read(size_t place, uint64_t& target) const {
    const auto payload = load<uint64_t>(bytes + place + 1);
    const AddressForm& form = (*forms)[bytes[place] & 0xf][bit(payload, 7)];
    const Address address = form.apply(latest[form.earlier], payload);
    target = without_isa(address);
    return (address & 1) == thumb;
  }
  void accept(uint64_t target) { latest = {target | thumb, latest[0], latest[1]}; }
};

// Returns how many bytes it consumed.
size_t take_phrases(const Chunk& chunk, Parser& parser, Flow& flow, Walker& walker) {
  Position& position = flow.position();
  AddressHistory& history = parser.history();
  Addresses addresses{&kAddressForms[history.aarch32], history.latest, position.isa == Isa::kT32};
  const PhrasesTaken taken = follow_phrases(chunk, choose_scan(!flow.wants_time()), kAlphabet,
                                            position, addresses, walker);
  history.latest = addresses.latest;
  if (taken.last_symbol != 0) flow.walked() = taken.last_symbol != Tape::kTarget;
  return taken.bytes;
}

// Where the loop stopped: after an atom packet, if some of its atoms are `left`.
struct Exit {
  size_t next;
  Outcomes left;
};

// For the packets that phrases left. The instruction set and the address space stay the same
// throughout. The state is copied into locals, which the stores to the output cannot alias, and a
// run that is not remembered ends the loop, so that the table's view never goes stale inside it.
template <bool kCounting, bool kReturnStack>
Exit run(const Chunk& chunk, size_t from, Parser& parser, Flow& flow, Walker& walker) {
  const uint8_t* const bytes = chunk.bytes.data();
  const uint8_t* const end = bytes + chunk.bytes.size() - kHotReach;
  const uint8_t* at = bytes + from;
  const auto offset = [&] { return chunk.offset(static_cast<size_t>(at - bytes)); };

  Position& position = flow.position();
  const Isa isa = position.isa;
  const uint32_t mode = mode_tag(position.space, isa);
  const RunTable::View runs = walker.runs();
  uint64_t pc = position.pc;
  auto stop = static_cast<Stop>(position.whereabouts);
  bool walked = flow.walked();

  AddressHistory& history = parser.history();
  const AddressForms& forms = kAddressForms[history.aarch32];
  const uint64_t thumb = isa == Isa::kT32;
  auto [newest, older, oldest] = history.latest;

  // A return that matched the trace unit's stack has no address: the next atom shows that.
  const auto returned = [&] {
    if (!kReturnStack || stop == Stop::kAfterCall) return false;
    const std::optional<ReturnStack::Entry> entry = position.returns.pop();
    if (!entry) return false;
    if (entry->isa != isa) {
      position.returns.push(*entry);
      return false;
    }
    pc = entry->address;
    stop = Stop::kKnown;
    return true;
  };

  Outcomes atoms;
  while (at < end) {
    const uint8_t header = *at;
    if (header >= kFirstAtomHeader) [[likely]] {
      atoms = atoms_of(header);
      const uint64_t where = kCounting ? 0 : offset();
      ++at;
      walked = true;
      do {
        if (stop != Stop::kKnown && !returned()) [[unlikely]]
          break;
        const Run* run = coresight::take_run<kCounting, Stop::kAfterReturn>(runs, mode, pc, stop,
                                                                            atoms, where, walker);
        if (run == nullptr) [[unlikely]]
          break;
        if constexpr (kReturnStack) walker.push_calls(*run, position.returns, isa);
      } while (!atoms.empty());
      if (!atoms.empty()) [[unlikely]]
        break;
    } else if (header >> 4 == 0x9) {
      const auto payload = load<uint64_t>(at + 1);
      const AddressForm& form = forms[header & 0xf][bit(payload, 7)];
      const Address earlier = form.earlier == 0 ? newest : form.earlier == 1 ? older : oldest;
      const Address address = form.apply(earlier, payload);
      const bool contradicts = stop == Stop::kKnown && pc != without_isa(address);
      if (!form.valid || (address & 1) != thumb || contradicts) [[unlikely]]
        break;
      oldest = older;
      older = newest;
      newest = address;
      pc = without_isa(address);
      walked = false;
      stop = Stop::kKnown;
      at += 1 + form.size;
    } else if (header >> 4 == 0x1 || header >> 1 == 0x6) {  // cycle counts, formats 3 and 2
      const bool one_byte = header >= 0x10;
      if (flow.wants_time()) {
        const uint32_t cycles = parser.cycle_threshold() + (one_byte ? header & 3 : at[1] & 0xf);
        walker.output().add(offset(),
                            Time{.cycles = cycles, .kind = TimeKind::kCycles, .has_cycles = true});
      }
      at += one_byte ? 1 : 2;
    } else {
      break;
    }
  }

  position.pc = pc;
  position.whereabouts = static_cast<Whereabouts>(stop);
  flow.walked() = walked;
  history.latest = {newest, older, oldest};
  return {static_cast<size_t>(at - bytes), atoms};
}

}  // namespace

size_t run_hot_loop(const Config& config, const Chunk& chunk, size_t from, Parser& parser,
                    Flow& flow, Walker& walker) {
  // Phrases start from a known place, which the next packet or so will give.
  if (!flow.position().known() || !flow.in_step_with_context() || chunk.bytes.size() <= kHotReach)
    return from;
  from += take_phrases(chunk.from(from), parser, flow, walker);
  constexpr std::array kLoops = {run<false, false>, run<false, true>, run<true, false>,
                                 run<true, true>};
  const auto loop = kLoops[2 * walker.counting() + config.return_stack];
  for (;;) {
    const Exit exit = loop(chunk, from, parser, flow, walker);
    from = exit.next;
    if (exit.left.empty()) return from;
    // Mostly a run that is not remembered yet.
    flow.follow(exit.left, chunk.offset(from - 1), walker);
    if (!flow.plain() || !flow.in_step_with_context()) return from;
  }
}

}  // namespace unspool::etm4
