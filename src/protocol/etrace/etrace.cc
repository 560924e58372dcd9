#include "protocol/etrace/etrace.h"

#include "protocol/etrace/decoder.h"
#include "protocol/etrace/lister.h"
#include "protocol/etrace/reader.h"
#include "protocol/etrace/syncs.h"
#include "protocol/settings.h"

namespace unspool::etrace {
namespace {

class Etrace final : public Protocol {
 public:
  explicit Etrace(Config config) : config_(std::move(config)) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    if (options.packets) return make_decoder(PacketReader(config_, Lister{&config_}));
    return make_decoder(PacketReader(config_, FlowDecoder(config_, options)));
  }
  [[nodiscard]] Rules rules() const override { return kRules; }
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    return find_listed(*config_.exec_offsets, chunk);
  }

 private:
  Config config_;
};

}  // namespace

std::shared_ptr<const Protocol> make_protocol(Config config) {
  return std::make_shared<Etrace>(std::move(config));
}

std::shared_ptr<const Protocol> refuse_bare(const Settings& settings,
                                            std::shared_ptr<const Sideband> /*sideband*/) {
  throw Error({settings.place(), "QEMU's traces and lists of addresses are read only as a whole",
               "open the trace by itself, as a file"});
}

}  // namespace unspool::etrace
