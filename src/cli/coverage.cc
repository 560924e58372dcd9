#include "unspool/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "cli/inputs.h"
#include "cli/job.h"
#include "cli/options.h"
#include "cli/values.h"
#include "unspool/coverage_checks.h"

namespace unspool::cli {
namespace {

struct CoverageFormat {
  std::string_view name;
  void (*write)(const Coverage& coverage, Sink& sink);  // null for the table
  bool needs_lines = false;
};

constexpr CoverageFormat kCoverageFormats[] = {{"text", nullptr},
                                               {"json", write_coverage_json},
                                               {"lcov", write_coverage_lcov, true},
                                               {"cobertura", write_coverage_cobertura, true},
                                               {"drcov", write_coverage_drcov}};

struct Measure {
  std::string_view name;
  Ratio CoverageTotals::* ratio;
};

constexpr Measure kMeasures[] = {{"lines", &CoverageTotals::lines},
                                 {"functions", &CoverageTotals::functions},
                                 {"branches", &CoverageTotals::branches},
                                 {"instructions", &CoverageTotals::instructions}};

struct Threshold {
  Measure measure;
  double percent;
};

// [MEASURE=]PERCENT[%]
Threshold parse_threshold(std::string_view text) {
  const size_t equals = text.find('=');
  const Measure* measure =
      equals == std::string_view::npos
          ? kMeasures
          : std::ranges::find(kMeasures, text.substr(0, equals), &Measure::name);
  text.remove_prefix(equals + 1);
  if (text.ends_with('%')) text.remove_suffix(1);
  double percent = -1;
  const char* end = text.data() + text.size();
  if (measure == std::end(kMeasures) || std::from_chars(text.data(), end, percent).ptr != end ||
      !(percent >= 0 && percent <= 100))
    throw UsageError(
        "give a percentage such as 87.5, perhaps after lines=, functions=, branches= or "
        "instructions=");
  return {*measure, percent};
}

Option pattern_option(const std::string& name, std::string help,
                      std::vector<SourcePattern>& target) {
  const auto take = [name, &target](const std::string& text) {
    try {
      target.push_back(SourcePattern::parse(text, name));
    } catch (const Error& error) {
      throw UsageError(error.problem().remedy);
    }
  };
  return {name, "PATTERN[:LINES]", std::move(help), take, true};
}

class CoverageCommand final : public Command {
 public:
  Usage usage() override {
    return {
        "coverage",
        "Which functions, lines and branches ran",
        {"unspool coverage snapshot/",
         "unspool coverage traces/*.trace --format lcov -o coverage.info",
         "unspool coverage perf.data --include src --exclude '*_test.c' --fail-under 80"},
        request_.options(
            {format_option(kCoverageFormats, format_),
             flag_option("--functions", "In the text, a row for each function", functions_),
             pattern_option("--include", "Only these source files; repeatable", options_.includes),
             pattern_option("--exclude", "Not these files, or lines; repeatable",
                            options_.excludes),
             {"--exclude-from", "FILE", "The same, a pattern a line; repeatable",
              [this](const std::string& file) { exclude_files_.push_back(file); }, true},
             remap_option(options_.remaps),
             {"--image", "PATTERN", "Only these programs and libraries; repeatable",
              [this](const std::string& text) { options_.images.push_back(text); }, true},
             {"--fail-under", "[MEASURE=]PERCENT",
              "Status 4 if fewer lines (or functions, branches, instructions) ran; repeatable",
              [this](const std::string& text) { thresholds_.push_back(parse_threshold(text)); },
              true}},
            Request::Inputs::kSeveral)};
  }

  Status run() override {
    if (functions_ && format_->write != nullptr)
      throw UsageError("--functions needs --format text");
    const bool binary = format_->write == write_coverage_drcov;
    refuse_input_as_output(request_.output, exclude_files_);
    for (const std::string& file : exclude_files_)
      for (SourcePattern& pattern : SourcePattern::read(file))
        options_.excludes.push_back(std::move(pattern));
    for (const ImageOption& elf : request_.open.elfs) options_.named_images.push_back(elf.path);
    options_.source_only = format_->needs_lines;
    options_.system_libraries = binary;
    request_.open.live = true;
    request_.has_verdict = !thresholds_.empty();

    Job job(request_, binary);
    CoverageCollector collector(options_);
    refuse_chained(job.capture(), job.input());
    const Account account =
        job.count_inputs(false, [&](const Capture& capture, const Counts& counts) {
          refuse_chained(capture, job.input());
          collector.add(capture, counts);
        });

    const Coverage coverage = collector.coverage();
    warn_of(coverage.problems);
    warn_of(check_coverage(coverage, request_.input, format_->needs_lines));
    const std::vector<std::string> failures = shortfalls(coverage);
    if (format_->write != nullptr)
      format_->write(coverage, job.sink());
    else
      write_coverage_text(coverage, job.sink(), {.functions = functions_, .colour = job.colour()});
    const Status status = job.finish(account);
    if (coverage.gaps.any() && (format_->write != nullptr || !job.on_terminal()))
      say(describe(coverage.gaps));
    for (const std::string& failure : failures) say(failure);
    return status == Status::kDone && !failures.empty() ? Status::kUnder : status;
  }

 private:
  [[nodiscard]] std::vector<std::string> shortfalls(const Coverage& coverage) const {
    std::vector<std::string> result;
    for (const auto& [measure, percent] : thresholds_) {
      const Ratio ratio = coverage.totals().*measure.ratio;
      if (ratio.total == 0 || !coverage.is_whole())
        throw Error({"--fail-under", fmt::format("the number of {} is not known", measure.name),
                     "give the program, built with -g, with --elf; or choose another measure"});
      const double share = static_cast<double>(100 * ratio.run) / static_cast<double>(ratio.total);
      if (share < percent)
        result.push_back(fmt::format("{} of {} {} {}, which is under {}%", ratio.run, ratio.total,
                                     measure.name, coverage.gaps.any() ? "were seen" : "ran",
                                     percent));
    }
    return result;
  }

  Request request_;
  const CoverageFormat* format_ = nullptr;
  CoverageOptions options_;
  std::vector<std::string> exclude_files_;
  std::vector<Threshold> thresholds_;
  bool functions_ = false;
};

}  // namespace

std::unique_ptr<Command> coverage_command() { return std::make_unique<CoverageCommand>(); }

}  // namespace unspool::cli
