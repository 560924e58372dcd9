#include "cli/log_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

#include "cli/destination.h"
#include "unspool/error.h"

namespace unspool::cli {

LogFile::LogFile(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  direct_ = std::filesystem::is_other(path_, ignored);
  if (direct_) {
    file_.reset(std::fopen(path_.c_str(), "ae"));
  } else if (access(path_.c_str(), W_OK) == 0 || errno == ENOENT) {
    // Beside the log, where there must be room for it anyway.
    const std::string directory = std::filesystem::absolute(path_, ignored).parent_path();
    const int nameless = ::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (nameless >= 0 || errno != ENOENT)
      file_.reset(nameless >= 0 ? fdopen(nameless, "w+") : std::tmpfile());
  }
  if (!file_) fail();
}

void LogFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void LogFile::commit() {
  if (std::fflush(file_.get()) != 0) fail();
  if (direct_) return;
  std::rewind(file_.get());
  const bool existed = access(path_.c_str(), F_OK) == 0;
  const int descriptor = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) fail();
  Destination log(path_, descriptor);
  flock(descriptor, LOCK_EX);  // so that taking our part back takes no other run's

  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &usual);
  const absl::Cleanup unblock = [&usual] { pthread_sigmask(SIG_SETMASK, &usual, nullptr); };
  const off_t size = lseek(descriptor, 0, SEEK_END);
  try {
    std::vector<char> piece(256 << 10);
    while (const size_t got = std::fread(piece.data(), 1, piece.size(), file_.get()))
      log.write({piece.data(), got});
  } catch (const Error& error) {
    if (ftruncate(descriptor, size) == 0 && !existed && size == 0) unlink(path_.c_str());
    throw Error({path_, error.problem().cause, "make room, or name another with -logfilename"});
  }
}

void LogFile::fail() const {
  throw Error({path_, std::string("cannot be written: ") + std::strerror(errno),
               "name another with -logfilename, or use -logstdout alone"});
}

}  // namespace unspool::cli
