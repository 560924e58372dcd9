#include "scoreboard.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "workload.h"

namespace unspool::bench {
namespace {

std::string with_unit(Figure figure, double value) {
  const char* unit = figure == Figure::kPeakMemory    ? " MiB"
                     : figure == Figure::kSerialShare ? "%"
                                                      : "x";
  return fmt::format("{:.{}f}{}", value, value < 10 ? 2 : value < 100 ? 1 : 0, unit);
}

std::string target_of(const Case& chosen) {
  return (chosen.figure == Figure::kSpeedRatio ? ">= " : "< ") +
         with_unit(chosen.figure, chosen.target);
}

}  // namespace

Scoreboard::Scoreboard() {
  fmt::print("{:<36} {:<16} {:>8} {:>8} {:>6} {:>10} {:>14} {:>10}\n", "case", "against", "ours/s",
             "peer/s", "rounds", "result", "range", "target");
}

const char* Scoreboard::verdict(const Case& chosen, double figure) {
  const bool met = (figure >= chosen.target) == (chosen.figure == Figure::kSpeedRatio);
  all_met_ &= met;
  return met ? "met" : "MISSED";
}

void Scoreboard::add(const Case& chosen, const std::function<Measurement()>& take) {
  fmt::print("{:<36} {:<16} ", chosen.name, chosen.peer);
  std::fflush(stdout);
  try {
    const Measurement result = take();
    fmt::print("{:8.4f} {:>8} {:6} {:>10} {:>14} ", result.our_seconds,
               chosen.peer.empty() ? "" : fmt::format("{:.4f}", result.peer_seconds), result.rounds,
               with_unit(chosen.figure, result.figure),
               fmt::format("{:.2f}-{:.2f}", result.lowest, result.highest));
    if (chosen.row.empty())
      return fmt::print("{:>10}  {}\n", target_of(chosen), verdict(chosen, result.figure));

    fmt::print("{:>10}\n", "see below");
    auto row = std::ranges::find(rows_, chosen.row, [](const Row& r) { return r.first->row; });
    if (row == rows_.end()) row = rows_.insert(row, {&chosen});
    row->figures[chosen.name.substr(chosen.name.rfind('/') + 1)] = result.figure;
  } catch (const std::exception& error) {
    fmt::print("FAILED: {}\n", error.what());
    all_met_ = false;
  }
}

bool Scoreboard::finish() {
  if (rows_.empty()) return all_met_;
  fmt::print("\n{:<26} {:<16}", "job", "against");
  for (const char* name : kWorkloadPrograms) fmt::print(" {:>8}", name);
  fmt::print(" {:>15} {:>10}\n", "geometric mean", "target");
  for (const auto& [first, figures] : rows_) {
    fmt::print("{:<26} {:<16}", first->row, first->peer);
    for (const char* name : kWorkloadPrograms)
      fmt::print(" {:>8}",
                 figures.contains(name) ? with_unit(first->figure, figures.at(name)) : "");
    double product = 1;
    for (const auto& [name, figure] : figures) product *= figure;
    const double mean = std::pow(product, 1 / static_cast<double>(figures.size()));
    fmt::print(" {:>15} {:>10}  {}\n", with_unit(first->figure, mean), target_of(*first),
               verdict(*first, mean));
  }
  return all_met_;
}

}  // namespace unspool::bench
