#include "protocol/etrace/hex_list.h"

#include <algorithm>
#include <array>

#include "model/fields.h"
#include "protocol/etrace/follower.h"
#include "protocol/etrace/lines.h"

namespace unspool::etrace {
namespace {

// Lower numbers may as well be bytes.
constexpr uint64_t kLeastHighest = 0x100;

bool says_nothing(std::string_view line) {
  return line.empty() || line.starts_with('#') || line.starts_with("//");
}

// Removes the address from `line`.
std::optional<uint64_t> parse(std::string_view& line) {
  uint64_t address = 0;
  if (!take_number(line, address)) return std::nullopt;
  const bool ends = line.empty() || std::string_view(" \t:,;#").find(line[0]) != line.npos;
  return ends ? std::optional(address) : std::nullopt;
}

// Opcodes or registers may follow an address too, but those do not mostly rise by an instruction.
bool has_more_addresses(std::string_view rest, uint64_t address) {
  constexpr uint64_t kLongestStep = 15;
  constexpr unsigned kLeastSteps = 3;
  unsigned numbers = 0;
  unsigned steps = 0;
  for (size_t at = 0; (at = rest.find_first_not_of(" \t,;")) != rest.npos; ++numbers) {
    rest.remove_prefix(at);
    const std::optional<uint64_t> next = parse(rest);
    if (!next) break;
    steps += address >= kLeastHighest && *next - address - 1 < kLongestStep ? 1 : 0;
    address = *next;
  }
  return steps >= kLeastSteps && 2 * steps >= numbers;
}

struct HexSink {
  const HexFormat* format;
  bool lists;
  Follower follower;

  void line(std::string_view text, uint64_t offset, Walker& walker) {
    if (says_nothing(text)) return;
    Output& output = walker.output();
    const std::optional<uint64_t> written = parse(text);
    if (!written || (!text.empty() && has_more_addresses(text, *written))) {
      follower.stop(walker);
      return output.fault(
          offset, {.cause = FaultCause::kBadPacket,
                   .detail = written ? "this line has several addresses, which need a line each"
                                     : "this line does not start with an address in hex"});
    }
    const uint64_t pc = format->swapped ? __builtin_bswap64(*written) >> (64 - format->bits)
                                        : *written & low_mask(format->bits);
    if (lists) {
      output.resumed(offset);
      return output.packet(offset, "PC", {}, std::array{field::hex("address", pc)});
    }
    const uint64_t size = std::max<uint64_t>(follower.size_at(pc, pc, walker), 1);
    follower.take(pc, pc + std::min(size, UINT64_MAX - pc), offset, walker);
  }
  void finish(uint64_t offset, Walker& walker) {
    if (!lists) follower.finish(offset, walker);
  }

  bool operator==(const HexSink&) const = default;
};

class HexList final : public Protocol {
 public:
  HexList(std::shared_ptr<const Guest> guest, const HexFormat& format)
      : guest_(std::move(guest)), format_(format) {}

  [[nodiscard]] std::unique_ptr<Decoder> decoder(const DecodeOptions& options) const override {
    return make_decoder(
        LineReader(HexSink{&format_, options.packets, Follower(*guest_, options.careful)}));
  }
  [[nodiscard]] Rules rules() const override { return kRules; }
  [[nodiscard]] std::optional<size_t> find_sync(const Chunk& chunk) const override {
    return find_line(chunk);
  }

 private:
  std::shared_ptr<const Guest> guest_;
  HexFormat format_;
};

}  // namespace

std::optional<HexFormat> hex_format(std::string_view name) {
  if (!take(name, "ascii-hex")) return std::nullopt;
  if (name.empty()) return HexFormat{};
  const bool swapped = take(name, "-be");
  uint64_t width = 0;
  if (!(swapped || take(name, "-le")) || !take_number(name, width, 10) || !name.empty() ||
      (width != 16 && width != 32 && width != 64))
    return std::nullopt;
  return HexFormat{static_cast<unsigned>(width), swapped};
}

// A dump of bytes in hex, or words that happen to be hex, should not pass.
bool is_hex_list(std::string_view text) {
  constexpr unsigned kLinesExamined = 16;
  TextLines lines(text.substr(0, kLinesExamined * kMaxLine), kMaxLine);
  unsigned addresses = 0;
  uint64_t highest = 0;
  for (std::optional<std::string_view> line; addresses < kLinesExamined && (line = lines.next());) {
    if (says_nothing(*line)) continue;
    const std::optional<uint64_t> address = parse(*line);
    if (!address) return false;
    highest = std::max(highest, *address);
    ++addresses;
  }
  return addresses >= 2 && highest >= kLeastHighest;
}

std::shared_ptr<const Protocol> make_hex_protocol(std::shared_ptr<const Guest> guest,
                                                  const HexFormat& format) {
  return std::make_shared<HexList>(std::move(guest), format);
}

}  // namespace unspool::etrace
