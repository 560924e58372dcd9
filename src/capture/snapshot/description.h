// What the .ini files of an Arm debug snapshot say:
//
//   snapshot.ini -> a file for each device: cores with their memory dumps, trace sources
//                -> trace.ini: the buffers, which sources write to them, which core each traces
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/snapshot/ini.h"
#include "protocol/coresight/profile.h"

namespace unspool::snapshot {

struct Dump {
  std::string place;
  std::string name;  // of the file, as it is written
  std::string path;
  uint64_t address = 0;
  uint64_t offset = 0;
  std::optional<uint64_t> length;  // if not to the end of the file
  std::string space;
};

enum class DeviceClass : uint8_t { kCore, kTraceSource, kOther };

struct Device {
  std::string file;
  std::string name;
  DeviceClass kind = DeviceClass::kOther;
  std::string type;
  std::string location;
  std::vector<IniEntry> registers;
  std::vector<Dump> dumps;
  // One of its dumps, or the core that it traces, is not described: its code could be anywhere.
  bool memory_unknown = false;

  uint32_t cpu = 0;                           // of a core
  std::optional<coresight::Profile> profile;  // likewise, if its type tells
  std::optional<size_t> core;   // of a trace source: an index into Description::devices
  std::vector<size_t> buffers;  // and indices into Description::buffers
};

struct TraceBuffer {
  std::string name;
  std::vector<std::string> paths;  // which continue each other
  IniEntry format;
};

struct Description {
  static constexpr size_t kMaxDevices = 4096;
  static constexpr size_t kMaxBuffers = 4096;
  static constexpr size_t kMaxDumps = 1 << 16;

  std::string metadata_file;
  std::vector<std::string> files;  // all that snapshot.ini leads to, whether of use or not
  std::vector<Device> devices;
  std::vector<TraceBuffer> buffers;
  uint64_t ticks_per_second = 0;
};

// Reports and leaves out the parts that are broken. Throws Error if no trace is described.
Description describe(const std::filesystem::path& snapshot_ini, std::vector<Problem>& problems);

// Does `step`, for which an Error is only a problem. Returns whether it succeeded.
template <typename Step>
bool attempt(std::vector<Problem>& problems, Step&& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    problems.push_back(error.problem());
    return false;
  }
}

}  // namespace unspool::snapshot
