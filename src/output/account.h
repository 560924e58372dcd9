// The words of the account of losses. Those from the input are not yet printable.
#pragma once

#include <string>
#include <string_view>

#include "analysis/places.h"
#include "unspool/capture.h"

namespace unspool {

// "The trace has gaps: 2 faults, and 1.5% of it was not decoded."
[[nodiscard]] std::string headline(const Capture& capture, const Account& account);

struct Advice {
  std::string cause;
  std::string_view remedy;
};

[[nodiscard]] Advice advise(const Loss& loss, const Places& places);

// "2 faults, 96 bytes, first at trace.bin+0x50"
[[nodiscard]] std::string cost_and_place(const Capture& capture, const Loss& loss);

}  // namespace unspool
