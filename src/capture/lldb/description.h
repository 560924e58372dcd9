// What a bundle's trace.json says. Paths are not yet joined to the bundle's directory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "capture/system/clock.h"

namespace unspool::lldb {

struct Module {
  std::string system_path;
  std::string file;      // its copy in the bundle, if there is one
  uint64_t address = 0;  // of its lowest segment
  std::string build_id;  // hex; empty if unknown
};

struct TracedThread {
  int32_t tid = 0;
  std::string trace;  // empty in a bundle that is by CPU
};

struct Process {
  int32_t pid = 0;
  std::vector<TracedThread> threads;
  std::vector<Module> modules;
};

struct TracedCpu {
  int32_t id = 0;
  std::string trace;
  std::string switches;
};

struct Description {
  std::string cpu;  // as the setting CPU spells it; empty if unknown
  std::vector<Process> processes;
  std::vector<TracedCpu> cpus;
  std::optional<ClockConversion> clock;
  std::optional<Module> kernel;
};

// Throws Error.
[[nodiscard]] Description read_description(const Buffer& json, const std::string& file);

}  // namespace unspool::lldb
