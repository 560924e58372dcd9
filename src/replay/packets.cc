#include "replay/packets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace unspool::replay {
namespace {

constexpr char kControlC = 3;

std::optional<uint64_t> parse_hex(std::string_view digits) {
  uint64_t value = 0;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value, 16);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

}  // namespace

PacketReader::Found PacketReader::take(char byte) {
  // It is escaped inside a packet, so one that was cut short does not take the next with it.
  if (byte == '$') {
    const bool cut = part_ != Part::kBetween;
    *this = {};
    part_ = Part::kData;
    return cut ? Found::kBadChecksum : Found::kNothing;
  }
  if (part_ == Part::kBetween) {
    if (byte == kControlC) return Found::kInterrupt;
    return byte == '-' ? Found::kRepeat : Found::kNothing;
  }
  if (part_ == Part::kChecksum) {
    checksum_ += byte;
    if (checksum_.size() < 2) return Found::kNothing;
    part_ = Part::kBetween;
    if (parse_hex(checksum_) != sum_) return Found::kBadChecksum;
    return data_.size() > kMaxPacket ? Found::kTooLong : Found::kPacket;
  }
  if (byte == '#') {
    part_ = Part::kChecksum;
  } else {
    sum_ += static_cast<uint8_t>(byte);
    if (data_.size() <= kMaxPacket) data_ += byte;
  }
  return Found::kNothing;
}

std::string_view Arguments::word(std::string_view separators) {
  const std::string_view result = rest_.substr(0, rest_.find_first_of(separators));
  rest_.remove_prefix(std::min(result.size() + 1, rest_.size()));
  return result;
}

uint64_t Arguments::number(std::string_view separators) {
  const std::optional<uint64_t> value = parse_hex(word(separators));
  if (!value) throw Refusal();
  return *value;
}

std::string Arguments::text(std::string_view separators) {
  const std::string digits(word(separators));
  if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) throw Refusal();
  return absl::HexStringToBytes(digits);
}

std::string framed(std::string_view data) {
  uint8_t sum = 0;
  for (const char byte : data) sum += static_cast<uint8_t>(byte);
  return fmt::format("${}#{:02x}", data, sum);
}

std::string in_hex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::string_view part_of(std::string_view whole, uint64_t offset, uint64_t size) {
  constexpr uint64_t kRoomForHead = 16;
  return whole.substr(std::min<uint64_t>(offset, whole.size()),
                      std::min(size, kMaxPacket / 2 - kRoomForHead));
}

std::string escaped(std::string_view bytes) {
  std::string result;
  for (const char byte : bytes) {
    const bool special = byte == '#' || byte == '$' || byte == '}' || byte == '*';
    if (special) result += '}';
    result += special ? static_cast<char>(byte ^ 0x20) : byte;
  }
  return result;
}

}  // namespace unspool::replay
