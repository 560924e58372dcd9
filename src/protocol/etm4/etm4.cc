#include "protocol/etm4/etm4.h"

#include <fmt/core.h>

#include "protocol/etm4/decoder.h"
#include "protocol/etm4/lister.h"
#include "protocol/protocol.h"

namespace unspool {
namespace {

class Etm4 final : public Protocol {
 public:
  Etm4(const etm4::Config& config, std::shared_ptr<const Sideband> sideband)
      : config_(config),
        headers_(etm4::header_table(config)),
        sideband_(sideband ? std::move(sideband) : std::make_shared<Sideband>()) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    const etm4::Parser parser(config_, headers_);
    if (options.packets) return make_decoder(etm4::Lister(config_, parser));
    return make_decoder(etm4::Decoder(config_, parser, *sideband_, options));
  }

  [[nodiscard]] Rules rules() const override {
    return {.traced = Traced::kWaypoints,
            .waypoints = kind_bit(InstructionKind::kInstructionBarrier) |
                         (config_.traces_waits ? kind_bit(InstructionKind::kWait) : 0) |
                         (config_.ete ? kind_bit(InstructionKind::kTransactionStart) : 0),
            .return_stack = config_.return_stack ? etm4::Config::kReturnStackEntries : uint8_t{0}};
  }

  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    return coresight::find_async(chunk.bytes, etm4::kAsyncZeros);
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override {
    return config_.details();
  }

 private:
  etm4::Config config_;
  etm4::HeaderTable headers_;
  std::shared_ptr<const Sideband> sideband_;
};

}  // namespace

std::shared_ptr<const Protocol> make_etm4(const Settings& settings,
                                          std::shared_ptr<const Sideband> sideband) {
  return std::make_shared<Etm4>(etm4::read_config(settings, false), std::move(sideband));
}

std::shared_ptr<const Protocol> make_ete(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband) {
  return std::make_shared<Etm4>(etm4::read_config(settings, true), std::move(sideband));
}

std::optional<Problem> etm4_data_stream(const Settings& settings, const std::string& file,
                                        uint32_t id) {
  if (!etm4::has_data_stream(settings.number("TRCCONFIGR").value_or(0))) return std::nullopt;
  return Problem{file, fmt::format("trace ID {:#x} is ETMv4 data trace, which is not decoded", id),
                 "to save its space in the buffer, record with TRCCONFIGR.DA and DV at 0"};
}

}  // namespace unspool
