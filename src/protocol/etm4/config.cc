#include "protocol/etm4/config.h"

#include <fmt/core.h>

#include <tuple>

#include "base/bytes.h"
#include "protocol/etm4/defaults.h"
#include "unspool/error.h"

namespace unspool::etm4 {
namespace {

[[noreturn]] void refuse(const Settings& settings, std::string cause, std::string remedy) {
  throw Error({settings.place(), std::move(cause), std::move(remedy)});
}

Profile read_profile(const Settings& settings) {
  if (const std::optional<Profile> given = coresight::given_profile(settings)) return *given;
  // Only M profile has 32-bit addresses and no context ID.
  const uint64_t idr2 = settings.number("TRCIDR2").value_or(0);
  return bits(idr2, 9, 0) == 4 ? Profile::kM : Profile::kA;
}

void read_version(const Settings& settings, Config& config) {
  const std::optional<uint64_t> given_idr1 = settings.number("TRCIDR1");
  const std::optional<uint64_t> devarch = settings.number("TRCDEVARCH");
  const uint64_t idr1 = given_idr1.value_or(kDefaultIdr1);
  const uint64_t major = bits(idr1, 11, 8);
  // 0xf leaves the version to TRCDEVARCH.
  if (config.ete || major == 0xf || (!given_idr1 && devarch.value_or(0) != 0)) {
    const uint64_t architecture = devarch.value_or(kDefaultDevarchEte);
    config.ete = config.ete || bits(architecture, 15, 12) == 5;
    config.revision = static_cast<uint8_t>(bits(architecture, 19, 16));
  } else if (major == 4) {
    config.revision = static_cast<uint8_t>(bits(idr1, 7, 4));
  } else {
    refuse(settings, fmt::format("TRCIDR1 is {:#x}, which is not that of an ETMv4", idr1),
           "check the protocol, or read the register again");
  }
}

uint8_t read_size(const Settings& settings, uint64_t bytes, std::string_view field) {
  if (bytes == 3 || bytes > 4) {
    refuse(settings, fmt::format("TRCIDR2.{} is {}, which is reserved", field, bytes),
           "read the register again");
  }
  return static_cast<uint8_t>(bytes);
}

}  // namespace

Config read_config(const Settings& settings, bool ete) {
  Config config{.ete = ete, .profile = read_profile(settings)};
  read_version(settings, config);

  config.trcconfigr = static_cast<uint32_t>(settings.number("TRCCONFIGR").value_or(0));
  if (!config.ete) {
    config.conditional_trace = bits(config.trcconfigr, 10, 8) != 0;
    config.load_store_p0 = bits(config.trcconfigr, 2, 1) != 0;
    config.data_trace = has_data_stream(config.trcconfigr);
  }
  config.return_stack = bit(config.trcconfigr, 12);

  const uint64_t idr0 = settings.number("TRCIDR0").value_or(kDefaultIdr0);
  config.has_q = bits(idr0, 16, 15) != 0;
  config.cycle_counts_commit = !bit(idr0, 29);
  config.transaction_start_is_p0 = !bit(idr0, 30);

  const uint64_t usual = config.profile == Profile::kM ? kDefaultIdr2M : kDefaultIdr2;
  const uint64_t idr2 = settings.number("TRCIDR2").value_or(config.ete ? kDefaultIdr2Ete : usual);
  config.context_id_bytes = read_size(settings, bits(idr2, 9, 5), "CIDSIZE");
  config.vmid_bytes = read_size(settings, bits(idr2, 14, 10), "VMIDSIZE");
  config.traces_waits = bit(idr2, 31) && config.since_etm4(3);

  const uint64_t depth = settings.number("TRCIDR8").value_or(0);
  if (depth > Config::kMaxSpeculation) {
    refuse(settings,
           fmt::format("TRCIDR8 gives a speculation depth of {}, and the limit is {}", depth,
                       Config::kMaxSpeculation),
           "read the register again");
  }
  config.max_speculation = static_cast<uint32_t>(depth);
  config.split_source_ranges = settings.number("SPLIT_SOURCE_RANGES").value_or(0) != 0;
  config.repeat_missing_code = settings.number("REPEAT_MISSING_CODE").value_or(0) != 0;

  // Those who copy all of a trace unit's registers have made no mistake.
  for (const char* unused : {"TRCIDR3", "TRCIDR4", "TRCIDR5", "TRCIDR9", "TRCIDR10", "TRCIDR11",
                             "TRCIDR12", "TRCIDR13", "TRCTRACEIDR", "TRCAUTHSTATUS"}) {
    std::ignore = settings.text(unused);
  }
  return config;
}

std::vector<std::pair<std::string, std::string>> Config::details() const {
  constexpr std::pair<unsigned, const char*> kOptions[] = {
      {3, "branch broadcast"}, {4, "cycle counts"},  {6, "context IDs"}, {7, "VMIDs"},
      {11, "timestamps"},      {12, "return stack"}, {13, "Q elements"}};
  std::string options;
  const auto option = [&options](bool on, const char* words) {
    if (on) options += fmt::format("{}{}", options.empty() ? "" : ", ", words);
  };
  for (const auto& [index, words] : kOptions) option(bit(trcconfigr, index), words);
  option(conditional_trace, "conditional instructions");
  option(load_store_p0, "loads or stores as P0 elements");
  option(data_trace, "data trace");

  std::vector<std::pair<std::string, std::string>> result = {
      {"version", fmt::format("{}.{}", ete ? "ETE 1" : "ETMv4", revision)},
      {"profile", std::string(1, "ARM"[static_cast<size_t>(profile)])}};
  if (!options.empty()) result.emplace_back("options", options);
  if (max_speculation != 0) {
    result.emplace_back("speculation depth", std::to_string(max_speculation));
  }
  return result;
}

}  // namespace unspool::etm4
