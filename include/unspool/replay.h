// Serves a trace to GDB, as a remote target that runs both ways. docs/replay.md says what works.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "unspool/capture.h"

namespace [[gnu::visibility("default")]] unspool {

// One connection's side of GDB's remote protocol: bytes in, and bytes out. The caller moves them.
//
//   while (!stub.finished()) {
//     if (stub.running() && nothing has arrived) send(stub.run());
//     else send(stub.receive(what has arrived));
//   }
//
// Any bytes at all may be given to it. Use it from one thread.
class GdbStub {
 public:
  // At the end of the trace. Of `options`, it heeds `threads` and `tuning`. Throws Error if the
  // capture is live, has no instruction to replay, or is of a machine that cannot be described.
  explicit GdbStub(const Capture& capture, const ReadOptions& options = {});
  GdbStub(GdbStub&&) noexcept;
  GdbStub& operator=(GdbStub&&) noexcept;
  ~GdbStub();

  // Both return what is to be sent to GDB, which may be nothing.
  [[nodiscard]] std::string receive(std::string_view bytes);
  // Does a little of the move that GDB asked for.
  [[nodiscard]] std::string run();

  // A move is under way: call run(), and between calls pass on what arrives, as it may be Ctrl-C.
  [[nodiscard]] bool running() const;
  // GDB has detached.
  [[nodiscard]] bool finished() const;
  // Printable lines for the user: how the trace ends, and what the replay leaves out.
  [[nodiscard]] std::string greeting() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// The Python that GDB needs for call stacks, and to show what is not known as <unavailable>.
[[nodiscard]] std::string_view gdb_script();

}  // namespace unspool
