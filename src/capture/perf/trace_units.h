#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "capture/perf/events.h"
#include "capture/system/history_sideband.h"
#include "protocol/settings.h"

namespace unspool::perf {

// One CPU's ETM, PTM or ETE, as it was programmed.
struct TraceUnit {
  std::string_view protocol;
  Settings settings;
  std::optional<uint8_t> trace_id;
  uint32_t sink = 0;  // the same for the units that write to one buffer; 0 if it is not known
  Viewpoint::ThreadIn thread_in = Viewpoint::ThreadIn::kNothing;
  bool timestamps = false;
  bool virtual_time = false;  // its timestamps count as the kernel's clock source does
};

struct CoresightInfo {
  Attribute traced;
  bool snapshots = false;
  std::map<int32_t, TraceUnit> units;  // by CPU
};

// From the AUXTRACE_INFO record, after its type, and the AUX_OUTPUT_HW_ID records. Throws Error.
[[nodiscard]] CoresightInfo read_coresight_info(Fields info, const Header& header,
                                                const Events& events, const std::string& place);

}  // namespace unspool::perf
