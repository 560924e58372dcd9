// The System Trace Macrocell's output: MIPI STPv2.
#pragma once

#include <memory>

#include "protocol/registry.h"

namespace unspool {

std::shared_ptr<const Protocol> make_stm(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork stm_guesswork();

}  // namespace unspool
