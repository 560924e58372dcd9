// The XML that GDB reads with qXfer.
#pragma once

#include <cstdint>
#include <string>

#include "replay/script_link.h"
#include "replay/session.h"

namespace unspool::replay {

[[nodiscard]] std::string target_document(const Machine& machine);
[[nodiscard]] std::string threads_document(const Session& session);
// GDB asks for the second if it takes the program for Linux's, and otherwise for the first.
[[nodiscard]] std::string libraries_document(const Program& program);
[[nodiscard]] std::string svr4_libraries_document(const Program& program);
// The memory that is known. GDB shows the rest as unavailable.
[[nodiscard]] std::string memory_document(const Program& program, const ScriptLink& script);
// As BTS blocks: about `most` instructions up to a place, or those since the latest gap.
[[nodiscard]] std::string btrace_document(const Place& place, uint64_t most);

}  // namespace unspool::replay
