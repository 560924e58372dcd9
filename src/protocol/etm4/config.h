#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "protocol/coresight/profile.h"
#include "protocol/settings.h"

namespace unspool::etm4 {

using coresight::Profile;

// What a trace unit's registers say about the trace that it writes.
struct Config {
  static constexpr uint32_t kMaxSpeculation = 1024;
  // One more than any trace unit has. A deeper stack only keeps entries that are never used.
  static constexpr uint8_t kReturnStackEntries = 16;

  bool ete = false;
  uint8_t revision = 0;  // x in ETMv4.x or ETE 1.x
  Profile profile = Profile::kA;
  uint32_t trcconfigr = 0;

  uint8_t context_id_bytes = 0;
  uint8_t vmid_bytes = 0;
  uint32_t max_speculation = 0;  // P0 elements that can be uncommitted at once
  bool cycle_counts_commit = false;
  bool has_q = false;
  bool traces_waits = false;  // WFI and WFE are P0 instructions
  bool transaction_start_is_p0 = false;
  bool return_stack = false;
  bool conditional_trace = false;
  bool load_store_p0 = false;  // loads or stores take an atom
  bool data_trace = false;     // there is a data stream, under the next trace ID

  // A Source Address element gives a range for each branch that it passes, not one for them all.
  bool split_source_ranges = false;
  bool repeat_missing_code = false;  // report it again at an exception that is taken inside it

  // ETE has all that ETMv4.6 has, except where it says otherwise.
  [[nodiscard]] bool since_etm4(unsigned minor) const { return ete || revision >= minor; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const;
};

// TRCCONFIGR.DA and DV.
constexpr bool has_data_stream(uint64_t trcconfigr) { return (trcconfigr >> 16 & 3) != 0; }

// A trace states these itself, in the INFO section of each Trace Info packet.
constexpr bool announces_conditional_trace(uint64_t info) { return (info & 0x0e) != 0; }
constexpr bool announces_load_store_p0(uint64_t info) { return (info & 0x30) != 0; }

// `ete` is the caller's word; ID registers that say ETE are believed too. Throws Error.
[[nodiscard]] Config read_config(const Settings& settings, bool ete);

}  // namespace unspool::etm4
