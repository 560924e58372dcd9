#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

namespace unspool::live {

// Of "unix:PATH" or "listen:PATH". Throws Error.
[[nodiscard]] sockaddr_un unix_address(const std::string& name);

[[nodiscard]] inline const sockaddr* generic(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

// Both give a descriptor, or -1 with errno set, and throw Error for a name that is no address.
[[nodiscard]] int connect_unix(const std::string& name, int type = SOCK_STREAM);
[[nodiscard]] int connect_tcp(const std::string& name);  // "tcp:HOST:PORT"

}  // namespace unspool::live
