#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "case.h"
#include "measure.h"
#include "scoreboard.h"
#include "unspool/text.h"

namespace unspool::bench {
namespace {

constexpr std::string_view kUsage = R"(usage: ./dev bench [--rounds N] [--list] [WORD...]

Runs the cases whose names hold every WORD, N times each. Without --rounds that is three
times, fewer for a slow case and more for a quick one. The cases with over 4 GiB of trace run only
if a WORD is "huge".
The status is 1 if an answer is wrong or a target is missed.
)";

Cases all_cases() {
  Cases cases;
  add_c_cases(cases);
  add_coverage_cases(cases);
  add_diff_cases(cases);
  add_etm3_cases(cases);
  add_etm4_cases(cases);
  add_hard_cases(cases);
  add_pt_cases(cases);
  add_python_cases(cases);
  add_qemu_cases(cases);
  add_replay_cases(cases);
  add_seek_cases(cases);
  add_stimulus_cases(cases);
  add_lister_cases(cases);
  add_timeline_cases(cases);
  add_stack_cases(cases);
  add_perf_cases(cases);
  add_pgo_cases(cases);
  return cases;
}

int run(const std::vector<std::string>& arguments) {
  Cases cases = all_cases();
  unsigned rounds = 0;
  bool list = false;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--list") {
      list = true;
    } else if (*word == "--rounds" && word + 1 != arguments.end()) {
      rounds = static_cast<unsigned>(parse_number(*++word).value_or(0));
      if (rounds == 0) cases.clear();
    } else if (!word->starts_with('-')) {
      std::erase_if(cases, [&](const Case& c) { return c.name.find(*word) == std::string::npos; });
    } else {
      fmt::print("{}", kUsage);
      return *word == "--help" ? 0 : 2;
    }
  }
  if (std::ranges::count(arguments, "huge") == 0)
    std::erase_if(cases, [](const Case& c) { return c.name.find("huge") != std::string::npos; });
  if (cases.empty()) {
    fmt::print(stderr, "nothing to run\n{}", kUsage);
    return 2;
  }
  if (list) {
    for (const Case& chosen : cases) fmt::print("{}\n", chosen.name);
    return 0;
  }

  Inputs inputs;
  Scoreboard scoreboard;
  for (const Case& chosen : cases)
    scoreboard.add(chosen, [&] { return measure(chosen.prepare(inputs), chosen.figure, rounds); });
  return scoreboard.finish() ? 0 : 1;
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) { return unspool::bench::run({argv + 1, argv + argc}); }
