#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "encoders/x86_program.h"
#include "support/decoding.h"

namespace unspool::test {

// The program's kernel, moved to where Linux has it. An interrupt just before a system call looks
// like the call, so the run has none.
struct LinuxRun {
  static constexpr uint64_t kKernel = 0xffffffff81000000;

  explicit LinuxRun(uint64_t seed, size_t count = 3000) {
    const X86Program program(seed);
    const auto moved = [&](uint64_t address) {
      return address < program.kernel() ? address : address - program.kernel() + kKernel;
    };
    const auto split =
        program.code().begin() + static_cast<ptrdiff_t>(program.kernel() - program.base());
    code = {{program.base(), {program.code().begin(), split}},
            {kKernel, {split, program.code().end()}}};
    bool skipping = false;
    for (X86Step step : program.run(seed, count, 40)) {
      const uint8_t* opcode = &program.code()[step.address - program.base()];
      if (step.is_interrupt()) skipping = opcode[0] == 0x0f && opcode[1] == 0x05;
      step.address = moved(step.address);
      step.next = moved(step.next);
      if (!skipping) steps.push_back(step);
      if (step.next < kKernel) skipping = false;
    }
    // An end record at an indirect branch says that it ran.
    while (is_indirect(steps.back().kind) || steps.back().is_interrupt() ||
           steps.back().address >= kKernel)
      steps.pop_back();
    steps.pop_back();
  }

  std::vector<CodeAt> code;
  std::vector<X86Step> steps;
};

}  // namespace unspool::test
