#include "protocol/guesswork.h"
#include "protocol/mtb/mtb.h"

namespace unspool {

Guesswork mtb_guesswork() {
  return {.signs =
              [](const Batch& batch) {
                return signs_of_branch_records(batch, "source", "destination");
              },
          .needs_sync = false};
}

}  // namespace unspool
