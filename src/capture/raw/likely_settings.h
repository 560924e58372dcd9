// A bare buffer has no registers beside it, and some of them change the length of packets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/guesswork.h"

namespace unspool::raw {

// Common configurations of a protocol that its defaults cannot read. None overrides what the user
// gave. They are only ever suggested, because registers say more than how long packets are, and
// the rest cannot be told from the bytes.
[[nodiscard]] std::vector<SettingValues> likely_settings(std::string_view protocol,
                                                         const SettingValues& given);

// What to set, given configurations that read a buffer equally well: the values on which they
// agree, and the names of the others.
[[nodiscard]] std::string advice(const std::vector<SettingValues>& fitting);

}  // namespace unspool::raw
