#include "encoders/etm3_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.h"

namespace unspool::test {
namespace {

constexpr size_t kPtmReturnStack = 15;
constexpr unsigned kEtm3Irq = 14;

// How many groups of seven bits hold all that differs.
unsigned groups(uint64_t difference) {
  return std::max(1U, (static_cast<unsigned>(std::bit_width(difference)) + 6) / 7);
}

unsigned value_size_code(uint64_t value) {
  return value == 0 ? 0 : value <= 0xff ? 1 : value <= 0xffff ? 2 : 3;
}

}  // namespace

void Etm3FamilyWriter::put_little_endian(uint64_t value, unsigned size) {
  for (unsigned i = 0; i < size; ++i) put(value >> (8 * i));
}

void Etm3FamilyWriter::put_continued(uint64_t value, unsigned count, unsigned most) {
  count = std::min(count, most);
  for (unsigned i = 1; i < count; ++i, value >>= 7) put(value | 0x80);
  put(count == most ? value : value & 0x7f);
}

void Etm3FamilyWriter::put_async() {
  bytes_.insert(bytes_.end(), {0, 0, 0, 0, 0, 0x80});
  last_time_.reset();
}

void Etm3FamilyWriter::put_sync_address(ArmPlace place) {
  put_little_endian(place.address | (place.isa == Isa::kT32 ? 1 : 0), 4);
  last_ = place;
}

void Etm3FamilyWriter::put_address(ArmPlace place, bool information) {
  const bool alternative = options_.ptm || options_.alternative_branches;
  const unsigned shift = place.isa == Isa::kT32 ? 1 : 2;
  const uint64_t value = place.address >> shift;
  const auto changed = static_cast<unsigned>(std::bit_width(value ^ last_.address >> shift));
  unsigned count = information ? 2 : 1;
  while (count < 5 && changed > (count == 1 ? 6 : 7 * count - (alternative ? 2 : 1))) ++count;
  if (place.isa != last_.isa || (information && !alternative)) count = 5;
  last_ = place;

  const unsigned flag = information ? 0x40 : 0;
  put(1 | bits(value, 5, 0) << 1 | (count > 1 ? 0x80 : 0));
  for (unsigned i = 1; i < count; ++i) {
    const uint64_t rest = value >> (7 * i - 1);
    if (i == 4) {
      put(rest | 0x20 >> shift | flag);
    } else if (i + 1 < count) {
      put(rest | 0x80);
    } else {
      put(alternative ? (rest & 0x3f) | flag : rest & 0x7f);
    }
  }
}

void Etm3FamilyWriter::put_timestamp(uint64_t time) {
  put(0x42);
  put_continued(time, last_time_ ? groups(time ^ *last_time_) : 9, 9);
  last_time_ = time;
}

void Etm3Writer::sync(ArmPlace next, bool periodic) {
  flush_atoms();
  put_async();
  put(0x08);
  put(periodic ? 0x01 : 0x21);
  put_sync_address(next);
  data_address_.reset();
}

void Etm3Writer::run(const ArmStep& step, uint32_t cycles, std::span<const Data> accesses) {
  atom(step.taken, cycles);
  if (options_.data && !accesses.empty()) {
    flush_atoms();
    flush_miss();
    const bool miss = options_.misses && ++data_instructions_ % 3 == 0 && accesses.size() == 1;
    for (const Data& access : accesses) put_access(access, &access == accesses.data(), miss);
  }
  if (!step.taken) return;
  if (is_indirect(step.kind) || step.next_isa != step.isa ||
      (options_.broadcast && is_branch(step.kind))) {
    flush_atoms();
    if (step.exception_return) put(0x76);
    if (step.next != ArmStep::kTailChain) put_address({step.next, step.next_isa}, false);
  }
}

void Etm3Writer::exception(const ArmStep& step) {
  const bool cancel =
      options_.cancels && ++exceptions_ % 2 == 0 && step.address != ArmStep::kTailChain;
  if (cancel) atom(true, 1);
  flush_atoms();
  unsigned number = kEtm3Irq;
  if (options_.m_profile)
    number = step.interrupt == 0 ? 8 : step.interrupt + (step.interrupt < 8 ? 0 : 16);
  put_address({step.next, step.next_isa}, true);
  put((number & 0xf) << 1 | (cancel ? 0x20 : 0) | (number > 0xf ? 0x80 : 0));
  if (number > 0xf) put(number >> 4);
}

void Etm3Writer::timestamp(uint64_t time) {
  flush_atoms();
  put_timestamp(time);
}

std::vector<uint8_t> Etm3Writer::finish() {
  flush_atoms();
  flush_miss();
  return std::move(bytes_);
}

void Etm3Writer::atom(bool passed, uint32_t cycles) {
  if (options_.cycle_accurate && cycles > 1) {
    flush_atoms();
    for (uint32_t stall = cycles - 1; stall != 0;) {
      const uint32_t some = std::min(stall, 8U);
      put(0xa0 | (some - 1) << 2);
      stall -= some;
    }
  }
  if (!passed) {
    put(0xc0 | std::exchange(executed_, 0) << 2);
  } else if (++executed_ == (options_.cycle_accurate ? 7 : 15)) {
    flush_atoms();
  }
}

void Etm3Writer::flush_atoms() {
  if (executed_ != 0) put(0x80 | std::exchange(executed_, 0) << 2);
}

void Etm3Writer::put_access(const Data& access, bool first, bool miss) {
  if (miss) {
    put(0x74);
    put_data_address(access.address);
    missed_value_ = access.value;
  } else if (!access.has_value) {
    put(first ? 0x7a : 0x6a);
    if (first) put_data_address(access.address);
  } else {
    put_value(first ? 0x22 : 0x02, first ? std::optional(access.address) : std::nullopt,
              access.value);
  }
}

void Etm3Writer::put_value(unsigned header, std::optional<uint64_t> address, uint64_t value) {
  const unsigned code = value_size_code(value);
  put(header | code << 2);
  if (address) put_data_address(*address);
  put_little_endian(value, code == 3 ? 4 : code);
}

void Etm3Writer::put_data_address(uint64_t address) {
  put_continued(address, data_address_ ? groups(address ^ *data_address_) : 5, 5);
  data_address_ = address;
}

void Etm3Writer::flush_miss() {
  if (missed_value_) put_value(0x20, std::nullopt, *missed_value_);
  missed_value_.reset();
}

void PtmWriter::sync(ArmPlace next, bool periodic) {
  flush_atoms();
  put_async();
  put(0x08);
  put_sync_address(next);
  put(periodic ? 0x01 : 0x21);
  if (!periodic) put_cycles();
  returns_.clear();
}

void PtmWriter::run(const ArmStep& step, uint32_t cycles, std::span<const Data> /*accesses*/) {
  cycles_ += cycles;
  const ArmPlace next{step.next, step.next_isa};
  const InstructionKind kind = step.kind;
  if (!is_branch(kind) && kind != InstructionKind::kInstructionBarrier) {
    since_waypoint_ = {step.address, step.isa};
    return;
  }
  since_waypoint_.reset();
  if (!step.taken || !is_branch(kind)) return atom(step.taken);

  const bool predicted =
      is_indirect(kind) && !step.exception_return && !returns_.empty() && returns_.back() == next;
  if (predicted) returns_.pop_back();
  if (predicted || (!is_indirect(kind) && !options_.broadcast)) {
    atom(true);
  } else {
    flush_atoms();
    put_address(next, false);
    put_cycles();
    if (step.exception_return) put(0x76);
  }
  if (!is_call(kind) || !options_.return_stack) return;
  if (returns_.size() == kPtmReturnStack) returns_.erase(returns_.begin());
  returns_.push_back({step.address + step.size, step.isa});
}

void PtmWriter::exception(const ArmStep& step) {
  update_waypoint();
  put_address({step.next, step.next_isa}, true);
  put(kEtm3Irq << 1);
  put_cycles();
}

void PtmWriter::timestamp(uint64_t time) {
  flush_atoms();
  put_timestamp(time);
  put_cycles();
}

std::vector<uint8_t> PtmWriter::finish() {
  update_waypoint();
  return std::move(bytes_);
}

void PtmWriter::atom(bool passed) {
  if (options_.cycle_accurate) return put_cycles(passed ? 0x80 : 0x82);
  atoms_ = atoms_ << 1 | (passed ? 0 : 1);
  if (atoms_ >= 32) flush_atoms();
}

void PtmWriter::flush_atoms() {
  if (atoms_ != 1) put(0x80 | std::exchange(atoms_, 1) << 1);
}

void PtmWriter::put_cycles(unsigned first) {
  const uint32_t cycles = std::exchange(cycles_, 0);
  if (!options_.cycle_accurate) return;
  put(first | (cycles & 0xf) << 2 | (cycles > 0xf ? 0x40 : 0));
  if (cycles > 0xf) put_continued(cycles >> 4, groups(cycles >> 4), 4);
}

void PtmWriter::update_waypoint() {
  flush_atoms();
  if (!since_waypoint_) return;
  put(0x72);
  put_address(*std::exchange(since_waypoint_, std::nullopt), false);
}

}  // namespace unspool::test
