#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/ledger.h"

namespace unspool {

// Accounts for the faults among some of a capture's elements, and for no others.
class ShownGaps {
 public:
  ShownGaps(const Code& code, size_t sources) : ledger_(code), gaps_(sources) {}

  void show(uint32_t source, const Element& element) {
    if (element.kind() != ElementKind::kTime) close(source, element.offset());
    if (element.kind() == ElementKind::kFault) gaps_[source] = {element.fault(), element.offset()};
  }

  // No more of the source is shown from there.
  void close(uint32_t source, uint64_t offset) {
    std::optional<Gap>& gap = gaps_[source];
    if (!gap) return;
    gap->end = std::max(offset, gap->begin);
    ledger_.add(source, {&*gap, 1});
    gap.reset();
  }

  [[nodiscard]] Account account(uint64_t scanned_bytes) const {
    Account account = ledger_.account();
    account.scanned_bytes = scanned_bytes;
    return account;
  }

 private:
  Ledger ledger_;
  std::vector<std::optional<Gap>> gaps_;  // by source
};

}  // namespace unspool
