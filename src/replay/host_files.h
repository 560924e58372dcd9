#pragma once

#include <string>

#include "replay/packets.h"
#include "replay/program.h"

namespace unspool::replay {

// The reply to "vFile:". It reads the capture's ELF images, from memory, and opens no file.
[[nodiscard]] std::string serve_file(const Program& program, Arguments arguments);

}  // namespace unspool::replay
