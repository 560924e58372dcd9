// Profiles of one image, for the tools that feed compilers and optimisers.
//
//   unspool::CountSum sum;
//   sum.add(capture, capture.count({.time = false, .targets = true}));
//   unspool::write_compiler_profile(sum, unspool::choose_image(sum, {}), format, sink);
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "unspool/count_sum.h"
#include "unspool/error.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

enum class CompilerFormat : uint8_t {
  kLlvm,        // llvm-profgen's unsymbolized profile
  kAutoFdo,     // AutoFDO's text, with offsets in the file
  kAutoFdo019,  // the same for AutoFDO 0.19, which counts from the first segment's address
  kBolt,        // BOLT's pre-aggregated profile
};

struct ImageChoice {
  std::string pattern;             // a path, a name, a build ID or a shell pattern
  std::vector<std::string> named;  // without one: files that come before any others
  std::string input;               // the place for an Error to name
};

// An index into CountSum::images. Without a pattern, it is the one ELF file that ran and is not a
// library of the system's. Throws Error, which lists the choices, unless there is just one.
[[nodiscard]] uint32_t choose_image(const CountSum& sum, const ImageChoice& choice);

// The counts must have been made with ReadOptions::targets. Returns what may keep the consumer from
// using all of the profile. Throws Error, having written nothing, if it could use none.
std::vector<Problem> write_compiler_profile(const CountSum& sum, uint32_t image,
                                            CompilerFormat format, Sink& sink);

}  // namespace unspool
