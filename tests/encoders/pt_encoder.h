// Traces a run as an Intel PT unit would.
#pragma once

#include <deque>
#include <string>

#include "encoders/pt_packets.h"
#include "encoders/x86_program.h"

namespace unspool::test {

struct PtOptions {
  size_t psb_period = 4096;  // bytes
  bool return_compression = true;
  bool deferred_tips = false;
  bool long_tnt = false;
  bool padding = false;
  // Tracing is off at this address and above, as in a kernel when only user mode is traced.
  uint64_t untraced_from = UINT64_MAX;

  bool tsc = false;
  bool mtc = false;  // these two need `tsc`
  bool cyc = false;
  uint64_t start_time = 1'000'000;

  // The simulated clocks, by the names of the decoder's settings. An instruction takes one cycle,
  // and a cycle two ticks of the TSC.
  static constexpr unsigned kMtcFreq = 3;
  static constexpr unsigned kNominalRatio = 30;
  static constexpr unsigned kCpuid15Eax = 2;
  static constexpr unsigned kCpuid15Ebx = 50;
  static constexpr unsigned kTicksPerCycle = 2;
};

// Each of a processor's options is on for some seeds of any 16 in a row, and off for others.
PtOptions varied_pt_options(uint32_t seed, const X86Program& program, size_t psb_period);

class PtEncoder {
 public:
  explicit PtEncoder(const PtOptions& options = {});

  // Tracing starts at the first step, and again after stop() or overflow().
  void add(const X86Step& step);
  // Turns tracing off before the next instruction, as a switch to another thread does.
  void stop();
  // The packets of what is not added before the next step count as dropped.
  void overflow();
  // Lets cycles pass.
  void wait(uint64_t cycles);

  [[nodiscard]] uint64_t time() const { return time_; }
  // Complete after stop().
  [[nodiscard]] const std::vector<uint8_t>& bytes() const { return out_.bytes(); }

 private:
  void begin(uint64_t address);
  void write_psb();
  void branch(const X86Step& step);
  void add_outcome(bool taken);
  void flush();
  // Flushes, and writes what precedes a packet.
  PtPackets& packet();
  PtPackets& timed();

  PtOptions options_;
  PtPackets out_;
  size_t last_psb_ = 0;
  bool on_ = false;
  bool overflowed_ = false;
  uint64_t ip_ = 0;
  std::string outcomes_;
  std::vector<uint64_t> deferred_;
  std::deque<uint64_t> returns_;
  uint64_t time_;
  uint64_t cycles_ = 0;
};

std::vector<uint8_t> encode_pt(const std::vector<X86Step>& steps, const PtOptions& options = {});

}  // namespace unspool::test
