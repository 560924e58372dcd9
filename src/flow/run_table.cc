#include "flow/run_table.h"

#include <algorithm>

#include "base/pages.h"

namespace unspool {
namespace {

constexpr unsigned kFirstBits = 9;
constexpr size_t kHugePage = size_t{2} << 20;
// Probes run on past the last home slot, and do not wrap. The very last slot stays free.
constexpr size_t kOverhang = 64;

}  // namespace

Run* RunTable::find_anywhere(uint64_t address, uint32_t tag) {
  for (Run* run = view_.home(address, tag); run->tag != 0; ++run) {
    if (run->address == address && with_space(run->tag ^ tag, 0) == 0 &&
        grounds_.holds(tag_space(run->tag), tag_mode(tag))) {
      return run;
    }
  }
  return nullptr;
}

Run& RunTable::insert(const Run& traced, std::span<const Range> ranges) {
  Run run = traced;
  // A fault can come of what a space lacks.
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  for (const Range& range : run.stop < Stop::kNoCode ? ranges : std::span<const Range>()) {
    start = std::min(start, range.start);
    end = std::max(end, range.end > range.start ? range.end : UINT64_MAX);
  }
  uint32_t ground = start < end ? grounds_.of(tag_mode(run.tag), start, end) : Grounds::kNone;
  if (ground == Grounds::kNone) ground = grounds_.only(tag_mode(run.tag));
  view_.stamps_ = grounds_.stamps();
  run.tag = with_space(run.tag, ground);

  // Every process can meet the same missing code, and all those runs have one home. A run without
  // ranges has nothing to be counted, so it can give way to the next.
  if (ranges.empty()) {
    for (Run* rival = view_.home(run.address, traced.tag); rival->tag != 0; ++rival) {
      if (rival->address == run.address && with_space(rival->tag ^ run.tag, 0) == 0 &&
          rival->range_count == 0) {
        return *rival = run;
      }
    }
  }
  return place(run);
}

Run& RunTable::place(const Run& run) {
  // A run away from its home slot costs a mispredicted branch each time, so the table is kept
  // nearly empty for as long as that is cheap.
  const size_t sparseness = memory() < 8 * kHugePage ? 4 : 2;
  Run* slot = view_.home(run.address, run.tag);
  while (slot->tag != 0) ++slot;
  if (used_ * sparseness < slot_count_ && slot != &slots().back()) {
    ++used_;
    return *slot = run;
  }

  const std::shared_ptr<void> old_memory = memory_;
  const std::span<const Run> old = slots();
  allocate(64 - view_.shift_ + (memory() < kHugePage / 2 ? 2 : 1));
  for (const Run& kept : old) {
    if (kept.tag != 0) place(kept);
  }
  return place(run);
}

void RunTable::clear() {
  allocate(kFirstBits);
  grounds_.clear();
  view_.stamps_ = grounds_.stamps();
}

void RunTable::allocate(unsigned bits) {
  const size_t count = (size_t{1} << bits) + kOverhang;
  memory_ = allocate_pages(count * sizeof(Run), 0);
  view_.slots_ = static_cast<Run*>(memory_.get());
  view_.shift_ = 64 - bits;
  slot_count_ = count;
  used_ = 0;
}

}  // namespace unspool
