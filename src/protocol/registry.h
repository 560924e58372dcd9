#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "code/sideband.h"
#include "protocol/settings.h"
#include "unspool/error.h"

namespace unspool {

class Protocol;
struct Guesswork;

struct ProtocolType {
  std::string_view name;
  // Gives sound defaults to what `settings` lacks. Throws Error for a configuration it refuses.
  std::shared_ptr<const Protocol> (*make)(const Settings& settings,
                                          std::shared_ptr<const Sideband> sideband);
  bool coresight = false;  // can come in CoreSight formatter frames

  // The rest are for bytes that come with no container, and each may be null.
  Guesswork (*guesswork)() = nullptr;
  // Whether they are of this protocol beyond doubt, so that nobody has to name it.
  bool (*recognises)(Bytes bytes) = nullptr;
  // If its buffer is a ring that may have wrapped at the setting HEAD: the size of its records. It
  // adds to `settings` what they lack and the bytes show.
  uint64_t (*ring_record)(Bytes bytes, Settings& settings) = nullptr;
  // If a source so configured writes a second stream, which is not decoded, under the trace ID
  // after its own: what to say of that one, `id`, in `file`.
  std::optional<Problem> (*second_stream)(const Settings& settings, const std::string& file,
                                          uint32_t id) = nullptr;
};

[[nodiscard]] std::span<const ProtocolType> protocol_types();
// By name in any letter case. Throws Error, listing the known ones.
[[nodiscard]] const ProtocolType& protocol_type(std::string_view name);

}  // namespace unspool
