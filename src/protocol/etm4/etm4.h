// Arm ETMv4 and ETE instruction trace. ETE is the same protocol with a few packets more and a few
// fewer, so one decoder serves both:
//
//   bytes -> Parser -> Packet -> Speculation (if the trace unit speculates) -> Flow -> Walker
//
// hot_loop.cc goes from bytes to the Walker directly for the packets that most of a trace is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "protocol/registry.h"

namespace unspool {

std::shared_ptr<const Protocol> make_etm4(const Settings& settings,
                                          std::shared_ptr<const Sideband> sideband);
std::shared_ptr<const Protocol> make_ete(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband);
[[nodiscard]] Guesswork etm4_guesswork();
[[nodiscard]] Guesswork ete_guesswork();

// As ProtocolType::second_stream: an ETMv4's data trace.
[[nodiscard]] std::optional<Problem> etm4_data_stream(const Settings& settings,
                                                      const std::string& file, uint32_t id);

}  // namespace unspool
