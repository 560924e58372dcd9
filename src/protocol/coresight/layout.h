// Works out from its first bytes how a buffer is framed.
#pragma once

#include <optional>
#include <string_view>

#include "protocol/coresight/frame.h"
#include "protocol/trial.h"

namespace unspool::coresight {

// No more than this is looked at.
inline constexpr size_t kLayoutBytes = 64 << 10;

struct Layout {
  Framing framing = Framing::kNone;
  uint64_t skip = 0;  // bytes before the first frame that can be trusted

  bool operator==(const Layout&) const = default;
};

[[nodiscard]] std::string_view name(Framing framing);
// By name in any letter case. Throws Error, listing the known ones.
[[nodiscard]] Framing parse_framing(std::string_view text);

// If full syncs show that `head` came from a trace port.
[[nodiscard]] std::optional<Layout> find_port_layout(Bytes head);
// Of bytes that nothing describes, but for the framing if the user has `told` it. Without syncs it
// takes the alignment at which they look most like frames and decode best.
[[nodiscard]] Layout find_layout(Bytes head, std::optional<Framing> told, Trial& trial);

}  // namespace unspool::coresight
