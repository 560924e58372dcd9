#include "unspool/report.h"

#include <fmt/core.h>

#include <filesystem>

#include "cli/job.h"
#include "cli/options.h"
#include "cli/values.h"
#include "unspool/coverage_checks.h"

namespace unspool::cli {
namespace {

// Whoever sends a report on should know what is in it.
std::string disclosure(const std::vector<std::string>& files) {
  if (files.empty()) return "the report holds no source text";
  const bool several = files.size() > 1;
  return fmt::format(
      "the report holds text from {} source file{} ({}{}); --no-source leaves it out", files.size(),
      several ? "s" : "", files.front(), several ? ", ..." : "");
}

class ReportCommand final : public Command {
 public:
  Usage usage() override {
    const auto take_root = [this](const std::string& directory) {
      std::error_code ignored;
      if (!std::filesystem::is_directory(directory, ignored))
        throw UsageError(directory + " is not a directory");
      options_.source_roots.push_back(directory);
    };
    const auto take_rate = [this](const std::string& text) {
      options_.ticks_per_second = parse_rate(text);
    };
    return {"report",
            "One HTML page: health, flame graph, functions, source and timeline",
            {"unspool report perf.data -o report.html",
             "unspool report snapshot/ --source-root ~/firmware -o report.html",
             "unspool report swo.bin --protocol itm --elf app.elf --no-source -o report.html"},
            request_.options(
                {text_option("--title", "TEXT", "The page's heading; the default is INPUT's name",
                             options_.title),
                 flag_option("--no-source", "Put no source text in the page", no_source_),
                 {"--source-root", "DIR", "Take source text only from here; repeatable", take_root,
                  true},
                 remap_option(options_.remaps),
                 {"--clock-rate", "HERTZ", "The rate of the timestamps, or else of the cycles",
                  take_rate}})};
  }

  Status run() override {
    if (no_source_ && !options_.source_roots.empty())
      throw UsageError("give --no-source or --source-root, and not both");
    Job job(request_);
    if (job.on_terminal()) throw UsageError("a report is for a browser; use -o FILE.html");
    if (options_.title.empty()) options_.title = input_name();
    options_.source_text = !no_source_;
    options_.coverage = !is_chained(job.capture());

    const Report report(job.capture(), options_, job.read_options());
    if (report.empty()) return job.give_up(report.account(), "instructions, messages or events");
    report.write(job.sink());
    for (const Problem& problem : report.problems()) job.note("warning: " + problem.message());
    job.note(disclosure(report.source().files));
    job.note_source(report.source());
    return job.finish(report.account());
  }

 private:
  [[nodiscard]] std::string input_name() const {
    if (request_.input == "-") return "standard input";
    std::error_code ignored;
    const auto path = std::filesystem::absolute(request_.input, ignored).lexically_normal();
    return (path.has_filename() ? path : path.parent_path()).filename();
  }

  Request request_;
  ReportOptions options_;
  bool no_source_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace unspool::cli
