// Intel Processor Trace. docs/intel-pt.md lists its settings.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "protocol/registry.h"

namespace unspool::pt {

// Throws Error for a setting that it cannot use.
[[nodiscard]] std::shared_ptr<const Protocol> make_protocol(
    const Settings& settings, std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork guesswork();

// For containers that name the processor. Only Intel's have PT, so a vendor matters, however it is
// spelt, only where it says that the numbers with it mean nothing.
[[nodiscard]] bool is_unknown_vendor(std::string_view vendor);
// The value of the setting CPU.
[[nodiscard]] std::string cpu_setting(uint64_t family, uint64_t model, uint64_t stepping);

// The index of the first PSB in `bytes`.
[[nodiscard]] std::optional<size_t> find_psb(Bytes bytes);

// Whether `bytes` are PT: a PSB comes within the longest period, and packets follow it.
[[nodiscard]] bool has_psb_plus(Bytes bytes);
// As ProtocolType::ring_record: it can wrap at any byte.
[[nodiscard]] inline uint64_t ring_record(Bytes /*bytes*/, Settings& /*settings*/) { return 1; }

}  // namespace unspool::pt
