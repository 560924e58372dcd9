#pragma once

#include "case.h"

namespace unspool::bench {

struct Measurement {
  double figure = 0;  // the median ratio, or the highest peak
  double lowest = 0;  // over the rounds
  double highest = 0;
  double our_seconds = 0;  // medians
  double peer_seconds = 0;
  size_t rounds = 0;
};

// Throws if a process fails or gives a wrong answer. With 0 `rounds`, the time they take decides.
Measurement measure(const Contest& contest, Figure figure, unsigned rounds);

}  // namespace unspool::bench
