#pragma once

#include "protocol/registry.h"

namespace unspool {

// Arm's Program Trace Macrocell, PFT 1.0 and 1.1. Settings: ETMCR, ETMIDR, ETMCCER.
std::shared_ptr<const Protocol> make_ptm(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork ptm_guesswork();

}  // namespace unspool
