// The code that fuzzed traces run through, and ELF files of it.
#pragma once

#include <string>
#include <vector>

#include "encoders/arm_program.h"
#include "encoders/x86_program.h"
#include "target.h"

namespace unspool::fuzz {

// Kept cases depend on these staying as they are.
const test::ArmProgram& arm_program(test::ArmCode code);
const test::X86Program& x86_program();
test::ArmPath arm_path(test::ArmCode code);
std::vector<test::X86Step> x86_path();

// Traces of the paths through the A64 and the x86 program, which need no settings.
Seed etm4_trace();
Seed pt_trace();

struct ElfSeed {
  uint16_t machine;  // EM_*
  test::CodeAt text;
  uint64_t text_offset = 0x1000;
  std::vector<uint8_t> plt;  // a stub that jumps through the word at kSlot

  static constexpr uint64_t kPlt = 0x800;
  static constexpr uint64_t kSlot = 0x900;

  // With symbols of each kind, a build ID, a debug link and Arm build attributes.
  [[nodiscard]] Seed bytes() const;
};

// Holds the ELF files "a64", "t32" and "x86". It is made once, and removed at exit.
const std::string& programs_directory();

}  // namespace unspool::fuzz
