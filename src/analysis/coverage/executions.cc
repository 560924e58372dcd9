#include "analysis/coverage/executions.h"

#include <algorithm>

namespace unspool::coverage {

std::vector<Step> steps_of(const ImageCounts& image) {
  std::vector<Step> changes;  // `count` is the difference from the step before
  for (const auto& [range, count] : image.ranges) {
    changes.push_back({.offset = range.start, .count = count, .isa = range.isa});
    changes.push_back({.offset = range.end,
                       .count = -count,
                       .taken = !range.sample && range.branched() ? count : 0,
                       .undecided = range.sample || !is_branch(range.last) ? count : 0});
  }
  std::ranges::sort(changes, {}, &Step::offset);

  std::vector<Step> steps;
  for (const Step& change : changes) {
    if (steps.empty() || steps.back().offset != change.offset) steps.push_back({change.offset});
    Step& step = steps.back();
    step.count += change.count;
    step.taken += change.taken;
    step.undecided += change.undecided;
    step.isa = std::min(step.isa, change.isa);
  }
  for (size_t i = 1; i < steps.size(); ++i) {
    steps[i].count += steps[i - 1].count;
    if (steps[i].isa == Isa::kUnknown) steps[i].isa = steps[i - 1].isa;
  }
  return steps;
}

bool is_from_trace(const ImageCounts& image) {
  return image.info.path.empty() ||
         std::ranges::count(image.capture.sources(), image.info.path, &SourceInfo::file);
}

CoverageGaps gaps_of(const CountSum& sum) {
  CoverageGaps gaps{.faults = sum.totals().faults,
                    .lost_bytes = sum.totals().lost_bytes,
                    .no_path_instructions = sum.no_path_instructions(),
                    .samples = sum.samples()};
  for (const ImageCounts& image : sum.images()) {
    if (image.found()) continue;
    for (const auto& [range, count] : image.ranges)
      gaps.unplaced_instructions += count * std::max(range.count, 1U);
  }
  return gaps;
}

}  // namespace unspool::coverage
