#include "capture/live/channel.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "capture/live/listener.h"
#include "capture/live/socket.h"

namespace unspool::live {
namespace {

constexpr std::string_view kUnix = "unix:";
constexpr std::string_view kTcp = "tcp:";
// A signal that another thread takes does not interrupt the wait, so the flag is polled.
constexpr std::chrono::milliseconds kLongestWait{100};

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void cannot_keep(const std::string& path) {
  throw Error({path, "the input cannot be kept here: " + last_error(),
               "set TMPDIR to a directory with room"});
}

}  // namespace

bool Channel::is_one(const std::string& name) {
  std::error_code ignored;
  return name == "-" || is_socket(name) || name.starts_with(kListen) ||
         std::filesystem::is_fifo(name, ignored);
}

bool Channel::is_socket(const std::string& name) {
  return name.starts_with(kUnix) || name.starts_with(kTcp);
}

std::unique_ptr<Channel> Channel::open(const std::string& name, const std::atomic<bool>* stop) {
  int descriptor = -1;
  if (is_socket(name)) {
    descriptor = name.starts_with(kUnix) ? connect_unix(name) : connect_tcp(name);
    if (descriptor < 0)
      throw Error({name, "cannot connect: " + last_error(),
                   "start the trace server first, and check where it listens"});
  } else if (name == "-") {
    descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  } else {
    descriptor = ::open(name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  }
  if (descriptor < 0)
    throw Error({name, "cannot be read: " + last_error(), "check its permissions"});
  return std::make_unique<Channel>(name, descriptor, stop);
}

Channel::~Channel() { close(descriptor_); }

bool Channel::read(std::vector<uint8_t>& to, size_t most, Clock::time_point deadline) {
  while (!ended_) {
    if (stop_ != nullptr && stop_->load()) break;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Clock::duration>(deadline - Clock::now(), {}, kLongestWait));
    pollfd wanted{.fd = descriptor_, .events = POLLIN};
    if (poll(&wanted, 1, static_cast<int>(left.count())) <= 0) {
      if (left.count() == 0) return false;
      continue;
    }

    const size_t had = to.size();
    to.resize(had + most);
    const ssize_t size = ::read(descriptor_, &to[had], most);
    to.resize(had + static_cast<size_t>(std::max<ssize_t>(size, 0)));
    if (size > 0) return true;
    if (size == 0) break;
    if (errno == EINTR || errno == EAGAIN) continue;
    failure_ = {name_, "cannot be read any further: " + last_error(), "check what was sending it"};
    break;
  }
  ended_ = true;
  return false;
}

Buffer Channel::read_whole(std::vector<uint8_t> head) {
  if (ended_) return Buffer(std::move(head));
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "unspool-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) cannot_keep(path);
  unlink(path.c_str());
  const absl::Cleanup closer = [file] { close(file); };
  do {
    for (Bytes rest = head; !rest.empty();) {
      const ssize_t written = write(file, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) cannot_keep(path);
      rest = rest.subspan(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
    head.clear();
  } while (read(head, 64 << 10));
  return Buffer::map("/proc/self/fd/" + std::to_string(file));
}

}  // namespace unspool::live
