#include "cli/inputs.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <vector>

#include "cli/command.h"
#include "cli/destination.h"

namespace unspool::cli {
namespace {

// Calls `take` with the start, end and path of each mapping of a file. Safe in a signal handler.
template <typename Take>
void for_each_mapped_file(const Take& take) {
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (maps < 0) return;
  std::array<char, 8192> text{};
  size_t held = 0;
  for (ssize_t got = 0; (got = read(maps, text.data() + held, text.size() - held)) > 0;) {
    std::string_view rest(text.data(), held + static_cast<size_t>(got));
    for (size_t length = 0; (length = rest.find('\n')) != rest.npos;
         rest.remove_prefix(length + 1)) {
      const std::string_view line = rest.substr(0, length);
      const size_t path = line.find('/');
      if (path == line.npos) continue;
      uintptr_t start = 0;
      uintptr_t end = 0;
      const char* dash = std::from_chars(line.begin(), line.end(), start, 16).ptr;
      std::from_chars(dash + 1, line.end(), end, 16);
      take(start, end, line.substr(path));
    }
    held = rest.size();
    std::char_traits<char>::move(text.data(), rest.data(), held);
  }
  close(maps);
}

void write_from_handler(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code != BUS_ADRERR) return die_of(signal);
  // Every thread that was reading the file comes here.
  static std::atomic_flag told;
  while (told.test_and_set()) pause();

  write_from_handler("unspool: ");
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  for_each_mapped_file([&](uintptr_t start, uintptr_t end, std::string_view path) {
    if (address < start || address >= end) return;
    for (const char& each : path)
      write_from_handler(each >= ' ' && each < 0x7f ? std::string_view(&each, 1) : "?");
    write_from_handler(": ");
  });
  write_from_handler(
      "the file became shorter, or unreadable, while it was being read; wait until it is complete, "
      "or work on a copy\n");
  remove_unfinished_files();
  _exit(static_cast<int>(Status::kFailed));
}

}  // namespace

bool is_elf_file(const std::string& path) {
  std::string magic(SELFMAG, '\0');
  std::ifstream(path).read(magic.data(), SELFMAG);
  return magic == ELFMAG;
}

void refuse_input_as_output(const std::string& output, std::span<const std::string> inputs,
                            std::string_view option) {
  const bool is_standard = output.empty() || output == "-";
  const std::filesystem::path file = is_standard ? "/dev/stdout" : output;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return;
  for (const std::string& input : inputs) {
    if (!std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, file, ignored)) continue;
    throw UsageError(
        is_standard ? fmt::format("{} is one of the inputs; send standard output elsewhere", input)
                    : fmt::format("{} is one of the inputs; give {} another file", output, option));
  }
  // A run does not open every program or debug file that belongs to its capture.
  if (is_elf_file(file)) {
    throw UsageError(
        is_standard
            ? "standard output is a program or a debug file; send it elsewhere"
            : fmt::format("{} is a program or a debug file; give {} another file", output, option));
  }
}

void refuse_file_under_as_output(const std::string& output, const std::string& directory) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (output == "-" || !fs::is_regular_file(output, ignored) || fs::is_empty(output, ignored))
    return;
  // A link may lead into the directory, or out of it.
  for (fs::path at : {fs::canonical(output, ignored),
                      fs::canonical(fs::absolute(output).parent_path(), ignored)}) {
    for (; at.has_relative_path(); at = at.parent_path()) {
      if (!fs::equivalent(at, directory, ignored)) continue;
      throw UsageError(output +
                       " may be a part of the capture, which does not open; give -o a new file");
    }
  }
}

void refuse_mapped_file_as_output(const std::string& output) {
  std::vector<std::string> mapped;
  for_each_mapped_file([&](uintptr_t, uintptr_t, std::string_view path) {
    if (mapped.empty() || mapped.back() != path) mapped.emplace_back(path);
  });
  refuse_input_as_output(output, mapped);
}

void catch_shrinking_files() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace unspool::cli
