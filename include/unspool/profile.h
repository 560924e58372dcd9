// What each function, image and line ran itself. call_profile.h has what needs call stacks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/call_profile.h"
#include "unspool/capture.h"
#include "unspool/count_sum.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

// A symbol, wherever its image was loaded. Code with no symbol has an entry for each unbroken
// stretch that ran, named "[IMAGE+0xOFFSET]"; instructions with no path have "[path unknown]",
// and samples of a sleeping processor "[asleep]".
struct FunctionCount {
  std::string name;    // demangled
  std::string symbol;  // as the image spells it; empty if there is none
  uint64_t address = 0;
  std::optional<uint32_t> image;  // an index into Code::images, or CountSum::images
  uint64_t instructions = 0;      // callees excluded
  uint64_t samples = 0;
};

// A line of source, in all its copies; or, where there is no `file`, a whole symbol or image.
struct LineCount {
  std::string file;
  uint32_t line = 0;
  std::string function;  // demangled; the inlined one, if it was
  uint64_t instructions = 0;
  uint64_t samples = 0;
  uint64_t time = 0;  // or cycles: see Profile::line_cost
};

struct Profile {
  uint64_t instructions = 0;          // exact, and the sum over `functions`
  uint64_t no_path_instructions = 0;  // those of them that ran at addresses which are not known
  uint64_t samples = 0;               // sampled program counters, which are not in `instructions`
  std::vector<FunctionCount> functions;  // the hottest first
  Account account;

  // These two are only for a profile that was made from a CountSum.
  std::vector<ImageInfo> images;
  InputTotals inputs;

  // These three are for the caller to fill, for ProfileBy::kLine.
  std::vector<LineCount> lines;
  CostKind line_cost = CostKind::kInstructions;
  bool time_in_ticks = false;
};

[[nodiscard]] Profile make_profile(const Code& code, const Counts& counts);
// Its `account` is empty.
[[nodiscard]] Profile make_profile(const CountSum& sum);

// Counts in which `count` is the time, or the cycles, of each instruction of a range over all its
// runs, multiplied by kTimeScale. They can be summed as others are. It reads the capture in order.
constexpr uint64_t kTimeScale = 1 << 12;
[[nodiscard]] Counts count_time(const Capture& capture, const ReadOptions& options, CostKind kind);
// The costliest first. `time` is a sum of what count_time() gives.
[[nodiscard]] std::vector<LineCount> count_lines(const CountSum& sum,
                                                 const CountSum* time = nullptr);

// kThread needs a CallProfile, and kLine a Profile.
enum class ProfileBy : uint8_t { kFunction, kImage, kLine, kThread };

struct ProfileTextOptions {
  size_t rows = SIZE_MAX;  // the rows after these are summed in one
  bool colour = false;
  ProfileBy by = ProfileBy::kFunction;
  // These two are for a CallProfile.
  CostKind cost = CostKind::kInstructions;  // that orders the rows, and that latency is in
  bool latency = false;
};

// For a profile of several inputs, `capture` is any of them.
void write_profile_text(const Capture& capture, const Profile& profile, Sink& sink,
                        const ProfileTextOptions& options = {});
void write_profile_json(const Capture& capture, const Profile& profile, Sink& sink);
void write_profile_text(const CallProfile& profile, Sink& sink,
                        const ProfileTextOptions& options = {});
void write_profile_json(const Capture& capture, const CallProfile& profile, Sink& sink);

}  // namespace unspool
