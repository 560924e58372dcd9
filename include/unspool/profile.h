#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/capture.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

// A symbol, wherever its image was loaded. Code with no symbol has an entry for each unbroken
// stretch that ran, named "[IMAGE+0xOFFSET]"; instructions with no path have "[path unknown]",
// and samples of a sleeping processor "[asleep]".
struct FunctionCount {
  std::string name;    // demangled
  std::string symbol;  // as the image spells it; empty if there is none
  uint64_t address = 0;
  std::optional<uint32_t> image;  // an index into Code::images
  uint64_t instructions = 0;      // callees excluded
  uint64_t samples = 0;
};

struct Profile {
  uint64_t instructions = 0;          // exact, and the sum over `functions`
  uint64_t no_path_instructions = 0;  // those of them that ran at addresses which are not known
  uint64_t samples = 0;               // sampled program counters, which are not in `instructions`
  std::vector<FunctionCount> functions;  // the hottest first
  Account account;
};

[[nodiscard]] Profile make_profile(const Code& code, const Counts& counts);

struct ProfileTextOptions {
  size_t rows = SIZE_MAX;  // the functions after these are summed in one row
  bool colour = false;
};

void write_profile_text(const Capture& capture, const Profile& profile, Sink& sink,
                        const ProfileTextOptions& options = {});
void write_profile_json(const Capture& capture, const Profile& profile, Sink& sink);

}  // namespace unspool
