#include "peers/opencsd.h"

#include <fmt/core.h>
#include <opencsd/c_api/opencsd_c_api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

// OpenCSD frees neither the object that wraps a callback nor all of its address elements.
extern "C" const char* __lsan_default_suppressions() { return "leak:libopencsd\n"; }

namespace unspool::test {
namespace {

void check(ocsd_err_t error, std::string_view doing) {
  if (error == OCSD_OK) return;
  std::array<char, 256> text{};
  ocsd_err_str(error, text.data(), text.size());
  throw std::runtime_error(fmt::format("OpenCSD could not {}: {}", doing, text.data()));
}

void create_decoder(dcd_tree_handle_t tree, const OpencsdInput& input, uint32_t id) {
  const auto reg = [&input](const char* name) {
    return static_cast<uint32_t>(input.settings.number(name).value_or(0));
  };
  const auto create = [tree](const char* name, const auto& config) {
    unsigned char created = 0;
    check(ocsd_dt_create_decoder(tree, name, OCSD_CREATE_FLG_FULL_DECODER, &config, &created),
          "create a decoder");
  };
  const std::string letter = input.settings.text("PROFILE").value_or("A");
  const ocsd_core_profile_t profile = letter == "M"   ? profile_CortexM
                                      : letter == "R" ? profile_CortexR
                                                      : profile_CortexA;

  if (input.protocol == "etm4") {
    create(OCSD_BUILTIN_DCD_ETMV4I,
           ocsd_etmv4_cfg{.reg_idr0 = reg("TRCIDR0"),
                          .reg_idr1 = reg("TRCIDR1"),
                          .reg_idr2 = reg("TRCIDR2"),
                          .reg_idr8 = reg("TRCIDR8"),
                          .reg_configr = reg("TRCCONFIGR"),
                          .reg_traceidr = id,
                          .arch_ver = profile == profile_CortexM ? ARCH_V7 : ARCH_V8,
                          .core_prof = profile});
  } else if (input.protocol == "ete") {
    create(OCSD_BUILTIN_DCD_ETE,
           ocsd_ete_cfg{reg("TRCIDR0"), reg("TRCIDR1"), reg("TRCIDR2"), reg("TRCIDR8"),
                        reg("TRCDEVARCH"), reg("TRCCONFIGR"), id, ARCH_AA64, profile});
  } else if (input.protocol == "etm3") {
    create(OCSD_BUILTIN_DCD_ETMV3,
           ocsd_etmv3_cfg{reg("ETMIDR"), reg("ETMCR"), reg("ETMCCER"), id, ARCH_V7, profile});
  } else if (input.protocol == "ptm") {
    create(OCSD_BUILTIN_DCD_PTM,
           ocsd_ptm_cfg{reg("ETMIDR"), reg("ETMCR"), reg("ETMCCER"), id, ARCH_V7, profile});
  } else if (input.protocol == "stm") {
    create(OCSD_BUILTIN_DCD_STM, ocsd_stm_cfg{.reg_tcsr = (reg("STMTCSR") & 0xffff) | id << 16,
                                              .reg_feat3r = 0x7f,
                                              .reg_devid = 0x10000});
  } else {
    throw std::runtime_error("OpenCSD has no decoder for " + input.protocol);
  }
}

// Calls `visit` with each element's offset, trace ID and the element.
template <typename Visit>
void run(const OpencsdInput& input, Visit visit) {
  const bool framed = input.framed_id != 0;
  const std::unique_ptr<void, void (*)(void*)> tree(
      ocsd_create_dcd_tree(framed ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
                           framed ? OCSD_DFRMTR_FRAME_MEM_ALIGN : 0),
      ocsd_destroy_dcd_tree);
  create_decoder(tree.get(), input, framed ? input.framed_id : 1);
  for (const uint8_t id : input.more_ids) create_decoder(tree.get(), input, id);
  for (const CodeAt& piece : input.code) {
    check(ocsd_dt_add_buffer_mem_acc(tree.get(), piece.address, OCSD_MEM_SPACE_ANY,
                                     piece.bytes.data(), static_cast<uint32_t>(piece.bytes.size())),
          "take the code");
  }
  const FnTraceElemIn forward = [](const void* context, ocsd_trc_index_t offset, uint8_t id,
                                   const ocsd_generic_trace_elem* element) {
    (*static_cast<const Visit*>(context))(offset, id, *element);
    return OCSD_RESP_CONT;
  };
  check(ocsd_dt_set_gen_elem_outfn(tree.get(), forward, &visit), "take a callback");

  const auto size = static_cast<uint32_t>(input.trace.size());
  for (uint32_t done = 0; done < size;) {
    uint32_t used = 0;
    const ocsd_datapath_resp_t response = ocsd_dt_process_data(
        tree.get(), OCSD_OP_DATA, done, size - done, input.trace.data() + done, &used);
    done += used;
    if (OCSD_DATA_RESP_IS_FATAL(response) || used == 0) {
      throw std::runtime_error(fmt::format("OpenCSD gave up near offset {:#x}", done));
    }
  }
  ocsd_dt_process_data(tree.get(), OCSD_OP_EOT, 0, 0, nullptr, nullptr);
}

InstructionKind kind_of(const ocsd_generic_trace_elem& element) {
  using enum InstructionKind;
  const ocsd_instr_subtype subtype = element.last_i_subtype;
  switch (element.last_i_type) {
    case OCSD_INSTR_BR:
      return subtype == OCSD_S_INSTR_BR_LINK ? kCall : kJump;
    case OCSD_INSTR_BR_INDIRECT:
      if (subtype == OCSD_S_INSTR_NONE) return kIndirectJump;
      if (subtype == OCSD_S_INSTR_BR_LINK) return kIndirectCall;
      return subtype == OCSD_S_INSTR_V8_ERET ? kExceptionReturn : kReturn;
    case OCSD_INSTR_ISB:
      return kInstructionBarrier;
    case OCSD_INSTR_DSB_DMB:
      return kDataBarrier;
    case OCSD_INSTR_WFI_WFE:
      return kWait;
    case OCSD_INSTR_TSTART:
      return kTransactionStart;
    default:
      return kOther;
  }
}

Range range_of(const ocsd_generic_trace_elem& element) {
  constexpr std::array kIsas = {Isa::kA32,     Isa::kT32,    Isa::kA64,    Isa::kThumbEE,
                                Isa::kJazelle, Isa::kCustom, Isa::kUnknown};
  return {.start = element.st_addr,
          .end = element.en_addr,
          .count = element.num_instr_range,
          .isa = kIsas.at(element.isa),
          .last = kind_of(element),
          .last_size = static_cast<uint8_t>(element.last_instr_sz),
          .conditional = element.last_instr_cond != 0,
          .taken = element.last_instr_exec != 0};
}

}  // namespace

OpencsdTotals opencsd_decode(const OpencsdInput& input,
                             const std::function<void(const Range&)>& sink) {
  OpencsdTotals totals;
  run(input, [&](uint64_t, uint8_t, const ocsd_generic_trace_elem& element) {
    if (element.elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
      ++totals.ranges;
      totals.instructions += element.num_instr_range;
      if (sink) sink(range_of(element));
    } else if (element.elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC) {
      ++totals.missing_code;
    } else if (element.elem_type == OCSD_GEN_TRC_ELEM_SWTRACE) {
      ++totals.messages;
    }
  });
  return totals;
}

std::vector<Range> opencsd_ranges(const OpencsdInput& input) {
  std::vector<Range> ranges;
  opencsd_decode(input, [&ranges](const Range& range) { ranges.push_back(range); });
  return ranges;
}

std::string opencsd_listing(const OpencsdInput& input) {
  std::string listing;
  run(input, [&](uint64_t offset, uint8_t id, const ocsd_generic_trace_elem& element) {
    std::array<char, 512> text{};
    ocsd_gen_elem_str(&element, text.data(), text.size());
    listing += fmt::format("Idx:{}; ID:{:x}; {}\n", offset, id, text.data());
  });
  return listing;
}

}  // namespace unspool::test
