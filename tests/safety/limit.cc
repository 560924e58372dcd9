#include "safety/limit.h"

#include <absl/strings/str_split.h>

namespace unspool::test {

TEST_P(Limit, HoldsQuickly) {
  const SampleCopy copy;
  ASSERT_NO_FATAL_FAILURE(GetParam().make(copy));
  for (const auto& [command, words] : GetParam().runs) {
    const Finished finished = run_capped(copy, absl::StrSplit(command, ' '));
    const std::string printed = finished.err + finished.out;
    SCOPED_TRACE(command + "\n" + printed.substr(0, 600));
    EXPECT_LE(finished.status, words.empty() ? 0 : 1);
    EXPECT_TRUE(holds(printed, words)) << words.substr(0, 80);
  }
}

}  // namespace unspool::test
