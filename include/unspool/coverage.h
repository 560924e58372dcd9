// Which functions, lines, instructions and branches ran. docs/coverage.md defines each figure.
//
//   unspool::CoverageCollector collector;
//   collector.add(capture, capture.count());
//   unspool::write_coverage_lcov(collector.coverage(), sink);
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "unspool/capture.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

struct Ratio {
  uint64_t run = 0;
  uint64_t total = 0;

  void add(bool ran) { *this += {ran, 1}; }
  void operator+=(const Ratio& more) { *this = {run + more.run, total + more.total}; }
  bool operator==(const Ratio&) const = default;
};

struct CoverageTotals {
  Ratio lines;
  Ratio functions;
  Ratio branches;  // two for each conditional branch: taken, and not taken
  Ratio instructions;

  void operator+=(const CoverageTotals& more) {
    lines += more.lines;
    functions += more.functions;
    branches += more.branches;
    instructions += more.instructions;
  }
};

// A conditional branch of the object code.
struct BranchCoverage {
  uint64_t address = 0;
  uint64_t taken = 0;
  uint64_t not_taken = 0;

  [[nodiscard]] Ratio ratio() const { return {uint64_t{taken != 0} + (not_taken != 0), 2}; }
};

struct LineCoverage {
  uint32_t number = 0;
  uint64_t count = 0;
  std::vector<BranchCoverage> branches;
};

// A function of the source: all its copies, the inlined ones too.
struct SourceFunction {
  std::string symbol;       // mangled, and unique in its file
  uint32_t line = 0;        // of its declaration
  uint32_t entry_line = 0;  // of its first instruction
  uint64_t calls = 0;       // at least 1 if any of it ran
  std::vector<uint32_t> lines;
};

struct FileCoverage {
  std::string path;
  std::vector<SourceFunction> functions;  // by line
  std::vector<LineCoverage> lines;        // by number
  CoverageTotals totals;
};

// A function of the object code.
struct SymbolCoverage {
  std::string symbol;
  uint64_t address = 0;
  uint64_t calls = 0;  // at least 1 if any of it ran
  Ratio instructions;
  Ratio branches;
};

// Instructions that all ran `count` times, with no branch into or out of their midst.
struct BlockCoverage {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t count = 0;
};

// Its addresses are as linked; those of a dump of memory, as it was first mapped.
struct ImageCoverage {
  ImageInfo info;
  uint64_t start = 0;
  uint64_t end = 0;
  // False if nothing tells its code from its data, as in a dump: only what ran is then counted.
  bool whole = false;
  std::vector<SymbolCoverage> functions;  // these three by address
  std::vector<BlockCoverage> blocks;
  std::vector<BranchCoverage> branches;  // those that were reached
  CoverageTotals totals;                 // with no lines
};

// What the traces do not tell.
struct CoverageGaps {
  uint64_t faults = 0;
  uint64_t lost_bytes = 0;
  uint64_t no_path_instructions = 0;
  uint64_t unplaced_instructions = 0;  // ran where no image was found
  uint64_t samples = 0;

  // If so, "not run" is only "not seen".
  [[nodiscard]] bool any() const {
    return (faults | no_path_instructions | unplaced_instructions | samples) != 0;
  }
};

// Source files, or some lines of them.
struct SourcePattern {
  std::string path;  // as the shell's patterns; matches a directory, or the end of a path, too
  uint32_t first_line = 0;
  uint32_t last_line = UINT32_MAX;
  std::string place;  // where it was written, for messages

  // PATH, PATH:LINE or PATH:FIRST-LAST. Throws Error.
  static SourcePattern parse(std::string_view text, std::string place);
  // A pattern a line, with # before comments. Throws Error.
  static std::vector<SourcePattern> read(const std::string& file);
};

struct CoverageOptions {
  std::vector<SourcePattern> includes;  // none: everything, and code with no lines too
  std::vector<SourcePattern> excludes;
  // Directories of source paths, and what to put in their place. The first that fits is used.
  std::vector<std::pair<std::string, std::string>> remaps;
  // Patterns for the images to report. None: those that ran, and `named_images`.
  std::vector<std::string> images;
  std::vector<std::string> named_images;  // paths
  bool system_libraries = false;          // report them even if a program of the user's ran
  bool source_only = false;               // skip code with no lines, which is quicker
};

struct Coverage {
  std::vector<FileCoverage> files;  // by path
  std::vector<ImageCoverage> images;
  std::vector<std::string> system_libraries;  // that ran, and were left out
  bool has_lines = false;                     // even if all were excluded
  bool any_ran = false;                       // in any program or dump, reported or not
  uint64_t inputs = 0;
  CoverageGaps gaps;
  std::vector<Problem> problems;  // patterns that matched nothing

  // Of the files; of the images if they have no lines.
  [[nodiscard]] CoverageTotals totals() const;
  // Whether those count all that could have run.
  [[nodiscard]] bool is_whole() const;
};

// Sums captures. An image is the same in two of them if its build ID is, or else its contents.
class CoverageCollector {
 public:
  explicit CoverageCollector(CoverageOptions options = {});
  ~CoverageCollector();

  void add(const Capture& capture, const Counts& counts);
  [[nodiscard]] Coverage coverage() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A sentence on why "not run" is only "not seen"; empty if there are no gaps.
[[nodiscard]] std::string describe(const CoverageGaps& gaps);

struct CoverageTextOptions {
  bool functions = false;  // a row for each
  bool colour = false;
};

void write_coverage_text(const Coverage& coverage, Sink& sink,
                         const CoverageTextOptions& options = {});
void write_coverage_json(const Coverage& coverage, Sink& sink);
void write_coverage_lcov(const Coverage& coverage, Sink& sink);
void write_coverage_cobertura(const Coverage& coverage, Sink& sink);
void write_coverage_drcov(const Coverage& coverage, Sink& sink);

}  // namespace unspool
