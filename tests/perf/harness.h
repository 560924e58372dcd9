// Small recordings, in which each visit to an address runs one range.
#pragma once

#include <string>
#include <vector>

#include "encoders/perf_writer.h"
#include "encoders/pt_packets.h"
#include "support/files.h"
#include "support/text.h"
#include "unspool/capture.h"

namespace unspool::test {

using Lines = std::vector<std::string>;

// x86 code of that many instructions: NOPs, and then a system call.
std::vector<uint8_t> code_of_length(size_t instructions);
// The same as the function `name` of an ELF file, at `address` and at offset 0x1000.
std::string elf_of_length(const TempDir& directory, const std::string& file, size_t instructions,
                          const std::string& build_id, const std::string& name = "work",
                          uint64_t address = 0x401000);

struct Visit {
  uint64_t ticks;
  uint64_t address;
};
// A PSB+, and for each visit a timestamp, and tracing on and off again.
std::vector<uint8_t> pt_visits(const std::vector<Visit>& visits);

Capture open_bytes(const TempDir& directory, Bytes file, const OpenOptions& options = {});
// The message of the Error that opening and reading gives; empty if there is none.
std::string refusal(const TempDir& directory, Bytes file, const OpenOptions& options = {});

// "TID NAME IMAGE COUNT" for each range, and "CAUSE" or "CAUSE IMAGE" for each fault.
Lines story(const Capture& capture, const ReadOptions& options = {});
std::string problems(const Capture& capture);
std::string perf_script(const Capture& capture);

}  // namespace unspool::test
