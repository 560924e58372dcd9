#include "unspool/replay.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "cli/arguments.h"
#include "cli/job.h"
#include "cli/replay_link.h"

namespace unspool::cli {
namespace {

class Replay final : public Command {
 public:
  Usage usage() override {
    std::vector<Option> options = request_.options({
        {"--gdb", "COMMAND", "Start this GDB, with its own arguments, and connect it",
         [this](const std::string& command) { gdb_ = command; }},
        {"--listen", "[HOST:]PORT", "Wait for GDB there; without HOST, on the loopback address",
         [this](const std::string& text) { address_ = parse_listen_address(text); }},
        {"--script", "", "Print the Python script that GDB needs for call stacks, and stop",
         [](const std::string&) {
           Destination("").write(gdb_script());
           throw Answered();
         }},
    });
    // There is no result to write, and gaps are met one at a time.
    std::erase_if(options, [](const Option& option) {
      return option.names == "-o,--output" || option.names == "--strict" ||
             option.names == "--color";
    });
    return {"replay",
            "Step back and forth in GDB",
            {"unspool replay unspool.trace", "unspool replay perf.data --tid 4242 --listen 2345",
             "unspool replay --script > ~/.unspool_gdb.py",
             "gdb -x ~/.unspool_gdb.py -ex 'target remote | unspool replay snapshot/'"},
            options};
  }

  Status run() override {
    if (gdb_ && address_) throw UsageError("--gdb and --listen exclude each other");
    if (request_.input == "-" && !address_)
      throw UsageError("GDB needs standard input; name a file, or use --listen");
    Job job(request_);
    GdbStub stub(job.capture(), {.threads = request_.threads});
    write_to_stderr(stub.greeting());
    if (address_)
      listen_and_serve(stub, *address_);
    else if (gdb_ || isatty(STDIN_FILENO) != 0)
      return start_gdb_and_serve(stub, gdb_.value_or("")) ? Status::kDone : Status::kFailed;
    else
      serve(stub, STDIN_FILENO, STDOUT_FILENO);
    return Status::kDone;
  }

 private:
  Request request_;
  std::optional<std::string> gdb_;
  std::optional<ListenAddress> address_;
};

}  // namespace

std::unique_ptr<Command> replay_command() { return std::make_unique<Replay>(); }

}  // namespace unspool::cli
