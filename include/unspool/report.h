// One HTML page that needs nothing else: health, flame graph, functions, source and timeline.
// docs/report.md describes it.
//
//   const unspool::Report report(capture, {.title = "nightly run"});
//   report.write(sink);
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "unspool/capture.h"
#include "unspool/embedded_source.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

struct ReportOptions {
  std::string title;
  bool coverage = true;     // false: no source lines at all
  bool source_text = true;  // false: their numbers and counts alone
  // Text is taken only from these directories. With none: from the working directory, those of the
  // images, the Git work trees that hold them, the remaps' targets, and the system's headers.
  std::vector<std::string> source_roots;
  std::vector<std::pair<std::string, std::string>> remaps;  // as in CoverageOptions
  uint64_t ticks_per_second = 0;                            // as in TimelineInput
};

class Report {
 public:
  // Reads the capture twice, so it must not be live.
  Report(const Capture& capture, const ReportOptions& options, const ReadOptions& read = {});
  ~Report();

  // It has no instruction, sample, message or event.
  [[nodiscard]] bool empty() const;
  [[nodiscard]] const Account& account() const;
  // Of the files in which something ran. It is empty without ReportOptions::source_text.
  [[nodiscard]] const EmbeddedSource& source() const;
  // Remaps that matched nothing.
  [[nodiscard]] const std::vector<Problem>& problems() const;

  void write(Sink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unspool
