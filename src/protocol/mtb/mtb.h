#pragma once

#include "protocol/registry.h"

namespace unspool {

// A dump of a Cortex-M Micro Trace Buffer. Settings: POSITION, MASTER, and the PC where it stopped.
std::shared_ptr<const Protocol> make_mtb(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork mtb_guesswork();

}  // namespace unspool
