#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>
#include <set>

#include "code/program.h"
#include "support/process.h"
#include "unspool/error.h"

namespace unspool::test {
namespace {

using Addresses = std::vector<uint64_t>;

TEST(CodeMap, LayersOfMappingsAgreeWithAByteForByteModel) {
  constexpr uint64_t kMemory = 100;
  std::mt19937 random(1);
  std::vector<uint8_t> file(256);
  std::iota(file.begin(), file.end(), 0);

  for (int round = 0; round < 100; ++round) {
    CodeMap code;
    const uint32_t image = code.add_image({"file"}, Buffer(file));
    std::vector<int> model(kMemory, -1);
    SpaceId space = 0;
    for (int i = 0; i < 8; ++i) {
      if (random() % 3 == 0) space = code.add_space(space);
      const uint64_t start = random() % (kMemory - 30);
      const uint64_t end = start + 1 + random() % 30;
      const uint64_t offset = random() % 200;
      code.map(space, {start, end, offset, image});
      std::iota(model.begin() + start, model.begin() + end, offset);
    }

    std::vector<int> listed(kMemory, -1);
    for (const MappingInfo& mapping : code.mappings(space)) {
      std::iota(listed.begin() + mapping.start, listed.begin() + mapping.end, mapping.offset);
      ASSERT_EQ(code.mapping(space, mapping.end - 1), mapping);
    }
    ASSERT_EQ(listed, model);

    std::set<std::array<uint64_t, 3>> all;
    std::set<std::array<uint64_t, 3>> changed;
    for (SpaceId each = 0; each <= space; ++each) {
      for (const MappingInfo& one : code.mappings(each))
        all.insert({one.start, one.end, one.offset});
      for (const MappingInfo& one : code.changed_mappings(each))
        changed.insert({one.start, one.end, one.offset});
    }
    ASSERT_EQ(changed, all);
    for (uint64_t address = 0; address < kMemory; ++address) {
      const Bytes bytes = code.bytes(space, address);
      ASSERT_EQ(bytes.empty(), model[address] < 0);
      ASSERT_TRUE(std::equal(bytes.begin(), bytes.end(), model.begin() + address));
    }
  }
}

TEST(CodeMap, AMissingImageIsNamedButHasNoCode) {
  CodeMap code;
  const uint32_t image = code.add_image({.name = "gone", .status = ImageStatus::kMissing});
  code.map(0, {0x1000, 0x2000, 0, image});
  code.map(0, {0x8000, 0x8000, 0, image});
  EXPECT_EQ(code.mapping(0, 0x1800)->start, 0x1000);
  EXPECT_EQ(code.instruction(0, Isa::kA64, 0x1800).validity, Validity::kCut);
  EXPECT_FALSE(code.mapping(0, 0x2000));
  EXPECT_EQ(code.mapping(0, 0x9000)->start, 0x8000);
  EXPECT_FALSE(code.mapping(0, 0xffff000000000000));
  EXPECT_FALSE(code.symbol(0, 0x9000));
  EXPECT_TRUE(code.frames(0, 0x1800).empty());
  EXPECT_TRUE(code.bytes(7, 0x1800).empty());
}

TEST(CodeMap, AMappingMayBeLongerThanItsFileOrThanMemory) {
  CodeMap code;
  const uint32_t image = code.add_image({"short"}, Buffer({1, 2, 3}));
  code.map(0, {0x1000, 0x2000, 1, image});
  code.map(0, {0x3000, 0x4000, UINT64_MAX, image});
  code.map(0, {UINT64_MAX - 9, 0x10, 0, image});
  EXPECT_EQ(code.bytes(0, 0x1000).size(), 2);
  EXPECT_TRUE(code.bytes(0, 0x1002).empty());
  EXPECT_TRUE(code.bytes(0, 0x3001).empty());
  EXPECT_EQ(code.bytes(0, UINT64_MAX - 9).size(), 3);
}

TEST(CodeMap, AnInstructionMayStraddleMappings) {
  CodeMap code;
  load_raw(code, 0x1000, {0x90, 0xe8, 0x10});
  EXPECT_EQ(code.instruction(0, Isa::kX86_64, 0x1001).size, 0);
  load_raw(code, 0x1003, {0x00});
  load_raw(code, 0x1004, {0x00, 0x00, 0xc3});
  EXPECT_EQ(code.instruction(0, Isa::kX86_64, 0x1001).target, 0x1016);
  EXPECT_EQ(code.disassemble(0, Isa::kX86_64, 0x1001), "call 0x1016");
  EXPECT_EQ(code.addresses(0, {0x1000, 0x1007, 3, Isa::kX86_64}),
            Addresses({0x1000, 0x1001, 0x1006}));
}

TEST(CodeMap, AddressesOfARange) {
  CodeMap code;
  load_raw(code, 0x100, {0x00, 0xbf, 0xaf, 0xf3, 0x00, 0x80, 0x70, 0x47});
  EXPECT_EQ(code.addresses(0, {0x100, 0x108, 3, Isa::kT32}), Addresses({0x100, 0x102, 0x106}));
  EXPECT_EQ(code.addresses(0, {0x100, 0x108, 2, Isa::kA64}), Addresses({0x100, 0x104}));
  EXPECT_EQ(code.addresses(0, {.start = 0x100, .count = 2, .no_path = true}), Addresses());
  EXPECT_EQ(code.addresses(0, {.start = 0x900, .count = 1, .isa = Isa::kT32, .sample = true}),
            Addresses({0x900}));
}

TEST(CodeMap, RefusesTooManySpaces) {
  CodeMap code;
  while (code.space_count() < CodeMap::kMaxSpaces) code.add_space();
  EXPECT_THROW(code.add_space(), Error);
}

TEST(CodeMap, SaysWhyAFileCannotBeLoaded) {
  const TempDir dir;
  const auto cause = [](const std::string& path) -> std::string {
    try {
      CodeMap code;
      load_elf(code, path);
    } catch (const Error& error) {
      EXPECT_EQ(error.problem().place, path);
      EXPECT_NE(error.problem().remedy, "");
      return error.problem().cause;
    }
    return "loaded";
  };
  const std::string program = compile(dir, {"clang-19", "-g"}, "a.c", "void _start(void) {}");
  EXPECT_EQ(cause(program), "loaded");
  EXPECT_EQ(cause(dir.write("empty", "")), "is empty");
  EXPECT_EQ(cause(dir / "a.c"), "is not an ELF file");
  for (const size_t size : {4, 40, 100, 700})
    EXPECT_EQ(cause(dir.write("cut", read_file(program).substr(0, size))),
              "is an ELF file that is cut short or damaged")
        << size;
  output_of({"llvm-objcopy-19", "--only-keep-debug", program, dir / "debug"});
  EXPECT_EQ(cause(dir / "debug"), "holds debug information but no code");
  EXPECT_EQ(cause(compile(dir, {"clang-19", "-c"}, "b.c", "void f(void) {}")),
            "has no loadable segments");
}

// `words` are of the instruction set's own unit.
template <typename Word>
std::string text_of(Isa isa, const std::vector<Word>& words, size_t index = 0) {
  CodeMap code;
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  load_raw(code, 0x401000, {bytes, bytes + words.size() * sizeof(Word)});
  return code.disassemble(0, isa, 0x401000 + index * sizeof(Word));
}

TEST(Disassembly, X86) {
  const auto text = [](const std::vector<uint8_t>& bytes) { return text_of(Isa::kX86_64, bytes); };
  EXPECT_EQ(text({0x75, 0xfe}), "jnz 0x401000");
  EXPECT_EQ(text({0x48, 0x8b, 0x45, 0xf8}), "mov rax, [rbp-0x8]");
  EXPECT_EQ(text({0x48, 0x8d, 0x05, 0xa3, 0, 0, 0}), "lea rax, [0x4010aa]");
  EXPECT_EQ(text({0x06}), ".byte 0x06");
  EXPECT_EQ(text({0xd5, 0x10, 0xff, 0xd1}), ".byte 0xd5, 0x10, 0xff, 0xd1");
  EXPECT_EQ(text({0xe8, 0}), "");
  EXPECT_EQ(text_of<uint8_t>(Isa::kX86_16, {0xb8, 0x34, 0x12}), "mov ax, 0x1234");
  EXPECT_EQ(text_of<uint8_t>(Isa::kJazelle, {0, 0, 0, 0}), "");
}

TEST(Disassembly, A64AndA32) {
  const auto a64 = [](uint32_t word) { return text_of<uint32_t>(Isa::kA64, {word}); };
  EXPECT_EQ(a64(0x97ffffff), "bl 0x400ffc");
  EXPECT_EQ(a64(0x37080040), "tbnz w0, #0x1, 0x401008");
  EXPECT_EQ(a64(0xb0000000), "adrp x0, 0x402000");
  EXPECT_EQ(a64(0x58000040), "ldr x0, 0x401008");
  EXPECT_EQ(a64(0xd65f0bff), "retaa");
  EXPECT_EQ(a64(0x2598e3e0), "ptrue p0.s");
  EXPECT_EQ(a64(0x02000000), ".inst 0x02000000");

  const auto a32 = [](uint32_t word) { return text_of<uint32_t>(Isa::kA32, {word}); };
  EXPECT_EQ(a32(0x1afffffe), "bne 0x401000");
  EXPECT_EQ(a32(0xe1900f9f), "ldrex r0, [r0]");
  EXPECT_EQ(a32(0xe1900c9f), "lda r0, [r0]");
  EXPECT_EQ(a32(0xe1020091), "swp r0, r1, [r2]");
}

TEST(Disassembly, ThumbOfEveryProfile) {
  const auto text = [](const std::vector<uint16_t>& halves) { return text_of(Isa::kT32, halves); };
  EXPECT_EQ(text({0xf00f, 0xc00b}), "le lr, 0x400ff0");
  EXPECT_EQ(text({0xf3ef, 0x8010}), "mrs r0, primask");
  EXPECT_EQ(text({0x4774}), "bxns lr");
  EXPECT_EQ(text({0xf3ff, 0x8000}), "mrs r0, spsr");
  EXPECT_EQ(text({0xf381, 0x8100}), "msr CPSR_c, r1");
  EXPECT_EQ(text({0xf000, 0xe804}), "blx 0x40100c");
  EXPECT_EQ(text({0xf920, 0x070f}), "vld1.8 {d0}, [r0]");
  EXPECT_EQ(text({0xf3de, 0x8f04}), "subs pc, lr, #0x4");
}

TEST(Disassembly, AnItBlockIsShownWhateverWasAskedBefore) {
  CodeMap code;
  // ITE EQ; ADD.W; ADD; ADD; a B.W whose second half looks like an IT; ADD.
  load_raw(code, 0x100,
           {0x0c, 0xbf, 0x00, 0xeb, 0x01, 0x00, 0x40, 0x18, 0x40, 0x18, 0x00, 0xf0, 0x08, 0xbf,
            0x40, 0x18});
  const std::pair<uint64_t, const char*> expected[] = {
      {0x100, "ite eq"},         {0x108, "adds r0, r0, r1"}, {0x106, "addne r0, r0, r1"},
      {0x100, "ite eq"},         {0x10e, "adds r0, r0, r1"}, {0x102, "addeq.w r0, r0, r1"},
      {0x108, "adds r0, r0, r1"}};
  for (const auto& [address, text] : expected)
    EXPECT_EQ(code.disassemble(0, Isa::kT32, address), text);
}

}  // namespace
}  // namespace unspool::test
