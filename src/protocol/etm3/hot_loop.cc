// Nearly all of a trace is P-headers and short branch packets. A P-header that more atoms follow,
// with only cycles and such a branch between, cannot be cancelled, and needs no closer look.
#include "protocol/coresight/take_run.h"
#include "protocol/etm3/cursor.h"
#include "protocol/etm3/cycle_loop.h"
#include "protocol/etm3/flow.h"

namespace unspool::etm3 {
namespace {

constexpr uint64_t kNoAtoms = Outcomes().word();
constexpr size_t kLongestShortAddress = 4;

// Follows as many of `atoms` as remembered runs cover with nothing unusual.
template <bool kCounting>
[[gnu::always_inline]] inline void take_runs(RunTable::View runs, Position& position,
                                             Outcomes& atoms, uint64_t offset, Walker& walker) {
  const uint32_t mode = mode_tag(position.space, position.isa);
  while (position.known() &&
         coresight::take_run<kCounting, Stop::kAfterFar>(
             runs, mode, position.pc, position.whereabouts, atoms, offset, walker) != nullptr) {
    if (atoms.empty()) return;
  }
}

}  // namespace

// The position is known, and a branch packet has no more to do than to give an address.
bool Flow::flows_plainly(const Walker& walker) const {
  return core_.position.known() && !skipping_ && !exiting_ && !walker.output().open_gap &&
         core_.position.isa == core_.addresses.isa();
}

// With kTimed it goes only until the flow is plain, which hurry_with_cycles() is quicker at.
template <bool kCounting, bool kTimed>
size_t Flow::hurry_through(const Chunk& chunk, size_t index, Walker& walker) {
  const auto& headers = kPHeaders[config().cycle_accurate];
  const Bytes bytes = chunk.bytes;
  const auto after_stall = [&](size_t at) {
    while (at < bytes.size() && headers[bytes[at]].atoms == kNoAtoms) ++at;
    return at;
  };
  const auto report_stall = [&](size_t from, size_t to) {
    for (; kTimed && from < to; ++from)
      core_.count_cycles(headers[bytes[from]].cycles, false, chunk.offset(from), walker.output());
    return to;
  };
  const auto has_atoms = [&](size_t at) {
    return at < bytes.size() && headers[bytes[at]].atoms > kNoAtoms;
  };

  index = report_stall(index, after_stall(index));
  if (!has_atoms(index)) return index;
  for (RunTable::View runs = walker.runs();;) {
    if (kTimed && flows_plainly(walker)) return index;
    const size_t branch = after_stall(index + 1);
    if (branch + kLongestShortAddress > bytes.size()) return index;
    size_t after_branch = branch;
    size_t next = branch;
    BranchAddress address;
    if (bit(bytes[branch], 0)) {
      Cursor in(config(), bytes.subspan(branch, kLongestShortAddress));
      const Cursor::After after =
          in.short_address(in.byte(), config().alternative_branches, address);
      if (after != Cursor::After::kNothing) return index;
      after_branch += in.used();
      next = after_stall(after_branch);
    }
    if (!has_atoms(next)) return index;

    const PHeader& header = headers[bytes[index]];
    const uint64_t offset = chunk.offset(index);
    if constexpr (kTimed) {
      follow_singly(header, false, chunk, offset, walker);
      report_stall(index + 1, branch);
    } else {
      Outcomes atoms = Outcomes::from_word(header.atoms);
      take_runs<kCounting>(runs, core_.position, atoms, offset, walker);
      if (!atoms.empty()) [[unlikely]] {
        follow(atoms, offset, walker);
        runs = walker.runs();
      }
    }

    if (after_branch != branch) {
      core_.addresses.update(address);
      if (core_.position.known()) core_.expect_latest_address(chunk.offset(branch), walker);
      jump(chunk.offset(branch), walker);
      report_stall(after_branch, next);
    }
    index = next;
  }
}

size_t Flow::hurry(const Chunk& chunk, size_t index, Walker& walker) {
  if (!core_.synced() || cancelled_ || needs_single_steps()) return index;
  if (!counts_cycles()) {
    index = walker.counting() ? hurry_through<true, false>(chunk, index, walker)
                              : hurry_through<false, false>(chunk, index, walker);
  } else if (!walker.counting()) {
    if (!flows_plainly(walker)) index = hurry_through<false, true>(chunk, index, walker);
    if (flows_plainly(walker)) index = hurry_with_cycles(chunk, index, core_, walker);
  }
  if (index < chunk.bytes.size() &&
      kPHeaders[config().cycle_accurate][chunk.bytes[index]].atoms > kNoAtoms)
    branched_ = false;
  return index;
}

}  // namespace unspool::etm3
