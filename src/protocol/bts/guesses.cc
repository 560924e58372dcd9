#include "protocol/bts/bts.h"
#include "protocol/guesswork.h"

namespace unspool {
namespace {

SettingValues bts_settings(std::span<const unsigned> answers) {
  SettingValues values;
  if (answers[0] != 0) values["BITS"] = "32";
  if (answers[1] != 0)
    values["ISA"] = std::string(name(answers[1] == 1 ? Isa::kX86_64 : Isa::kX86_32));
  return values;
}

}  // namespace

Guesswork bts::guesswork() {
  return {.signs = [](const Batch& batch) { return signs_of_branch_records(batch, "from", "to"); },
          .needs_sync = false,
          .questions = {{"the size of records", 2, true}, {"the instruction set", 3}},
          .settings = bts_settings};
}

}  // namespace unspool
