// Several files as one input, in a form that survives insertions: each follows a line "--- NAME",
// which has a line end before it. What comes before the first such line says how to open them:
//
//   input NAME          the file to open; without one, the directory
//   elf NAME            "../x86" and its like are in programs_directory(), which is also the symfs
//   raw NAME ADDRESS
//   sideband NAME
//   protocol NAME, framing NAME, set NAME VALUE, trace-id N, cpu N, tid N
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "target.h"

namespace unspool::fuzz {

struct Archive {
  std::string options;
  std::vector<std::pair<std::string, std::string>> files;

  static Archive unpack(Bytes bytes);
  [[nodiscard]] Seed pack() const;

  Archive& add(std::string name, std::string_view contents);
  Archive& add(std::string name, Bytes contents) { return add(std::move(name), as_text(contents)); }

  // The files last until the next call. Those with names that could lead elsewhere are left out.
  // If `live`, the input comes through a pipe. Throws Error.
  [[nodiscard]] Capture open(bool live = false) const;
};

}  // namespace unspool::fuzz
