#include "cli/profile_image.h"

#include <algorithm>

#include "cli/options.h"
#include "unspool/annotate.h"

namespace unspool::cli {

std::vector<Option> ImageRequest::options() {
  return {text_option("--annotate", "FUNCTION",
                      "Its source and instructions, with counts and branches", function),
          text_option("--image", "NAME",
                      "The program or library for llvm, autofdo, bolt or --annotate", image)};
}

void ImageRequest::check(bool for_compilers, bool text_or_json) const {
  if (!function.empty() && !text_or_json)
    throw UsageError("--annotate needs --format text or json");
  if (!image.empty() && function.empty() && !for_compilers)
    throw UsageError("--image needs --annotate, or --format llvm, autofdo or bolt");
}

void write_for_compiler(Job& job, const CountSum& sum, CompilerFormat format,
                        const Request& request, const ImageRequest& about) {
  ImageChoice choice{.pattern = about.image, .input = request.input};
  for (const ImageOption& elf : request.open.elfs) choice.named.push_back(elf.path);
  const uint32_t image = choose_image(sum, choice);
  const std::vector<Problem> problems = write_compiler_profile(sum, image, format, job.sink());
  const auto ran = [](const ImageCounts& each) { return each.image && !each.ranges.empty(); };
  if (about.image.empty() && std::ranges::count_if(sum.images(), ran) > 1)
    job.note("the profile is of " + sum.images()[image].info.name + "; --image chooses another");
  for (const Problem& problem : problems) job.note("warning: " + problem.message());
}

void write_annotation(Job& job, const CountSum& sum, bool json, const ImageRequest& about) {
  const AnnotatedFunction function = annotate_function(sum, about.function, about.image);
  job.note_source(json ? write_annotated_json(function, job.sink())
                       : write_annotated_text(function, job.sink(), job.colour()));
}

}  // namespace unspool::cli
