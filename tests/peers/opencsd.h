// Debian's OpenCSD, through its C API.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "protocol/settings.h"
#include "support/decoding.h"

namespace unspool::test {

struct OpencsdInput {
  std::string protocol;  // etm4, ete, etm3, ptm or stm
  // Registers by the names that snapshots use, 0 where absent, and PROFILE: A, R or M.
  Settings settings;
  Bytes trace;
  std::span<const CodeAt> code;
  uint8_t framed_id = 0;          // if `trace` is memory-aligned formatter frames, the ID to decode
  std::vector<uint8_t> more_ids;  // of other sources with the same settings
};

struct OpencsdTotals {
  uint64_t ranges = 0;
  uint64_t instructions = 0;
  uint64_t missing_code = 0;  // how often it reached an address that it had no code for
  uint64_t messages = 0;      // every STM element
};

// These throw if OpenCSD refuses the configuration or gives up on the trace.

// With no `sink` it only counts, which is the least that a user of OpenCSD can do.
OpencsdTotals opencsd_decode(const OpencsdInput& input,
                             const std::function<void(const Range&)>& sink = {});
std::vector<Range> opencsd_ranges(const OpencsdInput& input);
// Every element as trc_pkt_lister prints it, for parse_reference_listing().
std::string opencsd_listing(const OpencsdInput& input);

}  // namespace unspool::test
