// A small synthetic trace of each protocol, for the damage test to spoil.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

#include "unspool/capture.h"

namespace unspool::test {

struct Subject {
  std::vector<uint8_t> trace;
  std::function<Capture(std::vector<uint8_t>)> open;
  // The first bytes say what the file is, so damage there may get it refused.
  size_t header = 0;
  // What this many packets before the damage gave may still be taken back, or be in doubt.
  size_t unsettled = 0;
};

struct DamageRow {
  std::string_view name;
  // Each seed has its own program, run and choice of the trace unit's options.
  Subject (*make)(uint32_t seed);
  // The name of the packet that is a sync point; empty if there is none.
  std::string_view sync;
  // Framing is regained this many bytes after the damage, at the latest.
  size_t reach = 0;
  // With no marker to regain it by, framing holds only if a multiple of this comes or goes.
  size_t unit = 1;
  // Once the code was contradicted, it is believed again only at a direct branch.
  bool resumes_at_direct_branch = false;
};

std::span<const DamageRow> damage_rows();

inline std::ostream& operator<<(std::ostream& out, const DamageRow& row) { return out << row.name; }

}  // namespace unspool::test
