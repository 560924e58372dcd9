// Options as the command line and the C API spell them. Each throws Error, whose remedy says how
// to write it.
#pragma once

#include <string>

#include "unspool/error.h"
#include "unspool/options.h"

namespace [[gnu::visibility("default")]] unspool {

// FILE[@ADDRESS]. A file's own name may hold an @.
[[nodiscard]] ImageOption parse_image(const std::string& text);
// START,END, of which either may be left out: digits, perhaps with a fraction; or hex, for ticks.
[[nodiscard]] TimeSpan parse_time_span(const std::string& text);

}  // namespace unspool
