// Holds the vector kernels, as this processor runs them, to their portable twins. It needs only the
// kernels' own sources, so that it can be cross-compiled.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "protocol/coresight/unpack.h"
#include "protocol/etm4/scan.h"
#include "protocol/pt/scan.h"
#include "protocol/search.h"
#include "protocol/stm/scan.h"

namespace unspool::test {

// Each byte has only a few values, so that near misses are everywhere.
inline bool searches_alike(std::mt19937& random) {
  constexpr uint8_t kValues[] = {0x00, 0x80, 0x02, 0xff};
  const unsigned values = 2 + random() % 3;
  std::vector<uint8_t> bytes(random() % 400);
  std::vector<uint8_t> pattern(1 + random() % 16);
  for (uint8_t& byte : bytes) byte = kValues[random() % values];
  for (uint8_t& byte : pattern) byte = kValues[random() % values];
  if (bytes.size() >= pattern.size() && random() % 2 == 0) {
    const size_t last = bytes.size() - pattern.size();
    std::ranges::copy(pattern, &bytes[random() % 4 == 0 ? last : random() % (last + 1)]);
  }
  return find_bytes(bytes, pattern) == find_bytes_portably(bytes, pattern);
}

inline bool unpacks_alike(std::mt19937& random) {
  constexpr uint8_t kIdBytes[] = {0x21, 0x21, 0x23, 0x01, 0xff};
  const unsigned bytes_per_id = 1U << random() % 8;
  std::vector<uint8_t> frames(coresight::kFrameSize * (random() % 40));
  for (size_t at = 0; at < frames.size(); ++at) {
    frames[at] = static_cast<uint8_t>(random());
    if (at % 2 == 0)
      frames[at] = random() % bytes_per_id == 0 ? kIdBytes[random() % 5] : frames[at] & 0xfe;
  }
  const uint8_t current = random() % 3 == 0 ? 0x11 : 0x10;
  const auto run = [&](auto* unpack) {
    std::vector<uint8_t> bytes(frames.size());
    std::vector<uint32_t> distances(frames.size());
    const size_t count = unpack(frames, 0x10, current, {bytes.data(), distances.data(), 70});
    bytes.resize(count);
    distances.resize(count);
    return std::pair(bytes, distances);
  };
  return run(coresight::unpack) == run(coresight::unpack_portably);
}

inline bool scans_alike(std::mt19937& random) {
  std::vector<uint8_t> bytes(1 + random() % 200);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  stm::Scan vector{};
  stm::Scan portable{};
  vector.fill(bytes);
  portable.fill(bytes, true);
  for (size_t at = 0; at < 2 * bytes.size(); ++at) {
    const size_t place = stm::Scan::place(at);
    if (vector.opcodes[at] != portable.opcodes[at] || vector.lengths[at] != portable.lengths[at] ||
        vector.nibbles_at(place) != portable.nibbles_at(place))
      return false;
  }
  return true;
}

// Of random bytes that the portable scan gets through, but for one now and then.
inline bool tapes_alike(std::mt19937& random, scan::Scan* (*choose)(bool, bool)) {
  const bool variant = random() % 2 == 0;
  const size_t limit = 1 + random() % (random() % 16 == 0 ? Tape::kMaxBytes : 300);
  std::vector<uint8_t> bytes(limit + scan::kLongestPacket + random() % 2 * (random() % 70));
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  Tape portable;
  for (size_t at = 0; at < limit && random() % 500 != 0; at += portable.end) {
    choose(variant, true)(Bytes(bytes).subspan(at), limit - at, portable);
    if (portable.blocked) bytes[at + portable.end] = static_cast<uint8_t>(random());
  }

  Tape vector;
  choose(variant, true)(bytes, limit, portable);
  choose(variant, false)(bytes, limit, vector);
  return vector.size == portable.size && vector.end == portable.end &&
         vector.blocked == portable.blocked &&
         std::equal(&vector.symbols[0], &vector.symbols[vector.size + 4], &portable.symbols[0]) &&
         std::equal(&vector.places[0], &vector.places[vector.size], &portable.places[0]);
}

// The first kernel and round that differ, or "alike".
inline std::string compare_kernels() {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const char* wrong = !searches_alike(random)                   ? "search"
                        : !unpacks_alike(random)                  ? "unpack"
                        : !scans_alike(random)                    ? "STM scan"
                        : !tapes_alike(random, pt::choose_scan)   ? "PT scan"
                        : !tapes_alike(random, etm4::choose_scan) ? "ETMv4 scan"
                                                                  : nullptr;
    if (wrong != nullptr) return wrong + (", round " + std::to_string(round));
  }
  return "alike";
}

}  // namespace unspool::test
