#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "flow/stretch.h"

namespace unspool::etrace {

// The exception that leads to a handler.
struct Handler {
  // Whether it is entered because an instruction did not complete.
  enum class Faults : uint8_t { kNever, kSometimes, kAlways };

  std::optional<uint32_t> number;  // none if several share the handler
  const char* name = nullptr;
  Faults faults = Faults::kNever;
};

inline constexpr Handler kSomeFault{.name = "Fault", .faults = Handler::Faults::kAlways};

// What a trace's container has found out about the machine that QEMU emulated.
struct Guest {
  // From this offset in the trace on, memory holds other code.
  struct Change {
    uint64_t offset = 0;
    SpaceId space = 0;
  };

  // From this space on, until a later one has a mark at the same address.
  struct Mark {
    SpaceId space = 0;
    Encoding encoding = Encoding::kA32;
  };

  std::optional<Encoding> chosen;  // by the user
  std::optional<Encoding> usual;   // for code that does not say
  // By address: blocks that are of A32 or T32 whatever the symbols suggest, in order of space.
  absl::flat_hash_map<uint64_t, std::vector<Mark>> marks;
  // By address. A return that seems to lead to one was interrupted.
  absl::flat_hash_map<uint64_t, Handler> handlers;
  std::vector<Change> changes;

  [[nodiscard]] std::optional<Encoding> encoding(const CodeMap& code, SpaceId in,
                                                 uint64_t address) const;
  [[nodiscard]] SpaceId space(uint64_t offset) const;
  void add_mark(uint64_t address, const Mark& mark);
  void add_handler(uint64_t address, const Handler& handler);
};

}  // namespace unspool::etrace
