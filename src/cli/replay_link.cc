#include "cli/replay_link.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <vector>

#include "cli/argv.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/terminal.h"
#include "unspool/text.h"

namespace unspool::cli {
namespace {

std::string reason(int error = errno) { return std::generic_category().message(error); }

bool is_readable(int descriptor, int milliseconds) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return poll(&wanted, 1, milliseconds) > 0;
}

void serve_peer(GdbStub& stub, int listener) {
  const int peer = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
  if (peer < 0) throw Error({"the socket", "no connection came: " + reason(), "try again"});
  const absl::Cleanup closer = [peer] { close(peer); };
  shutdown(listener, SHUT_RDWR);
  const int yes = 1;
  setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  serve(stub, peer, peer);
}

// With no "osabi", GDB does not look for a dynamic loader's data. The first stop is shown again
// once the script has told GDB what is unavailable.
std::vector<std::string> gdb_arguments(const std::string& script, const std::string& socket) {
  return {"-q",
          "-ex",
          "source " + script,
          "-ex",
          "set sysroot",
          "-ex",
          "set osabi none",
          "-ex",
          "with suppress-cli-notifications on -- target remote " + socket,
          "-ex",
          "frame"};
}

pid_t start_gdb(const std::string& command, const std::vector<std::string>& arguments) {
  std::vector<std::string> words = absl::StrSplit(command, ' ', absl::SkipEmpty());
  const std::vector<std::string> programs =
      words.empty() ? std::vector<std::string>{"gdb-multiarch", "gdb"} : std::vector{words[0]};
  if (words.empty()) words.emplace_back();
  words.insert(words.begin() + 1, arguments.begin(), arguments.end());
  int error = 0;
  for (const std::string& program : programs) {
    words[0] = program;
    const std::vector<char*> pointers = argv_of(words);
    pid_t pid = 0;
    error = posix_spawnp(&pid, pointers[0], nullptr, nullptr, pointers.data(), environ);
    if (error == 0) return pid;
  }
  throw Error(
      {programs[0], "cannot be run: " + reason(error), "install it, or name one with --gdb"});
}

}  // namespace

void serve(GdbStub& stub, int from, int to) {
  Destination gdb("the connection to GDB", dup(to));
  std::array<char, 1 << 14> bytes{};
  while (!stub.finished()) {
    if (stub.running() && !is_readable(from, 0)) {
      gdb.write(stub.run());
      continue;
    }
    const ssize_t size = read(from, bytes.data(), bytes.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    gdb.write(stub.receive({bytes.data(), static_cast<size_t>(size)}));
  }
  // A file of requests ends before its last move does. A GDB that has gone takes no reply.
  const bool from_file = lseek(from, 0, SEEK_CUR) >= 0;
  while (from_file && stub.running()) gdb.write(stub.run());
}

ListenAddress parse_listen_address(const std::string& text) {
  ListenAddress address;
  const size_t colon = text.rfind(':');
  const std::optional<uint64_t> port = parse_number(text.substr(colon + 1));
  if (!port || *port > UINT16_MAX)
    throw UsageError("write PORT or HOST:PORT; port 0 is any free one");
  address.port = std::to_string(*port);
  std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!host.empty()) address.host = host;
  return address;
}

void listen_and_serve(GdbStub& stub, const ListenAddress& address) {
  const std::string name = address.host + ":" + address.port;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), address.port.c_str(), &hints, &found))
    throw Error({name, gai_strerror(error), "name an address of this machine"});
  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [found, listener] {
    freeaddrinfo(found);
    close(listener);
  };
  const int yes = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(listener, found->ai_addr, found->ai_addrlen) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, found->ai_addr, &found->ai_addrlen) != 0)
    throw Error({name, "cannot listen: " + reason(), "name another port or address"});

  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const bool brackets = found->ai_family == AF_INET6;
  say(fmt::format("waiting for GDB: target remote {}{}{}:{}", brackets ? "[" : "", host.data(),
                  brackets ? "]" : "", port.data()));
  serve_peer(stub, listener);
}

bool start_gdb_and_serve(GdbStub& stub, const std::string& command) {
  // Only this user can enter it, so nobody else can connect.
  std::string directory = std::filesystem::temp_directory_path() / "unspool-XXXXXX";
  const Problem no_room{directory, "a socket cannot be made here", "set TMPDIR to a short path"};
  if (mkdtemp(directory.data()) == nullptr) throw Error(no_room);
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  absl::Cleanup remover = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(directory, ignored);
  };
  const absl::Cleanup closer = [listener] { close(listener); };
  const std::string script = directory + "/unspool_gdb.py";
  const std::string path = directory + "/socket";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw Error(no_room);
  std::ranges::copy(path, address.sun_path);
  if (!(std::ofstream(script) << gdb_script()).flush() ||
      bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 1) != 0)
    throw Error(no_room);

  const pid_t gdb = start_gdb(command, gdb_arguments(script, path));
  // The terminal sends them to GDB too, which passes on what is meant.
  for (const int signal : {SIGINT, SIGQUIT}) std::signal(signal, SIG_IGN);
  constexpr int kPollMilliseconds = 50;
  int status = 0;
  while (!is_readable(listener, kPollMilliseconds))
    if (waitpid(gdb, &status, WNOHANG) != 0) return false;
  std::move(remover).Invoke();
  try {
    serve_peer(stub, listener);
  } catch (const ClosedPipe&) {
    // GDB's status says whether that was meant.
  }
  return waitpid(gdb, &status, 0) == gdb && status == 0;
}

}  // namespace unspool::cli
