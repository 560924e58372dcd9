#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "analysis/places.h"
#include "output/coverage/paths.h"
#include "output/put.h"
#include "output/style.h"
#include "unspool/coverage.h"
#include "unspool/text.h"

namespace unspool {
namespace {

std::string cell(const Ratio& ratio) {
  if (ratio.total == 0) return "";
  return fmt::format("{}/{} {:>5}", grouped(ratio.run), grouped(ratio.total),
                     percentage(ratio.run, ratio.total));
}

// "14 28-29 40": lines with no code do not break a stretch.
std::string lines_not_run(const FileCoverage& file) {
  constexpr size_t kWidth = 40;
  const auto ran = [](const LineCoverage& line) { return line.count != 0; };
  std::string text;
  for (auto at = file.lines.begin();;) {
    const auto first = std::find_if_not(at, file.lines.end(), ran);
    if (first == file.lines.end()) return text;
    if (text.size() >= kWidth) return text + "...";
    at = std::find_if(first, file.lines.end(), ran);
    text += at - first == 1 ? fmt::format("{} ", first->number)
                            : fmt::format("{}-{} ", first->number, std::prev(at)->number);
  }
}

std::string_view colour_of(const Ratio& ratio, const Palette& palette) {
  if (ratio.run == ratio.total) return palette.green;
  return ratio.run == 0 ? palette.red : "";
}

void write_headline(const Coverage& coverage, Sink& sink, const Palette& palette) {
  const CoverageTotals totals = coverage.totals();
  std::vector<std::string> parts;
  const auto add = [&](const Ratio& ratio, std::string_view noun) {
    if (ratio.total != 0)
      parts.push_back(percentage(ratio.run, ratio.total) + " of " + counted(ratio.total, noun));
  };
  if (coverage.is_whole()) {
    add(totals.lines, "line");
    add(totals.functions, "function");
    add(totals.branches, "branch direction");
    add(totals.instructions, "instruction");
  } else {
    parts.push_back(counted(totals.instructions.run, "different instruction"));
  }
  sink << palette.bold << (coverage.gaps.any() ? "Seen" : "Run");
  if (coverage.inputs > 1) sink << " in " << counted(coverage.inputs, "trace");
  sink << ": " << absl::StrJoin(parts, ", ") << palette.plain << "\n";
  if (coverage.gaps.any())
    sink << palette.yellow << describe(coverage.gaps) << palette.plain << "\n";
}

void write_files(const Coverage& coverage, Sink& sink, const Palette& palette) {
  const std::string directory = common_directory(coverage.files);
  Table table({{directory.empty() ? "file" : "file in " + printable(directory)},
               {"lines", true},
               {"functions", true},
               {"branches", true},
               {coverage.gaps.any() ? "lines not seen" : "lines not run"}});
  for (const FileCoverage& file : coverage.files)
    table.add({file.path.substr(directory.size()), cell(file.totals.lines),
               cell(file.totals.functions), cell(file.totals.branches), lines_not_run(file)},
              colour_of(file.totals.lines, palette));
  table.write(sink << "\n", palette);
}

void write_images(const Coverage& coverage, Sink& sink, const Palette& palette) {
  Table table({{"image"}, {"functions", true}, {"branches", true}, {"instructions", true}});
  for (const ImageCoverage& image : coverage.images) {
    const auto shown = [&](const Ratio& ratio) {
      return image.whole || ratio.total == 0 ? cell(ratio) : grouped(ratio.run) + "/?";
    };
    table.add({base_name(image.info.name), shown(image.totals.functions),
               shown(image.totals.branches), shown(image.totals.instructions)});
  }
  table.write(sink << "\n", palette);
}

void write_functions(const Coverage& coverage, Sink& sink, const Palette& palette) {
  Table table(
      {{"calls", true}, {"branches", true}, {"instructions", true}, {"image"}, {"function"}});
  for (const ImageCoverage& image : coverage.images)
    for (const SymbolCoverage& function : image.functions)
      table.add(
          {grouped(function.calls), cell(function.branches), cell(function.instructions),
           coverage.images.size() > 1 ? base_name(image.info.name) : "", demangle(function.symbol)},
          colour_of(function.instructions, palette));
  table.write(sink << "\n", palette);
}

}  // namespace

std::string describe(const CoverageGaps& gaps) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, std::string_view noun, const char* rest) {
    if (count != 0) parts.push_back(counted(count, noun) + rest);
  };
  add(gaps.faults, "fault", "");
  add(gaps.no_path_instructions, "instruction", " with no known path");
  add(gaps.unplaced_instructions, "instruction", " in no known image");
  add(gaps.samples, "sample", " of the program counter");
  if (parts.empty()) return {};
  return "The trace is incomplete (" + absl::StrJoin(parts, "; ") +
         R"(), so "not run" means only "not seen".)";
}

void write_coverage_text(const Coverage& coverage, Sink& sink, const CoverageTextOptions& options) {
  const Palette palette = Palette::of(options.colour);
  write_headline(coverage, sink, palette);
  if (!coverage.files.empty()) write_files(coverage, sink, palette);
  write_images(coverage, sink, palette);
  if (options.functions) write_functions(coverage, sink, palette);
  if (coverage.system_libraries.empty()) return;
  sink << "\n" << palette.dim << "System libraries, left out unless --image names them:";
  for (const std::string& name : coverage.system_libraries)
    sink << " " << printable(base_name(name));
  sink << palette.plain << "\n";
}

}  // namespace unspool
