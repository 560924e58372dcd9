// The stub's side of unspool_gdb.py.
//
// GDB discards its frames when a script sends a packet, so an unwinder cannot. It can read memory,
// and so it finds the frames in a table, at an address that the program does not use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "replay/packets.h"
#include "replay/session.h"

namespace unspool::replay {

class ScriptLink {
 public:
  static constexpr uint64_t kRowSize = 64;
  static constexpr uint64_t kRows = 1 << 18;
  static constexpr uint64_t kTableSize = kRows * kRowSize;

  explicit ScriptLink(Session& session);

  [[nodiscard]] bool is_loaded() const { return loaded_; }
  [[nodiscard]] uint64_t table() const { return stack_ + kStackRoom; }

  // To "qUnspool:". Throws Refusal.
  [[nodiscard]] std::string answer(Arguments arguments);
  // The row of the selected thread's frame that starts at `address`; empty if none does.
  [[nodiscard]] std::string read(uint64_t address);

  // What a breakpoint is to `finish`. If GDB sees that reach its caller by a breakpoint, it shows a
  // returned value: zero, for a register that is unavailable. And going back, it takes any call of
  // a recursive function for the one that it is leaving.
  enum class Hit : uint8_t { kOrdinary, kEndOfFinish, kOtherFrame };
  [[nodiscard]] Hit judge(const Place& place, Way way);

 private:
  static constexpr uint64_t kStackRoom = 1 << 24;  // on both sides, for a frame's variables

  struct Goal {
    Way way;
    uint64_t address;
    uint64_t frame;
  };

  Session& session_;
  // Where GDB is told that every frame is, so that it looks for variables where nothing is known.
  uint64_t stack_;
  bool loaded_ = false;
  std::optional<Goal> goal_;
};

}  // namespace unspool::replay
