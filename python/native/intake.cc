#include "intake.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace unspool::python {
namespace {

// Some milliseconds' worth, after which the interpreter may answer a signal.
constexpr size_t kElementsAtOnce = 1 << 20;
constexpr size_t kLineBytesAtOnce = 1 << 16;
constexpr size_t kRangesAhead = 64;

// A Range ends with the four bytes of Columns::endings. Its flags are the low bits of the last.
static_assert(offsetof(Range, isa) == 20 && offsetof(Range, last_size) == 22);
static_assert(std::endian::native == std::endian::little);
constexpr uint32_t kWithoutPadding = UINT32_MAX >> 4;

using Longs = uint64_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

template <class T>
T part_of(const Element& element, size_t offset) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(&element.range()) + offset, sizeof value);
  return value;
}

template <class Vector>
void store(void* to, Vector values) {
  std::memcpy(to, &values, sizeof values);
}

// Takes the ranges at the front of `elements`, for which there is room, and says how many.
size_t put_ranges(Columns& columns, std::span<const Element> elements) {
  uint64_t* const starts = columns.starts + columns.size;
  uint64_t* const ends = columns.ends + columns.size;
  uint32_t* const counts = columns.counts + columns.size;
  uint32_t* const endings = columns.endings + columns.size;
  size_t i = 0;
  // Four at a time, since stores are what limits it.
  for (; i + 4 <= elements.size(); i += 4) {
    // Stores wait in order for their cache lines, and the processor does not fetch those ahead.
    __builtin_prefetch(starts + i + kRangesAhead, 1);
    __builtin_prefetch(ends + i + kRangesAhead, 1);
    __builtin_prefetch(counts + i + kRangesAhead, 1);
    __builtin_prefetch(endings + i + kRangesAhead, 1);
    const Element* four = &elements[i];
    static_assert(ElementKind::kRange == ElementKind{});
    const auto kind = [&](int k) { return static_cast<unsigned>(four[k].kind()); };
    if ((kind(0) | kind(1) | kind(2) | kind(3)) != 0) break;
    const auto put_two = [&](int k) {
      const auto a = part_of<Longs>(four[k], offsetof(Range, end));
      const auto b = part_of<Longs>(four[k + 1], offsetof(Range, end));
      store(starts + i + k, Longs{four[k].range().start, four[k + 1].range().start});
      store(ends + i + k, __builtin_shufflevector(a, b, 0, 2));
      return std::bit_cast<Words>(__builtin_shufflevector(a, b, 1, 3));
    };
    const Words low = put_two(0);
    const Words high = put_two(2);
    store(counts + i, __builtin_shufflevector(low, high, 0, 2, 4, 6));
    store(endings + i, __builtin_shufflevector(low, high, 1, 3, 5, 7) & kWithoutPadding);
  }
  for (; i < elements.size() && elements[i].kind() == ElementKind::kRange; ++i) {
    const Range& range = elements[i].range();
    starts[i] = range.start;
    ends[i] = range.end;
    counts[i] = range.count;
    endings[i] = part_of<uint32_t>(elements[i], offsetof(Range, isa)) & kWithoutPadding;
  }
  columns.size += i;
  return i;
}

}  // namespace

Columns::Columns(std::span<uint64_t> block)
    : room(block.size_bytes() / kBytesEach),
      starts(block.data()),
      ends(starts + room),
      counts(reinterpret_cast<uint32_t*>(ends + room)),
      endings(counts + room),
      runs(reinterpret_cast<Run*>(endings + room)) {}

Intake::Intake(const Capture& capture, const ReadOptions& options)
    : capture_(capture), reader_(capture.read(options)) {
  for (const SourceInfo& source : capture.sources()) spaces_.push_back(source.space);
}

Batch Intake::next() {
  if (done_) return {};
  const std::optional<Batch> batch = reader_.next();
  done_ = !batch;
  return batch.value_or(Batch{});
}

void Intake::fill(Columns& columns) {
  for (size_t seen = 0; columns.size < columns.room && seen < kElementsAtOnce;) {
    if (rest_.elements.empty()) rest_ = next();
    if (done_) break;
    const Element& first = rest_.elements.front();
    SpaceId& space = spaces_[rest_.source];
    size_t taken = 1;
    if (first.kind() == ElementKind::kRange) {
      Columns::Run* run = columns.runs + columns.run_count;
      if (columns.run_count == 0 || run[-1].source != rest_.source || run[-1].space != space) {
        *run = {static_cast<uint32_t>(columns.size), rest_.source, space};
        ++columns.run_count;
      }
      const size_t most = std::min(columns.room - columns.size, rest_.elements.size());
      taken = put_ranges(columns, rest_.elements.first(most));
    } else if (first.kind() == ElementKind::kContext) {
      space = first.context().space;
    }
    rest_.elements = rest_.elements.subspan(taken);
    seen += taken;
  }
}

std::string Intake::calls(const CallOptions& options) {
  if (!listing_) {
    sink_.emplace([this](std::string_view bytes) { lines_ += bytes; });
    listing_ = jsonl_call_listing(capture_, *sink_, options);
  }
  for (size_t seen = 0; !done_ && seen < kElementsAtOnce && lines_.size() < kLineBytesAtOnce;) {
    const Batch batch = next();
    if (done_)
      listing_->finish();
    else
      listing_->write(batch);
    seen += batch.elements.size();
  }
  sink_->flush();
  return std::exchange(lines_, {});
}

}  // namespace unspool::python
