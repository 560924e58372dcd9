#include "unspool/diff.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/job.h"
#include "cli/options.h"

namespace unspool::cli {
namespace {

struct DiffFormat {
  std::string_view name;
  bool json;
};

constexpr DiffFormat kDiffFormats[] = {{"text", false}, {"json", true}};

bool has_path(const Counts& counts) {
  return std::ranges::any_of(counts.ranges, [](const RangeCount& counted) {
    return counted.range.count != 0 && !counted.range.sample && !counted.range.no_path;
  });
}

class DiffCommand final : public Command {
 public:
  Usage usage() override {
    const auto keep = [this](const std::string& name) { options_.only.push_back(name); };
    return {
        "diff",
        "Where two runs of a program part ways",
        {"unspool diff good.trace bad.trace",
         "unspool diff a.pt b.data --elf program --image program",
         "unspool diff a.pt b.bts --elf-a program@0x555555554000 --elf-b program --protocol-b bts",
         "(An option of code, selection or bare bytes is for both runs; with -a or -b, for one.)"},
        for_two_runs({
            format_option(kDiffFormats, format_),
            {"--image", "PATTERN", "Compare only these programs and libraries; repeatable", keep,
             true},
            flag_option("--handlers", "Compare handlers and the kernel too, where they ran",
                        options_.handlers),
            number_option("--top", "Functions to list; 0 for all. The default is 10 in text", 0,
                          UINT32_MAX, [this](uint64_t rows) { top_ = rows; }),
            flag_option("--exit-code",
                        "Fail, with status 5, if the runs differ or cannot be compared",
                        exit_code_),
        })};
  }

  Status run() override {
    request_.has_verdict = exit_code_;
    Job job(request_);
    ReadOptions reading = job.read_options();
    reading.time = false;
    const Capture first = job.capture();
    Both<Counts> counts = {first.count(reading)};
    if (!has_path(counts[0])) return job.give_up(counts[0].account, "instructions");
    job.open_next_with(second_.open);
    job.next_input(counts[0].account);
    counts[1] = job.capture().count(reading);
    if (!has_path(counts[1])) return job.give_up(counts[1].account, "instructions");

    const Both<Capture> runs = {first, job.capture()};
    const Diff diff = make_diff(runs, counts, options_, reading);
    const size_t rows = top_.value_or(format_->json ? 0 : 10);
    const DiffWriteOptions writing{
        {request_.input, job.input()}, rows == 0 ? SIZE_MAX : rows, job.colour()};
    if (format_->json)
      write_diff_json(runs, diff, job.sink(), writing);
    else
      job.note_source(write_diff_text(runs, diff, job.sink(), writing));
    const Status status = job.finish(counts[1].account);
    const bool fails = exit_code_ && status == Status::kDone && diff.verdict != DiffVerdict::kSame;
    return fails ? Status::kDifferent : status;
  }

 private:
  // Each option that says how to open an input becomes three. The parser takes options in this
  // order, so that of one run overrides that of both.
  std::vector<Option> for_two_runs(std::vector<Option> own) {
    const std::vector<Option> seconds = second_.options(own);
    const std::vector<Option> firsts = request_.options(std::move(own));
    std::vector<Option> result;
    for (size_t i = 0; i < firsts.size(); ++i) {
      Both<Option> each = {firsts[i], seconds[i]};
      if (each[0].names == "INPUT") {
        result.push_back({"A", "PATH", "One run: a trace of any kind", each[0].take});
        result.push_back({"B", "PATH", "The other run", each[0].take});
        continue;
      }
      result.push_back(each[0]);
      if (each[0].group == Option().group) continue;
      result.back().take = [each](const std::string& value) {
        for (const Option& option : each) option.take(value);
      };
      each[0].names += "-a";
      each[1].names += "-b";
      for (Option& option : each) {
        option.group.clear();  // which keeps it out of the help
        result.push_back(option);
      }
    }
    return result;
  }

  Request request_;
  Request second_;  // only for how B is opened
  DiffOptions options_;
  const DiffFormat* format_ = nullptr;
  std::optional<size_t> top_;
  bool exit_code_ = false;
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace unspool::cli
