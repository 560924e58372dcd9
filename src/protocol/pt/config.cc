#include "protocol/pt/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "protocol/pt/pt.h"
#include "unspool/error.h"
#include "unspool/text.h"

namespace unspool::pt {
namespace {

constexpr unsigned kAddressRanges = 4;
constexpr uint64_t kFilterRange = 1;  // of IA32_RTIT_CTL.ADDRn_CFG; 2 is a TraceStop range

bool is_one_of(const Cpu& cpu, uint32_t family, std::initializer_list<uint32_t> models) {
  return cpu.family == family && std::ranges::find(models, cpu.model) != models.end();
}
bool is_broadwell(const Cpu& cpu) { return is_one_of(cpu, 6, {0x3d, 0x47, 0x4f, 0x56}); }
bool is_skylake_to_comet_lake(const Cpu& cpu) {
  return is_one_of(cpu, 6, {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6});
}

// The manual lets any processor defer TIPs, and no CPUID bit tells. Captures from the Broadwell and
// Skylake cores show that those send a partial TNT before each TIP instead.
bool may_defer_tips(const std::optional<Cpu>& cpu) {
  return !cpu ||
         !(is_broadwell(*cpu) || is_skylake_to_comet_lake(*cpu) || is_one_of(*cpu, 6, {0x55}));
}

Errata errata_of(const Cpu& cpu) {
  const auto is = [&cpu](uint32_t family, std::initializer_list<uint32_t> models) {
    return is_one_of(cpu, family, models);
  };
  const bool skylake_to_comet_lake = is_skylake_to_comet_lake(cpu);
  const bool cannon_to_rocket_lake = is(6, {0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8});
  const bool hybrid =
      is(6, {0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc, 0xd5}) ||
      is(18, {1, 3});
  const bool server = is(6, {0x55, 0x6a, 0x6c, 0x8f, 0xad, 0xae, 0xcf}) || is(19, {1});
  return {.bdm64 = is_broadwell(cpu),
          .skd007 = skylake_to_comet_lake,
          .skd022 = skylake_to_comet_lake || cannon_to_rocket_lake || hybrid || server,
          .apl12 = is(6, {0x5c, 0x5f}),
          .skz84 = server};
}

std::optional<Cpu> read_cpu(const Settings& settings) {
  const std::optional<std::string> text = settings.text("CPU");
  if (!text) return std::nullopt;
  std::vector<uint32_t> parts;
  const std::vector<std::string> words = absl::StrSplit(*text, '/');
  for (const std::string& word : words) {
    const std::optional<uint64_t> number = parse_number(word);
    if (number && *number <= UINT16_MAX) parts.push_back(static_cast<uint32_t>(*number));
  }
  if (parts.size() != words.size() || parts.size() < 2 || parts.size() > 3) {
    throw Error({settings.place(), fmt::format("CPU is \"{}\", which names no processor", *text),
                 "write it as family/model/stepping, such as 6/85/4"});
  }
  parts.resize(3);
  return Cpu{parts[0], parts[1], parts[2]};
}

template <typename T>
std::optional<T> read_up_to(const Settings& settings, std::string_view name, T most) {
  const std::optional<uint64_t> value = settings.number(name);
  if (!value) return std::nullopt;
  if (*value <= most) return static_cast<T>(*value);
  throw Error({settings.place(), fmt::format("{} is {}, which is out of range", name, *value),
               fmt::format("give a value from 0 to {}", uint64_t{most})});
}

std::vector<AddressFilter> read_filters(const Settings& settings) {
  std::vector<AddressFilter> filters;
  for (unsigned n = 0; n < kAddressRanges; ++n) {
    const std::optional<uint64_t> first = settings.number(fmt::format("ADDR{}_A", n));
    const std::optional<uint64_t> last = settings.number(fmt::format("ADDR{}_B", n));
    const std::optional<uint64_t> use =
        read_up_to<uint64_t>(settings, fmt::format("ADDR{}_CFG", n), 15);
    const bool is_filter = use ? *use == kFilterRange : first || last;
    if (!is_filter) continue;
    if (!first || !last || *last < *first) {
      throw Error({settings.place(), fmt::format("address range {} is incomplete or empty", n),
                   fmt::format("set ADDR{0}_A to its first address and ADDR{0}_B to its last", n)});
    }
    filters.push_back({*first, *last});
  }
  return filters;
}

}  // namespace

bool is_unknown_vendor(std::string_view vendor) {
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace({vendor.data(), vendor.size()}),
                                "unknown");
}

std::string cpu_setting(uint64_t family, uint64_t model, uint64_t stepping) {
  return fmt::format("{}/{}/{}", family, model, stepping);
}

bool Config::filters_out(uint64_t address) const {
  return !filters.empty() && std::ranges::none_of(filters, [address](const AddressFilter& filter) {
    return address >= filter.first && address <= filter.last;
  });
}

Config read_config(const Settings& settings) {
  const std::optional<Cpu> cpu = read_cpu(settings);
  if (settings.text("CPUID_15_EAX").has_value() != settings.text("CPUID_15_EBX").has_value()) {
    throw Error({settings.place(), "only one of CPUID_15_EAX and CPUID_15_EBX is set",
                 "set both, as it is their ratio that gives the time, or neither"});
  }
  return {.cpu = cpu,
          .errata = cpu ? errata_of(*cpu) : Errata{},
          .deferred_tips =
              read_up_to<uint8_t>(settings, "DEFERRED_TIPS", 1).value_or(may_defer_tips(cpu)) != 0,
          .mtc_freq = read_up_to<uint8_t>(settings, "MTC_FREQ", 15),
          .nominal_ratio = read_up_to<uint8_t>(settings, "NOMINAL_RATIO", UINT8_MAX).value_or(0),
          .tsc_ticks = read_up_to<uint32_t>(settings, "CPUID_15_EBX", UINT32_MAX).value_or(0),
          .ctc_ticks = read_up_to<uint32_t>(settings, "CPUID_15_EAX", UINT32_MAX).value_or(0),
          .filters = read_filters(settings)};
}

std::vector<std::pair<std::string, std::string>> describe(const Config& config) {
  std::vector<std::pair<std::string, std::string>> details;
  if (const std::optional<Cpu>& cpu = config.cpu) {
    details.emplace_back("cpu", cpu_setting(cpu->family, cpu->model, cpu->stepping));
  }
  const Errata& errata = config.errata;
  std::string names;
  for (const auto& [applies, name] : {std::pair{errata.bdm64, "BDM64"},
                                      {errata.skd007, "SKD007"},
                                      {errata.skd022, "SKD022"},
                                      {errata.apl12, "APL12"},
                                      {errata.skz84, "SKZ84"}}) {
    if (applies) names += fmt::format("{}{}", names.empty() ? "" : " ", name);
  }
  if (!names.empty()) details.emplace_back("errata", names);
  if (config.knows_mtc_period()) {
    details.emplace_back(
        "MTC period", fmt::format("{} TSC ticks", (uint64_t{config.tsc_ticks} << *config.mtc_freq) /
                                                      config.ctc_ticks));
  }
  if (config.nominal_ratio != 0) {
    details.emplace_back("nominal ratio", std::to_string(config.nominal_ratio));
  }
  for (const AddressFilter& filter : config.filters) {
    details.emplace_back("filter", fmt::format("{:#x}-{:#x}", filter.first, filter.last));
  }
  return details;
}

}  // namespace unspool::pt
