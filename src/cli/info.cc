#include "cli/job.h"
#include "cli/options.h"
#include "unspool/summary.h"

namespace unspool::cli {
namespace {

struct InfoFormat {
  std::string_view name;
  void (*write)(Job& job);
};

constexpr InfoFormat kInfoFormats[] = {
    {"text", [](Job& job) { write_info_text(job.capture(), job.sink(), job.colour()); }},
    {"json", [](Job& job) { write_info_json(job.capture(), job.sink()); }},
};

class Info final : public Command {
 public:
  Usage usage() override {
    return {"info",
            "What is in a trace: sources, protocols, and images found and missing",
            {"unspool info snapshot/", "unspool info perf.data --symfs sysroot --format json"},
            request_.options({format_option(kInfoFormats, format_)})};
  }

  Status run() override {
    Job job(request_);
    const Selection& selection = request_.open.selection;
    if (request_.strict || selection.time || selection.instructions || selection.last)
      say("warning: info decodes nothing, so --strict, --time, --last, --from and --to have no "
          "effect; `unspool profile` has the gaps and the counts");
    format_->write(job);
    return job.finish({});
  }

 private:
  Request request_;
  const InfoFormat* format_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> info_command() { return std::make_unique<Info>(); }

}  // namespace unspool::cli
