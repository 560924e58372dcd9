// Runs the command under a cap on memory and time.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "encoders/perf_writer.h"
#include "encoders/pt_packets.h"
#include "safety/harness.h"

namespace unspool::test {

// The address sanitizer reserves terabytes, and watches the memory itself.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kSanitized = true;
#elif defined(__has_feature)
inline constexpr bool kSanitized = __has_feature(address_sanitizer);
#else
inline constexpr bool kSanitized = false;
#endif

// Within 1 GiB of memory, besides mapped files, and a few seconds of the processor.
inline Finished run_capped(const TempDir& directory, std::vector<std::string> arguments,
                           const std::string& setup = "") {
  arguments.insert(arguments.end(), {"-j", "1"});
  const char* cap = kSanitized ? "ulimit -t 60\n" : "ulimit -t 10 -d 1048576\n";
  return run_after(cap + setup, directory, arguments);
}

inline std::string repeated(size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

// It takes no room on the disk.
inline void write_huge(const TempDir& directory, const std::string& name, std::string_view start) {
  std::filesystem::resize_file(directory.write(name, start), uint64_t{64} << 30);
}

inline PerfWriter recording_of(const std::string& image, const PerfOptions& options = {}) {
  PerfWriter perf(options);
  perf.intel_pt().at(0, 0, 7, 7).comm("app").mmap(0x1000, 0x1000, 0, image);
  perf.at(100, 0, 7, 7).itrace_start();
  perf.at(900, 0, 7, 7).trace(PtPackets().psb().mode_exec(64).psbend().pge(0x1000).pgd().bytes());
  return perf;
}

}  // namespace unspool::test
