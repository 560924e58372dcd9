#include "capture/live/listener.h"

#include <absl/cleanup/cleanup.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <future>
#include <system_error>

#include "capture/live/channel.h"
#include "capture/live/socket.h"

namespace unspool::live {
namespace {

constexpr int kBacklog = 64;
constexpr int kPollMilliseconds = 50;

// A socket of another type is turned away without disturbing whoever listens.
bool is_abandoned(const std::string& name) {
  const int probe = connect_unix(name, SOCK_DGRAM);
  if (probe < 0) return errno == ECONNREFUSED;
  close(probe);
  return false;
}

void make_way(const std::string& name, const sockaddr_un& address) {
  struct stat found{};
  if (lstat(address.sun_path, &found) != 0) return;
  if (!S_ISSOCK(found.st_mode))
    throw Error({name, "exists, and is not a socket", "name another path"});
  if (!is_abandoned(name))
    throw Error({name, "another program listens there", "connect to it with unix:PATH"});
  unlink(address.sun_path);
}

// What has been sent by the time of `stop` is still read: a run may have only just ended.
Buffer receive(const std::string& name, int peer, const std::atomic<bool>* stop,
               std::vector<Problem>& problems) {
  Channel channel(name, peer, nullptr);
  std::future<Buffer> run = std::async(std::launch::async, [&] { return channel.read_whole({}); });
  do {
    if (stop != nullptr && stop->load()) shutdown(peer, SHUT_RD);
  } while (run.wait_for(std::chrono::milliseconds(kPollMilliseconds)) != std::future_status::ready);
  if (channel.failure()) problems.push_back(*channel.failure());
  return run.get();
}

// Listens, and hands `serve` each peer's descriptor for as long as it returns true.
template <typename Serve>
void serve_peers(const std::string& name, const std::atomic<bool>* stop, Serve serve) {
  const sockaddr_un address = unix_address(name);
  make_way(name, address);

  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const absl::Cleanup closer = [listener] { close(listener); };
  struct stat made{};
  if (bind(listener, generic(address), sizeof address) != 0 || listen(listener, kBacklog) != 0 ||
      lstat(address.sun_path, &made) != 0) {
    throw Error({name, "cannot listen: " + std::generic_category().message(errno),
                 "name a path in a directory that you can write to"});
  }
  const absl::Cleanup remover = [&] {
    struct stat now{};
    if (lstat(address.sun_path, &now) == 0 && S_ISSOCK(now.st_mode) && now.st_ino == made.st_ino)
      unlink(address.sun_path);
  };

  while (true) {
    // Those who are waiting already are still served.
    const bool stopping = stop != nullptr && stop->load();
    if (stopping) shutdown(listener, SHUT_RD);
    const int peer = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (peer >= 0 ? !serve(peer) : stopping) return;
    pollfd wanted{.fd = listener, .events = POLLIN};
    if (peer < 0) poll(&wanted, 1, kPollMilliseconds);
  }
}

}  // namespace

std::vector<Buffer> receive_runs(const std::string& name, uint64_t most, bool connects_first,
                                 const std::atomic<bool>* stop, std::vector<Problem>& problems) {
  std::vector<Buffer> runs;
  const auto serve = [&](int peer) {
    Buffer run = receive(name, peer, stop, problems);
    if (run.size() != 0) runs.push_back(std::move(run));
    return runs.size() < most;
  };
  for (int peer = 0; connects_first && (peer = connect_unix(name)) >= 0;) {
    if (!serve(peer) || (stop != nullptr && stop->load())) return runs;
    poll(nullptr, 0, kPollMilliseconds);  // for a sender that is ending to stop listening
  }
  serve_peers(name, stop, serve);
  return runs;
}

int meet_peer(const std::string& name) {
  int met = connect_unix(name);
  if (met >= 0) return met;
  serve_peers(name, nullptr, [&met](int peer) {
    met = peer;
    return false;
  });
  return met;
}

}  // namespace unspool::live
