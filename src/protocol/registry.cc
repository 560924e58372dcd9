#include "protocol/registry.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <vector>

#include "protocol/bts/bts.h"
#include "protocol/etm3/etm3.h"
#include "protocol/etm4/etm4.h"
#include "protocol/etrace/etrace.h"
#include "protocol/itm/itm.h"
#include "protocol/mtb/mtb.h"
#include "protocol/pt/pt.h"
#include "protocol/ptm/ptm.h"
#include "protocol/stm/stm.h"
#include "protocol/ttrace/ttrace.h"
#include "unspool/error.h"
#include "unspool/protocols.h"

namespace unspool {

std::span<const ProtocolType> protocol_types() {
  static const std::vector<ProtocolType> kTypes = {
      {"etm4", make_etm4, true, etm4_guesswork, nullptr, nullptr, etm4_data_stream},
      {"ete", make_ete, true, ete_guesswork},
      {"etm3", make_etm3, true, etm3_guesswork},
      {"ptm", make_ptm, true, ptm_guesswork},
      {"mtb", make_mtb, false, mtb_guesswork},
      {"stm", make_stm, true, stm_guesswork},
      {"itm", make_itm, true, itm_guesswork},
      {"pt", pt::make_protocol, false, pt::guesswork, pt::has_psb_plus, pt::ring_record},
      {"bts", bts::make_protocol, false, bts::guesswork, nullptr, bts::ring_record},
      {"ttrace", ttrace::make_protocol},
      {"etrace", etrace::refuse_bare},
      {"qemu-log", etrace::refuse_bare},
      {"qemu-simple", etrace::refuse_bare},
      {"ascii-hex", etrace::refuse_bare},
      {"record", etrace::refuse_bare},
  };
  return kTypes;
}

std::vector<std::string_view> protocol_names() {
  std::vector<std::string_view> names;
  for (const ProtocolType& type : protocol_types()) names.push_back(type.name);
  return names;
}

const ProtocolType& protocol_type(std::string_view name) {
  const std::string wanted = absl::AsciiStrToLower(std::string(name));
  for (const ProtocolType& type : protocol_types()) {
    if (type.name == wanted) return type;
  }
  throw Error({"", fmt::format("there is no protocol \"{}\"", name),
               fmt::format("use one of {}", fmt::join(protocol_names(), ", "))});
}

}  // namespace unspool
