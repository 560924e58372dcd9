// A report's functions, and its flame graphs. Names are not yet printable.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/call_profile.h"
#include "unspool/profile.h"

namespace unspool::report {

struct FunctionRow {
  std::string name;
  std::string symbol;
  std::optional<uint32_t> image;  // an index into Code::images
  uint64_t address = 0;
  bool marker = false;  // it is not code
};

// A column of figures. Units are those of page/data.ts.
struct Measure {
  std::string_view title;
  std::string_view help;
  std::string_view unit;
  uint64_t whole = 0;  // what the values are shares of, if they are
  std::vector<uint64_t> values;
};

struct Subject {
  std::optional<uint32_t> row;
  std::string label;  // if it has no row
};

struct FlameNode {
  uint32_t parent;
  Subject subject;
  uint64_t total;
  uint64_t self;
};

struct Flame {
  static constexpr size_t kMostNodes = 1 << 16;

  std::string_view unit;
  bool stacks = true;
  std::vector<FlameNode> nodes;  // in preorder from one root, the heaviest child first
  size_t folded = 0;
};

struct FunctionTable {
  std::vector<FunctionRow> rows;  // the hottest first
  std::vector<Measure> measures;
  std::vector<Flame> flames;
};

// The samples come from `flat`, and all else from `calls`. Ticks become time at a rate that is not
// 0.
[[nodiscard]] FunctionTable tabulate(const Code& code, const CallProfile& calls,
                                     const Profile& flat, uint64_t ticks_per_second);

// The line where each row starts; its file is empty if that is not known.
[[nodiscard]] std::vector<SourceFrame> entry_lines(const Code& code,
                                                   const std::vector<FunctionRow>& rows);

}  // namespace unspool::report
