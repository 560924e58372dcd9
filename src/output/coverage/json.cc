// A large program has millions of entries, so they are written as they come, one to a line.
#include "output/json.h"

#include "output/put.h"
#include "unspool/coverage.h"

namespace unspool {
namespace {

Sink& operator<<(Sink& sink, const Ratio& ratio) {
  return sink << R"({"run": )" << Decimal{ratio.run} << R"(, "total": )" << Decimal{ratio.total}
              << "}";
}

Sink& operator<<(Sink& sink, const CoverageTotals& totals) {
  return sink << R"({"lines": )" << totals.lines << R"(, "functions": )" << totals.functions
              << R"(, "branches": )" << totals.branches << R"(, "instructions": )"
              << totals.instructions << "}";
}

void write_names(Sink& sink, const std::string& symbol) {
  sink << R"({"name": )" << json_string(demangle(symbol)) << R"(, "symbol": )"
       << json_string(symbol);
}

void write_branch(Sink& sink, const BranchCoverage& branch) {
  sink << R"({"address": ")" << Hex{branch.address} << R"(", "taken": )" << Decimal{branch.taken}
       << R"(, "not_taken": )" << Decimal{branch.not_taken} << "}";
}

void write_line(Sink& sink, const LineCoverage& line) {
  sink << R"({"line": )" << Decimal{line.number} << R"(, "count": )" << Decimal{line.count};
  write_array(sink, "branches", line.branches, "", write_branch);
  sink << "}";
}

void write_function(Sink& sink, const SourceFunction& function) {
  write_names(sink, function.symbol);
  sink << R"(, "line": )" << Decimal{function.line} << R"(, "calls": )" << Decimal{function.calls}
       << "}";
}

void write_file(Sink& sink, const FileCoverage& file) {
  sink << R"({"path": )" << json_string(file.path) << R"(, "totals": )" << file.totals;
  write_array(sink, "functions", file.functions, "\n    ", write_function);
  write_array(sink, "lines", file.lines, "\n    ", write_line);
  sink << "}";
}

void write_symbol(Sink& sink, const SymbolCoverage& function) {
  write_names(sink, function.symbol);
  sink << R"(, "address": ")" << Hex{function.address} << R"(", "calls": )"
       << Decimal{function.calls} << R"(, "instructions": )" << function.instructions
       << R"(, "branches": )" << function.branches << "}";
}

void write_block(Sink& sink, const BlockCoverage& block) {
  sink << R"({"start": ")" << Hex{block.start} << R"(", "end": ")" << Hex{block.end}
       << R"(", "count": )" << Decimal{block.count} << "}";
}

void write_image(Sink& sink, const ImageCoverage& image) {
  sink << R"({"name": )" << json_string(image.info.name) << R"(, "build_id": )"
       << json_string(image.info.build_id) << R"(, "whole": )" << (image.whole ? "true" : "false")
       << R"(, "totals": )" << image.totals;
  write_array(sink, "functions", image.functions, "\n    ", write_symbol);
  write_array(sink, "blocks", image.blocks, "\n    ", write_block);
  write_array(sink, "branches", image.branches, "\n    ", write_branch);
  sink << "}";
}

void write_name(Sink& sink, const std::string& name) { sink << json_string(name); }

}  // namespace

void write_coverage_json(const Coverage& coverage, Sink& sink) {
  const CoverageGaps& gaps = coverage.gaps;
  sink << R"({"version": )" << Decimal{kJsonVersion} << R"(, "inputs": )"
       << Decimal{coverage.inputs} << R"(, "complete": )" << (gaps.any() ? "false" : "true");
  if (gaps.any()) sink << R"(, "note": )" << json_string(describe(gaps));
  sink << R"(, "faults": )" << Decimal{gaps.faults} << R"(, "lost_bytes": )"
       << Decimal{gaps.lost_bytes} << R"(, "no_path_instructions": )"
       << Decimal{gaps.no_path_instructions} << R"(, "unplaced_instructions": )"
       << Decimal{gaps.unplaced_instructions} << R"(, "samples": )" << Decimal{gaps.samples}
       << ",\n " << R"("totals": )" << coverage.totals();
  write_array(sink, "system_libraries", coverage.system_libraries, "", write_name);
  write_array(sink, "files", coverage.files, "\n  ", write_file);
  write_array(sink, "images", coverage.images, "\n  ", write_image);
  sink << "}\n";
}

}  // namespace unspool
