#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "output/report/excerpts.h"
#include "output/report/function_table.h"
#include "output/report/glance.h"

namespace unspool::report {

struct EntryLine {
  int64_t file = -1;  // an index into Contents::files
  uint32_t line = 0;
};

// All that a page shows. It is not to be copied, since `files` refers to `coverage`.
struct Contents {
  Capture capture;
  std::string title;
  Profile profile;
  FunctionTable functions;
  std::vector<EntryLine> entries;  // by row of `functions`
  bool wants_coverage = true;
  Coverage coverage;
  std::vector<ListedFile> files;
  Glance timeline;
};

// As the JSON that page/data.ts describes, with no `<` in it, so that it can stand in a script.
[[nodiscard]] std::string page_data(const Contents& contents);

}  // namespace unspool::report
