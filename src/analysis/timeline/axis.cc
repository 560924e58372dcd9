#include "analysis/timeline/axis.h"

#include <fmt/core.h>

#include <map>
#include <string_view>

namespace unspool::timeline {

Axis::Axis(const Capture& capture, const TimelineInput& input)
    : prefix_(input.name.empty() ? "" : input.name + ": "),
      offset_(std::clamp(input.offset, -int64_t{kLatest}, int64_t{kLatest})),
      given_rate_(input.ticks_per_second) {
  for (const SourceInfo& source : capture.sources())
    sources_.push_back({source.name, given_rate_ != 0 ? given_rate_ : source.ticks_per_second});
}

const char* Axis::meaning(const Source& source) const {
  if (source.has_ticks && source.has_instructions)
    return "the first timestamp comes late, and before it 1 ns stands for an instruction";
  if (source.has_ticks) {
    return source.rate != 0 ? nullptr
                            : "the clock's rate is unknown, so 1 ns stands for a tick; give "
                              "--clock-rate for real time";
  }
  if (source.has_cycles) {
    return given_rate_ != 0 ? "there are no timestamps, so time counts cycles from the start"
                            : "there are no timestamps, so 1 ns stands for a cycle; give "
                              "--clock-rate for real time";
  }
  if (source.has_instructions) return "there are no timestamps, so 1 ns stands for an instruction";
  return source.events == 0 ? nullptr : "there are no timestamps, so 1 ns stands for an event";
}

void Axis::add_units(std::set<AxisUnit>& units) const {
  for (const Source& source : sources_) {
    if (source.has_ticks)
      units.insert(source.rate != 0 ? AxisUnit::kNanosecond : AxisUnit::kTick);
    else if (source.has_cycles)
      units.insert(given_rate_ != 0 ? AxisUnit::kNanosecond : AxisUnit::kCycle);
    else if (source.has_instructions || source.events != 0)
      units.insert(source.has_instructions ? AxisUnit::kInstruction : AxisUnit::kEvent);
  }
}

void Axis::explain(std::vector<std::string>& notes) const {
  std::map<std::string_view, std::vector<std::string_view>> by_meaning;
  for (const Source& source : sources_)
    if (const char* words = meaning(source)) by_meaning[words].push_back(source.name);
  for (const auto& [words, names] : by_meaning) {
    const std::string others =
        names.size() == 1 ? "" : fmt::format(" and {} more", names.size() - 1);
    notes.push_back(fmt::format("{}{}{}: {}", prefix_, names.front(), others, words));
  }
  if (interpolated_)
    notes.push_back(prefix_ +
                    "times between timestamps are estimates, and marked \"interpolated\"");
}

}  // namespace unspool::timeline
