// Why a trace does not decode, and what will make it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "unspool/element.h"
#include "unspool/error.h"
#include "unspool/options.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

enum class Confidence : uint8_t {
  kNone,
  kAmbiguous,  // another answer fits as well, or there is too little to go by
  kLikely,     // it alone fits, but nothing confirms it
  kCertain,
};

// What the bytes of one trace ID are, or those of a buffer with no frames.
struct StreamFinding {
  std::optional<uint32_t> trace_id;
  uint64_t bytes = 0;    // of those that were searched
  std::string protocol;  // empty if none fits
  std::map<std::string, std::string> settings;
  Confidence confidence = Confidence::kNone;
  bool confirmed_by_code = false;
  std::vector<std::string> rivals;     // protocols that fit as well
  std::vector<std::string> undecided;  // in words: what else changes the result, and fits too
};

// A place in the trace.
struct TracePlace {
  std::string source;
  std::string file;
  uint64_t offset = 0;
};

// Where the trace and an image first contradict each other.
struct Disagreement {
  TracePlace at;
  uint64_t address = 0;
  std::string place;  // "main+0x1c"
  std::string line;   // "main.c:12"; empty without debug information
  std::string cause;
  std::vector<std::string> way;  // the last few functions before it, oldest first
};

// The code that ran is the file's, but from some place on it lay elsewhere.
struct CodeShift {
  std::string after;  // the last place known not to have moved; empty if there is none
  std::string from;   // the first known to have
  int64_t bytes = 0;
};

enum class ImageVerdict : uint8_t {
  kMatches,
  kUnused,      // the trace does not enter it
  kMissing,     // and is needed
  kDisputed,    // a few contradictions, which damaged trace would explain too
  kOtherBuild,  // of the program that ran, or patched since
  kWrong,       // other code, or at the wrong address
};

struct ImageFinding {
  std::string name;
  ImageVerdict verdict = ImageVerdict::kUnused;
  uint64_t instructions = 0;
  uint64_t contradictions = 0;
  std::optional<uint64_t> load_address;  // if it had to be worked out
  Confidence address_confidence = Confidence::kNone;
  std::optional<Disagreement> first_disagreement;
  std::optional<CodeShift> shift;
  bool foreign = false;  // it is built for another kind of processor
};

// Faults with one cause.
struct LossFinding {
  FaultCause cause = FaultCause::kLostData;
  std::string explanation;
  uint64_t faults = 0;
  uint64_t bytes = 0;
  std::vector<TracePlace> places;  // of the first few
  std::string image;               // for faults about code, if they are in one
  std::optional<uint64_t> lowest_address;
  uint64_t highest_address = 0;
};

// A command that was tried on a sample of the input, and gave a result.
struct Prescription {
  std::vector<std::string> arguments;  // from "unspool" on
  OpenOptions options;                 // the same, for Capture::open
  std::vector<std::string> sources;
  bool packets_only = false;  // there is no code to follow them through
  // Of the sample.
  uint64_t instructions = 0;
  uint64_t messages = 0;  // and events, data accesses and sampled instructions
  uint64_t faults = 0;
  Confidence confidence = Confidence::kNone;  // the least of what it rests on
};

struct Diagnosis {
  std::string input;
  std::string kind;  // as Capture::kind; empty if it is no trace that is known
  uint64_t trace_bytes = 0;
  bool sampled = false;                       // only a part of it was decoded
  Confidence confidence = Confidence::kNone;  // the least of the commands'

  // For bare bytes.
  std::string framing;
  uint64_t first_frame = 0;  // its offset
  std::vector<StreamFinding> streams;

  std::vector<ImageFinding> images;
  std::vector<LossFinding> losses;     // the costliest first
  std::vector<Problem> problems;       // what to change
  std::vector<Prescription> commands;  // the main one first; several if protocols are mixed
  std::vector<std::string> files;      // all that were read
  // Where those list only packets since the code is not what ran: commands that follow it anyway.
  std::vector<Prescription> regardless;
  // Of a capture of several files that does not open, for which `files` is incomplete.
  std::string unread_directory;
};

// `options` are hints: what the trace contradicts is put right. A selection of times or of
// instructions is ignored. Throws Error only for a file that cannot be read or an unknown name.
[[nodiscard]] Diagnosis diagnose(const std::string& input, const OpenOptions& options = {});

void write_diagnosis_text(const Diagnosis& diagnosis, Sink& sink, bool colour = false);
void write_diagnosis_json(const Diagnosis& diagnosis, Sink& sink);

// One printable line that a shell reads back as exactly these arguments.
[[nodiscard]] std::string shell_line(std::span<const std::string> arguments);

std::string_view name(Confidence confidence);
std::string_view name(ImageVerdict verdict);

}  // namespace unspool
