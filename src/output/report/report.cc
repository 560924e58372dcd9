#include "unspool/report.h"

#include <map>
#include <string_view>
#include <utility>

#include "analysis/coverage/source_rules.h"
#include "analysis/profile/call_sum.h"
#include "output/put.h"
#include "output/report/contents.h"
#include "output/report/page.h"

namespace unspool {
namespace {

// One of the two reads, whose progress is half of the whole.
ReadOptions nth_read(const ReadOptions& options, uint64_t nth) {
  ReadOptions read = options;
  if (!options.progress) return read;
  read.progress = [&options, nth](uint64_t done, uint64_t total) {
    options.progress((nth * total + done) / 2, total);
  };
  return read;
}

std::vector<report::EntryLine> find_entries(const report::Contents& contents,
                                            const CoverageOptions& options) {
  std::vector<report::EntryLine> entries(contents.functions.rows.size());
  if (contents.files.empty()) return entries;
  std::map<std::string_view, int64_t> numbers;
  for (const report::ListedFile& file : contents.files)
    numbers.try_emplace(file.coverage->path, numbers.size());
  coverage::SourceRules rules(options);
  const std::vector<SourceFrame> lines =
      entry_lines(contents.capture.code(), contents.functions.rows);
  for (size_t row = 0; row < lines.size(); ++row) {
    const auto found = numbers.find(rules.of(lines[row].file).path);
    if (found != numbers.end()) entries[row] = {found->second, lines[row].line};
  }
  return entries;
}

}  // namespace

struct Report::State {
  report::Contents contents;
  EmbeddedSource source;
};

Report::Report(const Capture& capture, const ReportOptions& options, const ReadOptions& read)
    : state_(new State{{capture, options.title}}) {
  report::Contents& contents = state_->contents;
  ReadOptions counting = nth_read(read, 0);
  counting.time = false;
  const Counts counts = capture.count(counting);
  contents.profile = make_profile(capture.code(), counts);

  const CallProfileOptions call_options{.latency = true};
  profile::Meter meter(capture, call_options);
  const bool has_flow = contents.profile.instructions != 0;
  contents.timeline = report::glance_at(capture, nth_read(read, 1), options.ticks_per_second,
                                        [&](const Batch& batch) {
                                          if (has_flow) meter.add(batch);
                                        });
  profile::CallSum sum(call_options);
  sum.add(std::move(meter).finish());
  const CallProfile calls = sum.arrange();
  contents.functions =
      report::tabulate(capture.code(), calls, contents.profile, options.ticks_per_second);

  const CoverageOptions coverage_options{.remaps = options.remaps};
  contents.wants_coverage = options.coverage;
  if (options.coverage) {
    CoverageCollector collector(coverage_options);
    collector.add(capture, counts);
    contents.coverage = collector.coverage();
    contents.files = report::list_files(contents.coverage, options, state_->source);
  }
  contents.entries = find_entries(contents, coverage_options);
}

Report::~Report() = default;

bool Report::empty() const {
  return state_->contents.functions.rows.empty() && state_->contents.timeline.findings == 0;
}

const Account& Report::account() const { return state_->contents.profile.account; }

const EmbeddedSource& Report::source() const { return state_->source; }

const std::vector<Problem>& Report::problems() const { return state_->contents.coverage.problems; }

void Report::write(Sink& sink) const {
  sink << report::page() << R"(<script type="application/json" id="data">)"
       << page_data(state_->contents) << "</script>\n</body>\n</html>\n";
}

}  // namespace unspool
