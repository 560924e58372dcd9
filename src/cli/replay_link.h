// The ways to GDB: standard input and output, a socket, or a GDB that is started here.
#pragma once

#include <string>

#include "unspool/replay.h"

namespace unspool::cli {

// Until GDB detaches or goes away.
void serve(GdbStub& stub, int from, int to);

struct ListenAddress {
  std::string host = "127.0.0.1";
  std::string port;
};

// [HOST:]PORT. Throws UsageError.
ListenAddress parse_listen_address(const std::string& text);
// Serves one connection. Throws Error.
void listen_and_serve(GdbStub& stub, const ListenAddress& address);

// Runs `command`, or else the GDB that is installed, with the script loaded and connected. Returns
// whether it succeeded. Throws Error.
bool start_gdb_and_serve(GdbStub& stub, const std::string& command);

}  // namespace unspool::cli
