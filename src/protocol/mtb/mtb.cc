// A packet is two words: where a change of flow came from, and where it went (Arm DDI 0486, 2.3.1).
// The buffer is a ring, whose oldest packet can only be found once its size is known, so the dump
// is collected and decoded at its end.
#include "protocol/mtb/mtb.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "flow/branch_record.h"
#include "model/fields.h"
#include "protocol/protocol.h"
#include "unspool/error.h"

namespace unspool::mtb {
namespace {

constexpr size_t kPacketSize = 8;
// Far more than the RAM of any core that has one.
constexpr uint64_t kMaxBuffer = 16 << 20;

struct Config {
  std::optional<uint64_t> position;
  std::optional<uint64_t> size;
  std::optional<uint64_t> pc;
  SpaceId space = 0;
};

struct Record {
  uint64_t offset;
  uint64_t words;

  [[nodiscard]] uint64_t source() const { return bits(words, 31, 1) << 1; }
  [[nodiscard]] uint64_t destination() const { return bits(words, 63, 33) << 1; }
  // The A bit: not a branch but an exception or a debugger, and source() did not run.
  [[nodiscard]] bool exception() const { return bit(words, 0); }
  // The S bit: the first packet since tracing started.
  [[nodiscard]] bool start() const { return bit(words, 32); }

  bool operator==(const Record&) const = default;
};

constexpr bool is_exc_return(uint64_t address) { return address >= 0xffffff00; }

void list(const Record& record, Output& output) {
  const std::array fields = {
      field::hex("source", record.source()), field::hex("destination", record.destination()),
      field::flag("exception", record.exception()), field::flag("start", record.start())};
  const auto bytes = std::bit_cast<std::array<uint8_t, kPacketSize>>(record.words);
  output.packet(record.offset, "BRANCH", bytes, fields);
}

void follow(const Record& record, bool first, Position& position, Walker& walker) {
  Output& output = walker.output();
  const uint64_t source = record.source();
  const uint64_t offset = record.offset;
  if (first || record.start()) {
    position.forget();
    output.add(offset, Boundary{BoundaryKind::kOn, BoundaryReason::kFilter, true,
                                is_exc_return(source) ? record.destination() : source});
  }

  // An exception return is two packets: one to the EXC_RETURN value, and one from it.
  if (is_exc_return(source)) {
    if (position.known()) walker.lose(position, FaultCause::kUnknownAddress, position.pc, offset);
  } else if (record.exception()) {
    if (position.known()) fall_through_to(walker, position, source, offset);
    output.add(offset, Exception{.return_address = source, .has_return_address = true});
  } else {
    take_recorded_branch(walker, position, source, record.destination(), offset);
  }
  if (is_exc_return(record.destination())) {
    output.add(offset, ExceptionReturn{});
    position.forget();
  } else {
    walker.jump(position, record.destination(), Isa::kT32, offset);
  }
}

class Dump {
 public:
  Dump(const Config& config, bool packets) : config_(&config), packets_(packets) {}

  size_t decode(const Chunk& chunk, Walker& walker) {
    size_t index = 0;
    for (; index + kPacketSize <= chunk.bytes.size(); index += kPacketSize) {
      if (size() < config_->size.value_or(kMaxBuffer)) {
        records_.push_back({chunk.offset(index), load<uint64_t>(&chunk.bytes[index])});
      } else if (!config_->size && !std::exchange(too_long_, true)) {
        walker.output().fault(chunk.offset(index),
                              {.cause = FaultCause::kUnsupported,
                               .detail = "a Micro Trace Buffer dump of over 16 MiB"});
      }
    }
    return index;
  }

  void finish(const Chunk& rest, uint64_t end, Walker& walker) {
    Output& output = walker.output();
    if (too_long_) return;
    if (const char* problem = put_in_order())
      return output.fault(0, {.cause = FaultCause::kLostData, .detail = problem});

    Position position;
    position.space = config_->space;
    position.isa = Isa::kT32;
    bool first = true;
    for (const Record& record : records_) {
      // Memory that was cleared and never written.
      if (record.words == 0) {
        first = true;
      } else if (packets_) {
        list(record, output);
      } else {
        follow(record, std::exchange(first, false), position, walker);
        end = record.offset;
      }
    }
    if (config_->pc && position.known()) fall_through_to(walker, position, *config_->pc, end);
    if (!packets_) {
      output.add(end, Boundary{BoundaryKind::kEnd, BoundaryReason::kEndOfData, position.known(),
                               position.known() ? position.pc : 0});
    }
    if (!rest.bytes.empty() && size() != config_->size)
      output.fault(rest.offset(0), {FaultCause::kCutPacket});
  }

  bool operator==(const Dump&) const = default;

 private:
  [[nodiscard]] uint64_t size() const { return records_.size() * kPacketSize; }

  // POSITION holds where the next packet goes, as an offset in a RAM in which the buffer is aligned
  // to its size. Returns what is wrong, or null.
  const char* put_in_order() {
    if (!config_->position) return nullptr;
    const bool wrapped = bit(*config_->position, 2);
    const uint64_t ring = config_->size.value_or(std::bit_ceil(size()));
    uint64_t next = (*config_->position & ~uint64_t{7}) % ring;
    // Just the written part of a buffer that has not wrapped.
    if (!wrapped && !config_->size && (*config_->position & ~uint64_t{7}) == size()) next = size();
    if (next > size() || (wrapped && size() != ring))
      return "the dump is not the whole buffer that POSITION and MASTER describe";
    if (!wrapped && next == 0 && std::ranges::any_of(records_, &Record::words)) {
      return "POSITION says that nothing was written; if the dump is only the written part of the "
             "buffer, set MASTER too";
    }
    const auto newest_end = records_.begin() + static_cast<ptrdiff_t>(next / kPacketSize);
    if (wrapped) {
      std::ranges::rotate(records_, newest_end);
    } else {
      records_.erase(newest_end, records_.end());
    }
    return nullptr;
  }

  const Config* config_;
  bool packets_;
  bool too_long_ = false;
  std::vector<Record> records_;
};

class MtbProtocol final : public Protocol {
 public:
  explicit MtbProtocol(const Config& config) : config_(config) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return make_decoder(Dump(config_, options.packets));
  }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> details() const override {
    if (!config_.position) return {{"order", "oldest first, as POSITION is not given"}};
    return {{"order", bit(*config_.position, 2) ? "wrapped" : "not wrapped"}};
  }

 private:
  Config config_;
};

}  // namespace
}  // namespace unspool::mtb

namespace unspool {

std::shared_ptr<const Protocol> make_mtb(const Settings& settings,
                                         std::shared_ptr<const Sideband> sideband) {
  const auto number = [&](const std::string& name) {
    const std::optional<uint64_t> prefixed = settings.number("MTB_" + name);
    return prefixed ? prefixed : settings.number(name);
  };
  mtb::Config config{.position = number("POSITION"), .pc = settings.number("PC")};
  if (config.pc) *config.pc &= ~uint64_t{1};
  if (sideband) config.space = sideband->first().space;
  if (const std::optional<uint64_t> master = number("MASTER")) {
    config.size = uint64_t{16} << bits(*master, 4, 0);
    if (*config.size > mtb::kMaxBuffer) {
      throw Error({settings.place(),
                   fmt::format("MASTER is {:#x}, for a buffer of over 16 MiB", *master),
                   "check its MASK field, bits [4:0]"});
    }
  }
  return std::make_shared<mtb::MtbProtocol>(config);
}

}  // namespace unspool
