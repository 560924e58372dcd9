#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "unspool/element.h"

namespace [[gnu::visibility("default")]] unspool {

// What `perf script` shows beside a source's branches, which depends on how it was recorded.
struct ScriptColumns {
  std::string event = "branches";  // with its modifiers, padded as perf pads it
  bool cpu = false;
  bool time = false;
};

// One producer of trace in one buffer: a core's trace unit, an STM, a traced thread.
struct SourceInfo {
  std::string name;      // short, and unique within the capture
  std::string protocol;  // as OpenOptions::protocol spells it
  std::string buffer;    // the name that Selection::buffer matches
  std::string file;      // that element offsets count from
  std::optional<uint32_t> trace_id;
  std::optional<uint32_t> cpu;
  SpaceId space = 0;              // until the first Context
  uint32_t thread = 0;            // likewise
  uint64_t ticks_per_second = 0;  // of its timestamps; 0 if unknown
  // The rest that is worth showing: version, core, framing, what was switched on.
  std::vector<std::pair<std::string, std::string>> details;
  ScriptColumns script_columns;
};

// A thread under one name: after an exec or a rename it has another entry.
struct Thread {
  int32_t pid = -1;
  int32_t tid = -1;
  std::string name;
};

}  // namespace unspool
