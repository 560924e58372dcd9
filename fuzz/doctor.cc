// The first byte picks the program, and with its top bit puts it at a wrong address. The rest is
// the bare trace.
#include "unspool/doctor.h"

#include <algorithm>

#include "encoders/bts_encoder.h"
#include "encoders/etm3_encoder.h"
#include "encoders/frames.h"
#include "encoders/itm_encoder.h"
#include "encoders/stm_encoder.h"
#include "programs.h"
#include "support/files.h"
#include "support/paths.h"
#include "target.h"

namespace unspool::fuzz {
namespace {

// Every protocol, setting and framing is tried on them.
constexpr size_t kMostDiagnosedBytes = 512;

enum Patient : uint8_t { kNoProgram, kQueens, kThumb, kX86, kX86Dump, kPatients };
constexpr uint8_t kMisplaced = 0x80;

std::string queens(const char* file) { return test::source_dir() / "samples/queens" / file; }

OpenOptions code_for(uint64_t choice, const test::TempDir& directory) {
  const uint64_t patient = bits(choice, 6, 0) % kPatients;
  const uint64_t slide = (choice & kMisplaced) != 0 ? 0x100 : 0;
  OpenOptions options{.symfs = programs_directory()};
  if (patient == kX86Dump) {
    options.raws = {{directory.write("dump", x86_program().code()), x86_program().base() + slide}};
  } else if (patient != kNoProgram) {
    const std::string path = patient == kQueens
                                 ? queens("queens")
                                 : programs_directory() + (patient == kThumb ? "/t32" : "/x86");
    options.elfs = {{path, slide != 0 ? std::optional(0x7000'0000) : std::nullopt}};
  }
  return options;
}

void check_command(const std::string& trace, const Prescription& command) {
  uint64_t instructions = 0;
  try {
    Reader reader = Capture::open(trace, command.options).read({.threads = 1, .time = false});
    while (const std::optional<Batch> batch = reader.next()) {
      for (const Element& element : batch->elements) {
        if (element.kind() == ElementKind::kRange && !element.range().sample)
          instructions += element.range().count;
      }
    }
  } catch (const Error& error) {
    throw Finding(shell_line(command.arguments) + " is refused: " + error.what());
  }
  if (instructions != command.instructions)
    throw Finding(shell_line(command.arguments) + " does not give what was promised");
}

void diagnose_bytes(Bytes input) {
  const test::TempDir directory;
  const OpenOptions options = code_for(take(input, 1), directory);
  const std::string trace =
      directory.write("trace", input.first(std::min(input.size(), kMostDiagnosedBytes)));
  const Diagnosis diagnosis = diagnose(trace, options);
  if (diagnosis.commands.empty() && diagnosis.problems.empty())
    throw Finding("a diagnosis has neither a command nor anything to change");
  for (const Problem& problem : diagnosis.problems) {
    if (problem.cause.empty() || problem.remedy.empty())
      throw Finding("a problem lacks its cause or its remedy: " + problem.message());
  }
  for (const Prescription& command : diagnosis.commands) check_command(trace, command);
}

Seeds patients() {
  const auto any = [](const Element&) {};
  const Seed etm4 = test::read_bytes(queens("trace.bin"));
  const test::ArmPath thumb = arm_path(test::ArmCode::kMProfile);
  const Seed etm3 = test::encode_etm3(thumb, {.sync_period = 128, .m_profile = true});
  const Seed itm = test::synthetic_itm(400, 1, true, any);
  Seeds seeds = {Seed{kQueens} + etm4,
                 Seed{kQueens | kMisplaced} + test::with_port_syncs(etm4, 4),
                 Seed{kX86} + etm4,
                 Seed{kThumb, 0x5a} + test::framed(2, etm3),
                 Seed{kThumb} + test::encode_mtb(thumb, 256).ram,
                 Seed{kX86 | kMisplaced} + pt_trace(),
                 Seed{kX86Dump | kMisplaced} + pt_trace(),
                 Seed{kX86} + test::encode_bts(x86_path()),
                 Seed{kNoProgram} + itm,
                 Seed{kNoProgram} + test::framed(0x20, test::synthetic_stm(400, 1, false, any))};
  for (Seed& seed : seeds) seed.resize(std::min(seed.size(), 1 + kMostDiagnosedBytes));
  return seeds;
}

}  // namespace

std::vector<Target> doctor_targets() { return {{"doctor", diagnose_bytes, patients}}; }

}  // namespace unspool::fuzz
