#pragma once

#include <memory>

#include "unspool/custom_protocol.h"

namespace unspool {

class Protocol;

// A caller's protocol, as the engine needs it.
[[nodiscard]] std::shared_ptr<const Protocol> adapt_protocol(const CustomProtocol& custom);

}  // namespace unspool
