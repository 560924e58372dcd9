// Finding where the packets of an ETM, a PTM or an ITM begin.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "flow/output.h"

namespace unspool::coresight {

// An A-sync is `zeros` zero bytes, at most 11, and then 0x80.
[[nodiscard]] std::optional<size_t> find_async(Bytes bytes, size_t zeros);

// The bytes before the first A-sync. Their fault waits until it is known whether one comes at all.
class Preamble {
 public:
  [[nodiscard]] bool over() const { return over_; }
  [[nodiscard]] bool has_bytes() const { return first_.has_value(); }

  void skip(uint64_t offset) {
    if (!over_ && !first_) first_ = offset;
  }
  // At an A-sync if `found`, else at the end of the data.
  void end(Output& output, bool found);

  bool operator==(const Preamble&) const = default;

 private:
  std::optional<uint64_t> first_;
  bool over_ = false;
};

}  // namespace unspool::coresight
