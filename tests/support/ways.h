#pragma once

#include <string>

#include "unspool/capture.h"

namespace unspool::test {

// As difference_between_ways(), but quicker: it tries only the way that `choice`, any number,
// picks.
std::string difference_in_one_way(const Capture& capture, const ReadOptions& options,
                                  size_t choice);

}  // namespace unspool::test
