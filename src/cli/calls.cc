#include "unspool/calls.h"

#include "cli/job.h"
#include "cli/options.h"

namespace unspool::cli {
namespace {

struct CallFormat {
  std::string_view name;
  MakeCallListing* make;
};

constexpr CallFormat kCallFormats[] = {{"text", text_call_listing}, {"jsonl", jsonl_call_listing}};

constexpr std::string_view kHowToFindNames =
    "`unspool profile` lists the functions that ran; one that was inlined needs --inlined";

// Any instruction at all is in some call.
constexpr std::string_view kWhereElseToLook =
    "calls need a trace of instructions; `unspool decode` shows what it does hold";

class Calls final : public Command {
 public:
  Usage usage() override {
    return {"calls",
            "The call history, indented",
            {"unspool calls perf.data --depth 4",
             "unspool calls snapshot/ --function 'uart_*' --inlined"},
            request_.options({
                format_option(kCallFormats, format_),
                {.names = "--function",
                 .value = "NAME",
                 .help = "Only calls of this function, and what they call; NAME may have * and ?",
                 .take = [this](const std::string& name) { options_.functions.push_back(name); },
                 .repeatable = true},
                number_option(
                    "--depth", "Only this many levels", 1, UINT32_MAX,
                    [this](uint64_t depth) { options_.depth = static_cast<uint32_t>(depth); }),
                flag_option("--inlined", "Show inlined functions too, from debug information",
                            options_.inlined),
            })};
  }

  Status run() override {
    Job job(request_);
    options_.colour = job.colour();
    std::string subject = "calls";
    for (const std::string& name : options_.functions)
      subject += (subject == "calls" ? " of " : " or ") + name;
    return job.list(*format_->make(job.capture(), job.sink(), options_), job.read_options(),
                    subject, options_.functions.empty() ? kWhereElseToLook : kHowToFindNames);
  }

 private:
  Request request_;
  CallOptions options_;
  const CallFormat* format_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> calls_command() { return std::make_unique<Calls>(); }

}  // namespace unspool::cli
