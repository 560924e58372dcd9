#include "protocol/etm3/config.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "protocol/coresight/profile.h"
#include "protocol/etm3/units.h"
#include "unspool/error.h"

namespace unspool::etm3 {
namespace {

void check_version(const Settings& settings, uint64_t idr, Architecture architecture) {
  const bool ptm = architecture == Architecture::kPtm;
  if (bits(idr, 11, 8) == static_cast<uint64_t>(architecture) && bits(idr, 7, 4) <= (ptm ? 1 : 5))
    return;
  throw Error({settings.place(),
               fmt::format("ETMIDR is {:#x}, which is not that of {}", idr,
                           ptm ? "PTM 1.0 or 1.1" : "ETMv3.0 to 3.5"),
               "check the register and the protocol; bits [11:8] are 2 for etm3 and 3 for ptm"});
}

void read_data_modes(const Settings& settings, uint64_t idr, uint64_t cr, Config& config) {
  config.register_transfers = bit(cr, 1);
  config.data_values = bit(cr, 2);
  config.data_addresses = bit(cr, 3);
  config.data_only = bit(cr, 20);
  // From ETMv3.1 on, a transfer that does not follow on from the last has its own address, so the
  // order is of no concern (Arm IHI 0014Q, 7.4.4; Arm DDI 0233B, 3.2.1).
  if (config.data_addresses && bit(idr, 16) && config.minor == 0) {
    throw Error({settings.place(),
                 "ETMv3.0 data address trace from a core that loads the PC first (ETMIDR bit 16) "
                 "is not supported",
                 "record without data addresses (ETMCR bit 3)"});
  }
}

}  // namespace

Config read_config(const Settings& settings, Architecture architecture) {
  Config config{.architecture = architecture};
  const std::optional<uint64_t> given_idr = settings.number("ETMIDR");
  const std::optional<coresight::Profile> profile = coresight::given_profile(settings);
  // The alternative branch encoding was made for the M profile, and most bare traces come from it.
  config.m_profile = profile ? profile == coresight::Profile::kM
                             : !config.ptm() && bit(given_idr.value_or(kCortexM4.idr), 20);
  const Unit usual = config.ptm() ? kCortexA15 : config.m_profile ? kCortexM4 : kCortexA7;
  const uint64_t idr = given_idr.value_or(usual.idr);
  const uint64_t ccer = settings.number("ETMCCER").value_or(usual.ccer);
  const uint64_t cr = settings.number("ETMCR").value_or(0);
  check_version(settings, idr, architecture);

  config.minor = static_cast<uint8_t>(bits(idr, 7, 4));
  config.virtualization = bit(ccer, 26);
  config.cycle_accurate = bit(cr, 12);
  config.context_id_bytes = static_cast<uint8_t>((1U << bits(cr, 15, 14)) / 2);
  const bool first_ptm = config.ptm() && config.minor == 0;
  config.timestamp_bits = bit(ccer, 29) && !first_ptm ? 64 : 48;
  if (config.ptm()) {
    config.alternative_branches = true;
    config.gray_timestamps = first_ptm || !bit(ccer, 28);
    config.return_stack = bit(cr, 29);
    config.data_barrier_waypoints = bit(ccer, 24);
  } else {
    config.alternative_branches = config.minor >= 4 && bit(idr, 20);
    config.split_thumb = !bit(idr, 18);
    config.gray_timestamps = bit(ccer, 22) && !bit(ccer, 28);
    read_data_modes(settings, idr, cr, config);
  }
  return config;
}

std::vector<std::pair<std::string, std::string>> describe(const Config& config) {
  std::string features;
  const auto add = [&](bool on, const char* name) {
    if (on) features += fmt::format("{}{}", features.empty() ? "" : ", ", name);
  };
  add(config.cycle_accurate, "cycle-accurate");
  add(config.context_id_bytes != 0, "context IDs");
  add(config.return_stack, "return stack");
  add(config.alternative_branches && !config.ptm(), "alternative branch encoding");
  add(config.data_addresses, "data addresses");
  add(config.data_values, "data values");
  add(config.data_only, "data only");
  return {
      {"version", fmt::format("{}.{}", config.ptm() ? "PTM 1" : "ETMv3", config.minor)},
      {"profile", config.m_profile ? "M" : "A or R"},
      {"timestamps",
       fmt::format("{}-bit {}", config.timestamp_bits, config.gray_timestamps ? "Gray" : "binary")},
      {"features", features.empty() ? "none" : features},
  };
}

}  // namespace unspool::etm3
