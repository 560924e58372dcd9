#include "protocol/guesswork.h"
#include "protocol/stm/stm.h"

namespace unspool {

Guesswork stm_guesswork() {
  return {.signs =
              [](const Batch& batch) {
                return Signs{likeness_by_sync(listed_packets(batch), "ASYNC", "VERSION")};
              },
          .follows_code = false};
}

}  // namespace unspool
