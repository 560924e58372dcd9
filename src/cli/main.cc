#include <new>
#include <string_view>

#include "cli/arguments.h"
#include "cli/compat.h"
#include "cli/destination.h"
#include "cli/inputs.h"
#include "cli/manual.h"
#include "cli/record.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

Status run(int argc, char** argv) {
  occupy_standard_descriptors();
  catch_shrinking_files();
  try {
    if (const std::optional<Status> status = run_chosen_tool(argc, argv)) return *status;
    const std::unique_ptr<Command> commands[] = {
        info_command(),     packets_command(),  decode_command(),
        profile_command(),  coverage_command(), calls_command(),
        timeline_command(), report_command(),   record_command(argc, argv),
        diff_command(),     doctor_command(),   replay_command(),
        compat_command(),
    };
    if (argc == 3 && std::string_view(argv[1]) == "--write-manual")
      return write_manual(commands, argv[2]);
    Command* command = parse_arguments(commands, argc, argv);
    return command != nullptr ? command->run() : Status::kDone;
  } catch (const Answered&) {
    return Status::kDone;
  } catch (const ClosedPipe&) {
    return Status::kDone;
  } catch (const UsageError& error) {
    say(error.what());
    write_to_stderr("Run with --help for the options, and examples.\n");
    return Status::kUsage;
  } catch (const std::bad_alloc&) {
    say("out of memory; try fewer threads with -j, or select fewer sources");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return Status::kFailed;
}

}  // namespace
}  // namespace unspool::cli

int main(int argc, char** argv) { return static_cast<int>(unspool::cli::run(argc, argv)); }
