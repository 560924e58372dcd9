#include "unspool/record.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <absl/strings/str_split.h>
#include <array>
#include <string_view>
#include "cli/argv.h"
#include "cli/destination.h"
#include "cli/inputs.h"
#include "cli/options.h"
#include "cli/record.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

// A signal handler has no other way to learn it.
std::atomic<pid_t> emulator = 0;

// What the terminal sends reaches QEMU by itself. Either way the recording is kept.
void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  if (emulator != 0 && info->si_code != SI_KERNEL) kill(emulator, signal);
}

std::string find_plugin() {
  const fs::path directory = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : {"unspool-qemu.so", "../lib/unspool/unspool-qemu.so"})
    if (fs::exists(directory / place)) return directory / place;
  throw Error({directory / "unspool-qemu.so", "is missing",
               "keep the plugin beside the command, as it is built"});
}

// Returns the status that wait() gives.
int run_to_end(std::vector<std::string> command) {
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_sigaction = pass_on;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
  // The program should not inherit the Destination's wish to ignore these.
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGCHLD}) std::signal(signal, SIG_DFL);

  const std::vector<char*> words = argv_of(command);
  pid_t pid = 0;
  if (const int error = posix_spawn(&pid, words[0], nullptr, nullptr, words.data(), environ))
    throw Error({command[0], std::string("cannot be run: ") + std::strerror(error), "install it"});
  emulator = pid;
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  emulator = 0;
  return status;
}

// Which files the program will open cannot be known, but these are plainly among them.
void refuse_file_of_the_run(const std::vector<std::string>& command, const std::string& output) {
  std::error_code ignored;
  const auto refuse = [&](bool wrong, const char* why) {
    if (wrong) throw UsageError(output + why + "; name another file with -o");
  };
  for (const std::string& word : command) {
    // As in --input=FILE, and QEMU's -drive file=FILE,if=none.
    std::vector<std::string> names = absl::StrSplit(word, ',');
    for (std::string& name : names) name.erase(0, name.find('=') + 1);
    names.push_back(word);
    for (const std::string& name : names)
      refuse(fs::equivalent(name, output, ignored), " is part of the command");
  }
  refuse(fs::equivalent("/dev/stdin", output, ignored), " is the program's input");
  refuse(is_elf_file(output), " is a program or a library");
}

bool is_foreign_option(std::string_view word) {
  const auto begins = [word](std::string_view name) { return word.starts_with(name); };
  return word.size() > 1 && word.starts_with('-') &&
         std::ranges::none_of(std::array{"-o", "--output", "--sysroot", "-h", "--help"}, begins);
}

class Record final : public Command {
 public:
  explicit Record(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  Usage usage() override {
    return {
        "record",
        "A trace without trace hardware, through QEMU",
        {"unspool record -- ./program --its-option && unspool profile unspool.trace",
         "unspool record -- qemu-system-arm -M mps2-an385 -nographic -kernel firmware.elf"},
        {{"PROGRAM", "PATH", "After --: a Linux program and its arguments, or a QEMU and its own",
          [this](const std::string& word) { options_.command.push_back(word); }, true},
         text_option("-o,--output", "FILE", "Write the trace here, not to unspool.trace", output_),
         text_option("--sysroot", "DIR", "The directory that holds the program's /lib",
                     options_.sysroot)}};
  }

  Status run() override {
    options_.command.insert(options_.command.end(), arguments_.begin(), arguments_.end());
    options_.plugin = find_plugin();
    const std::vector<std::string> command =
        recording_command(options_);  // before anything is written
    std::error_code ignored;
    if (output_.empty() || output_ == "-" || fs::is_other(output_, ignored))
      throw UsageError("a recording needs a regular file; name one with -o");
    refuse_file_of_the_run(options_.command, output_);
    refuse_file_of_the_run(command, output_);  // with what was found on the PATH
    Destination destination(output_);
    if (!destination.replaces_file())
      throw UsageError("the program's output goes to " + output_ + "; name another file with -o");
    options_.output = fmt::format("/proc/{}/fd/{}", getpid(), destination.descriptor());

    const int status = run_to_end(recording_command(options_));
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    const std::vector<Problem> problems = finish_recording(options_.output, output_, signal);
    destination.commit();
    for (const Problem& problem : problems) say(problem.message());
    if (signal != 0)
      say(fmt::format("the program died of signal {} ({})", signal, strsignal(signal)));
    say(fmt::format("wrote {}; try `unspool profile {}`", output_, output_));
    return static_cast<Status>(signal != 0 ? 128 + signal : WEXITSTATUS(status));
  }

 private:
  std::vector<std::string> arguments_;
  RecordOptions options_;
  std::string output_ = "unspool.trace";
};

}  // namespace

std::unique_ptr<Command> record_command(int& argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  std::vector<std::string> arguments;
  const auto dashes = std::ranges::find(words, "--");
  const bool is_chosen = argc > 1 && words[1] == "record";
  if (const auto foreign = std::ranges::find_if(words, is_foreign_option);
      is_chosen && foreign != words.end() && dashes == words.end())
    throw UsageError(*foreign +
                     " is not an option of record; if it is the program's, write "
                     "`unspool record -- PROGRAM ARGUMENTS`");
  if (is_chosen && words.end() - dashes > 2) {
    arguments.assign(dashes + 2, words.end());
    argc -= static_cast<int>(arguments.size());
  }
  return std::make_unique<Record>(std::move(arguments));
}

}  // namespace unspool::cli
