// The Instrumentation Trace Macrocell's output, with the DWT packets that it forwards.
#pragma once

#include <memory>

#include "protocol/registry.h"

namespace unspool {

// Reads ITMTCR, for the timestamp prescaler.
std::shared_ptr<const Protocol> make_itm(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork itm_guesswork();

}  // namespace unspool
