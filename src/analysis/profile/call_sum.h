#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/profile/meter.h"

namespace unspool::profile {

// The calls of several captures. Until arrange(), images are those of `counts`, and nodes are in
// the order they were met, with no inclusive cost.
class CallSum {
 public:
  explicit CallSum(const CallProfileOptions& options) : options_(options) {}

  void add(const CallProfiler::Part::Data& part);
  [[nodiscard]] CallProfile arrange() const;

 private:
  class Adder;
  struct Slowness {
    Histogram histogram;
    CallPlace slowest;
  };

  uint32_t marker(const std::string& name);
  uint32_t node(uint32_t parent, uint32_t function, uint64_t site);

  const CallProfileOptions& options_;
  CountSum counts_;
  CallProfile sum_;
  std::vector<std::array<Slowness, 3>> slowness_;  // by function and CostKind
  std::map<std::tuple<std::optional<uint32_t>, uint64_t, std::string>, uint32_t> functions_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint64_t>, uint32_t> nodes_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint64_t>, uint32_t> edges_;
  std::map<std::string, size_t> threads_;
};

}  // namespace unspool::profile
