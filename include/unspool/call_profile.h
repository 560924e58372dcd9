// Profiles that need call stacks: inclusive costs, calls, time, latency and the call tree.
// docs/profile.md defines each figure. Names come from the input, and are not yet printable.
//
//   const unspool::CallProfile profile = unspool::profile_calls(capture);
//   unspool::write_profile_folded(profile, sink);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "unspool/count_sum.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

enum class CostKind : uint8_t { kInstructions, kTime, kCycles };

struct Cost {
  uint64_t instructions = 0;
  uint64_t time = 0;  // nanoseconds, or ticks: see CallProfile::time_in_ticks
  uint64_t cycles = 0;

  [[nodiscard]] uint64_t operator[](CostKind kind) const {
    return kind == CostKind::kInstructions ? instructions : kind == CostKind::kTime ? time : cycles;
  }
  void operator+=(const Cost& more) {
    instructions += more.instructions;
    time += more.time;
    cycles += more.cycles;
  }
  Cost operator-(const Cost& less) const {
    return {instructions - less.instructions, time - less.time, cycles - less.cycles};
  }
  bool operator==(const Cost&) const = default;
};

// Where in the trace a call began.
struct CallPlace {
  uint64_t input = 0;  // in the order they were added
  std::string source;  // its name
  uint64_t offset = 0;
  uint64_t instruction = 0;      // as InstructionSpan numbers them
  std::optional<uint64_t> time;  // on the source's clock, in the unit of Cost::time
};

// How long calls took, of those that were seen from start to end with no trace lost between.
struct Latency {
  uint64_t calls = 0;  // 0: nothing is known
  uint64_t least = 0;
  uint64_t median = 0;  // these two are exact below 128, and within 1% above
  uint64_t p99 = 0;
  uint64_t most = 0;
  CallPlace slowest;  // the first that took `most`
};

struct SourceLine {
  uint32_t file = 0;  // an index into CallProfile::files
  uint32_t line = 0;  // 0 if unknown

  auto operator<=>(const SourceLine&) const = default;
};

struct LineCost {
  SourceLine where;     // of an inlined function, its own line
  uint64_t offset = 0;  // in the image, of the first instruction of the line that ran
  uint64_t instructions = 0;
};

struct FunctionProfile {
  std::string name;               // demangled; in brackets if it is no symbol
  std::string symbol;             // as the image spells it; empty if there is none
  std::optional<uint32_t> image;  // an index into CallProfile::images
  uint64_t address = 0;           // where it first ran
  uint64_t offset = 0;            // in the image
  // It is not code: an exception, a thread, "[unknown callers]", "[other calls]", "[path unknown]".
  bool marker = false;
  Cost self;
  Cost inclusive;          // recursion counts once
  uint64_t calls = 0;      // that were seen to begin
  uint64_t cut_calls = 0;  // whose start or end was not seen, or in which trace was lost
  // By CostKind; empty without CallProfileOptions::latency.
  std::vector<Latency> latency;
  // These two only with CallProfileOptions::lines. The lines sum to no more than `self`.
  SourceLine entry;
  std::vector<LineCost> lines;
};

// Where a call was made. Only with CallProfileOptions::lines, and only if it is known.
struct CallSite {
  uint64_t offset = 0;  // in the caller's image, of the call's last byte; 0 if unknown
  SourceLine where;
};

// One stack. Its children follow it at once, each with its own, in the order of their names.
struct CallNode {
  static constexpr uint32_t kRoot = UINT32_MAX;

  uint32_t parent = kRoot;  // an earlier node; kRoot for each outermost one
  uint32_t function = 0;    // an index into CallProfile::functions
  uint32_t depth = 0;
  CallSite site;  // two children have the same function only if this differs
  Cost self;
  Cost inclusive;  // `self`, and the children's `inclusive`
  uint64_t calls = 0;
};

// All the calls of one function from one place. Only with CallProfileOptions::lines.
struct CallEdge {
  uint32_t caller = 0;  // these two: indices into CallProfile::functions
  uint32_t callee = 0;
  CallSite site;
  uint64_t calls = 0;
  Cost inclusive;  // of those made while the callee was not yet running, so recursion counts once
};

struct ImageProfile {
  ImageInfo info;
  Cost self;
  Cost inclusive;
  uint64_t calls = 0;  // from outside it
};

struct ThreadProfile {
  std::string name;  // with its IDs; that of the source if threads are not known
  Cost cost;
  uint64_t calls = 0;
};

struct CallProfile {
  InputTotals inputs;
  Account account;  // of the last input
  Cost total;
  // For how many instructions the time, and the cycles, are known. 0: the trace has none.
  uint64_t timed_instructions = 0;
  uint64_t cycle_counted_instructions = 0;
  bool time_in_ticks = false;  // the clock's rate is not known
  bool tree_is_cut = false;    // some stacks end in "[other calls]"; all other figures are whole

  std::vector<FunctionProfile> functions;  // the most instructions of their own first
  std::vector<CallNode> nodes;
  std::vector<CallEdge> edges;  // by caller
  std::vector<ImageProfile> images;
  std::vector<ThreadProfile> threads;
  std::vector<std::string> files{""};  // the first stands for any that is unknown

  [[nodiscard]] bool has(CostKind kind) const { return total[kind] != 0; }
};

struct CallProfileOptions {
  bool latency = false;
  bool lines = false;            // it may read the capture twice, so that must not be live
  bool threads = false;          // each stack starts with its thread
  uint32_t max_nodes = 1 << 19;  // stacks past these two end in "[other calls]"
  uint32_t max_depth = 1000;
  uint64_t first_instruction = 0;  // the number of the first that is read
};

// Without ReadOptions::time there is no time and there are no cycles, and it is quicker.
[[nodiscard]] CallProfile profile_calls(const Capture& capture, const ReadOptions& read = {},
                                        const CallProfileOptions& options = {});

// The same for several captures, whose images are matched as CountSum's are.
class CallProfiler {
 public:
  // What one capture adds.
  struct Part {
    struct Data;
    std::shared_ptr<const Data> data;
    Account account;
    uint64_t instructions = 0;
  };

  explicit CallProfiler(const CallProfileOptions& options = {});
  ~CallProfiler();

  // Reads the capture. Several threads may do so at once, and while add() runs.
  [[nodiscard]] Part measure(const Capture& capture, const ReadOptions& read = {}) const;
  void add(const Part& part);
  [[nodiscard]] CallProfile profile() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A line for each stack, with its own cost.
void write_profile_folded(const CallProfile& profile, Sink& sink,
                          CostKind kind = CostKind::kInstructions);
// These two hold every cost, with `kind` the one that is shown first. They are at their best with
// CallProfileOptions::lines.
void write_profile_pprof(const CallProfile& profile, Sink& sink,
                         CostKind kind = CostKind::kInstructions);
void write_profile_callgrind(const CallProfile& profile, Sink& sink,
                             CostKind kind = CostKind::kInstructions);

}  // namespace unspool
