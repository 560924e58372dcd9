// Recording a program without trace hardware: QEMU runs it, with unspool's plugin.
#pragma once

#include <string>
#include <vector>

#include "unspool/error.h"

namespace [[gnu::visibility("default")]] unspool {

struct RecordOptions {
  // A Linux program and its arguments; or a QEMU and its own, to which the plugin is added.
  std::vector<std::string> command;
  std::string plugin;   // the path of unspool-qemu.so
  std::string output;   // a regular file, which is overwritten
  std::string sysroot;  // that holds the program's libraries; empty to look for one
};

// The command to run, with the path of its QEMU first. Throws Error.
[[nodiscard]] std::vector<std::string> recording_command(const RecordOptions& options);

// After it has ended: notes the signal that killed it, or 0, and returns what the recording lacks.
// `name` stands for `output` in messages. Throws Error if nothing was recorded.
std::vector<Problem> finish_recording(const std::string& output, const std::string& name,
                                      int signal);

}  // namespace unspool
