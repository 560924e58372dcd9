#pragma once

#include "unspool/options.h"

namespace unspool::c {

// Takes "NAME=VALUE" strings into those targets that are not null. Throws Misuse for any other.
void parse_options(const char* const* options, OpenOptions* open, ReadOptions* read,
                   bool* counting = nullptr);

}  // namespace unspool::c
