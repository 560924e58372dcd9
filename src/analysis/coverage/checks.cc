#include "analysis/coverage/checks.h"

#include <algorithm>
#include <utility>

#include "unspool/coverage_checks.h"

namespace unspool {
namespace {

// The first whose details say so, or null.
const SourceInfo* source_that_is(const Capture& capture, const std::string& detail) {
  const std::pair<std::string, std::string> wanted(detail, "yes");
  for (const SourceInfo& source : capture.sources())
    if (std::ranges::count(source.details, wanted) != 0) return &source;
  return nullptr;
}

}  // namespace

std::optional<Problem> coverage::overstatement(const Capture& capture) {
  const SourceInfo* source = source_that_is(capture, "whole blocks");
  if (source == nullptr) return std::nullopt;
  return Problem{
      source->file,
      "does not show where a fault ends a block, so the rest of such a block counts as run",
      "if the program faults, trace it with `unspool record`"};
}

bool is_chained(const Capture& capture) { return source_that_is(capture, "chained") != nullptr; }

void refuse_chained(const Capture& capture, const std::string& input) {
  if (is_chained(capture))
    throw Error({input, "coverage cannot be had from a trace of chained blocks",
                 "run QEMU with -d nochain"});
}

std::vector<Problem> check_coverage(const Coverage& coverage, const std::string& input,
                                    bool needs_lines) {
  std::vector<Problem> warnings;
  const auto has_code = [](const ImageCoverage& image) {
    return image.totals.instructions.total != 0;
  };
  if (coverage.images.empty() ||
      (needs_lines && std::ranges::none_of(coverage.images, &ImageCoverage::whole)))
    throw Error({input, "there is no ELF file to tell what did not run",
                 "give the program that ran with --elf"});
  if (!coverage.has_lines) {
    const Problem problem{std::ranges::max(coverage.images, {}, &ImageCoverage::whole).info.name,
                          "has no debug information, and so no lines",
                          "build it with -g, and keep its debug file if you strip it"};
    if (needs_lines) throw Error(problem);
    if (std::ranges::any_of(coverage.images, &ImageCoverage::whole)) warnings.push_back(problem);
  }
  if (coverage.has_lines ? coverage.files.empty() : std::ranges::none_of(coverage.images, has_code))
    throw Error({input, "all of the code is excluded", "check the patterns"});
  if (!coverage.any_ran)
    throw Error({input, "nothing that ran is in " + coverage.images.front().info.name,
                 "give the program that ran, and where it was loaded: --elf FILE@ADDRESS"});
  return warnings;
}

}  // namespace unspool
