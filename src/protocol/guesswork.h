// What is worth trying when bytes come with no word of their protocol or its registers. Each
// protocol's folder says that for itself, so the search knows none of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/element.h"

namespace unspool {

// As OpenOptions::settings.
using SettingValues = std::map<std::string, std::string>;

// One thing about a trace unit that changes how its trace is read. Answer 0 is the default.
struct Question {
  const char* subject;  // "the return stack"
  unsigned answers = 2;
  // It changes where packets end, so a wrong answer hides what the other questions do.
  bool shapes_packets = false;
  // How many of the first answers are common enough to be tried whenever bare trace is refused.
  unsigned common = 1;
  // In place of `answers`, where there are too many to try them all.
  std::vector<unsigned> (*suggest)(const Batch& packets) = nullptr;
};

enum class Likeness : uint8_t {
  kNone,
  kWeak,    // other bytes could look so
  kStrong,  // it has the protocol's own marks
};

// What a listing of packets says for and against the settings that it was made with.
struct Signs {
  Likeness likeness = Likeness::kNone;
  size_t oddities = 0;  // valid packets that such a trace unit would hardly send
};

struct Guesswork {
  Signs (*signs)(const Batch& packets);
  bool needs_sync = true;    // nothing can be read before Protocol::find_sync's first place
  bool follows_code = true;  // its point is the instructions, so it needs images
  std::vector<Question> questions;
  // Given an answer to each question. It leaves out whatever is the default.
  SettingValues (*settings)(std::span<const unsigned> answers) = nullptr;
  // With these, a decoder that has no code stops at every address that the trace gives.
  SettingValues to_list_addresses;
};

// By ProtocolType::name. Nothing for a protocol that only comes in a container.
[[nodiscard]] std::optional<Guesswork> guesswork_for(std::string_view protocol);

// A Packet element, for a protocol's guesses to ask about.
class ListedPacket {
 public:
  ListedPacket(const Batch& batch, const Packet& packet)
      : name_(packet.name),
        bytes_(batch.bytes(packet.bytes)),
        fields_(batch.fields(packet.fields)) {}

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return bytes_; }
  // Null if it has none of that name.
  [[nodiscard]] const Field* field(std::string_view name) const;

 private:
  std::string_view name_;
  std::span<const uint8_t> bytes_;
  std::span<const Field> fields_;
};

[[nodiscard]] std::vector<ListedPacket> listed_packets(const Batch& batch);
// Strong if most packets called `sync` have one called `sequel` among the next `within`.
[[nodiscard]] Likeness likeness_by_sync(std::span<const ListedPacket> packets,
                                        std::string_view sync, std::string_view sequel,
                                        size_t within = 1);
// For records of taken branches, with the two fields named.
[[nodiscard]] Signs signs_of_branch_records(const Batch& batch, std::string_view from,
                                            std::string_view to);
[[nodiscard]] std::string register_value(uint64_t value);

}  // namespace unspool
