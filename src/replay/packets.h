// The framing and the spelling of GDB's remote protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace unspool::replay {

// Of a packet's data, either way.
inline constexpr size_t kMaxPacket = 128 << 10;

// Finds the packets, "$DATA#CHECKSUM", in what GDB sends.
class PacketReader {
 public:
  enum class Found : uint8_t { kNothing, kPacket, kBadChecksum, kTooLong, kInterrupt, kRepeat };

  Found take(char byte);
  // After Found::kPacket.
  [[nodiscard]] std::string_view data() const { return data_; }

 private:
  enum class Part : uint8_t { kBetween, kData, kChecksum };

  Part part_ = Part::kBetween;
  std::string data_;
  std::string checksum_;
  uint8_t sum_ = 0;
};

// Thrown for a request that gets an error reply.
struct Refusal {};

// What follows a packet's name. Each part ends at one of `separators`, or with the packet. All
// throw Refusal for what is malformed.
class Arguments {
 public:
  explicit Arguments(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::string_view word(std::string_view separators = "");
  uint64_t number(std::string_view separators = "");
  // Bytes that are written in hex.
  std::string text(std::string_view separators = "");

 private:
  std::string_view rest_;
};

[[nodiscard]] std::string framed(std::string_view data);
[[nodiscard]] std::string in_hex(std::string_view bytes);
// At most what fits a packet however much of it has to be escaped.
[[nodiscard]] std::string_view part_of(std::string_view whole, uint64_t offset, uint64_t size);
[[nodiscard]] std::string escaped(std::string_view bytes);

}  // namespace unspool::replay
