// One function's source and instructions, with how often each ran and where its branches went.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/count_sum.h"
#include "unspool/embedded_source.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

struct AnnotatedTarget {
  std::optional<uint64_t> address;  // none where the trace does not show it
  std::string name;                 // "main+0x1c"; may be empty
  uint64_t count = 0;
};

struct AnnotatedInstruction {
  uint64_t address = 0;
  std::string text;
  InstructionKind kind = InstructionKind::kOther;
  bool conditional = false;  // of a branch
  uint64_t count = 0;
  uint64_t samples = 0;
  // A branch's. They add up to `count`, unless an interrupt hid an outcome.
  uint64_t taken = 0;
  uint64_t not_taken = 0;
  std::vector<AnnotatedTarget> targets;  // the commonest first; a direct branch has its one
  std::vector<SourceFrame> frames;       // as Code::frames
};

// A line of the function itself. Inlined code belongs to the line that calls it.
struct AnnotatedLine {
  std::string file;
  uint32_t line = 0;
  uint64_t count = 0;  // of its instruction that ran most often
  uint64_t instructions = 0;
  uint64_t samples = 0;
};

// Addresses are where the image first ran.
struct AnnotatedFunction {
  std::string name;    // as in FunctionCount
  std::string symbol;  // likewise
  ImageInfo image;
  uint64_t address = 0;
  uint64_t instructions = 0;
  uint64_t samples = 0;
  InputTotals totals;
  std::vector<AnnotatedLine> lines;        // by file and line; none without debug information
  std::vector<AnnotatedInstruction> code;  // by address, with what did not run
};

// `name` is a symbol, a demangled name with or without its scope and parameters, or an address
// after "0x". `image` is as ImageChoice::pattern, or empty. The counts must have been made with
// ReadOptions::targets. Throws Error, which lists the choices, unless one function that ran fits.
[[nodiscard]] AnnotatedFunction annotate_function(const CountSum& sum, const std::string& name,
                                                  const std::string& image = {});

// These read the source files, where they are to be had.
EmbeddedSource write_annotated_text(const AnnotatedFunction& function, Sink& sink,
                                    bool colour = false);
EmbeddedSource write_annotated_json(const AnnotatedFunction& function, Sink& sink);

}  // namespace unspool
