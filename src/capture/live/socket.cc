#include "capture/live/socket.h"

#include <absl/cleanup/cleanup.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>

#include "unspool/error.h"
#include "unspool/text.h"

namespace unspool::live {
namespace {

int connect_to(const sockaddr* address, socklen_t size, int type) {
  const int descriptor = socket(address->sa_family, type | SOCK_CLOEXEC, 0);
  if (descriptor < 0 || connect(descriptor, address, size) == 0) return descriptor;
  const int error = errno;
  close(descriptor);
  errno = error;
  return -1;
}

}  // namespace

sockaddr_un unix_address(const std::string& name) {
  const std::string path = name.substr(name.find(':') + 1);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    throw Error({name, "a socket's path has 1 to 107 bytes",
                 path.empty() ? "write it after the colon" : "name a shorter or a relative one"});
  }
  std::ranges::copy(path, address.sun_path);
  return address;
}

int connect_unix(const std::string& name, int type) {
  const sockaddr_un address = unix_address(name);
  return connect_to(generic(address), sizeof address, type);
}

int connect_tcp(const std::string& name) {
  const size_t start = name.find(':') + 1;
  const size_t colon = name.rfind(':');
  const std::optional<uint64_t> port = parse_number(name.substr(colon + 1));
  if (colon <= start || !port || *port == 0 || *port > UINT16_MAX)
    throw Error({name, "is not a host and a port from 1 to 65535", "write tcp:HOST:PORT"});
  std::string host = name.substr(start, colon - start);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(*port).c_str(), &hints, &found))
    throw Error(
        {name, std::string("the host cannot be found: ") + gai_strerror(error), "check its name"});
  const absl::Cleanup freer = [found] { freeaddrinfo(found); };
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    const int descriptor = connect_to(each->ai_addr, each->ai_addrlen, SOCK_STREAM);
    if (descriptor >= 0 || errno == EINTR) return descriptor;
  }
  return -1;
}

}  // namespace unspool::live
