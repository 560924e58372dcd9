#pragma once

#include "protocol/registry.h"

namespace unspool {

// Arm's ETMv3.0 to 3.5. Settings: ETMCR, ETMIDR, ETMCCER, and CORE or PROFILE.
std::shared_ptr<const Protocol> make_etm3(const Settings& settings,
                                          std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork etm3_guesswork();

}  // namespace unspool
