// The results of `profile` that are about one image or one function.
#pragma once

#include <string>
#include <vector>

#include "cli/job.h"
#include "unspool/compiler_profile.h"

namespace unspool::cli {

struct ImageRequest {
  // They store their values in this object.
  std::vector<Option> options();
  // What the chosen format is. Throws UsageError if an option does not go with it.
  void check(bool for_compilers, bool text_or_json) const;

  std::string image;
  std::string function;  // empty without --annotate
};

// Both need counts with targets, and write to the job's sink. They throw Error.
void write_for_compiler(Job& job, const CountSum& sum, CompilerFormat format,
                        const Request& request, const ImageRequest& about);
void write_annotation(Job& job, const CountSum& sum, bool json, const ImageRequest& about);

}  // namespace unspool::cli
