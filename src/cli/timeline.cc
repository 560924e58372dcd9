#include "unspool/timeline.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <map>

#include "cli/job.h"
#include "cli/options.h"
#include "cli/values.h"
#include "unspool/text.h"

namespace unspool::cli {
namespace {

struct Format {
  std::string_view name;
  TimelineFormat format;
};

constexpr Format kFormats[] = {{"perfetto", TimelineFormat::kPerfetto},
                               {"chrome", TimelineFormat::kChrome},
                               {"vcd", TimelineFormat::kVcd}};

uint64_t parse_budget(const std::string& text) {
  const double bytes = parse_scaled(text, 1024, {"b", "ib"});
  if (!(bytes >= 4096 && bytes <= 0x1p36))
    throw UsageError("give a size from 4K to 64G, as in 200M");
  return static_cast<uint64_t>(bytes);
}

int64_t parse_offset(const std::string& text) {
  absl::Duration offset;
  const bool has_unit = !text.empty() && absl::ascii_isalpha(static_cast<uint8_t>(text.back()));
  if (!absl::ParseDuration(has_unit ? text : text + "s", &offset) ||
      absl::AbsDuration(offset) > absl::Nanoseconds(int64_t{1} << 61))
    throw UsageError("give seconds, or a time with its unit, as in -1.5 or 250us");
  return absl::ToInt64Nanoseconds(offset);
}

// Values of an option that is written [N=]VALUE, by the input's number. 0 stands for all.
template <typename Value>
using ByInput = std::map<uint64_t, Value>;

template <typename Value>
Option input_option(std::string name, const std::string& value, std::string help,
                    Value (*parse)(const std::string&), ByInput<Value>& target) {
  const auto take = [parse, &target](const std::string& text) {
    const size_t equals = text.find('=');
    const uint64_t input =
        equals == text.npos ? 0 : parse_number(text.substr(0, equals)).value_or(0);
    if (equals != text.npos && input == 0)
      throw UsageError("before the = goes an input's number, counted from 1");
    if (!target.emplace(input, parse(text.substr(equals + 1))).second)
      throw UsageError("that input has a value already; write 1=VALUE, 2=VALUE and so on");
  };
  return {std::move(name), "[N=]" + value, std::move(help), take, true};
}

template <typename Value>
Value value_for(const ByInput<Value>& values, size_t input, size_t inputs) {
  if (!values.empty() && values.rbegin()->first > inputs)
    throw UsageError(fmt::format("there is no input {}", values.rbegin()->first));
  const auto found = values.find(values.contains(input) ? input : 0);
  return found == values.end() ? 0 : found->second;
}

class TimelineCommand final : public Command {
 public:
  Usage usage() override {
    return {"timeline",
            "Calls and events over time, for Perfetto, speedscope or GTKWave",
            {"unspool timeline perf.data -o run.pftrace",
             "unspool timeline perf.data dmesg.txt --offset 2=-3.25 --format chrome -o both.json",
             "unspool timeline swo.bin --protocol itm --clock-rate 168MHz --format vcd -o swo.vcd"},
            request_.options(
                {format_option(kFormats, format_),
                 {"--budget", "SIZE",
                  "Fold the shortest calls to keep to this size; the default is 32M",
                  [this](const std::string& text) { options_.budget = parse_budget(text); }},
                 input_option("--offset", "SECONDS", "Add this to the times of input N; repeatable",
                              parse_offset, offsets_),
                 input_option("--clock-rate", "HERTZ",
                              "The rate of input N's timestamps, or else of its cycles; repeatable",
                              parse_rate, rates_),
                 flag_option("--inlined", "Show inlined functions too, from debug information",
                             options_.inlined)},
                Request::Inputs::kSeveral)};
  }

  Status run() override {
    options_.format = format_->format;
    const std::vector<TimelineInput> inputs = placed_inputs();
    Job job(request_, options_.format == TimelineFormat::kPerfetto);
    Timeline timeline(options_);
    Account account;
    for (const TimelineInput& input : inputs) {
      if (&input != inputs.data()) job.next_input(account);
      const uint64_t before = timeline.size();
      account = timeline.add(job.capture(), input, job.read_options());
      if (timeline.size() == before) return job.give_up(account, "calls, messages or events");
    }
    for (std::string& note : timeline.write(job.sink())) job.note(std::move(note));
    return job.finish(account);
  }

 private:
  [[nodiscard]] std::vector<TimelineInput> placed_inputs() const {
    std::vector<std::string> names = request_.more_inputs;
    names.insert(names.begin(), request_.input);
    if (names.size() > 1 && offsets_.contains(0))
      throw UsageError("--offset needs an input's number, as in --offset 2=0.5");
    std::vector<TimelineInput> inputs;
    for (size_t n = 1; n <= names.size(); ++n) {
      inputs.push_back({names.size() == 1 ? "" : fmt::format("{} {}", n, names[n - 1]),
                        value_for(offsets_, n, names.size()), value_for(rates_, n, names.size())});
    }
    return inputs;
  }

  Request request_;
  const Format* format_ = nullptr;
  TimelineOptions options_;
  ByInput<int64_t> offsets_;
  ByInput<uint64_t> rates_;
};

}  // namespace

std::unique_ptr<Command> timeline_command() { return std::make_unique<TimelineCommand>(); }

}  // namespace unspool::cli
