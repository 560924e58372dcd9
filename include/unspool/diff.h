// Where two runs of a program part ways. docs/diff.md says how they are compared.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unspool/capture.h"
#include "unspool/embedded_source.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

// Of run A, and then of run B.
template <typename T>
using Both = std::array<T, 2>;

struct DiffOptions {
  bool handlers = false;  // compare handlers and kernel code too, where they ran
  // Compare only the code of these images: file names or shell patterns. With none, all.
  std::vector<std::string> only;
};

struct DiffPlace {
  std::string function;
  std::optional<uint64_t> address;
  std::string name;                 // "main+0x1c"; empty outside any image
  std::optional<uint32_t> image;    // an index into Code::images
  std::vector<SourceFrame> frames;  // as Code::frames gives them
};

// What one run did at a Parting. Instructions are numbered as in InstructionSpan.
struct DiffCourse {
  uint64_t last = 0;              // the last instruction that the runs share
  std::optional<uint64_t> next;   // none if the thread ended
  std::string exception;          // that came between the two and did not return, if any
  std::vector<DiffPlace> stack;   // at `last`, the innermost first
  std::vector<DiffPlace> onward;  // `next`, and the first few other lines after it
};

struct Parting {
  Both<DiffCourse> runs;
  // The runs had to be lined up by a search, so they may have parted before, out of sight.
  bool after_gap = false;
};

// A stretch that only one run shows, or neither.
struct Uncompared {
  enum class Reason : uint8_t { kStart, kGap, kEnd };

  Reason reason = Reason::kGap;
  Both<std::optional<FaultCause>> fault;
  Both<uint64_t> from{};  // instruction numbers
  Both<uint64_t> instructions{};
};

struct ThreadDiff {
  static constexpr size_t kMaxListed = 100;

  Both<std::string> names;
  uint64_t compared = 0;  // instructions that agree, up to the parting
  std::optional<Parting> parting;
  std::vector<Uncompared> uncompared;  // the first kMaxListed
  uint64_t uncompared_stretches = 0;   // these two: of all
  Both<uint64_t> uncompared_instructions{};
  Both<uint64_t> left_out{};  // by DiffOptions; counted only if there is no parting
};

// Two files that stand for each other, and are not the same.
struct Rebuild {
  Both<uint32_t> images{};  // indices into Code::images
  bool compared = false;    // by function and offset in it; that takes symbols in both
};

struct FunctionDiff {
  std::string name;               // demangled; "[IMAGE]" for all its code that has no symbol
  std::string image;              // without its directories
  Both<uint64_t> instructions{};  // callees excluded
};

enum class DiffVerdict : uint8_t {
  kSame,  // in what could be compared
  kDifferent,
  kIncomparable,  // the traces have no stretch in common
};

struct Diff {
  DiffVerdict verdict = DiffVerdict::kIncomparable;
  bool complete = false;  // no stretch or thread went uncompared
  Both<uint64_t> instructions{};
  std::vector<Rebuild> rebuilds;
  std::vector<ThreadDiff> threads;  // those that part first, in the order in which they do in A
  Both<std::vector<std::string>> uncompared_threads;
  std::vector<FunctionDiff> functions;  // whose counts differ, the greatest difference first
};

// `counts` are those of Capture::count. Neither capture may be live, as each is read more than
// once. Throws Error if DiffOptions::only names nothing that ran.
[[nodiscard]] Diff make_diff(const Both<Capture>& runs, const Both<Counts>& counts,
                             const DiffOptions& options = {}, const ReadOptions& reading = {});

struct DiffWriteOptions {
  Both<std::string> inputs;  // what to call the runs
  size_t rows = SIZE_MAX;    // of functions
  bool colour = false;       // text
};

// It quotes source files, where they are to be had.
EmbeddedSource write_diff_text(const Both<Capture>& runs, const Diff& diff, Sink& sink,
                               const DiffWriteOptions& options = {});
void write_diff_json(const Both<Capture>& runs, const Diff& diff, Sink& sink,
                     const DiffWriteOptions& options = {});

}  // namespace unspool
