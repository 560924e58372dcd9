#include "protocol/coresight/async.h"

#include <array>
#include <utility>

#include "protocol/search.h"

namespace unspool::coresight {

std::optional<size_t> find_async(Bytes bytes, size_t zeros) {
  static constexpr std::array<uint8_t, 12> kLongest = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80};
  const size_t found = find_bytes(bytes, Bytes(kLongest).last(zeros + 1));
  return found != bytes.size() ? std::optional(found) : std::nullopt;
}

void Preamble::end(Output& output, bool found) {
  over_ = true;
  const std::optional<uint64_t> first = std::exchange(first_, std::nullopt);
  if (!first) return;
  output.fault(*first, {.cause = FaultCause::kNoSync,
                        .detail = found ? nullptr
                                        : "there is no A-sync packet anywhere in this trace, so "
                                          "none of it can be decoded"});
}

}  // namespace unspool::coresight
