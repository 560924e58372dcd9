// What the writers of profiles share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/profile.h"

namespace unspool {

constexpr const char* kNoImage = "[no image]";

struct ImageCount {
  std::optional<uint32_t> image;
  uint64_t instructions = 0;
  uint64_t samples = 0;
};

// The hottest first.
[[nodiscard]] std::vector<ImageCount> counts_by_image(const Profile& profile);
// These two: the profile's own, or else those of the one capture that it was made from.
[[nodiscard]] InputTotals inputs_of(const Capture& capture, const Profile& profile);
[[nodiscard]] std::vector<ImageInfo> images_of(const Capture& capture, const Profile& profile);

// " from 3.0 MiB of trace in 2 inputs with gaps"
[[nodiscard]] std::string describe(const InputTotals& inputs);
[[nodiscard]] std::string_view unit_of(CostKind kind, bool time_in_ticks);

// Instructions, and the other kinds that the trace has, with `first` first if it is one.
[[nodiscard]] inline std::vector<CostKind> kinds_of(const CallProfile& profile,
                                                    CostKind first = CostKind::kInstructions) {
  std::vector<CostKind> kinds = {CostKind::kInstructions};
  for (const CostKind kind : {CostKind::kTime, CostKind::kCycles})
    if (profile.has(kind)) kinds.insert(kind == first ? kinds.begin() : kinds.end(), kind);
  return kinds;
}

// Those of its own instructions that have no line: a stub's, or code with no debug information.
[[nodiscard]] inline uint64_t instructions_with_no_line(const FunctionProfile& function) {
  uint64_t rest = function.self.instructions;
  for (const LineCost& line : function.lines) rest -= line.instructions;
  return rest;
}

}  // namespace unspool
