#include "output/profile/rows.h"

#include <algorithm>
#include <map>
#include <utility>

#include "output/style.h"

namespace unspool {

std::vector<ImageCount> counts_by_image(const Profile& profile) {
  std::map<std::optional<uint32_t>, ImageCount> by_image;
  for (const FunctionCount& function : profile.functions) {
    ImageCount& count = by_image[function.image];
    count = {function.image, count.instructions + function.instructions,
             count.samples + function.samples};
  }
  std::vector<ImageCount> result;
  for (const auto& [image, count] : by_image) result.push_back(count);
  std::ranges::stable_sort(result, std::ranges::greater(), [](const ImageCount& count) {
    return std::pair(count.instructions, count.samples);
  });
  return result;
}

InputTotals inputs_of(const Capture& capture, const Profile& profile) {
  InputTotals inputs = profile.inputs;
  if (inputs.inputs == 0) inputs.add(capture, profile.account);
  return inputs;
}

std::vector<ImageInfo> images_of(const Capture& capture, const Profile& profile) {
  return profile.inputs.inputs == 0 ? capture.code().images() : profile.images;
}

std::string describe(const InputTotals& inputs) {
  return " from " + byte_size(inputs.trace_bytes) + " of trace" +
         (inputs.inputs > 1 ? " in " + counted(inputs.inputs, "input") : "") +
         (inputs.faults == 0 ? "" : " with gaps");
}

std::string_view unit_of(CostKind kind, bool time_in_ticks) {
  if (kind == CostKind::kTime) return time_in_ticks ? "ticks" : "ns";
  return kind == CostKind::kCycles ? "cycles" : "instructions";
}

}  // namespace unspool
