// From instructions to the lines and functions of the source.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/coverage/source_rules.h"
#include "analysis/coverage/sweep.h"

namespace unspool::coverage {

// The source files of all images.
class SourceTotals {
 public:
  struct Function {
    SourceFunction shown;
    bool ran = false;
    std::set<uint32_t> lines;
  };
  // Where a line's instructions start in one copy of its function. Programs that link the same
  // object code have the same.
  struct Origin {
    std::string_view symbol;
    uint64_t symbol_size = 0;
    uint64_t offset = 0;  // in the symbol
    uint64_t tests = 0;   // a hash of their branches' encodings

    auto operator<=>(const Origin&) const = default;
  };
  // Those instructions.
  struct Part {
    std::vector<bool> ran;
    std::vector<BranchCoverage> branches;

    void add(const Part& same);
  };
  // A line, an origin, and how many instructions and branches are there.
  using PartKey = std::tuple<uint32_t, Origin, size_t, size_t>;

  struct File {
    std::map<std::pair<uint32_t, std::string>, Function> functions;  // by line and name
    std::map<uint32_t, LineCoverage> lines;  // their branches are in `parts`
    std::map<PartKey, Part> parts;

    void add(uint32_t line, Origin origin, Part part);
  };

  File& file(const std::string& path) { return files_[path]; }
  [[nodiscard]] std::vector<FileCoverage> files() &&;

 private:
  std::map<std::string, File> files_;
};

// One image's part of them. A line has a count in each copy of its function, which is that of its
// most often run instruction there; the counts of the copies are summed.
class SourceTally {
 public:
  SourceTally(const Outline& outline, std::span<const Step> steps, SourceRules& rules);

  // False if the options leave the instruction out.
  bool add(const SweptInstruction& instruction, uint64_t address);
  void add_to(SourceTotals& totals) &&;

 private:
  // A FunctionScope, or a symbol that has lines and no scope.
  struct Copy {
    FunctionScope scope;
    const SymbolEntry* symbol = nullptr;  // if it starts at the entry
    bool has_code = false;
    uint64_t most = 0;      // the highest count in it
    bool provable = false;  // a trace can tell whether it ran
    bool entered = false;
    bool has_predicated = false;
    uint64_t restarts = 0;
    uint32_t entry_file = 0;
    uint32_t entry_line = 0;
  };
  struct Line {
    uint64_t count = 0;
    SourceTotals::Origin origin;
    SourceTotals::Part part;
  };
  using LineKey = std::tuple<size_t, uint32_t, uint32_t>;  // copy, file, line

  const FileRule& rule(uint32_t file);
  size_t copy_of(const SweptInstruction& instruction);
  [[nodiscard]] uint64_t calls(const Copy& copy) const;
  void add_line(const LineKey& key, uint64_t count);
  void settle_copies();
  SourceTotals::Function* add_function(const Copy& copy, SourceTotals& totals);

  const SourceOutline& source_;
  std::span<const Step> steps_;
  SourceRules& rules_;
  std::vector<const FileRule*> file_rules_;
  Intervals<Extent> extents_;
  IntervalScan<Extent> extent_{extents_};
  std::vector<Copy> copies_;
  std::map<const SymbolEntry*, size_t> copies_of_symbols_;
  std::map<LineKey, Line> lines_;
  std::map<LineKey, Line>::iterator latest_ = lines_.end();
};

}  // namespace unspool::coverage
