// What the STM and ITM tests share.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "protocol/registry.h"
#include "support/decoding.h"

namespace unspool::test {

using Lines = std::vector<std::string>;

inline Capture stream_of(std::string_view protocol, std::vector<uint8_t> bytes,
                         const Settings& settings = Settings(),
                         const std::vector<CodeAt>& code = {}) {
  return make_capture(protocol_type(protocol).make(settings, std::make_shared<Sideband>()),
                      std::move(bytes), code);
}

// The elements, once every way of decoding is seen to give the same.
inline Lines checked(const Capture& capture, const ReadOptions& options = {}) {
  EXPECT_EQ(difference_between_ways(capture, options), "");
  return described(capture, options);
}

// `synthetic` is synthetic_itm or synthetic_stm, and `variant` its third argument.
template <typename Synthetic>
void expect_writes_and_splits(std::string_view protocol, Synthetic synthetic, bool variant) {
  Lines expected;
  const auto expect = [&](const Element& each) { expected.push_back(describe({}, each)); };
  const Capture capture = stream_of(protocol, synthetic(30'000, 1, variant, expect));
  EXPECT_EQ(checked(capture), expected);
  const Account account =
      capture.count({.threads = 2, .tuning = {.segment_bytes = 4000, .settle_bytes = 256}}).account;
  EXPECT_GE(account.segments, 3U);
  EXPECT_EQ(account.rejected_segments, 0U);
}

// The damage is some bytes changed, some dropped, and some runs of `filler` put in.
inline void expect_damage_to_decode_alike(std::string_view protocol, std::vector<uint8_t> bytes,
                                          uint64_t seed, uint8_t filler) {
  std::mt19937_64 random(seed);
  for (int round = 0; round < 12; ++round) {
    bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    bytes.erase(bytes.begin() + static_cast<ptrdiff_t>(random() % bytes.size()));
    const auto place = static_cast<ptrdiff_t>(random() % bytes.size());
    bytes.insert(bytes.begin() + place, random() % 80, filler);
  }
  const Capture capture = stream_of(protocol, std::move(bytes));
  EXPECT_EQ(difference_between_ways(capture), "") << seed;
  EXPECT_EQ(difference_between_ways(capture, {.packets = true}), "") << seed;
}

}  // namespace unspool::test
