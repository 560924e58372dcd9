#include "protocol/itm/itm.h"

#include <string>

#include "protocol/coresight/async.h"
#include "protocol/itm/decoder.h"

namespace unspool {
namespace {

class Itm final : public Protocol {
 public:
  Itm(uint64_t control, SpaceId space)
      : config_{.space = space, .prescaler = 1U << (2 * bits(control, 9, 8))},
        swo_clock_(bit(control, 4)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return make_decoder(itm::State(config_, options));
  }

  // A decoder finds its own way from any byte, but only a synchronisation packet restates the page.
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    if (chunk.bytes.empty()) return std::nullopt;
    return coresight::find_async(chunk.bytes, itm::kSyncZeros).value_or(0);
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override {
    return {{"timestamp clock", swo_clock_ ? "SWO" : "processor"},
            {"timestamp prescaler", std::to_string(config_.prescaler)}};
  }

 private:
  itm::Config config_;
  bool swo_clock_;
};

}  // namespace

std::shared_ptr<const Protocol> make_itm(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband) {
  // The architecture's spelling comes first, so that with either a user overrides a snapshot's.
  const uint64_t control =
      settings.number("ITM_TCR").value_or(settings.number("ITMTCR").value_or(0));
  return std::make_shared<Itm>(control, sideband ? sideband->first().space : 0);
}

}  // namespace unspool
