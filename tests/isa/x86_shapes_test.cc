#include "code/isa/x86_shapes.h"

#include <gtest/gtest.h>

#include <random>

#include "code/elf_file.h"

namespace unspool::test {
namespace {

bool agrees(X86Shapes& shapes, Bytes bytes) {
  constexpr uint64_t kAddress = 0x40'0000;
  const Instruction ours = shapes.classify(bytes, kAddress);
  const Instruction full = classify(Isa::kX86_64, bytes, kAddress);
  return ours.size == full.size && ours.kind == full.kind && ours.validity == full.validity &&
         ours.conditional == full.conditional && ours.target == full.target;
}

// At every byte, so most are not instructions that a compiler would write.
TEST(X86Shapes, AgreeWithTheClassifierOnRealCode) {
  const ElfFile library = *ElfFile::open(Buffer::map("/usr/lib/x86_64-linux-gnu/libm.so.6"));
  const Bytes code = library.bytes(*library.section(".text")).last(200'000);
  X86Shapes shapes;
  for (size_t at = 0; at + kMaxInstructionSize <= code.size(); ++at)
    ASSERT_TRUE(agrees(shapes, code.subspan(at))) << at;
}

// What is learnt with one REX prefix and one SIB byte is used for the others.
TEST(X86Shapes, AgreeOnEveryOpcodeAndModRmLarge) {
  std::mt19937_64 random(1);
  for (const std::vector<uint8_t>& prefix : {std::vector<uint8_t>{}, {0x66}, {0xf3}, {0xf0}}) {
    X86Shapes shapes;
    for (unsigned code = 0; code < 2 * 256 * 256; ++code) {
      std::array<uint64_t, 4> words{};
      auto* bytes = reinterpret_cast<uint8_t*>(words.data());
      for (const uint8_t rex : {0x40, 0x47, 0x48, 0x4f}) {
        words = {random(), random(), random()};
        uint8_t* at = std::ranges::copy(prefix, bytes).out;
        *at++ = rex;
        if (code >> 16 != 0) *at++ = 0x0f;
        *at++ = static_cast<uint8_t>(code >> 8);
        *at = static_cast<uint8_t>(code);
        ASSERT_TRUE(agrees(shapes, {bytes, sizeof words}))
            << std::hex << words[0] << ' ' << words[1];
      }
    }
  }
}

}  // namespace
}  // namespace unspool::test
