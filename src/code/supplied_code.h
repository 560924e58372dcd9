#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <memory>

#include "base/bytes.h"
#include "unspool/stream_decoder.h"

namespace unspool {

// Code that a caller's function gives on demand, kept by the page. For one thread.
class SuppliedCode {
 public:
  explicit SuppliedCode(CodeCallback read) : read_(std::move(read)) {}

  // As Code::bytes, to a little past the end of the page. Valid until clear().
  [[nodiscard]] Bytes bytes(uint64_t address);
  [[nodiscard]] size_t memory() const { return pages_.size() * sizeof(Page); }
  void clear() { pages_.clear(); }

 private:
  static constexpr size_t kPageSize = 4096;
  static constexpr size_t kOverlap = 32;  // so that no instruction is cut by the end of a page

  struct Page {
    std::array<uint8_t, kPageSize + kOverlap> bytes;
    std::array<uint16_t, kPageSize> sizes;  // from each place on, if it is known
    std::bitset<kPageSize> known;
  };

  void fill(Page& page, uint64_t base, size_t from);

  CodeCallback read_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Page>> pages_;
};

}  // namespace unspool
