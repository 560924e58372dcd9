#include "output/report/glance.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/timeline/record.h"
#include "analysis/timeline/sheet.h"
#include "output/put.h"
#include "output/style.h"

namespace unspool::report {
namespace {

using timeline::LaneKind;

constexpr size_t kMostCalls = 30'000;
constexpr size_t kMostMarks = 30'000;
constexpr uint64_t kMarkRoom = uint64_t{2} << 20;

// In the order of timeline::AxisUnit.
constexpr std::string_view kAxisUnits[] = {"nanoseconds", "ticks", "cycles", "instructions",
                                           "events"};

std::string label_of(const timeline::Mark& mark) {
  std::string label = mark.name;
  if (mark.fields.empty()) return label;
  Sink sink([&label](std::string_view text) { label += text; });
  sink << Fields{mark.fields};
  sink.flush();
  return label;
}

void add_tracks(const timeline::Sheet& sheet, Glance& glance) {
  std::map<std::string, uint64_t> numbers;
  const auto number_of = [&](const std::string& name) {
    const auto [entry, is_new] = numbers.try_emplace(name, glance.names.size());
    if (is_new) glance.names.push_back(name);
    return entry->second;
  };
  // Groups that count in different units cannot be lined up, so each starts at the left.
  std::vector<int64_t> origins(sheet.groups.size(), glance.unit ? sheet.start : INT64_MAX);
  for (const timeline::Row& row : sheet.rows)
    origins[row.group] = std::min(origins[row.group], row.bars.front().start);

  for (const timeline::Row& row : sheet.rows) {
    const std::string& group = sheet.groups[row.group];
    Glance::Track& track = glance.tracks.emplace_back(Glance::Track{
        row.kind, row.title.starts_with(group) ? row.title : group + " · " + row.title});
    for (const timeline::Bar& bar : row.bars) {
      const uint64_t subject =
          row.kind == LaneKind::kCalls   ? number_of(sheet.functions[bar.subject])
          : row.kind == LaneKind::kMarks ? number_of(label_of(*sheet.details[bar.subject].mark))
                                         : sheet.details[bar.subject].mark->value;
      track.items.push_back(
          {bar.start - origins[row.group], bar.end - bar.start, bar.depth, subject});
      glance.length = std::max(glance.length, bar.end - origins[row.group]);
    }
  }
}

}  // namespace

Glance glance_at(const Capture& capture, const ReadOptions& read, uint64_t ticks_per_second,
                 const std::function<void(const Batch&)>& also) {
  timeline::Record record{timeline::CallPool(kMostCalls), timeline::MarkPool(kMarkRoom)};
  timeline::record(capture, {.ticks_per_second = ticks_per_second}, read, false, record, also);
  const size_t calls = std::min(record.calls.size(), kMostCalls);
  const timeline::Sheet sheet = lay_out(record, calls, std::min(record.marks.size(), kMostMarks));

  Glance glance{.events = record.marks.seen(), .findings = record.findings};
  if (record.units.size() > 1)
    glance.notes.emplace_back("The sources count time differently, so each starts at 0.");
  else
    glance.unit = record.units.empty() ? "events" : kAxisUnits[size_t(*record.units.begin())];
  add_tracks(sheet, glance);

  if (glance.unit == "ticks" || glance.unit == "cycles")
    glance.notes.push_back(fmt::format("It counts {}; --clock-rate gives time.", *glance.unit));
  if (glance.unit == "instructions" || glance.unit == "events")
    glance.notes.push_back(fmt::format("The trace has no time, so it counts {}.", *glance.unit));
  const auto is_estimated = [](const timeline::Row& row) {
    return std::ranges::any_of(row.bars, &timeline::Bar::interpolated);
  };
  if (std::ranges::any_of(sheet.rows, is_estimated))
    glance.notes.emplace_back("Times between timestamps are estimates.");
  if (calls < record.calls.seen()) {
    glance.notes.push_back(fmt::format("It has the longest {} of {} calls.", grouped(calls),
                                       grouped(record.calls.seen())));
  }
  if (sheet.details.size() < glance.events) {
    glance.notes.push_back(fmt::format("It has {} of {} events: the busiest tracks are thinned.",
                                       grouped(sheet.details.size()), grouped(glance.events)));
  }
  return glance;
}

}  // namespace unspool::report
