// Works out how to open bytes that do not describe themselves.
#pragma once

#include <vector>

#include "capture/container.h"
#include "protocol/coresight/layout.h"
#include "unspool/doctor.h"

namespace unspool::doctor {

struct BarePlan {
  coresight::Layout layout;
  std::vector<StreamFinding> streams;
  // Together they decode each stream that was recognised, once. The main one is first.
  std::vector<OpenOptions> ways;
  // For protocols that fit as well, if the code could not choose.
  std::vector<OpenOptions> other_ways;
};

// Empty if nothing is recognised. Throws Error.
[[nodiscard]] BarePlan plan_bare(const Input& input, const OpenOptions& options);

}  // namespace unspool::doctor
