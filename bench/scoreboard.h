// Prints each case as it is measured, and then the table of those that are averaged.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "case.h"
#include "measure.h"

namespace unspool::bench {

class Scoreboard {
 public:
  Scoreboard();

  // `chosen` has to outlive this.
  void add(const Case& chosen, const std::function<Measurement()>& take);
  // Whether every answer was right and every target met.
  bool finish();

 private:
  struct Row {
    const Case* first;
    std::map<std::string, double> figures;  // by workload
  };

  const char* verdict(const Case& chosen, double figure);

  std::vector<Row> rows_;
  bool all_met_ = true;
};

}  // namespace unspool::bench
