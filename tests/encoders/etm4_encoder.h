// Traces a path as an ETMv4 or ETE trace unit would.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "encoders/arm_program.h"
#include "encoders/etm4_writer.h"
#include "protocol/settings.h"

namespace unspool::test {

// Exception types of the A profile.
inline constexpr uint16_t kEtm4Call = 0x02;
inline constexpr uint16_t kEtm4Irq = 0x0e;

struct Etm4Options {
  bool ete = false;
  bool m_profile = false;
  bool return_stack = false;
  bool branch_broadcast = false;
  bool cycle_counts = false;
  bool timestamps = false;
  bool context_ids = false;
  // An exception at a branch's target stands for that target's address too.
  bool implied_targets = false;
  uint32_t speculation = 0;   // the depth; with one, wrong paths are traced and taken back
  size_t sync_period = 4096;  // bytes; 0: only at the start
  uint32_t seed = 1;          // for the choices that hardware makes by its timing
  // ETMv4 only: a key and a made-up result for some instructions that are not P0 instructions.
  bool conditionals = false;

  [[nodiscard]] std::string protocol() const { return ete ? "ete" : "etm4"; }
  // The trace unit's registers; settings() has PROFILE too.
  [[nodiscard]] std::vector<std::pair<std::string, uint64_t>> registers() const;
  [[nodiscard]] Settings settings() const;
};

// Steps can come one at a time from a real program: see arm_step(). Where one does not follow from
// the last, as after a system call, that is traced as a call into code that is filtered out.
class Etm4Encoder {
 public:
  explicit Etm4Encoder(const Etm4Options& options) : options_(options), random_(options.seed) {}

  void add(const ArmStep& step);
  // Ends with a debug halt, since only an exception tells of instructions after the last branch.
  std::vector<uint8_t> finish();

  // What was written, for tests to look for.
  [[nodiscard]] const std::vector<uint64_t>& timestamps() const { return timestamps_; }
  [[nodiscard]] uint32_t conditionals() const { return conditionals_; }
  [[nodiscard]] uint64_t counted_cycles() const { return counted_cycles_; }

 private:
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  Etm4Writer& out();
  void p0_element();
  void atom(bool taken);

  void start(const ArmStep& step);
  void instruction(const ArmStep& step);
  void branch_target(const ArmStep& step);
  void exception(uint16_t type);
  void enter(const ArmStep& step);
  void send_target();
  void between_elements();
  void wrong_path(bool mispredicted);

  [[nodiscard]] bool sync_due() const;
  void sync(uint64_t address);
  [[nodiscard]] Etm4TraceInfo trace_info() const;
  void timestamp();
  void cycle_count();

  Etm4Options options_;
  std::mt19937 random_;
  Etm4Writer writer_;
  std::string atoms_;  // not yet written

  std::optional<uint64_t> pc_;  // with bit 0 for T32; none while tracing is off
  bool after_p0_ = false;       // no instruction has run since the last P0 element
  bool target_due_ = false;     // the trace has yet to give pc_
  bool context_due_ = false;
  Etm4Context context_;
  unsigned exception_depth_ = 0;
  std::deque<uint64_t> returns_;
  uint32_t uncommitted_ = 0;

  size_t synced_at_ = 0;
  uint64_t time_ = 0x1234'5678'9000;
  uint32_t cycles_ = 0;  // since the last count
  std::vector<uint64_t> timestamps_;
  uint64_t counted_cycles_ = 0;
  uint32_t conditionals_ = 0;
};

std::vector<uint8_t> encode_etm4(const ArmPath& path, const Etm4Options& options);

}  // namespace unspool::test
