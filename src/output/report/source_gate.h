#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "unspool/report.h"

namespace unspool::report {

// Debug information can name any file, and a report is made to be sent to others. So a file's text
// is taken only if its name, its place and its contents are all those of the program's source.
class SourceGate {
 public:
  static constexpr uint64_t kMostBytes = uint64_t{32} << 20;

  // `images` are the paths of those whose debug information is used.
  SourceGate(const ReportOptions& options, const std::vector<std::string>& images);

  // The real path of the file that debug information calls `path`, or why it may not be read.
  [[nodiscard]] std::variant<std::string, Problem> find(const std::string& path) const;

 private:
  void add_guess(const std::filesystem::path& directory);
  [[nodiscard]] bool is_under_root(const std::filesystem::path& file) const;

  bool named_;                                // the roots are the caller's
  std::vector<std::filesystem::path> bases_;  // of relative paths
  std::vector<std::filesystem::path> roots_;
};

}  // namespace unspool::report
