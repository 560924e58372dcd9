#include "analysis/profile/lines.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/profile/stopwatch.h"
#include "unspool/profile.h"

namespace unspool {
namespace profile {
namespace {

class LinePlacer {
 public:
  LinePlacer(const ImageCounts& image, uint32_t index, std::vector<PlacedLine>& lines)
      : image_(image), index_(index), lines_(lines) {}

  void add(const ImageRange& counted) {
    const auto add_to = [&](size_t index, uint64_t instructions) {
      PlacedLine& line = lines_[index];
      (counted.range.sample ? line.samples : line.instructions) += instructions * counted.count;
    };
    Range range = counted.range;
    const size_t first = line_at(range.start);
    const CodePlace place = image_.place(range.start);
    // Code that has no lines need not be taken apart.
    const PlacedLine& line = lines_[first];
    if (line.source.file.empty() && line.symbol &&
        range.end - line.symbol_offset <= line.symbol->end - line.symbol->start)
      return add_to(first, range.count);

    const uint64_t bias = place.address - range.start;
    range.start += bias;
    range.end += bias;
    const std::vector<uint64_t> addresses = place.code->addresses(place.space, range);
    for (const uint64_t address : addresses) add_to(line_at(address - bias), 1);
    add_to(first, range.count - addresses.size());
  }

 private:
  size_t line_at(uint64_t offset) {
    const auto [known, is_new] = by_offset_.try_emplace(offset);
    if (!is_new) return known->second;
    const auto [code, space, address] = image_.place(offset);
    PlacedLine line{.image = index_, .symbol = code->symbol(space, address), .offset = offset};
    if (line.symbol) line.symbol_offset = offset - (address - line.symbol->start);
    std::vector<SourceFrame> frames = code->frames(space, address);
    if (!frames.empty() && !frames[0].file.empty()) line.source = std::move(frames[0]);
    const auto [entry, is_first] = by_line_.try_emplace(
        {line.symbol ? line.symbol_offset : UINT64_MAX, line.source.line, line.source.file},
        lines_.size());
    if (is_first) lines_.push_back(std::move(line));
    lines_[entry->second].offset = std::min(lines_[entry->second].offset, offset);
    return known->second = entry->second;
  }

  const ImageCounts& image_;
  uint32_t index_;
  std::vector<PlacedLine>& lines_;
  absl::flat_hash_map<uint64_t, size_t> by_offset_;
  absl::flat_hash_map<std::tuple<uint64_t, uint32_t, std::string>, size_t> by_line_;
};

// Gives each range of a source the time, or the cycles, that passed while it ran.
class RangeTimer {
 public:
  RangeTimer(const Capture& capture, CostKind kind) : kind_(kind) {
    for (const SourceInfo& source : capture.sources())
      cores_.push_back(
          {{source.ticks_per_second, has_no_clock_rate(capture.sources())}, source.space});
  }

  void add(const Batch& batch) {
    Core& core = cores_[batch.source];
    for (const Element& element : batch.elements) {
      if (element.kind() == ElementKind::kContext) core.space = element.context().space;
      if (element.kind() != ElementKind::kRange) {
        core.clocks.observe(element, core.position, core.log);
      } else if (const Range& range = element.range(); !range.sample && range.count != 0) {
        const auto [entry, is_new] =
            indices_.try_emplace({core.space, range.start, range.end, range.count}, spent_.size());
        if (is_new) spent_.push_back({range, core.space, 0});
        core.log.push_back({core.position, entry->second});
        core.position += range.count;
        if (core.log.size() % 1024 == 0) drain(core, 0);
      }
    }
  }

  // Each `count` is what the range took in all.
  std::vector<RangeCount> finish() && {
    for (Core& core : cores_) {
      core.log.push_back({core.position, kNoRange});
      drain(core, core.log.size());
    }
    return std::move(spent_);
  }

 private:
  static constexpr size_t kNoRange = SIZE_MAX;
  struct Start {
    uint64_t position;
    size_t range;
  };
  struct Core {
    Stopwatches clocks;
    SpaceId space;
    uint64_t position = 0;
    std::vector<Start> log;
    size_t running = kNoRange;
    uint64_t spent = 0;  // when that began
  };

  void drain(Core& core, size_t needed) {
    const size_t count = core.clocks.ready(core.log.size(), needed);
    const Stopwatch& watch = kind_ == CostKind::kTime ? core.clocks.time : core.clocks.cycles;
    for (size_t i = 0; i < count; ++i) {
      const uint64_t now = watch.started() ? watch.readings[i].spent : 0;
      if (core.running != kNoRange) spent_[core.running].count += now - core.spent;
      core.running = core.log[i].range;
      core.spent = now;
    }
    core.log.erase(core.log.begin(), core.log.begin() + static_cast<ptrdiff_t>(count));
    core.clocks.drop(count);
  }

  CostKind kind_;
  std::vector<Core> cores_;
  std::vector<RangeCount> spent_;
  absl::flat_hash_map<std::tuple<SpaceId, uint64_t, uint64_t, uint32_t>, size_t> indices_;
};

}  // namespace

std::vector<PlacedLine> place_lines(const CountSum& sum) {
  std::vector<PlacedLine> lines;
  for (uint32_t index = 0; index < sum.images().size(); ++index) {
    LinePlacer placer(sum.images()[index], index, lines);
    for (const ImageRange& counted : sum.images()[index].ranges) placer.add(counted);
  }
  return lines;
}

}  // namespace profile

Counts count_time(const Capture& capture, const ReadOptions& options, CostKind kind) {
  profile::RangeTimer timer(capture, kind);
  Reader reader = capture.read(options);
  while (const auto batch = reader.next()) timer.add(*batch);
  Counts counts{.ranges = std::move(timer).finish(), .account = reader.account()};
  for (RangeCount& each : counts.ranges)
    each.count = static_cast<uint64_t>(__uint128_t{each.count} * kTimeScale / each.range.count);
  std::ranges::stable_sort(counts.ranges, {}, [](const RangeCount& each) {
    return std::pair(each.space, each.range.start);
  });
  return counts;
}

std::vector<LineCount> count_lines(const CountSum& sum, const CountSum* time) {
  // Code with no lines has a row for each symbol.
  std::map<std::tuple<std::string, uint32_t, std::string>, LineCount> rows;
  const auto row_of = [&](const CountSum& from, const profile::PlacedLine& line) -> LineCount& {
    const std::string& image = from.images()[line.image].info.name;
    const std::string name = !line.source.function.empty() ? line.source.function
                             : line.symbol                 ? std::string(line.symbol->name)
                             : image.empty()               ? "[no image]"
                                                           : "[" + image + "]";
    const auto [row, is_new] = rows.try_emplace(
        {line.source.file, line.source.line, line.source.file.empty() ? name : ""});
    if (is_new) row->second = {line.source.file, line.source.line, demangle(name)};
    return row->second;
  };
  for (const profile::PlacedLine& line : profile::place_lines(sum)) {
    LineCount& row = row_of(sum, line);
    row.instructions += line.instructions;
    row.samples += line.samples;
  }
  if (time != nullptr)
    for (const profile::PlacedLine& line : profile::place_lines(*time))
      row_of(*time, line).time += line.instructions;

  std::vector<LineCount> result;
  for (auto& [key, row] : rows) result.push_back(std::move(row));
  if (sum.no_path_instructions() != 0)
    result.push_back({.function = "[path unknown]",
                      .instructions = sum.no_path_instructions(),
                      .time = time != nullptr ? time->no_path_instructions() : 0});
  if (sum.samples_asleep() != 0)
    result.push_back({.function = "[asleep]", .samples = sum.samples_asleep()});
  for (LineCount& row : result) row.time = (row.time + kTimeScale / 2) / kTimeScale;
  std::ranges::stable_sort(result, std::ranges::greater(), [](const LineCount& row) {
    return std::tuple(row.time, row.instructions, row.samples);
  });
  return result;
}

}  // namespace unspool
