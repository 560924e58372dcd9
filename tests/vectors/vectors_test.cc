// The version of a kernel is chosen by what the processor has, so QEMU plays other processors.
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "encoders/etm3_encoder.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/process.h"
#include "vectors/kernels.h"

namespace unspool::test {
namespace {

// With AVX-512, which QEMU lacks, this is the only test of those versions.
TEST(Vectors, KernelsEqualTheirTwinsOnThisProcessor) { EXPECT_EQ(compare_kernels(), "alike"); }

#if defined(__x86_64__)
// With no SSE4, with SSE4, and with AVX2.
constexpr const char* kOlderProcessors[] = {"qemu64", "Westmere", "Haswell"};

TEST(Vectors, KernelsEqualTheirTwinsOnOlderProcessorsLarge) {
  for (const char* processor : kOlderProcessors) {
    const Finished finished =
        run({"qemu-x86_64", "-cpu", processor, std::filesystem::read_symlink("/proc/self/exe"),
             "--gtest_filter=*OnThisProcessor"});
    EXPECT_NE(finished.out.find("[  PASSED  ] 1 test"), std::string::npos)
        << processor << finished.out << finished.err;
  }
}

// This kernel is part of a hot loop, so it is tested through the command.
TEST(Vectors, CycleAccurateEtm3IsListedAlikeOnOlderProcessorsLarge) {
  const TempDir snapshot;
  const Etm3Options options{.cycle_accurate = true};
  const ArmProgram program(ArmCode::kT32, 1);
  write_etm3_snapshot(snapshot, options, encode_etm3(program.run(1, {.steps = 20'000}), options),
                      program.code());
  const std::string here = output_of({unspool_path(), "decode", snapshot.path()});
  ASSERT_GT(lines(here).size(), 20'000U);
  for (const char* processor : kOlderProcessors) {
    EXPECT_TRUE(here == output_of({"qemu-x86_64", "-cpu", processor, unspool_path(), "decode",
                                   snapshot.path()}))
        << processor;
  }
}
#endif

TEST(Vectors, KernelsEqualTheirTwinsWithNeonLarge) {
  const TempDir scratch;
  // One unit, so that Highway is read once.
  scratch.write("kernels.cc", R"(
#include <cstdio>
#include "protocol/coresight/unpack.cc"
#include "protocol/etm4/scan.cc"
#include "protocol/pt/scan.cc"
#include "protocol/search.cc"
#include "protocol/stm/scan.cc"
#include "vectors/kernels.h"
static_assert(HWY_TARGET == HWY_NEON);
int main() { std::puts(unspool::test::compare_kernels().c_str()); }
)");
  output_of(
      {"aarch64-linux-gnu-g++", "-std=c++20", "-O1", "-static", "-I", source_dir() / "src", "-I",
       source_dir() / "include", "-I", source_dir() / "tests", "kernels.cc", "-o", "kernels"},
      {.directory = scratch.path()});
  EXPECT_EQ(output_of({"qemu-aarch64", scratch / "kernels"}), "alike\n");
}

}  // namespace
}  // namespace unspool::test
