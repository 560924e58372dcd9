#include "protocol/bts/bts.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <array>

#include "model/fields.h"
#include "protocol/bts/decoder.h"
#include "unspool/error.h"

namespace unspool::bts {
namespace {

static_assert(sizeof(CodeBlock) == record_size(Form::kBlocks));

// Flags are a few low bits, and code is seldom in the first page.
constexpr uint64_t kLeastAddress = 0x1000;

struct Lister {
  Form form;

  size_t decode(const Chunk& chunk, Walker& walker) const {
    const size_t size = record_size(form);
    size_t index = 0;
    for (; index + size <= chunk.bytes.size(); index += size)
      list(chunk.bytes.subspan(index, size), chunk.offset(index), walker.output());
    return index;
  }

  static void finish(const Chunk& rest, uint64_t /*offset*/, Walker& walker) {
    if (!rest.bytes.empty()) walker.output().fault(rest.offset(0), {FaultCause::kCutPacket});
  }

  void list(Bytes bytes, uint64_t offset, Output& output) const {
    const Record record = read_record(form, bytes.data());
    const Field from = field::hex("from", record.from);
    const Field to = field::hex("to", record.to);
    if (form == Form::kBlocks) {
      output.packet(offset, "BLOCK", bytes,
                    std::array{field::hex("begin", record.from), field::hex("end", record.to)});
    } else if (record.from == 0 && record.to == 0) {
      output.packet(offset, "FILLER", bytes);
    } else if (record.from == 0) {
      output.packet(offset, "START", bytes, std::array{to});
    } else if (record.to == 0) {
      output.packet(offset, "END", bytes, std::array{from});
    } else {
      output.packet(offset, "BRANCH", bytes,
                    std::array{from, to, field::flag("predicted", record.predicted())});
    }
  }

  bool operator==(const Lister&) const = default;
};

class BtsProtocol final : public Protocol {
 public:
  BtsProtocol(const Config& config, std::shared_ptr<const Sideband> sideband)
      : config_(config), sideband_(sideband ? std::move(sideband) : std::make_shared<Sideband>()) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    if (options.packets) return make_decoder(Lister{config_.form});
    return make_decoder(FlowDecoder(config_, *sideband_, options.careful));
  }
  [[nodiscard]] Rules rules() const override { return {.traced = Traced::kTakenBranches}; }

  // Any record will do. A recording can begin at any word of its buffer, so the bytes have to show
  // which word begins a record.
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    const Form form = config_.form;
    const size_t step = form == Form::kBlocks ? record_size(form) : word_size(form);
    for (size_t index = (step - chunk.base % step) % step;
         index + record_size(form) <= chunk.bytes.size(); index += step) {
      const Record record = read_record(form, &chunk.bytes[index]);
      if (record.flags < kLeastAddress && std::min(record.from, record.to) >= kLeastAddress)
        return index;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override {
    std::vector<std::pair<std::string, std::string>> details;
    if (config_.form != Form::kBlocks)
      details.emplace_back("records", fmt::format("{}-bit", 8 * word_size(config_.form)));
    if (config_.isa) details.emplace_back("instruction set", name(*config_.isa));
    return details;
  }

 private:
  Config config_;
  std::shared_ptr<const Sideband> sideband_;
};

std::optional<Isa> read_isa(const Settings& settings) {
  const std::optional<std::string> text = settings.text("ISA");
  if (!text) return std::nullopt;
  std::string known;
  for (auto isa = Isa::kA64; is_walked(isa); isa = static_cast<Isa>(static_cast<int>(isa) + 1)) {
    if (absl::EqualsIgnoreCase(*text, std::string(name(isa)))) return isa;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", name(isa));
  }
  throw Error({settings.place(), fmt::format("ISA is \"{}\", which is no instruction set", *text),
               "use one of " + known});
}

// The flags of a 64-bit record lie where a second 32-bit one has its target.
unsigned likely_bits(Bytes records) {
  constexpr size_t kSize = record_size(Form::kRecords64);
  constexpr size_t kMostExamined = 256;
  if (records.size() == record_size(Form::kRecords32)) return 32;
  size_t examined = 0;
  size_t narrow = 0;
  for (size_t i = 0; i + kSize <= records.size() && examined < kMostExamined; i += kSize) {
    const Record wide = read_record(Form::kRecords64, &records[i]);
    if ((wide.from | wide.to | wide.flags) == 0) continue;
    ++examined;
    if (bits(wide.flags, 31, 0) > 0xff && bits(wide.to, 31, 0) <= 0xff) ++narrow;
  }
  return 2 * narrow > examined ? 32 : 64;
}

}  // namespace

std::shared_ptr<const Protocol> make_protocol(const Settings& settings,
                                              std::shared_ptr<const Sideband> sideband) {
  const uint64_t width = settings.number("BITS").value_or(64);
  if (width != 32 && width != 64) {
    throw Error({settings.place(), fmt::format("BITS is {}", width),
                 "give 64 for records of 24 bytes, or 32 for records of 12"});
  }
  const Config config{width == 32 ? Form::kRecords32 : Form::kRecords64, read_isa(settings),
                      settings.number("PC")};
  return std::make_shared<BtsProtocol>(config, std::move(sideband));
}

std::shared_ptr<const Protocol> make_block_protocol(const Settings& settings,
                                                    std::shared_ptr<const Sideband> sideband) {
  return std::make_shared<BtsProtocol>(Config{Form::kBlocks, read_isa(settings)},
                                       std::move(sideband));
}

uint64_t ring_record(Bytes records, Settings& settings) {
  if (!settings.text("BITS")) settings.set("BITS", likely_bits(records));
  return 3 * *settings.number("BITS") / 8;
}

}  // namespace unspool::bts
