#include "unspool/profile.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/job.h"
#include "cli/options.h"
#include "cli/profile_image.h"

namespace unspool::cli {
namespace {

enum class ProfileForm { kText, kJson, kFolded, kWithLines, kForCompilers };

struct ProfileFormat {
  std::string_view name;
  ProfileForm form;
  void (*write)(const CallProfile& profile, Sink& sink, CostKind kind) = nullptr;
  CompilerFormat compiler{};
};

constexpr ProfileFormat kProfileFormats[] = {
    {"text", ProfileForm::kText},
    {"json", ProfileForm::kJson},
    {"folded", ProfileForm::kFolded, write_profile_folded},
    {"pprof", ProfileForm::kWithLines, write_profile_pprof},
    {"callgrind", ProfileForm::kWithLines, write_profile_callgrind},
    {"llvm", ProfileForm::kForCompilers, nullptr, CompilerFormat::kLlvm},
    {"autofdo", ProfileForm::kForCompilers, nullptr, CompilerFormat::kAutoFdo},
    {"autofdo-0.19", ProfileForm::kForCompilers, nullptr, CompilerFormat::kAutoFdo019},
    {"bolt", ProfileForm::kForCompilers, nullptr, CompilerFormat::kBolt}};

class ProfileCommand final : public Command {
 public:
  Usage usage() override {
    std::vector<Option> own = {
        format_option(kProfileFormats, format_),
        choice_option("--by", "What a row is", {"function", "image", "line", "thread"},
                      [this](size_t index) { by_ = static_cast<ProfileBy>(index); }),
        flag_option("--inclusive", "Follow the calls: inclusive counts, calls, time and cycles",
                    inclusive_),
        flag_option("--latency", "How long each function's calls took, and where the slowest is",
                    latency_),
        choice_option("--cost", "What tables are ordered by, and stacks are weighed in",
                      {"instructions", "time", "cycles"},
                      [this](size_t index) { cost_ = static_cast<CostKind>(index); }),
        number_option("--top", "Rows of text; 0 for all, the default except on a terminal", 0,
                      UINT32_MAX, [this](uint64_t rows) { top_ = rows; })};
    for (Option& option : about_.options()) own.push_back(std::move(option));
    return {"profile",
            "Where the instructions and the time went, counted exactly",
            {"unspool profile snapshot/", "unspool profile perf.data --inclusive --cost time",
             "unspool profile runs/*.trace --format pprof -o profile.pb.gz",
             "unspool profile trace.pt --elf program --format json -o profile.json"},
            request_.options(std::move(own), Request::Inputs::kSeveral)};
  }

  Status run() override {
    check();
    request_.open.live = !is(ProfileForm::kWithLines) && !times_lines();
    Job job(request_, format_->write == write_profile_pprof);
    if (is_of_image()) return run_for_image(job);
    const bool needs_stacks = !is_table() || inclusive_ || latency_ || by_ == ProfileBy::kThread ||
                              (by_ != ProfileBy::kLine && asks_for_clock());
    return needs_stacks ? follow_calls(job) : count(job);
  }

 private:
  [[nodiscard]] bool is(ProfileForm form) const { return format_->form == form; }
  [[nodiscard]] bool is_table() const { return is(ProfileForm::kText) || is(ProfileForm::kJson); }
  [[nodiscard]] bool is_of_image() const {
    return is(ProfileForm::kForCompilers) || !about_.function.empty();
  }
  [[nodiscard]] bool asks_for_clock() const { return cost_ && *cost_ != CostKind::kInstructions; }
  [[nodiscard]] bool times_lines() const { return by_ == ProfileBy::kLine && asks_for_clock(); }

  void check() const {
    const auto refuse = [](bool wrong, const char* why) {
      if (wrong) throw UsageError(why);
    };
    const bool grouped = by_ != ProfileBy::kFunction;
    about_.check(is(ProfileForm::kForCompilers), is_table());
    refuse(top_ && !is(ProfileForm::kText), "--top needs --format text");
    refuse(is_of_image() && (top_ || grouped || inclusive_ || latency_ || cost_),
           "--annotate and the formats for compilers take no --by, --inclusive, --latency, --cost "
           "or --top");
    refuse(!is_table() && grouped && by_ != ProfileBy::kThread,
           "--by image and --by line need --format text or json");
    refuse(latency_ && !is_table(), "--latency needs --format text or json");
    refuse(latency_ && grouped, "--latency is by function; leave out --by");
    refuse(latency_ && inclusive_ && is(ProfileForm::kText),
           "--latency and --inclusive are two tables; choose one, or use --format json");
    refuse(inclusive_ && by_ == ProfileBy::kLine,
           "a line has no inclusive cost here; --format callgrind and pprof have each call's");
  }

  [[nodiscard]] ProfileTextOptions text_options(const Job& job) const {
    // On a terminal the hottest functions must not scroll away.
    constexpr size_t kScreenRows = 30;
    const size_t rows = top_.value_or(job.on_terminal() ? kScreenRows : 0);
    return {rows == 0 ? SIZE_MAX : rows, job.colour(), by_, cost_.value_or(CostKind::kInstructions),
            latency_};
  }

  [[noreturn]] void refuse_cost() const {
    throw Error({request_.input,
                 fmt::format("no instructions lie between two {}",
                             cost_ == CostKind::kTime ? "timestamps" : "cycle counts"),
                 "record with them, or choose another --cost"});
  }

  Status run_for_image(Job& job) {
    CountSum sum;
    const Account account = job.count_inputs(
        true, [&](const Capture& capture, const Counts& counts) { sum.add(capture, counts); });
    if (is(ProfileForm::kForCompilers))
      write_for_compiler(job, sum, format_->compiler, request_, about_);
    else
      write_annotation(job, sum, is(ProfileForm::kJson), about_);
    return job.finish(account);
  }

  Status count(Job& job) {
    Profile profile;
    if (request_.more_inputs.empty() && by_ != ProfileBy::kLine) {
      job.count_inputs(false, [&](const Capture& capture, const Counts& counts) {
        profile = make_profile(capture.code(), counts);
      });
    } else {
      profile = sum_counts(job);
    }
    if (profile.functions.empty()) return job.give_up(profile.account, "instructions");
    if (is(ProfileForm::kJson))
      write_profile_json(job.capture(), profile, job.sink());
    else
      write_profile_text(job.capture(), profile, job.sink(), text_options(job));
    return job.finish(profile.account);
  }

  Profile sum_counts(Job& job) {
    CountSum sum;
    CountSum time;
    std::optional<bool> in_ticks;  // as the first input that has a time
    const Account account = job.sum_inputs([&](const Capture& capture, ReadOptions options) {
      const Counts timed = times_lines() ? count_time(capture, options, *cost_) : Counts();
      options.time = false;
      const Counts counts = capture.count(options);
      const auto add = [&, capture, counts, timed] {
        sum.add(capture, counts);
        if (std::ranges::none_of(timed.ranges, &RangeCount::count)) return;
        const bool ticks = std::ranges::none_of(capture.sources(), &SourceInfo::ticks_per_second);
        if (!in_ticks) in_ticks = ticks;
        if (in_ticks == ticks || cost_ == CostKind::kCycles) time.add(capture, timed);
      };
      return Job::Share{counts.account, counts.ranges.empty(), add};
    });
    if (times_lines() && !in_ticks) refuse_cost();
    Profile profile = make_profile(sum);
    profile.account = account;
    if (by_ == ProfileBy::kLine) {
      profile.lines = count_lines(sum, times_lines() ? &time : nullptr);
      profile.line_cost = cost_.value_or(CostKind::kInstructions);
      profile.time_in_ticks = in_ticks.value_or(false);
      if (std::ranges::none_of(profile.lines, &LineCount::line))
        job.note("warning: nothing that ran has lines; build with -g, and keep the debug file");
    }
    return profile;
  }

  Status follow_calls(Job& job) {
    const std::optional<InstructionSpan>& span = request_.open.selection.instructions;
    CallProfiler profiler({.latency = latency_,
                           .lines = is(ProfileForm::kWithLines),
                           .threads = by_ == ProfileBy::kThread && !is_table(),
                           .first_instruction = span ? span->from : 0});
    job.sum_inputs(
        [&](const Capture& capture, ReadOptions options) {
          // Time can double the cost of decoding.
          options.time = is_table() || asks_for_clock();
          const CallProfiler::Part part = profiler.measure(capture, options);
          return Job::Share{part.account, part.instructions == 0,
                            [&, part] { profiler.add(part); }};
        },
        "flow of instructions", "samples have no calls; plain `unspool profile` counts them");
    const CallProfile profile = profiler.profile();
    if (asks_for_clock() && !profile.has(*cost_)) refuse_cost();
    if (profile.tree_is_cut && !is_table() && format_->write != write_profile_callgrind)
      job.note("some stacks are too many or too deep to keep, and end in [other calls]");

    if (latency_ && request_.open.selection.last)
      job.note(
          "with --last, instruction numbers count from the first that it keeps, and do not "
          "suit --from; find a slowest call by its time or offset");

    ProfileTextOptions text = text_options(job);
    if (latency_) text.cost = latency_cost(profile);
    if (is(ProfileForm::kText))
      write_profile_text(profile, job.sink(), text);
    else if (is(ProfileForm::kJson))
      write_profile_json(job.capture(), profile, job.sink());
    else
      format_->write(profile, job.sink(), text.cost);
    return job.finish(profile.account);
  }

  // The one that was asked for, or else the first that some call has.
  [[nodiscard]] CostKind latency_cost(const CallProfile& profile) const {
    for (const CostKind kind : {CostKind::kTime, CostKind::kCycles, CostKind::kInstructions}) {
      const auto is_known = [&](const FunctionProfile& function) {
        return function.latency[static_cast<size_t>(kind)].calls != 0;
      };
      if (cost_.value_or(kind) == kind && std::ranges::any_of(profile.functions, is_known))
        return kind;
    }
    throw Error({request_.input, "no call was seen from its start to its return",
                 "`unspool calls` shows what was seen"});
  }

  Request request_;
  ImageRequest about_;
  const ProfileFormat* format_ = nullptr;
  ProfileBy by_ = ProfileBy::kFunction;
  std::optional<CostKind> cost_;
  std::optional<size_t> top_;
  bool inclusive_ = false;
  bool latency_ = false;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace unspool::cli
