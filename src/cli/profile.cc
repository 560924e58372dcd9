#include "unspool/profile.h"

#include "cli/job.h"
#include "cli/options.h"
#include "cli/profile_image.h"

namespace unspool::cli {
namespace {

struct ProfileFormat {
  std::string_view name;
  void (*write)(Job& job, const Profile& profile, std::optional<size_t> top);
  std::optional<CompilerFormat> for_compilers;
};

void write_table(Job& job, const Profile& profile, std::optional<size_t> top) {
  // On a terminal the hottest functions must not scroll away.
  constexpr size_t kScreenRows = 30;
  const size_t rows = top.value_or(job.on_terminal() ? kScreenRows : 0);
  write_profile_text(job.capture(), profile, job.sink(),
                     {.rows = rows == 0 ? SIZE_MAX : rows, .colour = job.colour()});
}

void write_json(Job& job, const Profile& profile, std::optional<size_t> /*top*/) {
  write_profile_json(job.capture(), profile, job.sink());
}

constexpr ProfileFormat kProfileFormats[] = {{"text", write_table},
                                             {"json", write_json},
                                             {"llvm", nullptr, CompilerFormat::kLlvm},
                                             {"autofdo", nullptr, CompilerFormat::kAutoFdo},
                                             {"autofdo-0.19", nullptr, CompilerFormat::kAutoFdo019},
                                             {"bolt", nullptr, CompilerFormat::kBolt}};

class ProfileCommand final : public Command {
 public:
  Usage usage() override {
    std::vector<Option> own = {
        format_option(kProfileFormats, format_),
        number_option("--top", "Rows of text; 0 for all, the default except on a terminal", 0,
                      UINT32_MAX, [this](uint64_t rows) { top_ = rows; })};
    for (Option& option : about_.options()) own.push_back(std::move(option));
    return {"profile",
            "How many instructions each function ran, exactly",
            {"unspool profile snapshot/",
             "unspool profile trace.pt --elf program --format json -o profile.json"},
            request_.options(std::move(own), Request::Inputs::kSeveral)};
  }

  Status run() override {
    if (top_ && (format_->write != write_table || !about_.function.empty()))
      throw UsageError("--top needs --format text, and no --annotate");
    about_.check(format_->for_compilers.has_value(), format_->write != nullptr);
    const bool of_image = format_->for_compilers || !about_.function.empty();
    if (!of_image && !request_.more_inputs.empty()) throw UsageError("this format takes one input");
    request_.open.live = true;
    Job job(request_);
    ReadOptions options = job.read_options();
    options.time = false;
    if (of_image) return run_for_image(job, options);
    const Profile profile = make_profile(job.capture().code(), job.capture().count(options));
    if (profile.functions.empty()) return job.give_up(profile.account, "instructions");
    format_->write(job, profile, top_);
    return job.finish(profile.account);
  }

 private:
  Status run_for_image(Job& job, ReadOptions options) {
    options.targets = true;
    CountSum sum;
    Account account;
    do {
      const Counts counts = job.capture().count(options);
      account = counts.account;
      if (counts.ranges.empty()) return job.give_up(account, "instructions");
      sum.add(job.capture(), counts);
    } while (job.next_input(account));
    if (format_->for_compilers)
      write_for_compiler(job, sum, *format_->for_compilers, request_, about_);
    else
      write_annotation(job, sum, format_->write == write_json, about_);
    return job.finish(account);
  }

  Request request_;
  ImageRequest about_;
  const ProfileFormat* format_ = nullptr;
  std::optional<size_t> top_;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace unspool::cli
