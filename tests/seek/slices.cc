#include "seek/slices.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "model/time_lapse.h"
#include "support/decoding.h"
#include "unspool/cursor.h"

namespace unspool::test {
namespace {

using Happenings = std::vector<Happening>;

// The flag tells of the place where a context was announced, which for a window is its start.
Context comparable(Context context) {
  context.thumb = false;
  return context;
}

std::vector<size_t> instruction_indices(const Happenings& all) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].is_instruction) indices.push_back(i);
  }
  return indices;
}

std::string in_words(const Happenings& all, size_t index) {
  if (index == all.size()) return "nothing";
  const Happening& each = all[index];
  return fmt::format("[source {} at {:x} {} space {} thread {} ID {:x} VMID {:x} time {}]",
                     each.source, each.address.value_or(0), each.text, each.context.space,
                     each.context.thread, each.context.context_id, each.context.vmid,
                     each.time ? std::to_string(*each.time) : "none");
}

std::string compare(const Happenings& found, const Happenings& expected) {
  const auto index =
      static_cast<size_t>(std::ranges::mismatch(found, expected).in1 - found.begin());
  if (index == found.size() && index == expected.size()) return "";
  return fmt::format("number {} of {} is {}, not {}", index, expected.size(),
                     in_words(found, index), in_words(expected, index));
}

// From just before one instruction to just before another. Data goes with its instruction.
Happenings slice(const Happenings& all, const std::vector<size_t>& indices, uint64_t from,
                 uint64_t to) {
  const auto at = [&](uint64_t number) {
    return number < indices.size() ? all.begin() + static_cast<ptrdiff_t>(indices[number])
                                   : all.end();
  };
  return {from == 0 ? all.begin() : at(from), at(to)};
}

uint64_t total(const Counts& counts) {
  uint64_t sum = 0;
  for (const RangeCount& each : counts.ranges) sum += each.count * each.range.count;
  return sum;
}

TimePoint as_point(uint64_t ticks, uint64_t rate) {
  if (rate == 0) return {ticks};
  // Rounded up, so that it comes to the same tick again.
  const __uint128_t rest = ticks % rate;
  return {ticks / rate, static_cast<uint32_t>((rest * 1'000'000'000 + rate - 1) / rate)};
}

class Flattener {
 public:
  explicit Flattener(const Capture& capture) : code_(capture.code()) {
    for (const SourceInfo& source : capture.sources()) {
      states_.push_back({.source = static_cast<uint32_t>(states_.size()),
                         .context = {.thread = source.thread, .space = source.space}});
    }
    latest_.resize(states_.size());
  }

  void add(const Batch& batch, const Element& element) {
    Happening& state = states_[batch.source];
    const ElementKind kind = element.kind();
    if (kind == ElementKind::kContext) {
      state.context = comparable(element.context());
    } else if (kind == ElementKind::kTime) {
      if (element.time().kind == TimeKind::kTimestamp) state.time = element.time().value;
    } else if (is_time_lapse(element)) {
      state.time.reset();
    } else if (kind == ElementKind::kRange && element.range().count != 0) {
      add_range(state, element.range());
    } else if (kind == ElementKind::kData && element.data().has_instruction) {
      const Data& data = element.data();
      const auto [first, count] = latest_[batch.source];
      if (data.instruction < count)
        all[first + data.instruction].text += fmt::format(" {:x}={:x}", data.address, data.value);
      else
        all.emplace_back(state).text = "data of no instruction";
    } else if (kind != ElementKind::kBoundary ||
               element.boundary().reason != BoundaryReason::kFilter) {
      all.emplace_back(state).text = describe(batch, element);
    }
  }

  Happenings all;

 private:
  void add_range(const Happening& state, const Range& range) {
    latest_[state.source] = {all.size(), range.count};
    const std::vector<uint64_t> addresses = code_.addresses(state.context.space, range);
    for (uint32_t i = 0; i < range.count; ++i) {
      Happening& each = all.emplace_back(state);
      each.is_instruction = true;
      if (i < addresses.size()) each.address = addresses[i];
    }
    if (range.last != InstructionKind::kOther || !range.taken)
      all.back().text = std::string(name(range.last)) + (range.taken ? "" : " not");
  }

  const Code& code_;
  Happenings states_;
  std::vector<std::pair<size_t, uint32_t>> latest_;  // by source: where its last range is
};

}  // namespace

Happenings happenings(const Capture& capture, const ReadOptions& options) {
  Flattener flattener(capture);
  Reader reader = capture.read(options);
  while (const auto batch = reader.next()) {
    for (const Element& element : batch->elements) flattener.add(*batch, element);
  }
  return std::move(flattener.all);
}

std::string difference_in_windows(const Opener& open, uint32_t seed, size_t cell_bytes,
                                  unsigned rounds, const Selection& base) {
  const Capture whole = open(base);
  const Happenings all = happenings(whole, {.threads = 1});
  const std::vector<size_t> indices = instruction_indices(all);
  if (indices.empty()) return "";
  std::mt19937 random(seed);
  for (unsigned round = 0; round < rounds; ++round) {
    const ReadOptions options{.threads = 1 + round % 2, .tuning = {.segment_bytes = cell_bytes}};
    const uint64_t size = 1 + random() % (round % 3 == 2 ? indices.size() / 4 + 2 : 300);
    const uint64_t from = random() % indices.size();

    Selection selection = base;
    selection.last = size;
    const uint64_t first = indices.size() - std::min<uint64_t>(size, indices.size());
    std::string difference =
        compare(happenings(open(selection), options), slice(all, indices, first, UINT64_MAX));
    if (!difference.empty()) return fmt::format("--last {}: {}", size, difference);

    selection = base;
    selection.instructions = {from, from + size};
    const Capture window = open(selection);
    difference = compare(happenings(window, options), slice(all, indices, from, from + size));
    if (difference.empty() &&
        total(window.count(options)) != std::min<uint64_t>(size, indices.size() - from))
      difference = "the count is wrong";
    if (!difference.empty()) return fmt::format("--from {} +{}: {}", from, size, difference);

    const Happening& one = all[indices[from]];
    const Happening& other = all[indices[std::min<uint64_t>(from + size, indices.size() - 1)]];
    const uint64_t rate = whole.sources()[one.source].ticks_per_second;
    if (!one.time || !other.time || rate > 1'000'000'000 || base.time) continue;
    const uint64_t start = std::min(*one.time, *other.time);
    const uint64_t end = std::max(*one.time, *other.time);
    Happenings expected;
    std::ranges::copy_if(all, std::back_inserter(expected), [&](const Happening& each) {
      return each.time && start <= *each.time && *each.time <= end;
    });
    selection = base;
    selection.time = {as_point(start, rate), as_point(end, rate)};
    difference = compare(happenings(open(selection), options), expected);
    if (!difference.empty()) return fmt::format("--time {},{}: {}", start, end, difference);
  }
  return "";
}

std::string difference_in_moves(const Opener& open, uint32_t seed, size_t cell_bytes,
                                const Selection& selection) {
  const Capture capture = open(selection);
  const Happenings all = happenings(capture, {.threads = 1});
  std::mt19937 random(seed);
  for (uint32_t source = 0; source < capture.sources().size(); ++source) {
    std::vector<const Happening*> own;
    for (const Happening& each : all) {
      if (each.source == source && each.is_instruction) own.push_back(&each);
    }
    const uint64_t size = own.size();
    Cursor cursor(capture, source, {.threads = 2, .tuning = {.segment_bytes = cell_bytes}});
    cursor.to_end();
    if (cursor.step(Way::kBackward) != (size != 0)) return "the last instruction is not found";
    if (size == 0) continue;
    Cursor start = cursor;
    start.to_start();
    const uint64_t base = start.number();

    uint64_t at = size - 1;
    for (int move = 0; move < 60; ++move) {
      const Happening& expected = *own[at];
      if ((expected.address && cursor.address() != expected.address) ||
          comparable(cursor.context()) != expected.context || cursor.timestamp() != expected.time ||
          (move > 20 && cursor.number() != base + at))
        return fmt::format("source {}, move {}: not on instruction {}", source, move, at);

      const Way way =
          at == 0 || (at + 1 != size && random() % 3 == 0) ? Way::kForward : Way::kBackward;
      const uint64_t room = way == Way::kForward ? size - 1 - at : at;
      const uint64_t distance =
          std::min<uint64_t>(room, random() % (move % 2 == 0 ? 200 : size / 8 + 2));
      at = way == Way::kForward ? at + distance : at - distance;
      if (move % 2 == 0) {
        for (uint64_t i = 0; i < distance; ++i) cursor.step(way);
      } else if (move > 20 && move % 3 == 0) {
        if (!cursor.to_number(base + at)) return "a number is not found";
      } else if (cursor.move(way, distance) != distance) {
        return "a move falls short";
      }
    }
    if (cursor.move(Way::kForward, UINT64_MAX) != size - 1 - at || !cursor.at_end() ||
        cursor.move(Way::kBackward, UINT64_MAX) != size)
      return fmt::format("source {}: the ends are not where they should be", source);
  }
  return "";
}

}  // namespace unspool::test
