#pragma once

#include <string>
#include <vector>

#include "support/files.h"
#include "support/process.h"
#include "unspool/doctor.h"

namespace unspool::test {

// Runs a line that doctor printed through a shell, with `more` after it.
inline Finished run_line(const std::string& line, const std::string& more = "") {
  return run({"bash", "-c", R"(unspool() { "$0" "$@"; }; )" + line + " " + more, unspool_path()});
}

inline Finished run_command(const Prescription& command, const std::string& more = "") {
  return run_line(shell_line(command.arguments), more);
}

// The last line of what `unspool doctor` prints.
inline std::string last_line(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "doctor");
  const std::vector<std::string> printed = lines(run_unspool(arguments).out);
  return printed.empty() ? "" : printed.back();
}

inline std::string text_of(const Diagnosis& diagnosis) {
  std::string text;
  Sink sink([&](std::string_view bytes) { text += bytes; });
  write_diagnosis_text(diagnosis, sink);
  sink.flush();
  return text;
}

}  // namespace unspool::test
