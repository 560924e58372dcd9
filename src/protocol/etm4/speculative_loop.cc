// A trace unit that speculates sends each element twice over: once to be queued, and once as part
// of a commit. This loop does for the common packets what decoder.cc would, but it parses them
// where they are queued, tells their types apart once, and takes committed atoms straight to their
// runs.
#include "protocol/coresight/take_run.h"
#include "protocol/etm4/decoder.h"

namespace unspool::etm4 {
namespace {

constexpr uint8_t kCommitHeader = 0x2d;

// Leaves in `atoms` whatever needs more than a remembered run.
template <bool kCounting>
void take_runs(Outcomes& atoms, uint64_t offset, Flow& flow, Walker& walker) {
  Position& position = flow.position();
  if (!flow.plain()) return;
  const uint32_t mode = mode_tag(position.space, position.isa);
  while (!atoms.empty() && position.known()) {
    const Run* run = coresight::take_run<kCounting, Stop::kAfterReturn>(
        walker.runs(), mode, position.pc, position.whereabouts, atoms, offset, walker);
    if (run == nullptr) [[unlikely]]
      return;
    flow.walked() = true;
    if (run->call_count != 0) walker.push_calls(*run, position.returns, position.isa);
  }
}

}  // namespace

template <bool kCounting>
[[gnu::flatten]] size_t Decoder::speculative_loop(const Chunk& chunk, size_t at, Walker& walker) {
  const auto resolved = [&](const Packet& packet) {
    if (packet.type == Type::kAtoms) {
      Outcomes atoms = packet.atoms;
      take_runs<kCounting>(atoms, packet.offset, flow_, walker);
      if (atoms == packet.atoms) return flow_.apply(packet, walker);
      if (!atoms.empty()) flow_.follow(atoms, packet.offset, walker);
    } else if (packet.type != Type::kCycleCount || flow_.wants_time() || !flow_.plain()) {
      flow_.apply(packet, walker);
    }
  };

  const uint32_t limit = config_->max_speculation;
  AddressHistory& history = parser_.history();
  while (at + kHotReach < chunk.bytes.size() && !speculation_.full()) {
    const uint8_t header = chunk.bytes[at];
    const auto payload = load<uint64_t>(&chunk.bytes[at + 1]);
    const auto queue = [&](Type type, unsigned size, uint32_t p0_elements) -> Packet& {
      Packet& packet = speculation_.add(p0_elements);
      packet.offset = chunk.offset(at);
      packet.type = type;
      packet.header = header;
      packet.size = static_cast<uint8_t>(size);
      at += size;
      return packet;
    };

    if (header >= kFirstAtomHeader) {
      const Outcomes atoms = atoms_of(header);
      queue(Type::kAtoms, 1, atoms.size()).atoms = atoms;
      if (speculation_.depth() > limit) speculation_.commit(speculation_.depth() - limit, resolved);
    } else if (header >> 4 == 0x9) {
      const AddressForm& form = kAddressForms[history.aarch32][header & 0xf][bit(payload, 7)];
      if (!form.valid) break;
      history.push(form.apply(history.latest[form.earlier], payload));
      Packet& packet = queue(Type::kAddress, 1 + form.size, 0);
      packet.address = history.latest[0];
      packet.has_address = true;
      if (speculation_.depth() == 0) speculation_.commit(0, resolved);
    } else {
      // Commits come alone or with a cycle count.
      if (header != kCommitHeader && (header < 0x0c || header > 0x1f)) break;
      Packet packet{.offset = chunk.offset(at)};
      if (!parser_.parse(chunk.bytes.subspan(at), packet) || !packet.valid() ||
          packet.commit > speculation_.depth()) {
        break;
      }
      at += packet.size;
      speculation_.commit(packet.commit, resolved);
      if (packet.type == Type::kCommit) continue;
      speculation_.empty() ? resolved(packet) : speculation_.push(packet);
    }
  }
  return at;
}

size_t Decoder::run_speculative_loop(const Chunk& chunk, size_t from, Walker& walker) {
  return walker.counting() ? speculative_loop<true>(chunk, from, walker)
                           : speculative_loop<false>(chunk, from, walker);
}

}  // namespace unspool::etm4
