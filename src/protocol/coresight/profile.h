// An Arm core's profile changes what its trace means, and no register of a trace unit states it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/settings.h"

namespace unspool::coresight {

enum class Profile : uint8_t { kA, kR, kM };

// By a name such as "Cortex-M4", "Neoverse N1" or "ARMv8-R", in any letter case.
[[nodiscard]] std::optional<Profile> profile_of_core(std::string_view name);
// By the setting PROFILE, or else CORE, if either is given. Throws Error if it names none.
[[nodiscard]] std::optional<Profile> given_profile(const Settings& settings);

}  // namespace unspool::coresight
