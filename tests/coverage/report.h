// Coverage as other programs read and write it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/text.h"

namespace unspool::test {

// Files go by the last part of their paths.
struct Report {
  std::map<std::pair<std::string, uint32_t>, uint64_t> lines;
  std::map<std::pair<std::string, std::string>, uint64_t> functions;
  std::map<std::pair<std::string, uint32_t>, uint64_t> functions_by_line;
  std::map<std::pair<std::string, uint32_t>, std::vector<std::string>> branches;  // lcov's only
};

// Throws if a total is not that of its records.
Report parse_lcov(const std::string& text);
// Of `unspool coverage ARGUMENTS`, which must succeed.
std::string coverage_output(const std::string& format, std::vector<std::string> arguments);
inline Report coverage_report(std::vector<std::string> arguments) {
  return parse_lcov(coverage_output("lcov", std::move(arguments)));
}

// Adds a .gcov or .qcov file's lines.
void add_annotated(const std::string& name, const std::string& text, Report& report);
// Of all the counts that a program has left in `dir`.
Report run_gcov(const std::string& gcov, const TempDir& dir);

struct Comparison {
  size_t lines = 0;  // that both know
  size_t not_run = 0;
  std::string differences;
};

// Verdicts and counts, but only verdicts on lines that say "several" or "varies" in `sources`.
Comparison compare(const Report& ours, const Report& gcov, const std::filesystem::path& sources);

}  // namespace unspool::test
