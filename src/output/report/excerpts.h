// The source text that goes into a report.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "unspool/coverage.h"
#include "unspool/report.h"

namespace unspool::report {

struct Excerpt {
  uint32_t first_line;
  std::vector<std::string> lines;  // printable, and with no tabs
};

struct ListedFile {
  const FileCoverage* coverage;
  std::vector<Excerpt> excerpts;
  std::string withheld;  // why there are none
};

// The hottest file first. They refer to `coverage`.
[[nodiscard]] std::vector<ListedFile> list_files(const Coverage& coverage,
                                                 const ReportOptions& options,
                                                 EmbeddedSource& embedded);

}  // namespace unspool::report
