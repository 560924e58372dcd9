#include "cli/destination.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "cli/command.h"
#include "cli/inputs.h"
#include "unspool/error.h"

namespace unspool::cli {
namespace {

// A signal handler has no other way to learn them. No command writes more at once.
std::array<std::atomic<const char*>, 2> unfinished_files;

void replace_unfinished(const char* old, const char* path) {
  for (auto& slot : unfinished_files)
    if (const char* expected = old; slot.compare_exchange_strong(expected, path)) return;
}

void remove_on_signal(const char* path) {
  replace_unfinished(nullptr, path);
  for (const int signal :
       {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2, SIGABRT}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
      std::signal(signal, die_of);
  }
}

bool is_standard_output(const struct stat& file) {
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

// What a symbolic link leads to, even if that does not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  while (is_symlink(path)) path = path.parent_path() / read_symlink(path);
  return path;
}

}  // namespace

void remove_unfinished_files() {
  for (const char* path : unfinished_files)
    if (path != nullptr) unlink(path);
}

void die_of(int signal) {
  remove_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void occupy_standard_descriptors() {
  // The wrong way round, so that using one still fails.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0)
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

Destination::Destination(const std::string& path) : descriptor_(STDOUT_FILENO) {
  // Both are then reported by write().
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (!path.empty() && path != "-") open(path);
  struct stat status{};
  is_pipe_ = fstat(descriptor_, &status) == 0 && S_ISFIFO(status.st_mode);
  // With the default 64 KiB, each write would wait for the reader several times.
  if (is_pipe_) fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
}

Destination::Destination(std::string name, int descriptor) : Destination("") {
  name_ = std::move(name);
  descriptor_ = descriptor;
}

Destination::~Destination() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  replace_unfinished(temporary_.c_str(), nullptr);
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
}

void Destination::open(const std::string& path) {
  name_ = path;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail();
    const mode_t mask = umask(0);
    umask(mask);
    return open_temporary(path, 0666 & ~mask);
  }
  if (is_standard_output(status)) return;
  if (S_ISREG(status.st_mode)) {
    if (access(path.c_str(), W_OK) != 0) fail();
    return open_temporary(path, status.st_mode & 0777);
  }
  descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
  if (descriptor_ < 0) fail();
}

void Destination::open_temporary(const std::string& path, unsigned mode) {
  target_ = follow_links(path);
  temporary_ = std::filesystem::path(target_).parent_path() / ".unspool-XXXXXX";
  // The name is filled in where it lies, so no signal can come between the file and its removal.
  remove_on_signal(temporary_.c_str());
  descriptor_ = mkostemp(temporary_.data(), O_CLOEXEC);
  if (descriptor_ < 0) {
    replace_unfinished(temporary_.c_str(), nullptr);
    fail();
  }
  fchmod(descriptor_, mode);
}

bool Destination::is_terminal() const { return isatty(descriptor_) != 0; }

void Destination::write(std::string_view bytes) {
  while (!bytes.empty() && !lost_reader_) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EPIPE) {
      if (!outlives_reader_) throw ClosedPipe();
      lost_reader_ = true;
    } else if (errno == EAGAIN) {
      // Another program that shares the descriptor has made it non-blocking.
      pollfd wanted{.fd = descriptor_, .events = POLLOUT};
      poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      fail();
    }
  }
}

void Destination::commit() {
  if (temporary_.empty()) return;
  refuse_mapped_file_as_output(name_);
  // A network file system may report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  replace_unfinished(temporary_.c_str(), nullptr);
  temporary_.clear();
}

void Destination::fail() const {
  const int error = errno;
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw Error({name_, std::string("cannot be written: ") + std::strerror(error),
               full ? "make room, or write elsewhere"
                    : "name a file in a directory that you can write to"});
}

void refuse_binary_on_terminal(const Destination& destination) {
  if (destination.is_terminal())
    throw UsageError("this format is binary, and not for a terminal; use -o FILE or a pipe");
}

void check_destination(const std::string& path, bool binary) {
  // The reader of a FIFO would take the trial for the result.
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) return;
  const Destination trial(path);
  if (binary) refuse_binary_on_terminal(trial);
}

}  // namespace unspool::cli
